// Candidates that are written by hand, so that they can misbehave as no scheduler's do.
#pragma once

#include <string>
#include <vector>

#include "fixtures.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/exec/tuned_planning.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/support/text.hpp"

namespace sinter::test {

/// Statements that one thread runs after `y[i] = x[i] * 2` for each i below `n`. The gaps of `y`
/// lie between its elements, and `counter` is zero. Those after "instead:" replace that loop.
struct Script {
  std::string name, statements;
};

inline constexpr std::int64_t scriptedSize = 300;

inline std::string sourceOf(const Script& script, DataType type) {
  const std::string element(detail::info(type).cudaName);
  const bool instead = script.statements.starts_with("instead:");
  return detail::concat(
      "#ifndef __CUDACC_RTC__\n",
      "extern \"C\" { int usleep(unsigned); void* signal(int, void*); void abort(); int getpid();",
      " int creat(const char*, int); int dprintf(int, const char*, ...); }\n#endif\n",
      "extern \"C\" __global__ void scripted(", element, "* x, ", element, "* y, int* counter) {\n",
      "  const int n = ", scriptedSize, ";  // ", script.name, "\n",
      instead ? "" : "  for (int i = 0; i < n; ++i) y[2 * i] = x[i] * 2;\n  ", script.statements,
      "\n}\n");
}

/// Tunes among the scripts, for an output with a stride of 2.
inline void tuneScripts(const std::vector<Script>& scripts, const Tuned& tuned, Device device,
                        DataType type = DataType::Float32) {
  using namespace detail;
  Fusion fusion;
  fusion.output(fusion.input("x", type, {scriptedSize}) * 2);
  const Interface interface(Access::graph(fusion));
  const Tensor x = Tensor::randn(device, type, {scriptedSize});
  const Tensor y = Tensor::empty(device, TensorSpec{type, {scriptedSize}, {2}});
  const Bindings bound = {bindingOf(x), bindingOf(y)};
  const CallForm form = {true};

  const auto plan = [&] {
    const Trial::Site site([] { return SiteDescription{"scripted", "", {}}; });
    std::vector<std::string> names;
    names.reserve(scripts.size());
    for (const Script& script : scripts) names.push_back(script.name);
    PlannedCall planned;
    planned.sources = {sourceOf(scripts[Trial::pickPlace(names)], type)};
    Signature& signature = planned.program.kernels.emplace_back().kernel.signature;
    signature.entry = "scripted";
    signature.zeroedBytes = 4;
    signature.parameters = {{Parameter::Kind::Buffer, "x", type, 0, true},
                            {Parameter::Kind::Buffer, "y", type, 1, true},
                            {.kind = Parameter::Kind::Counters, .name = "counter", .bytes = 4}};
    return planned;
  };
  // Each test that starts a worker would otherwise build the tuner's own kernel again.
  static const TemporaryFolder cache;
  KernelBuilder builder(device, DiskCache(cache.file("kernels"), std::int64_t{1} << 26));
  Tuner tuner = {device, Stream(), builder};
  tuneCall({Access::graph(fusion), interface, bound, form, device.target(), {}}, plan,
           tuned.options, &tuner);
}

}  // namespace sinter::test
