#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <utility>

#include "sinter/runtime/cuda_graph.hpp"
#include "sinter/runtime/gpu.hpp"
#include "sinter/runtime/scratch.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tune/bench.hpp"
#include "sinter/tune/timing.hpp"

namespace sinter::detail::tuning {
namespace benches {

using Role = Dummy::Role;

inline constexpr int mostSets = 32;
inline constexpr int leastCalls = 4;
inline constexpr double sustainedMicroseconds = 60e3;
inline constexpr auto slowCall = std::chrono::milliseconds(5);

/// With the gaps, so that a write outside a slice shows.
SINTER_DECL Elements elementsOf(const Argument& argument) {
  const Tensor& tensor = *argument.tensor();
  const ByteRange range = byteRange(tensor);
  return {range.begin, static_cast<std::int64_t>(range.bytes) / sizeOf(tensor.dtype()),
          tensor.dtype()};
}

SINTER_DECL std::string valueAt(Device device, Elements elements, std::int64_t place) {
  std::array<std::byte, sizeof(double)> bytes{};
  const int size = sizeOf(elements.type);
  copyToHost(device, bytes.data(), elements.begin + place * size, size, {});
  const Number number = loadNumber(bytes.data(), elements.type);
  return number.floating ? concat(number.real) : concat(number.integer);
}

SINTER_DECL bool updatesIntegers(const Dummy& dummy) {
  return dummy.role == Role::Updated && !isFloating(dummy.spec.dtype);
}

/// Lets a thread work on a GPU while some stream of the user's is being captured.
class Entered {
 public:
  explicit Entered(Device device) : scope_(device) {
    if (!device.isEmulator()) relaxed_.emplace();
  }

