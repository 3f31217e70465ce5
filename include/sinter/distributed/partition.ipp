#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "sinter/distributed/partition.hpp"
#include "sinter/distributed/unfolding.hpp"
#include "sinter/dsl/definer.hpp"
#include "sinter/exec/requirements.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::sharded {
namespace partitioning {

/// For each mesh axis, the label that an operation is split along, or -1.
using Choice = std::vector<int>;

SINTER_DECL MeshPlacement placementOf(const std::vector<int>& labels, const Choice& choice) {
  MeshPlacement placement;
  for (const int label : choice) placement.push_back(label < 0 ? -1 : indexOf(labels, label));
  return placement;
}

SINTER_DECL std::optional<Combination> combinationOf(const Operation& operation) {
  if (operation.call) return Combination::Sum;
  if (operation.reducers.size() != 1) return std::nullopt;
  const Reducer reducer = operation.reducers[0];
  if (reducer == Reducer::Sum) return Combination::Sum;
  if (reducer == Reducer::Max || reducer == Reducer::Any) return Combination::Max;
  if (reducer == Reducer::Min || reducer == Reducer::All) return Combination::Min;
  return std::nullopt;
}

/// The type to which a product's sums are rounded next, at once or with a bias, if that has 16
/// bits. Sums that are scaled first, or stay wide, may lie far outside its range.
SINTER_DECL DataType narrowTypeOf(const Graph& graph, TensorId sums) {
  DataType type = graph[sums].dtype;
  if (sizeOf(type) > 2 && graph[sums].uses.size() == 1 && !graph.isOutput(sums)) {
    const Operation& user = graph[graph[sums].uses[0]];
    if (user.kind == OpKind::Pointwise && user.op == Op::Add) type = graph[user.results[0]].dtype;
  }
  return sizeOf(type) == 2 ? type : computeType(graph[sums].dtype);
}

class Partitioner {
 public:
  Partitioner(const SizedGraph& sized, const Marks& marks, Location where)
      : sized_(sized),
        graph_(sized.graph),
        marks_(marks),
        where_(where),
        local_(marks.mesh),
        whole_(marks.meshAxisCount(), -1),
        placements_(graph_.tensors.size(), whole_),
        wishes_(graph_.tensors.size()),
        madeOnDemand_(graph_.tensors.size()) {}

  LocalGraph run() {
    const std::vector<TensorId> live = graph_.liveTensors();
    addInputs();
    findWishes(live);
    for (const TensorId tensor : live) {
      if (graph_.isInput(tensor)) continue;
      const Operation& operation = graph_[graph_[tensor].definition];
      if (tensor == operation.results[0]) place(operation);
    }
    for (const TensorId output : graph_.outputs) {
      const TensorView value = valueIn(output, placements_[output.value]);
      local_.results.push_back(Access::id(value));
      local_.outputs.push_back(
          {{value.dtype(), sizesOf(localGraph(), Access::id(value))}, placements_[output.value]});
    }
    for (const auto& [input, value] : graph_.updates) {
      const MeshPlacement& placement = placements_[input.value];
      local_.updates.push_back(
          {Access::id(valueIn(input, placement)), Access::id(valueIn(value, placement))});
    }
    return std::move(local_);
  }

 private:
  /// Longer chains from indices alone are computed once, so that recursion stays shallow.
  static constexpr int longestOnDemand = 32;

  Graph& localGraph() const { return Access::graph(local_.fusion); }
  int meshAxes() const { return marks_.meshAxisCount(); }

  Shape localSizes(TensorId tensor, const MeshPlacement& placement) const {
    return shardSizes(marks_.mesh, sized_.shape(tensor), placement,
                      concat("`", graph_.nameOf(tensor), "`"), where_);
  }

  /// `placement` as the user's marks change it. Nothing is split across a single rank.
  MeshPlacement marked(TensorId tensor, MeshPlacement placement) const {
    for (int meshAxis = 0; meshAxis < meshAxes(); ++meshAxis) {
      const auto mark = marks_.axes.find({tensor.value, meshAxis});
      if (mark == marks_.axes.end() || marks_.rankCount(meshAxis) == 1) continue;
      std::ranges::replace(placement, mark->second, -1);
      placement[meshAxis] = mark->second;
    }
    return placement;
  }

