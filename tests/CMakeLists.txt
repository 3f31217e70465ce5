find_package(Catch2 REQUIRED)
if(Catch2_VERSION VERSION_LESS 3)
  add_library(test_main STATIC support/catch2_main.cpp)
  target_link_libraries(test_main PUBLIC Catch2::Catch2)
  target_compile_options(test_main PRIVATE -O0)
else()
  add_library(test_main INTERFACE)
  target_link_libraries(test_main INTERFACE Catch2::Catch2WithMain)
endif()

add_library(test_settings INTERFACE)
target_link_libraries(test_settings INTERFACE sinter::compiled test_main)
target_include_directories(test_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(test_settings INTERFACE -O0)
target_sources(test_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/support/no_disk_cache.cpp)

# The same for every other program that ctest starts.
file(CONFIGURE OUTPUT no_disk_cache.cmake CONTENT "set(ENV{SINTER_CACHE_DIR} off)\n")
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
             ${CMAKE_CURRENT_BINARY_DIR}/no_disk_cache.cmake)

# ccache does not cache what is built with a precompiled header, and saves more than it would.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  file(CONFIGURE OUTPUT nothing.cpp CONTENT "")
  add_library(test_header OBJECT ${CMAKE_CURRENT_BINARY_DIR}/nothing.cpp)
  target_link_libraries(test_header PRIVATE test_settings)
  target_precompile_headers(test_header PRIVATE support/test.hpp <functional> <map> <unordered_map>)
endif()

# One program for each folder of *_test.cpp files, and one test for each file.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
foreach(source IN LISTS sources)
  get_filename_component(folder ${source} DIRECTORY)
  get_filename_component(stem ${source} NAME_WE)
  set(program test_${folder})
  if(NOT TARGET ${program})
    add_executable(${program})
    target_link_libraries(${program} PRIVATE test_settings)
    if(TARGET test_header)
      target_precompile_headers(${program} REUSE_FROM test_header)
    endif()
  endif()
  target_sources(${program} PRIVATE ${source})
  add_test(NAME ${folder}/${stem} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${checker} $<TARGET_FILE:${program}> --filenames-as-tags
                   "[#${stem}]~[.]${unchecked_tags}")
endforeach()

# A real driver is not sanitized either.
add_library(mock_driver MODULE driver/mock_driver.cpp)
target_include_directories(mock_driver SYSTEM PRIVATE ${SINTER_CUDA_INCLUDE})
target_compile_features(mock_driver PRIVATE cxx_std_20)
target_compile_options(mock_driver PRIVATE -fno-sanitize=all)
target_link_options(mock_driver PRIVATE -Wl,-soname,libcuda.so.1)
add_dependencies(test_driver mock_driver)

add_library(tuning_plugin MODULE tune/plugin.cpp)
target_link_libraries(tuning_plugin PRIVATE sinter::compiled)
target_compile_options(tuning_plugin PRIVATE -O0 -fvisibility=hidden)
target_link_options(tuning_plugin PRIVATE -Wl,--exclude-libs,ALL)
add_dependencies(test_tune tuning_plugin)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/main.cpp)
  add_executable(sinter_fuzz fuzz/main.cpp support/no_disk_cache.cpp)
  target_link_libraries(sinter_fuzz PRIVATE sinter::compiled)
  target_include_directories(sinter_fuzz PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
endif()

# Each way in which a user's project can get sinter.
if(SINTER_INSTALL AND SINTER_INSTALL_COMPILED)
  foreach(way find_package header_only pkg_config git subdirectory nvcc)
    add_test(NAME package/${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/project/use_package ${way})
    set_property(TEST package/${way} PROPERTY SKIP_RETURN_CODE 77)
    set_property(TEST package/${way} PROPERTY ENVIRONMENT
                 CXX=${CMAKE_CXX_COMPILER} CMAKE_GENERATOR=${CMAKE_GENERATOR}
                 BUILD=${PROJECT_BINARY_DIR} CUDA_INCLUDE=${SINTER_CUDA_INCLUDE} NVRTC=${SINTER_NVRTC})
  endforeach()
  # These compile the library, so they start first.
  set_tests_properties(package/header_only package/git PROPERTIES COST 1000)
endif()

find_program(SINTER_PYTHON python3)
if(SINTER_PYTHON)
  add_test(NAME package/leaks
           COMMAND ${SINTER_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/project/leaks.py
                   ${CMAKE_CXX_COMPILER} -I${SINTER_CUDA_INCLUDE} -I${SINTER_BOOST_INCLUDE})

  set(folders $<TARGET_PROPERTY:test_settings,INTERFACE_INCLUDE_DIRECTORIES>)
  if(NOT EXISTS ${SINTER_CUDA_INCLUDE}/crt/host_defines.h)
    set(sample_flags -DSINTER_NO_RUNTIME_HEADERS)
  endif()
  add_test(NAME manual/samples COMMAND_EXPAND_LISTS
           COMMAND ${SINTER_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/manual/compile_samples.py
                   ${CMAKE_CXX_COMPILER} ${sample_flags} "-I$<JOIN:${folders},;-I>")
  add_test(NAME manual/tutorial
           COMMAND ${SINTER_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/manual/tutorial.py
                   $<TARGET_FILE:example_tutorial>)
  add_test(NAME manual/chart
           COMMAND ${SINTER_PYTHON} -B ${PROJECT_SOURCE_DIR}/benchmarks/plot_copy_speed.py --check)
endif()
