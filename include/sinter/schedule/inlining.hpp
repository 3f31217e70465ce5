// Raising compute-at positions. Nothing here changes a loop domain.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "sinter/analysis/dataflow.hpp"
#include "sinter/schedule/propagation.hpp"

namespace sinter::detail {

/// What to do with a position that is past a tensor's limit.
enum class Effort : std::uint8_t { Strict, Best };

/// Inlines tensors one by one, each judged by its own consumers alone.
class Inliner {
 public:
  /// `wanted` counts as live. No tensor is inlined into an axis in `keepOut`.
  explicit Inliner(const ScheduleCall& call, TensorId wanted = {},
                   const std::vector<AxisId>& keepOut = {});

  /// Inlines the tensor and its siblings. `position` is a count of axes.
  void inlineAt(ScheduleJournal& journal, TensorId tensor, int position, Effort effort) const;
  void inlineMost(ScheduleJournal& journal, const std::vector<TensorId>& tensors) const;
  const Dataflow& flow() const { return *flow_; }

 private:
  enum class Obstacle : std::uint8_t {
    None,
    Reduction,
    Kept,
    Unmappable,
    Mismatch,
    ConsumerKept,
    Squeezed,
  };
  /// The first axis of `tensor` that cannot be inlined, and why.
  struct Limit {
    int position;
    Obstacle obstacle;
    TensorId tensor, other = {};
  };

  bool isKept(AxisId axis, Effort effort) const;
  Limit ownLimit(TensorId tensor, Effort effort) const;
  Limit consumersLimit(Limit limit, Effort effort) const;
  Limit limitOf(TensorId tensor, Effort effort) const;
  [[noreturn]] void refuse(TensorId tensor, int position, const Limit& limit) const;

  ScheduleCall call_;
  std::shared_ptr<const Dataflow> flow_;
  std::unordered_set<AxisId> keepOut_;
};

/// Carries a position along edges by matched positions, and inlines the selected tensors there.
class InlinePropagation {
 public:
  enum class Mismatch : std::uint8_t { IsRefused, LowersPosition };
  using Selection = std::optional<std::unordered_set<TensorId>>;  // nothing for every tensor

  InlinePropagation(const ScheduleCall& call, TensorId reference, int position, ComputeAtMode mode,
                    Mismatch mismatch, Selection selected);

  /// Inlines the reference.
  void start(ScheduleJournal& journal);
  void step(ScheduleJournal& journal, const Edge& edge);
  /// Starts, and then steps along `path`.
  void run(ScheduleJournal& journal, const std::vector<Edge>& path);

 private:
  int carry(const Edge& edge) const;
  void inlineIfSelected(ScheduleJournal& journal, TensorId tensor, int position);

  ScheduleCall call_;
  TensorId reference_;
  int position_;
  ComputeAtMode mode_;
  Mismatch mismatch_;
  Selection selected_;
  CarriedPositions positions_;
  std::optional<Inliner> inliner_;
};

/// Over the whole fusion, lowering the position at each mismatch.
void inlineFrom(const ScheduleCall& call, TensorId reference, int position, Effort effort,
                InlinePropagation::Selection selected);

}  // namespace sinter::detail
