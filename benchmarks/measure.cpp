#include "measure.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <limits>

#include "sinter/runtime/storage.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"
#include "timer.hpp"

namespace benchmarks {
namespace {

using namespace sinter;

/// The tensors that a timed graph's calls rotate through.
class Buffers {
 public:
  Buffers(Gpu& gpu, const Workload& workload)
      : rotation(bytesOf(workload.inputs), gpu.device().target()),
        gpu_(gpu),
        inputs_(rotation.sets),
        outputs_(rotation.calls) {
    const Plan plan = makePlan(workload.fusion, workload.specs(), gpu.device().target());
    traffic = trafficOf(workload, plan);
    for (std::vector<Argument>& set : inputs_) {
      for (const TensorSpec& spec : workload.inputs) {
        set.emplace_back(gpu.random(spec, workload.classes));
      }
    }
    for (std::vector<Tensor>& set : outputs_) {
      for (const TensorSpec& spec : plan.outputs) {
        set.push_back(Tensor::empty(gpu.device(), spec, gpu.stream()));
      }
    }
  }

  void queue(const Executable& executable, int call) const {
    executable.runInto(inputs_[call % rotation.sets], outputs_[call], gpu_.stream());
  }

  double microseconds(const Executable& executable) const {
    return gpu_.microseconds(rotation.calls, [&](int call) { queue(executable, call); });
  }

  /// Some thousands of elements of each output, from its first to about its last.
  std::vector<std::vector<float>> sample(const Executable& executable) const {
    constexpr std::int64_t run = 2048;
    std::vector<Tensor> pieces;
    for (const Tensor& output : outputs_[0]) {
      const std::int64_t length = std::min(run, output.numel());
      const std::int64_t room = output.numel() - length;
      for (const std::int64_t start : {std::int64_t{0}, room / 3, room}) {
        pieces.push_back(output.asStrided({length}, {1}, start));
      }
    }
    gpu_.device().synchronize(gpu_.stream());
    for (const Tensor& piece : pieces) {
      detail::clearNow(gpu_.device(), piece.data(), detail::byteRange(piece).bytes);
    }
    queue(executable, 0);
    std::vector<std::vector<float>> values;
    values.reserve(pieces.size());
    for (const Tensor& piece : pieces) values.push_back(piece.toHost<float>());
    return values;
  }

  Rotation rotation;
  std::int64_t traffic = 0;

 private:
  Gpu& gpu_;
  std::vector<std::vector<Argument>> inputs_;
  std::vector<std::vector<Tensor>> outputs_;
};

/// Whether two results differ by no more than another order of rounding in bfloat16 explains.
bool agree(const std::vector<float>& a, const std::vector<float>& b) {
  double squares = 0;
  for (const double value : a) squares += value * value;
  const double typical = std::sqrt(squares / static_cast<double>(a.size()));
  return std::ranges::equal(
      a, b, [&](double x, double y) { return std::abs(x - y) <= (std::abs(x) + typical) / 64; });
}

CompileOptions untuned(const Workload& workload) {
  return {.schedulers = workload.options.schedulers};
}

std::string oneLine(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return text;
}

}  // namespace

Times timeWorkload(const Workload& workload) {
  Gpu& gpu = Gpu::get();
  const Buffers buffers(gpu, workload);
  const double copy = gpu.copyMicroseconds(buffers.traffic, buffers.rotation);
  return {copy, buffers.microseconds(compile(workload.fusion, gpu.device(), workload.options))};
}

std::vector<double> timeInTurns(const Workload& workload,
                                const std::vector<Executable>& executables) {
  constexpr std::size_t rounds = 4;
  const Buffers buffers(Gpu::get(), workload);
  const std::size_t count = executables.size();
  std::vector<std::vector<double>> samples(count);
  for (std::size_t turn = 0; turn < rounds * count; ++turn) {
    const std::size_t place = turn / count % 2 == 0 ? turn % count : count - 1 - turn % count;
    samples[place].push_back(buffers.microseconds(executables[place]));
  }
  std::vector<double> times(count);
  std::ranges::transform(samples, times.begin(), median);
  return times;
}

std::vector<std::string> listCandidates(const Workload& workload, const Target& target) {
  const auto describe = [](const KernelPlan& kernel) {
    return kernel.scheduler + " " + kernel.parameters;
  };
  std::vector<std::string> candidates;
  for (int place = 0, count = 1; place < count; ++place) {
    detail::Trial trial(place);
    try {
      const Plan plan = makePlan(workload.fusion, workload.specs(), target, untuned(workload));
      candidates.push_back(detail::join(plan.kernels, " | ", describe));
    } catch (const Error& error) {
      candidates.push_back(detail::concat("candidate ", place, " fails: ", oneLine(error.what())));
    }
    count = std::max(count, trial.listed());
  }
  return candidates;
}

std::vector<CandidateTime> timeCandidates(const Workload& workload) {
  Gpu& gpu = Gpu::get();
  const std::vector<std::string> candidates = listCandidates(workload, gpu.device().target());
  const Buffers buffers(gpu, workload);

  // All compile side by side, before any is timed. Later calls reuse the variant made in the trial.
  std::vector<std::future<Executable>> builds;
  builds.reserve(candidates.size());
  for (int place = 0; place < detail::length(candidates); ++place) {
    builds.push_back(std::async(std::launch::async, [&, place] {
      detail::Trial trial(place);
      Executable executable = compile(workload.fusion, gpu.device(), untuned(workload));
      buffers.queue(executable, 0);
      return executable;
    }));
  }
  for (const std::future<Executable>& build : builds) build.wait();

  std::vector<CandidateTime> times = {
      {gpu.copyMicroseconds(buffers.traffic, buffers.rotation), "copy", ""}};
  std::vector<std::vector<float>> expected;
  for (std::size_t place = 0; place < candidates.size(); ++place) {
    CandidateTime time = {std::numeric_limits<double>::quiet_NaN(), candidates[place],
                          place == 0 ? "chosen" : ""};
    try {
      const Executable executable = builds[place].get();
      const std::vector<std::vector<float>> found = buffers.sample(executable);
      if (expected.empty()) expected = found;
      if (!std::ranges::equal(expected, found, agree)) time.note = "DIFFERS";
      time.microseconds = buffers.microseconds(executable);
    } catch (const Error& error) {
      time.note = oneLine(error.what());
    }
    times.push_back(time);
  }
  return times;
}

}  // namespace benchmarks
