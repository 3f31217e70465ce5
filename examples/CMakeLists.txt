# Each example checks its own result, so each is also a test.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE sinter::compiled)
  add_test(NAME examples/${name} COMMAND example_${name})
endforeach()

# pytorch/share.py loads this library. It exits with 77 where there is no PyTorch.
add_library(example_pytorch MODULE pytorch/extension.cpp)
target_link_libraries(example_pytorch PRIVATE sinter::compiled)
if(SINTER_PYTHON)
  add_test(NAME examples/pytorch
           COMMAND ${SINTER_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/pytorch/share.py
                   $<TARGET_FILE:example_pytorch>)
  set_tests_properties(examples/pytorch PROPERTIES SKIP_RETURN_CODE 77)
endif()
