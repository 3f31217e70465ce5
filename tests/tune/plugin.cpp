// A shared library with a copy of sinter of its own, which it does not export.
#include <cstdlib>
#include <string>

#include "sinter/tunable.hpp"

// It runs in the worker too, where the program that it starts must not become another worker.
__attribute__((constructor)) static void startProgram() {
  if (std::getenv("STARTED_BY_PLUGIN") != nullptr) std::_Exit(EXIT_FAILURE);
  ::setenv("STARTED_BY_PLUGIN", "1", 1);
  if (std::system("true") != 0) std::_Exit(EXIT_FAILURE);
  ::unsetenv("STARTED_BY_PLUGIN");
}

extern "C" __attribute__((visibility("default"))) const char* tuneInPlugin() {
  using namespace sinter;
  Fusion fusion;
  fusion.output(fusion.input("x", DataType::Float32, {64}) + 1);
  const auto schedule = [](Fusion& clone, const std::vector<ArgumentSpec>&, const Target&) {
    clone.outputs()[0].split(0, chooseParams<int>({32, 64})).parallelize(1, ParallelType::TIDx);
    return Verdict::accept();
  };
  const CompileOptions options = {.cacheDirectory = "",
                                  .schedulers = {{"plugin", schedule}},
                                  .tuningOptions = {.file = "", .candidateSeconds = 60}};
  static const std::string table = toString(tune(fusion, Device::preferred(), {}, options));
  return table.c_str();
}