  void addInputs() {
    const std::vector<int> sizing = sizingScalars(graph_);
    for (int number = 0; number < length(graph_.inputs); ++number) {
      const Input& input = graph_.inputs[number];
      local_.inputs.emplace_back();
      scalars_.emplace_back();
      if (!input.tensor) {
        scalars_.back() = Access::expr(local_.fusion.scalarInput(input.name, input.dtype));
        if (contains(sizing, number)) scalars_.back() = sized_.bound[number].bits;
        continue;
      }
      const MeshPlacement& placement = placements_[input.tensor.value] =
          marked(input.tensor, whole_);
      const TensorView leaf = local_.leaf(input.dtype, localSizes(input.tensor, placement),
                                          graph_.nameOf(input.tensor));
      local_.inputs.back() = Access::id(leaf);
      values_[{input.tensor, placement}] = leaf;
    }
  }

  /// Carries the marks backwards, as far as all of a tensor's users agree. Only a sum across ranks
  /// heeds them: it is scattered if its users want blocks.
  void findWishes(const std::vector<TensorId>& live) {
    const auto wish = [&](TensorId tensor, const MeshPlacement& placement) {
      MeshPlacement& known = wishes_[tensor.value];
      if (known.empty()) known = placement;
      for (int meshAxis = 0; meshAxis < meshAxes(); ++meshAxis) {
        if (known[meshAxis] != placement[meshAxis]) known[meshAxis] = -1;
      }
    };
    for (const TensorId output : graph_.outputs) wish(output, whole_);
    for (const auto& [input, value] : graph_.updates) wish(value, placements_[input.value]);
    for (int place = length(live) - 1; place >= 0; --place) {
      const TensorId tensor = live[place];
      MeshPlacement& wanted = wishes_[tensor.value];
      wanted = marked(tensor, wanted.empty() ? whole_ : wanted);
      if (graph_.isInput(tensor)) continue;
      const Operation& operation = graph_[graph_[tensor].definition];
      const AxisLabels labels = labelAxes(sized_, operation);
      Choice choice = whole_;
      propose(choice, labels, labels.results[indexOf(operation.results, tensor)], wanted);
      for (int operand = 0; operand < length(operation.operands); ++operand) {
        const TensorId read = operation.operands[operand].tensor;
        if (read) wish(read, placementOf(labels.operands[operand], choice));
      }
    }
  }

  /// Fills the open places of `choice` so that a tensor with the labels `own` keeps `placement`.
  void propose(Choice& choice, const AxisLabels& labels, const std::vector<int>& own,
               const MeshPlacement& placement) const {
    for (int meshAxis = 0; meshAxis < meshAxes(); ++meshAxis) {
      if (choice[meshAxis] >= 0 || placement[meshAxis] < 0) continue;
      const int label = own[placement[meshAxis]];
      if (labels.allows(label, marks_.rankCount(meshAxis)) && !contains(choice, label)) {
        choice[meshAxis] = label;
      }
    }
  }

  /// Hooks, and what comes of indices and single numbers alone, are made in any placement for free.
  bool deferred(const Operation& operation) {
    const TensorId result = operation.results[0];
    int depth = 1;
    if (!graph_[result].inHook) {
      if (operation.kind != OpKind::Pointwise || marked(result, whole_) != whole_) return false;
      for (const Operand& operand : operation.operands) {
        if (!operand.tensor) continue;
        const int below = madeOnDemand_[operand.tensor.value];
        if (below == 0 && elementCount(sized_.shape(operand.tensor)) != 1) return false;
        depth = std::max(depth, below + 1);
      }
      if (depth > longestOnDemand) return false;
    }
    madeOnDemand_[result.value] = depth;
    const AxisLabels labels = labelAxes(sized_, operation);
    placements_[result.value] = placementOf(labels.results[0], choose(operation, labels));
    return true;
  }

