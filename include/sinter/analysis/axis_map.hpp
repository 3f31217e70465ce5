// Which axes of two neighbouring tensors can share a loop, and how far their loop domains agree.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "sinter/ir/graph.hpp"

namespace sinter::detail {

using AxisPairs = std::vector<std::pair<AxisId, AxisId>>;

/// (visible axis of the producer, root axis of the consumer), wherever every operand that reads
/// the producer pairs the two.
AxisPairs pairwiseMap(const Graph& graph, TensorId producer, TensorId consumer);

/// A step from a tensor to a neighbour.
struct Edge {
  enum class Kind : std::uint8_t { ToProducer, ToConsumer, ToSibling };
  Kind kind = Kind::ToProducer;
  TensorId from = {}, to = {};
};

/// The permissive relation across one edge, as the two domains stand when it is made.
///
/// Each axis gets a *term*, and axes map if their terms are equal. Paired axes share a term, and so
/// do the outputs of like transforms of equal terms. Two kinds of transform are *transparent* and
/// hand terms on unchanged: a swizzle (except between siblings), and a merge with an axis along
/// which the other tensor does not vary. Such an axis is made of broadcasts that the other lacks,
/// or is any axis that a consumer has beyond all of its producer's.
class EdgeMap {
 public:
  enum class Standing : std::uint8_t {
    Shared,     // the other tensor has it, or could be transformed to
    Invariant,  // the other lacks all its sources, and does not vary along it
    Private,    // the other lacks all its sources: a reduction, or the cut axis of a slice
    Mixed,      // made of Shared and Private axes, so that nothing can map to it
  };
  /// What a match does with a source axis that no replay could give to the target.
  enum class Unmatchable : std::uint8_t { Stops, IsPassedOver };

  EdgeMap(const Graph& graph, Edge edge);

  int termOf(AxisId axis) const { return entry(axis).term; }
  Standing standingOf(AxisId axis) const { return entry(axis).standing; }
  bool isTransparent(TransformId transform) const { return contains(transparent_, transform); }
  /// Whether a replay could make a loop axis of the target that maps to this axis of the source.
  bool isReplayable(AxisId source) const;
  /// Every (axis of `from`, axis of `to`) that maps, loop axis or not.
  AxisPairs pairs() const;

  /// Element p is the position of `to` that matches position p of `from`. The list ends at the
  /// last position that has a match, and always holds position 0.
  std::vector<int> matchedPositions(Unmatchable unmatchable = Unmatchable::Stops) const;

 private:
  struct Entry {
    AxisId axis;
    int term;
    Standing standing;
  };

  const Entry& entry(AxisId axis) const;
  void addUnpaired(const std::vector<AxisId>& domain, bool allInvariant);
  void addTransform(TransformId id);
  const Transform* likeTransform(const Transform& transform) const;

  const Graph& graph_;
  Edge edge_;
  std::vector<Entry> entries_;
  std::vector<AxisId> fromAxes_, toAxes_;
  std::vector<TransformId> transparent_, distinct_;
  std::vector<int> reshapedTerms_;  // what the target's root-to-logical transforms consume
};

/// Every (producer's axis, consumer's axis) that maps permissively: from the producer's logical and
/// the consumer's root domain down to both loop domains. One axis may occur in several pairs.
AxisPairs permissiveMap(const Graph& graph, TensorId producer, TensorId consumer);

/// Whether two transforms do the same thing, whatever their axes.
bool areAlike(const Transform& a, const Transform& b);

/// The position of `edge.to` that matches `position` of `edge.from`, if the two agree so far.
/// Beside the consumer's new axes and the producer's reductions, it passes over broadcasts of the
/// producer that the consumer lacks.
std::optional<int> matchedPosition(const Graph& graph, Edge edge, int position);

/// Whether two siblings have the same transforms, swizzles included, and the same loop order.
bool haveSameLoops(const Graph& graph, TensorId a, TensorId b);

/// The position just after the innermost loop axis that maps to an inlined axis of a producer.
int maxProducerPosition(const Graph& graph, TensorId consumer);

}  // namespace sinter::detail
