// Carrying a reference's transforms and parallel types to other tensors.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "sinter/analysis/axis_map.hpp"
#include "sinter/schedule/call.hpp"

namespace sinter::detail {

/// The position that a propagation has brought to each tensor so far.
class CarriedPositions {
 public:
  void restart(TensorId reference, int position) { positions_ = {{reference, position}}; }
  void set(TensorId tensor, int position) { positions_[tensor] = position; }
  /// Refuses a tensor that has not been reached.
  int at(const ScheduleCall& call, TensorId tensor) const;

 private:
  std::unordered_map<TensorId, int> positions_;
};

/// Makes the target of each edge match its source, unless it does so already.
class TransformPropagation {
 public:
  enum class Reach : std::uint8_t { CarriedPosition, WholeDomain };

  TransformPropagation(const ScheduleCall& call, TensorId reference, int position,
                       Reach reach = Reach::CarriedPosition);

  void restart();
  void step(ScheduleJournal& journal, const Edge& edge);
  /// Whether, after its step, the edge's matched position is the one that was recorded.
  bool isMatched(const Edge& edge) const;

 private:
  int sourcePosition(const Edge& edge) const;
  std::optional<int> matched(const Edge& edge) const;

  ScheduleCall call_;
  TensorId reference_;
  int position_;
  Reach reach_;
  CarriedPositions positions_;
};

void propagateTransformsFrom(const ScheduleCall& call, TensorId reference,
                             std::optional<int> position);

/// Gives `types` from the reference's loop axes to those of `selected` that map to them and can
/// take them. No tensors means all; no types means those of blocks and threads.
void parallelizeLike(const ScheduleCall& call, TensorId reference,
                     const std::vector<TensorId>& selected, const std::vector<ParallelType>& types);

}  // namespace sinter::detail