  void place(const Operation& operation) {
    if (deferred(operation)) return;
    const auto halo = marks_.halos.find(operation.results[0].value);
    if (halo != marks_.halos.end() && marks_.rankCount(halo->second.meshAxis) > 1) {
      addHalos(operation, halo->second);
    } else {
      const AxisLabels labels = labelAxes(sized_, operation);
      const std::vector<MeshPlacement> made = add(operation, labels, choose(operation, labels));
      for (int result = 0; result < length(made); ++result) {
        placements_[operation.results[result].value] = made[result];
      }
    }
    for (const TensorId result : operation.results) {
      MeshPlacement& placement = placements_[result.value];
      const MeshPlacement wanted = marked(result, placement);
      localSizes(result, wanted);
      move(result, placement, wanted);
      placement = wanted;
    }
  }

  /// The largest operands stay where they are.
  Choice choose(const Operation& operation, const AxisLabels& labels) const {
    std::multimap<std::int64_t, int> bySize;
    for (int place = 0; place < length(operation.operands); ++place) {
      const TensorId tensor = operation.operands[place].tensor;
      if (!tensor) continue;
      const std::int64_t stored = graph_[tensor].inHook ? 0 : elementCount(sized_.shape(tensor));
      bySize.emplace(-stored * sizeOf(graph_[tensor].dtype), place);
    }
    Choice choice = whole_;
    for (const auto& [size, place] : bySize) {
      propose(choice, labels, labels.operands[place],
              placements_[operation.operands[place].tensor.value]);
    }
    return choice;
  }

  TensorView valueIn(TensorId tensor, const MeshPlacement& wanted) {
    if (const auto known = values_.find({tensor, wanted}); known != values_.end()) {
      return known->second;
    }
    if (madeOnDemand_[tensor.value] == 0) return move(tensor, placements_[tensor.value], wanted);
    const Operation& operation = graph_[graph_[tensor].definition];
    const AxisLabels labels = labelAxes(sized_, operation);
    Choice choice = whole_;
    propose(choice, labels, labels.results[0], wanted);
    return move(tensor, add(operation, labels, choice)[0], wanted);
  }

  /// Gathers first, so that an axis is free before another mesh axis takes it.
  TensorView move(TensorId tensor, MeshPlacement now, const MeshPlacement& wanted) {
    TensorView value = values_.at({tensor, now});
    for (const bool gathers : {true, false}) {
      for (int meshAxis = 0; meshAxis < meshAxes(); ++meshAxis) {
        const int from = now[meshAxis];
        if (from == wanted[meshAxis] || (gathers && from < 0)) continue;
        now[meshAxis] = gathers ? -1 : wanted[meshAxis];
        const auto [entry, isNew] = values_.try_emplace({tensor, now});
        if (isNew) {
          entry->second = gathers ? local_.gathered(value, from, {meshAxis, graph_.nameOf(tensor)})
                                  : local_.block(value, wanted[meshAxis], meshAxis);
          localGraph()[Access::id(entry->second)].inHook = graph_[tensor].inHook;
        }
        value = entry->second;
      }
    }
    return value;
  }

  void addHalos(const Operation& operation, const Halo& halo) {
    const TensorId x = operation.operands[0].tensor;
    MeshPlacement placement = placements_[x.value];
    std::ranges::replace(placement, halo.axis, -1);
    placement[halo.meshAxis] = halo.axis;
    const TensorView value = local_.withHalos(valueIn(x, placement), halo, graph_.nameOf(x));
    for (int& axis : placement) axis += axis > halo.axis ? 1 : 0;
    values_[{operation.results[0], placement}] = value;
    placements_[operation.results[0].value] = placement;
  }

