# Each example checks its own result, so each is also a test.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE sinter::compiled)
  add_test(NAME examples/${name} COMMAND example_${name})
endforeach()
