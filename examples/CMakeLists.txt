# Each example checks its own result, so each is also a test.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)

# Only this one needs the CUDA runtime. It exits with 77 where there is no GPU.
get_filename_component(cuda_libraries ${SINTER_NVRTC} DIRECTORY)
find_library(SINTER_CUDART cudart_static HINTS ${cuda_libraries} NO_DEFAULT_PATH)
if(NOT SINTER_CUDART)
  list(FILTER sources EXCLUDE REGEX "/graph_capture.cpp$")
endif()

foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE sinter::compiled)
  add_test(NAME examples/${name} COMMAND ${checker} $<TARGET_FILE:example_${name}>)
endforeach()

if(SINTER_CUDART)
  target_link_libraries(example_graph_capture PRIVATE ${SINTER_CUDART} rt)
  set_tests_properties(examples/graph_capture PROPERTIES SKIP_RETURN_CODE 77)
endif()

# pytorch/share.py loads this library. It exits with 77 where there is no PyTorch.
add_library(example_pytorch MODULE pytorch/extension.cpp)
target_link_libraries(example_pytorch PRIVATE sinter::compiled)
if(SINTER_PYTHON)
  add_test(NAME examples/pytorch
           COMMAND ${SINTER_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/pytorch/share.py
                   $<TARGET_FILE:example_pytorch>)
  set_tests_properties(examples/pytorch PROPERTIES SKIP_RETURN_CODE 77)
endif()