  /// Adds this rank's share of `operation`, combines what is partial, and says where results lie.
  std::vector<MeshPlacement> add(const Operation& operation, const AxisLabels& labels,
                                 const Choice& choice) {
    std::vector<MeshPlacement> made;
    for (const std::vector<int>& own : labels.results) made.push_back(placementOf(own, choice));
    std::vector<int> partial;
    for (int meshAxis = 0; meshAxis < meshAxes(); ++meshAxis) {
      if (choice[meshAxis] >= 0 && made[0][meshAxis] < 0) partial.push_back(meshAxis);
    }
    std::vector<TensorView> values = addShare(operation, labels, choice, !partial.empty());
    const TensorId first = operation.results[0];
    for (const int meshAxis : partial) {
      const Route route = {meshAxis, graph_.nameOf(first)};
      const std::optional<Combination> combination = combinationOf(operation);
      if (!combination && operation.kind == OpKind::Reduction) {
        values = local_.reducedAgain(values, operation.reducers, route);
        continue;
      }
      int axis = wishes_[first.value][meshAxis];
      if (axis >= 0 && (contains(made[0], axis) ||
                        sized_.shape(first)[axis] % marks_.rankCount(meshAxis) != 0)) {
        axis = -1;
      }
      if (operation.call && marks_.narrowProducts) {
        values[0] = withType(values[0], narrowTypeOf(graph_, first));
      }
      values[0] = combination ? local_.combined(values[0], *combination, axis, route)
                              : local_.merged(values[0], axis, route);
      made[0][meshAxis] = axis;
    }
    for (int place = 0; place < length(values); ++place) {
      const TensorNode& model = graph_[operation.results[place]];
      const TensorView value = withType(values[place], model.dtype);
      TensorNode& node = localGraph()[Access::id(value)];
      node.name = model.name;
      node.inHook = model.inHook;
      values_[{operation.results[place], made[place]}] = value;
    }
    return made;
  }

  std::vector<Axis> localRoot(TensorId result, const Choice& choice) const {
    std::vector<Axis> root;
    for (const AxisId id : graph_[result].root) {
      const Axis& model = graph_[id];
      const int meshAxis = indexOf(choice, length(root));
      const Expr size =
          sized_.value(model.size()) / (meshAxis < 0 ? 1 : marks_.rankCount(meshAxis));
      root.push_back(model.isReduction()   ? Axis{.extent = size, .kind = AxisKind::Reduction}
                     : model.isBroadcast() ? broadcastOfSize(size)
                                           : axisOfSize(size));
    }
    return root;
  }

  /// Indices stay those of the whole tensor, and so do iotas, argmaxes and random numbers.
  Rewriter localiser(const std::vector<Axis>& root, const Choice& choice) const {
    return Rewriter::ofSymbols([&](const Symbol& symbol) -> std::optional<Expr> {
      if (symbol.kind == SymbolKind::Size) return bitsOf(sized_.bound, symbol);
      if (!isVariable(symbol)) return scalars_[symbol.number];
      if (symbol.kind != SymbolKind::Index) return std::nullopt;
      const int meshAxis = indexOf(choice, symbol.number);
      Expr index = indexAlong(root, symbol.number);
      if (meshAxis < 0) return index;
      return local_.coordinate(meshAxis) * root[symbol.number].size() + index;
    });
  }

  std::vector<TensorView> addShare(const Operation& model, const AxisLabels& labels,
                                   const Choice& choice, bool isPartial) {
    Operation operation = model;
    // A hook's operand serves only the reference evaluator.
    if (model.kind == OpKind::HookArgument) operation.operands.clear();
    for (int place = 0; place < length(operation.operands); ++place) {
      Operand& operand = operation.operands[place];
      if (!operand.tensor) continue;
      const MeshPlacement placement = placementOf(labels.operands[place], choice);
      operand.tensor = Access::id(valueIn(operand.tensor, placement));
      // An axis that is split with the result's is read at the index within the block.
      for (const int axis : placement) {
        const int label = axis < 0 ? -1 : labels.operands[place][axis];
        if (label < 0 || label == labels.lookUp || model.call) continue;
        operand.axes[axis] = {.root = label};
      }
    }
    Definer definer(model.name, graph_[model.results[0]].definedAt);
    definer.join(Access::shared(local_.fusion));
    if (regroups(graph_, model)) {
      return {reshapedTo(definer.handle(operation.operands[0].tensor),
                         localSizes(model.results[0], placementOf(labels.results[0], choice)))};
    }
    const std::vector<Axis> root = localRoot(model.results[0], choice);
    Rewriter localise = localiser(root, choice);
    rewriteScalars(operation, localise);
    if (labels.lookUp >= 0 &&
        (contains(choice, labels.lookUp) || hasMovedIndices(model, operation))) {
      lookUpInBlock(operation, indexOf(labels.operands[0], labels.lookUp),
                    indexOf(choice, labels.lookUp));
    }
    if (model.name == "cat" && root[model.axis].size() != 0) {
      std::erase_if(operation.operands, [&](const Operand& piece) {
        return localGraph().shape(piece.tensor)[model.axis] == 0;
      });
    }
    const bool staysWide = isPartial && (model.call || contains(model.reducers, Reducer::Sum) ||
                                         contains(model.reducers, Reducer::Product));
    if (staysWide && !model.call) {
      operation.operands[0].type = computeType(operation.operands[0].type);
    }
    const auto typeOf = [&](TensorId result) {
      return staysWide ? computeType(graph_[result].dtype) : graph_[result].dtype;
    };
    if (hasUnfoldedRows(model)) return {defineFolded(definer, operation, typeOf(model.results[0]))};
    for (TensorId& result : operation.results) {
      const TensorNode& like = graph_[result];
      result = definer.addTensor(typeOf(result), localRoot(result, choice));
      TensorNode& node = localGraph()[result];
      for (int axis = 0; axis < length(like.logical); ++axis) {
        node.loop[axis] = node.logical[axis] = node.root[indexOf(like.root, like.logical[axis])];
      }
    }
    const std::vector<TensorId> results = operation.results;
    definer.addOperation(std::move(operation));
    return Access::tensors(Access::shared(local_.fusion), results);
  }

