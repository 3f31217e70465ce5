// Which problems the reduction scheduler takes, and the parameters that it chooses.
#pragma once

#include <algorithm>
#include <span>

#include "sinter/kernel/hardware.hpp"
#include "sinter/lower/short_reductions.hpp"
#include "sinter/schedulers/reduction_rules.hpp"
#include "sinter/schedulers/reduction_tiling.hpp"
#include "sinter/schedulers/reflection.hpp"
#include "sinter/support/integers.hpp"

namespace sinter::detail {
namespace reduction_rules {

using Count = std::int64_t;

inline constexpr Count lineBytes = 128;
/// Counts beyond this all get the same parameters.
inline constexpr Count largest = Count{1} << 22;
/// Combining across blocks takes about as long as this many steps.
inline constexpr Count fewSteps = 4;
/// Operations in one unrolled step.
inline constexpr Count mostUnrolled = 2048;
/// A kernel of no more tensors than this is taken to need at most 64 registers.
inline constexpr int fewTensors = 48;
/// The threads in a block of any full reduction that shares a launch.
inline constexpr Count sharedThreads = 512;
/// Beyond so many vectors a reduction with kept axes gains too little from sharing a launch.
inline constexpr Count mostSharedVectors = Count{1} << 20;

/// The numbers that the rules start from. Candidates vary them.
struct Aims {
  Count threads = 0;          // in a block; 0 leaves it to the rules
  Count bytesInFlight = 64;   // for each thread
  Count threadsPerSm = 1024;  // when a result is shared among blocks
  Count tileBytes = 512;      // of an outer reduction, along the kept axes
  int partialWords = 8;       // that a thread of an outer reduction accumulates
  Count march = 16;           // steps of a stencil along its outermost axis
};

class Chooser {
 public:
  Chooser(const ReductionSpace& space, const Aims& aims, bool sharesLaunch)
      : space_(space),
        aims_(aims),
        conforms_(sharesLaunch && space.kept.empty()),
        width_(space.widestVector(aims.partialWords)),
        sms_(std::max(1, space.problem.target.smCount)),
        machine_(sms_ * std::min<Count>(aims.threadsPerSm, space.problem.target.threadsPerSm)) {
    Facts& facts = space.problem.facts;
    kept_ = sizeClass(facts, ceilDiv(space.keptCount, space.inner ? 1 : width_), largest);
    reduced_ = sizeClass(facts, ceilDiv(space.reducedCount, space.inner ? width_ : 1), largest);
    vectorBytes_ = width_ * space.loadedBytes();
    // Lowering is quick with reducers of several slots only while a step is short.
    const Count mostLoads = space.inner && space.partialWords > 1
                                ? std::min<Count>(16, mostShortElements / width_)
                                : 16;
    depth_ = floorPower(std::min({aims.bytesInFlight / vectorBytes_, mostLoads,
                                  mostUnrolled / (width_ * length(space.problem.tensors))}));
  }

  ReductionParams run() {
    if (conforms_) {
      reducedThreads_ = aimedThreads(sharedThreads);
    } else if (space_.inner) {
      chooseInnerThreads();
    } else {
      chooseOuterThreads();
    }
    const Count steps = dividedUp(reduced_, reducedThreads_ * depth_);
    const Count unroll = dividedUp(reduced_, reducedThreads_ * steps);
    const Count tiles = dividedUp(kept_, keptThreads_);
    const Count threads = reducedThreads_ * keptThreads_;
    // Beside others that fill the GPU, each block takes enough steps to be worth its combining.
    const Count mostBlocks = conforms_ ? dividedUp(steps, fewSteps) : steps;
    const Count blocks =
        steps > fewSteps ? std::clamp<Count>(machine_ / (threads * tiles), 1, mostBlocks) : 1;
    const bool oneWave = conforms_ || (steps > 1 && tiles * blocks * threads <= machine_);
    return {.vectorWidth = static_cast<int>(width_),
            .reducedThreads = static_cast<int>(reducedThreads_),
            .keptThreads = static_cast<int>(keptThreads_),
            .reducedUnroll = static_cast<int>(steps > fewSteps ? depth_ : unroll),
            .keptUnroll = static_cast<int>(steps > 1 ? 1 : keptUnroll(unroll)),
            .blocks = static_cast<int>(blocks),
            .residentBlocks = static_cast<int>(oneWave ? residentBlocks(threads) : 0),
            .march = static_cast<int>(march(blocks))};
  }

