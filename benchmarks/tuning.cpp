#include "tuning.hpp"

#include <chrono>
#include <vector>

#include "measure.hpp"
#include "sinter/emulator/host_compiler.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tune/compile_pool.hpp"

namespace benchmarks {
namespace {

using namespace sinter;
using detail::concat;
using detail::tuning::CompilePool;
using detail::tuning::KernelSource;

std::vector<KernelSource> someCandidates(std::size_t count, const Target& target) {
  std::vector<KernelSource> sources;
  std::vector<std::string> texts;
  for (const char* row :
       {"softmax:32768x4096:bf16", "layer_norm:131072x768:bf16", "sum_outer:131072x1024:f32",
        "bias_gelu:16384x8192:bf16", "softmax:4096x32768:bf16", "layer_norm:16384x8192:bf16"}) {
    const Workload workload = makeWorkload(row);
    for (int place = 0, listed = 1; place < listed && sources.size() < count; ++place) {
      const detail::Trial trial(place);
      const KernelPlan kernel = makePlan(workload.fusion, workload.specs(), target).kernels.at(0);
      listed = trial.listed();
      detail::addCandidate(texts, kernel.source);
      if (texts.size() > sources.size()) sources.push_back({kernel.source, kernel.name});
    }
  }
  detail::invariant(sources.size() == count, "these rows have too few candidates");
  return sources;
}

double secondsToCompile(const std::vector<KernelSource>& sources, const Target& target,
                        int threads) {
  detail::KernelBuilder builder(target.computeCapability, {});
  CompilePool pool(builder, threads);
  const auto start = std::chrono::steady_clock::now();
  for (const KernelSource& source : sources) pool.add(source);
  for (const KernelSource& source : sources) pool.add(source).get();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

std::string timeTuning(const Workload& workload, bool inProcess) {
  const Device device = Device::cuda();
  const detail::host::TemporaryFolder folder;
  std::vector<TuningReport> reports;
  CompileOptions options = {.tuning = Tuning::On, .cacheDirectory = ""};
  options.tuningOptions.file = folder.file("tuning.txt");
  options.tuningOptions.inProcess = inProcess;
  options.tuningOptions.onReport = [&](const TuningReport& report) { reports.push_back(report); };

  // The last of these finds the winners that the one before it stored.
  const std::vector<double> times = timeInTurns(
      workload, {compile(workload.fusion, device), compile(workload.fusion, device, options),
                 compile(workload.fusion, device, options)});
  return concat(reports.at(0).seconds, '\t', reports[0].measurements, '\t', times[0], '\t',
                times[1], '\t', reports.back().measurements, '\n', toString(reports[0]));
}

std::string timeCompiling(const Target& target) {
  const std::vector<KernelSource> sources = someCandidates(32, target);
  secondsToCompile({sources[0]}, target, 1);  // NVRTC's first use is slower.
  return concat(secondsToCompile(sources, target, 1), '\t', secondsToCompile(sources, target, 8));
}

}  // namespace benchmarks