 private:
  DeviceScope scope_;
  std::optional<cuda::RelaxedCapture> relaxed_;
};

}  // namespace benches

SINTER_DECL Bench::Bench(Device device, Loader loader)
    : device_(device), loader_(loader), faultBefore_(std::atomic_ref(*faultWordOnHost(device))) {}

SINTER_DECL Bench::~Bench() {
  // An index made from random numbers may be out of range, through no fault of the user's.
  std::atomic_ref(*faultWordOnHost(device_)) = faultBefore_;
  guarded([&] {
    tools_.reset();
    sets_.clear();
    expected_ = {};
    stream_.reset();
    if (!device_.isEmulator()) freeRetired(device_);
    return Outcome{};
  });
}

template <class Work>
Outcome Bench::guarded(Work work) {
  try {
    const benches::Entered entered(device_);
    return work();
  } catch (const LimitError& error) {
    return {Fate::CannotLaunch, 0, error.what()};
  } catch (const CompileError& error) {
    return {Fate::CompileFailed, 0, error.what()};
  } catch (const DeviceError& error) {
    if (device_.isEmulator()) return {Fate::Crashed, 0, error.what()};
    // A GPU that still works has only refused the launch.
    const bool works = stream_ && cuda::driver().streamSynchronize(stream_.get()) == CUDA_SUCCESS;
    return {works ? Fate::CannotLaunch : Fate::Crashed, 0, error.what(), !works};
  } catch (const std::exception& error) {
    return {Fate::Crashed, 0, error.what(), true};
  }
}

SINTER_DECL Bench::Set Bench::makeSet() const {
  Set set = {allocateNow(device_, std::max<std::int64_t>(workload_.bytes, 1)), {}};
  for (const Dummy& dummy : workload_.arguments) {
    if (dummy.role == Dummy::Role::Scalar) {
      set.arguments.emplace_back(dummy.value);
    } else {
      void* const first = set.memory->begin + dummy.value;
      set.arguments.emplace_back(Tensor::wrap(device_, first, dummy.spec));
    }
  }
  return set;
}

SINTER_DECL void Bench::restoreIntegers(const Set& set, Dummy::Role role) const {
  for (std::size_t place = 0; place < set.arguments.size(); ++place) {
    const Dummy& dummy = workload_.arguments[place];
    if (dummy.role != role || isFloating(dummy.spec.dtype)) continue;
    const Elements elements = benches::elementsOf(set.arguments[place]);
    if (dummy.contents.empty()) {
      tools_->fill(elements, Tools::Pattern::Zero, 0);
    } else {
      tools_->wait();
      copyToDevice(device_, elements.begin, dummy.contents.data(), dummy.contents.size(), {});
    }
  }
}

// Inputs come last, since an output may share their memory.
SINTER_DECL void Bench::fill(const Set& set) const {
  using benches::Role;
  for (const Role role : {Role::Written, Role::Read, Role::Updated}) {
    for (std::size_t place = 0; place < set.arguments.size(); ++place) {
      const Dummy& dummy = workload_.arguments[place];
      if (dummy.role != role || (role != Role::Written && !isFloating(dummy.spec.dtype))) continue;
      tools_->fill(benches::elementsOf(set.arguments[place]),
                   role == Role::Written ? Tools::Pattern::Poison : pattern_, place);
    }
  }
  restoreIntegers(set, Role::Read);
  restoreIntegers(set, Role::Updated);
}

// What one program left in the workspace must not make up for another's missing writes.
SINTER_DECL void Bench::resetScratch(Runnable::ScratchBytes bytes) const {
  const Scratch scratch(device_, stream_.get(), bytes.work, bytes.zeroed);
  const auto words = [](std::byte* begin, std::size_t size) {
    return Elements{begin, static_cast<std::int64_t>(size / sizeof(float)), DataType::Float32};
  };
  tools_->fill(words(scratch.zeroed, bytes.zeroed), Tools::Pattern::Zero, 0);
  // The emulator has fresh memory for each call.
  if (device_.isEmulator()) return;
  tools_->fill(words(scratch.work, bytes.work), Tools::Pattern::Poison, 0);
}

SINTER_DECL std::int64_t Bench::runReference(Runnable& reference) {
  resetScratch(reference.prepare(expected_.arguments));
  fill(expected_);
  tools_->wait();
  const auto start = std::chrono::steady_clock::now();
  reference.queue(expected_.arguments, stream_.get(), {});
  tools_->wait();
  slow_ = std::chrono::steady_clock::now() - start > benches::slowCall;

  std::int64_t lost = 0;
  typical_.assign(workload_.arguments.size(), 0);
  for (std::size_t place = 0; place < typical_.size(); ++place) {
    const Dummy& dummy = workload_.arguments[place];
    if (dummy.tolerance.value_or(0) == 0) continue;
    const Tools::Survey survey = tools_->survey(benches::elementsOf(expected_.arguments[place]));
    typical_[place] = survey.typical;
    lost += std::max<std::int64_t>(elementCount(dummy.spec.sizes) - survey.finite, 0);
  }
  return lost;
}

SINTER_DECL Outcome Bench::setUp(Workload workload) {
  workload_ = std::move(workload);
  return guarded([&] {
    stream_ = makeStream(device_);
    tools_.emplace(device_, stream_.get(), workload_.tools);
    expected_ = makeSet();
    const std::unique_ptr<Runnable> reference = loader_(device_, workload_.reference, modules_);
    // A logarithm or a root of signed values leaves only NaNs to compare.
    if (const std::int64_t lost = runReference(*reference); lost > 0) {
      pattern_ = Tools::Pattern::Positive;
      if (runReference(*reference) >= lost) {
        pattern_ = Tools::Pattern::Signed;
        runReference(*reference);
      }
    }
    // The calls of a graph rotate through four times the L2 cache, or at least reuse nothing.
    const std::int64_t cached = 4 * std::int64_t{device_.target().l2Bytes};
    const std::int64_t wanted = cached / std::max<std::int64_t>(workload_.bytes, 1) + 1;
    const std::int64_t count =
        device_.isEmulator() || slow_ ? 1 : std::min<std::int64_t>(wanted, benches::mostSets);
    while (length(sets_) < count) fill(sets_.emplace_back(makeSet()));
    tools_->wait();
    return Outcome{};
  });
}

SINTER_DECL std::optional<std::string> Bench::difference(const Set& set) const {
  for (std::size_t place = 0; place < set.arguments.size(); ++place) {
    const Dummy& dummy = workload_.arguments[place];
    if (!dummy.tolerance) continue;
    const Elements expected = benches::elementsOf(expected_.arguments[place]);
    const Elements found = benches::elementsOf(set.arguments[place]);
    const Tools::Differences differences =
        tools_->compare(expected, found.begin, *dummy.tolerance, typical_[place]);
    if (differences.count == 0) continue;
    return concat(differences.count, " of the ", expected.count, " elements that ", dummy.name,
                  " spans differ; the one at ", differences.first, " is ",
                  benches::valueAt(device_, found, differences.first), ", and should be ",
                  benches::valueAt(device_, expected, differences.first));
  }
  return std::nullopt;
}

// The second call shows whether the first left its counters at zero.
SINTER_DECL std::optional<std::string> Bench::check(Runnable& program,
                                                    Runnable::ScratchBytes scratch) const {
  const Set& set = sets_.front();
  std::optional<std::string> fault;
  resetScratch(scratch);
  for (int calls = scratch.zeroed == 0 ? 1 : 2; calls > 0 && !fault; --calls) {
    fill(set);
    program.queue(set.arguments, stream_.get(), {});
    fault = difference(set);
  }
  if (fault) {
    resetScratch(scratch);
    fill(set);
    tools_->wait();
  }
  return fault;
}

SINTER_DECL double Bench::time(Runnable& program, const Request& request) const {
  Stretch stretch = request.timed;
  // A position that each call advances would soon leave its table.
  const bool advances = std::ranges::any_of(workload_.arguments, benches::updatesIntegers);
  // The emulator keeps no intermediate from one call to the next.
  if (advances || device_.isEmulator()) stretch = {};
  const bool whole = stretch.skipFirst == 0 && stretch.skipLast == 0;
  const bool repeats = whole && !advances && !slow_ && !device_.isEmulator();
  const int calls = std::max(length(sets_), repeats ? benches::leastCalls : 1);
  const auto reset = [&] {
    for (const Set& set : sets_) restoreIntegers(set, Dummy::Role::Updated);
  };
  const auto leadIn = [&] {
    if (stretch.skipFirst > 0) {
      program.queue(sets_.front().arguments, stream_.get(), {0, stretch.skipLast});
    }
    if (!device_.isEmulator()) tools_->evict();
  };
  const auto timed = [&] {
    for (int call = 0; call < calls; ++call) {
      program.queue(sets_[call % sets_.size()].arguments, stream_.get(), stretch);
    }
  };
  const int runs = slow_ || device_.isEmulator() ? 3 : 7;
  // A first time, which comes with the check, only picks the finalists.
  const bool sustained = workload_.drawsPower && !request.check && !device_.isEmulator();
  const double least = sustained ? benches::sustainedMicroseconds : 0;
  return timeLap(device_, stream_.get(), {reset, leadIn, timed, runs, least}) / calls;
}

SINTER_DECL Outcome Bench::measure(const Request& request) {
  return guarded([&]() -> Outcome {
    const std::unique_ptr<Runnable> program = loader_(device_, request.program, modules_);
    const Runnable::ScratchBytes scratch = program->prepare(sets_.front().arguments);
    if (request.check) {
      if (std::optional<std::string> fault = check(*program, scratch)) {
        return {Fate::Differs, 0, std::move(*fault)};
      }
    }
    return {Fate::Measured, time(*program, request)};
  });
}

}  // namespace sinter::detail::tuning