  Count vectors() const { return kept_ * reduced_; }

 private:
  /// Marching wastes threads where planes are small or few, and leaves blocks fewer turns to share.
  Count march(Count blocks) const {
    constexpr Count fewest = 4;
    if (!space_.isStencil()) return 1;
    const Problem& problem = space_.problem;
    Expr plane = 1;
    for (const int axis : std::span(space_.reduced).subspan(1)) {
      plane = plane * problem.extents[axis];
    }
    const Count tiles = sizeClass(problem.facts, ceilDiv(plane, width_), largest) / reducedThreads_;
    if (tiles < fewest) return 1;
    const Count steps =
        sizeClass(problem.facts, problem.extents[space_.reduced[0]], largest) / depth_;
    return floorPower(std::min({aims_.march, steps / fewest, tiles * steps / blocks / fewest}));
  }

  Count aimedThreads(Count usual) const { return aims_.threads > 0 ? aims_.threads : usual; }

  /// Told how many blocks a lone wave puts on an SM, the compiler neither takes more registers
  /// than that allows nor saves them by waiting for loads. A large kernel would spill.
  Count residentBlocks(Count threads) const {
    const bool fits = length(space_.problem.tensors) <= fewTensors && wordsPerVector() <= 16 &&
                      threads >= 2 * warp;
    return fits ? machine_ / sms_ / ceilPower(threads) : 0;
  }

  Count wordsPerVector() const { return space_.partialWords * (space_.inner ? 1 : width_); }

  void chooseInnerThreads() {
    const Count usual = aimedThreads(256);
    // A row's threads cover a cache line if they can. Past one warp they need a barrier, so each
    // then takes more than one step.
    const Count line = vectorBytes_ >= 16 ? std::min(floorPower(reduced_), lineBytes / 16) : 1;
    const Count enough = ceilPower(dividedUp(reduced_, depth_));
    reducedThreads_ = std::min(usual, enough > warp ? enough / 2 : std::max(enough, line));
    // Few rows get more threads each, which is cheaper than more blocks.
    const Count most = aimedThreads(enough > 1024 * fewSteps ? 512 : 1024);
    while (reducedThreads_ < std::min(most, enough) && 2 * kept_ * reducedThreads_ <= machine_) {
      reducedThreads_ *= 2;
    }
    const Count spread = std::max(floorPower(kept_ / (2 * sms_)), warp / reducedThreads_);
    keptThreads_ =
        std::max<Count>(1, std::min({usual / reducedThreads_, spread, ceilPower(kept_)}));
  }

  void chooseOuterThreads() {
    const Count usual = aimedThreads(wordsPerVector() > 16 ? 256 : 512);
    const Count laneBytes = std::min<Count>(vectorBytes_, 16);
    // The block that finishes a tile reads this many words from each of the others.
    constexpr Count mostWords = 256;
    const Count across = floorPower(
        std::min({aims_.tileBytes / laneBytes, Count{2} * warp, mostWords / wordsPerVector()}));
    keptThreads_ = std::min({kept_, across, usual});
    const Count wanted = ceilPower(dividedUp(4 * machine_, kept_));
    reducedThreads_ = std::min(
        {floorPower(usual / keptThreads_), wanted, ceilPower(dividedUp(reduced_, depth_))});
    constexpr Count fewestThreads = 128;
    keptThreads_ = std::min(kept_, std::max(keptThreads_, fewestThreads / reducedThreads_));
    if (aims_.threads == 0 && reducedThreads_ * keptThreads_ == usual) avoidSharing(laneBytes);
  }

