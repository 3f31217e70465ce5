# main.py loads this library, so that one process times sinter and PyTorch on the same tensors.
add_library(sinter_benchmarks MODULE attention.cpp interface.cpp jobs.cpp latency.cpp
                                     measure.cpp products.cpp timer.cpp tuning.cpp workloads.cpp)
target_link_libraries(sinter_benchmarks PRIVATE sinter::compiled)
# Only the C interface is exported, and a missing definition fails the build, not a run.
set_target_properties(sinter_benchmarks PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_options(sinter_benchmarks PRIVATE -Wl,--no-undefined -Wl,--exclude-libs,ALL)

add_executable(sinter_sharded_model sharded_model.cpp timer.cpp)
target_link_libraries(sinter_sharded_model PRIVATE sinter::compiled)

find_program(SINTER_PYTHON python3)
if(SINTER_PYTHON)
  add_test(NAME benchmarks/small
           COMMAND ${SINTER_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/main.py
                   --build ${PROJECT_BINARY_DIR} small small_products --validate --peers none)
endif()
