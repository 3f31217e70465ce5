#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "sinter/analysis/linear.hpp"
#include "sinter/ir/graph.hpp"
#include "sinter/kernel/target.hpp"
#include "sinter/scalar/facts.hpp"

namespace sinter::detail {

struct Editing;

/// One way in which a kernel reads or writes global memory, over the axes of the iteration space.
struct MemoryAccess {
  TensorId tensor = {};  // the input or output
  /// The View through which an input is read at computed indices. None if consumers pair with it.
  TensorId view = {};
  int elementBytes = 0;
  Expr pointer = {};   // the buffer's address, for its alignment
  Expr offset = {};    // from the pointer, in elements, over Problem::index symbols and Data
  Expr condition = 1;  // where it happens at all
  /// For each axis: 0 if the access ignores it, and nothing if it is not linear in it.
  std::vector<std::optional<Expr>> strides = {};
  AxisSet dataAxes = 0;  // along which an index that it reads from a tensor varies

  bool variesAlong(int axis) const { return !strides[axis] || *strides[axis] != Expr(0); }
};

/// What schedulers are asked about: a graph whose tensors all lie in one iteration space.
///
/// On the automatic path the graph is CANONICAL:
/// - Root axis k of every tensor is axis k of the space, of kind Iteration, or Broadcast where the
///   tensor does not depend on it. There is at least one axis, and root and logical domains agree.
///   Axes are ordered by the strides of the large operands, outermost first; neighbours are joined
///   wherever all accesses and reductions allow; no extent is 0, and only a lone axis is 1.
/// - A reduction has Reduction axes in the places that it reduces; its operands may be broadcast
///   there. Each result that is used has one consumer, a Copy that puts those axes back as
///   broadcasts. Different reductions may reduce different axes.
/// - An input that is linear in the axes has them too. Any other is one-dimensional, and is read
///   by exactly one View, as its first operand. Other Views choose among paired operands.
/// - An output is a Copy (or a Scatter) of a Local tensor, and has no use.
///
/// A user's own fusion, in the public calls, may also permute, add and drop axes, read inputs with
/// Views, and use its outputs. `axesOf` then says where each tensor lies.
///
/// It describes the graph as it was before scheduling, and stays valid while that goes on.
class Problem {
 public:
  /// Every input that is read, and every output, needs a layout.
  Problem(const Graph& graph, Facts& facts, const Target& target);

  const Graph& graph;
  Facts& facts;
  const Target& target;

  /// Why the tensors lie in no one space. The rest then means nothing. Never so if canonical.
  std::optional<std::string> misfit;
  std::vector<Expr> extents;      // specialized
  std::vector<TensorId> tensors;  // the live ones, producers first
  std::vector<MemoryAccess> loads, stores;
  std::vector<OpId> reductions;  // producers first
  /// For each set of connected tensors, one with the most axes: an output, if any has as many.
  std::vector<TensorId> references;
  bool sharesLaunch = false;   // whether it will run side by side with others
  bool isUsersOwn = false;     // as opposed to canonical
  Editing* editing = nullptr;  // null where it is the user's own

  int rank() const { return length(extents); }
  Expr elements() const { return productOf(extents); }
  /// The symbol for the position along an axis of the space.
  Expr index(int axis) const { return variable(SymbolKind::Index, axis, extents[axis]); }
  /// The axis of the space for each logical axis of `tensor`; -1 for a broadcast that has none.
  /// Empty for an input that only Views read.
  const std::vector<int>& axesOf(TensorId tensor) const;
  /// The axes of the space that a reduction reduces, in ascending order.
  std::vector<int> reducedAxes(OpId reduction) const;
  /// Whether `access` varies along every axis, so that it moves as many elements as there are.
  bool isFullSize(const MemoryAccess& access) const;

  /// The most elements, a power of two up to `limit`, that `access` can move as one 16-byte vector
  /// when `axes` (outermost first) are merged and the vector is split off their inner end. It is 1
  /// unless every vector is whole, aligned, contiguous and under one condition.
  int vectorWidth(const MemoryAccess& access, const std::vector<int>& axes, int limit) const;
  /// Likewise, except that the last vector may be incomplete, as VectorMode::Ragged allows.
  int alignedWidth(const MemoryAccess& access, const std::vector<int>& axes, int limit) const;

 private:
  MemoryAccess directAccess(TensorId tensor) const;
  MemoryAccess viewAccess(TensorId view) const;
  void findAccesses();

  std::unordered_map<TensorId, std::vector<int>> axes_;
};

}  // namespace sinter::detail