  /// Whether a gather's indices may come out of memory, which holds anything while a stage is
  /// tuned.
  bool hasMovedIndices(const Operation& model, const Operation& local) const {
    return !graph_[model.results[0]].inHook && !checksIndex(localGraph(), local.operands[1].tensor);
  }

  /// Makes a gather give zero, and no fault, for an index outside this rank's block. With -1 for
  /// `meshAxis`, that is the whole table.
  void lookUpInBlock(Operation& operation, int axis, int meshAxis) {
    Operand& table = operation.operands[0];
    const Expr size = localGraph().shape(table.tensor)[axis];
    const TensorView indices =
        Access::tensor(Access::shared(local_.fusion), operation.operands[1].tensor);
    const TensorView inBlock =
        meshAxis < 0 ? indices : indices - local_.scalar(local_.coordinate(meshAxis) * size);
    Definer checker("checkIndex", {});
    operation.operands[1].tensor =
        Access::id(pointwise(checker, Op::CheckIndex, {inBlock, local_.scalar(size), false},
                             {DataType::Int64, DataType::Int64, DataType::Bool}, DataType::Int64));
    table.axes[axis].index = variable(SymbolKind::Data, 1, size, -1);
    table.condition = lessEqual(0, table.axes[axis].index);
  }

  SizedGraph sized_;
  const Graph& graph_;
  const Marks& marks_;
  Location where_;
  LocalGraph local_;
  MeshPlacement whole_;
  std::vector<MeshPlacement> placements_, wishes_;  // by tensor
  std::vector<int> madeOnDemand_;                   // likewise: the length of its chain, or 0
  std::vector<Expr> scalars_;                       // by input
  std::map<std::pair<TensorId, MeshPlacement>, TensorView> values_;
};

}  // namespace partitioning

SINTER_DECL std::vector<int> sizingScalars(const Graph& graph) {
  std::vector<int> numbers;
  const auto search = [&](const Expr& expr) {
    if (!expr.uses(SymbolKind::Integer)) return;
    forEachNode(expr, [&](const Expr& node) {
      if (node.kind() == ExprKind::Symbol && node->symbol.kind == SymbolKind::Integer &&
          !contains(numbers, node->symbol.number)) {
        numbers.push_back(node->symbol.number);
      }
    });
  };
  for (const Axis& axis : graph.axes) search(axis.size());
  for (const Requirement& requirement : graph.requirements) {
    if (requirement.isOfElement) continue;
    search(requirement.a);
    search(requirement.b);
  }
  return numbers;
}

SINTER_DECL LocalGraph partition(const SizedGraph& sized, const Marks& marks, Location where) {
  checkRequirements(sized.graph, Interface(sized.graph), sized.bound, where);
  const Graph graph = withRowsUnfolded(sized, marks);
  return partitioning::Partitioner({graph, sized.bound}, marks, where).run();
}

}  // namespace sinter::detail::sharded
