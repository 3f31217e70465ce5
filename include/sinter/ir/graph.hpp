#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "sinter/ir/nodes.hpp"

namespace sinter::detail {

using AxisMap = std::unordered_map<AxisId, AxisId>;

/// One of a fusion's inputs: a tensor, or a scalar if `tensor` is none.
struct Input {
  TensorId tensor = {};
  std::string name = {};  // of a scalar
  DataType dtype = DataType::Float32;
};

struct Update {
  TensorId input, value;
};

class Dataflow;

/// An analysis that scheduling keeps from call to call. A copy of the graph starts without it.
struct DataflowCache {
  std::shared_ptr<const Dataflow> flow;

  DataflowCache() = default;
  DataflowCache(const DataflowCache& /*other*/) noexcept {}
  DataflowCache& operator=(const DataflowCache& other) noexcept {
    if (this != &other) flow.reset();
    return *this;
  }
  ~DataflowCache() = default;
};

/// A fusion's tensors, operations and axes. A copy is a clone, with the same ids.
class Graph {
 public:
  Arena<Axis> axes;
  Arena<Transform> transforms;
  Arena<TensorNode> tensors;
  Arena<Operation> operations;
  std::vector<Input> inputs;
  std::vector<TensorId> outputs;
  std::vector<Update> updates;
  std::vector<Requirement> requirements;
  std::unordered_set<Expr> required;  // their conditions, so that the DSL repeats none
  bool scheduled = false;             // whether any scheduling call has changed it
  int randomOperations = 0;
  int residentBlocks = 0;  // that must fit on one SM, which limits registers; 0 for no demand
  OpId firstCustom;        // none unless it has a Custom or a Template operation
  DataflowCache cache;

  Axis& operator[](AxisId id) { return axes[id]; }
  const Axis& operator[](AxisId id) const { return axes[id]; }
  Transform& operator[](TransformId id) { return transforms[id]; }
  const Transform& operator[](TransformId id) const { return transforms[id]; }
  TensorNode& operator[](TensorId id) { return tensors[id]; }
  const TensorNode& operator[](TensorId id) const { return tensors[id]; }
  Operation& operator[](OpId id) { return operations[id]; }
  const Operation& operator[](OpId id) const { return operations[id]; }

  // Building. Nothing here checks that a schedule is legal.

  /// A Local tensor whose root, logical and loop domains are `root`.
  TensorId addTensor(DataType dtype, std::vector<AxisId> root);
  /// Adds the operation, as its results' definition and one of its operands' uses.
  OpId addOperation(Operation operation);
  /// Gives `id` another body, keeping definitions and uses right.
  void replaceOperation(OpId id, Operation operation);
  /// Makes `user` read `to` wherever it read `from`.
  void redirect(OpId user, TensorId from, TensorId to);
  /// `tensor` with each visible axis paired to the root axis in the same place.
  Operand pairedOperand(TensorId tensor) const;

  /// New Serial axes that derive from old ones; the caller puts them in a domain.
  std::pair<AxisId, AxisId> split(AxisId axis, const Expr& factor, SplitSide side);
  AxisId merge(AxisId outer, AxisId inner);
  /// The outputs take the inputs' parallel types.
  std::pair<AxisId, AxisId> swizzle(AxisId x, AxisId y, SwizzleType type, SwizzleMode mode);
  /// The outputs of a transform like `like` on other inputs.
  std::vector<AxisId> apply(TransformId like, const std::vector<AxisId>& inputs);

  enum class DomainCopy : std::uint8_t {
    Whole,    // root, logical and loop domains
    Visible,  // the logical domain as the root, and no reduction axis: what a consumer has
  };
  /// A Local tensor with no definition, and `like`'s type, transforms and parallel types. If given,
  /// `twins` receives each copied axis's counterpart.
  TensorId addTensorLike(TensorId like, DomainCopy part, AxisMap* twins = nullptr);

  // Questions.

  bool isInput(TensorId tensor) const { return !tensors[tensor].definition; }
  /// Whether it is an output or an update's value.
  bool isOutput(TensorId tensor) const;
  /// The logical axes that consumers see: all but the reductions.
  std::vector<AxisId> visibleAxes(TensorId tensor) const;
  /// The visible axes' sizes.
  std::vector<Expr> shape(TensorId tensor) const;
  std::vector<TensorId> producers(TensorId tensor) const;
  std::vector<TensorId> consumers(TensorId tensor) const;
  /// The other results of its definition.
  std::vector<TensorId> siblings(TensorId tensor) const;
  /// The transforms that lead from `from` (or else from the root) to `to`, inputs first.
  std::vector<TransformId> transformsBetween(const std::vector<AxisId>& from,
                                             const std::vector<AxisId>& to) const;
  /// The members of `domain` from which any of `derived` comes, in `domain`'s order.
  std::vector<AxisId> sourcesIn(const std::vector<AxisId>& domain,
                                const std::vector<AxisId>& derived) const;

  /// What `wanted` depend on, and they themselves, producers first and siblings together. The order
  /// follows the graph's shape, not its ids.
  std::vector<TensorId> ancestry(const std::vector<TensorId>& wanted) const;
  /// The ancestry of the outputs and updates.
  std::vector<TensorId> liveTensors() const;
  /// Forgets the uses by operations that no output or update needs.
  void dropDeadUses();

  /// The user's name, else "T12".
  std::string nameOf(TensorId tensor) const;
  /// "x.size1", for the symbols of this graph's own inputs.
  std::string nameOf(const Symbol& symbol) const;
};

}  // namespace sinter::detail