  /// Narrower tiles or larger blocks may fill the GPU with no result shared among blocks.
  void avoidSharing(Count laneBytes) {
    const Count enough = machine_ - machine_ / 8;
    Count across = keptThreads_;
    Count down = reducedThreads_;
    const auto lacks = [&] { return kept_ * down < enough; };
    const auto narrow = [&](Count bytes) {
      for (; lacks() && across % 2 == 0 && across * laneBytes > bytes; across /= 2) down *= 2;
    };
    narrow(2 * lineBytes);
    if (lacks() && space_.partialWords == 1 && length(space_.problem.tensors) <= fewTensors)
      down *= 2;
    narrow(lineBytes);
    if (lacks() || down * depth_ > reduced_) return;
    keptThreads_ = across;
    reducedThreads_ = down;
  }

  /// Short reductions reach the bytes in flight by taking several results in each thread.
  Count keptUnroll(Count unroll) const {
    constexpr Count mostWords = 32;
    return floorPower(std::min(
        {depth_ / unroll, kept_ * reducedThreads_ / (2 * machine_), mostWords / wordsPerVector()}));
  }

  const ReductionSpace& space_;
  Aims aims_;
  bool conforms_;  // to the blocks that full reductions of all sizes can share
  Count width_, sms_, machine_;
  Count kept_ = 1, reduced_ = 1;  // in vectors along the inner of the two
  Count vectorBytes_ = 1;         // over all large loads
  Count depth_ = 1;               // vectors in a step
  Count reducedThreads_ = 1, keptThreads_ = 1;
};

/// Whether a large store runs along another axis than the loads, so that it would be scattered.
SINTER_DECL bool transposesOutput(const ReductionSpace& space) {
  const Problem& problem = space.problem;
  const int innermost = space.vectorAxes().back();
  return std::ranges::any_of(problem.stores, [&](const MemoryAccess& store) {
    return problem.isFullSize(store) && store.strides[innermost] != Expr(1) &&
           contains(store.strides, std::optional<Expr>(1));
  });
}

}  // namespace reduction_rules

SINTER_DECL Refusal reductionRefusal(const Problem& problem) {
  if (Refusal refusal = oneStageRefusal(problem)) return refusal;
  const ReductionSpace space(problem);
  if (!space.late.empty()) return "the reduced axes are needed again after the reduction";
  if (!problem.isUsersOwn && reduction_rules::transposesOutput(space)) {
    return "a large output is transposed";
  }
  return std::nullopt;
}

SINTER_DECL ReductionParams chooseReduction(const ReductionSpace& space) {
  return reduction_rules::Chooser(space, {}, space.problem.sharesLaunch).run();
}

SINTER_DECL std::optional<Sharing> reductionSharing(const Problem& problem) {
  using namespace reduction_rules;
  const ReductionSpace space(problem);
  // These would hand their need for registers or for L1 to all the others.
  if (length(problem.tensors) > fewTensors || space.isStencil()) return std::nullopt;
  Chooser chooser(space, {}, true);
  if (!space.kept.empty() && chooser.vectors() > mostSharedVectors) return std::nullopt;
  const ReductionParams params = chooser.run();
  return Sharing{{static_cast<int>(space.inner), params.reducedThreads, params.keptThreads,
                  params.residentBlocks},
                 params.blocks > 1};
}

SINTER_DECL std::vector<ReductionParams> listReduction(const ReductionSpace& space) {
  using namespace reduction_rules;
  std::vector<ReductionParams> candidates;
  const std::vector<Aims> variations = {
      {},
      {.threads = 128},
      {.threads = 256},
      {.threads = 512},
      {.threads = 1024},
      {.bytesInFlight = 32},
      {.bytesInFlight = 128},
      {.bytesInFlight = 32, .threadsPerSm = 2048},
      {.tileBytes = 128},
      {.tileBytes = 256},
      {.partialWords = 16},
      {.march = 1},
      {.march = 64},
  };
  for (const Aims& aims : variations) {
    const ReductionParams params = Chooser(space, aims, space.problem.sharesLaunch).run();
    if (!checkTiling(params, space)) addCandidate(candidates, params);
  }
  return candidates;
}

}  // namespace sinter::detail
