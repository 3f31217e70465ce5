// A shared library with a copy of sinter of its own, which it does not export.
#include <string>

#include "sinter/tunable.hpp"

extern "C" __attribute__((visibility("default"))) const char* tuneInPlugin() {
  using namespace sinter;
  Fusion fusion;
  fusion.output(fusion.input("x", DataType::Float32, {64}) + 1);
  const auto schedule = [](Fusion& clone, const std::vector<ArgumentSpec>&, const Target&) {
    clone.outputs()[0].split(0, chooseParams<int>({32, 64})).parallelize(1, ParallelType::TIDx);
    return Verdict::accept();
  };
  const CompileOptions options = {
      .cacheDirectory = "", .schedulers = {{"plugin", schedule}}, .tuningOptions = {.file = ""}};
  static const std::string table = toString(tune(fusion, Device::preferred(), {}, options));
  return table.c_str();
}
