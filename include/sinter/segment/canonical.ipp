#pragma once

#include <algorithm>
#include <bit>
#include <map>

#include "sinter/analysis/trace_writer.hpp"
#include "sinter/segment/axis_runs.hpp"
#include "sinter/segment/canonical.hpp"
#include "sinter/segment/working_graph.hpp"
#include "sinter/support/stable_order.hpp"
#include "sinter/support/union_find.hpp"

namespace sinter::detail {
namespace canonical {

struct TracedStore {
  int node;
  const Residence* storage;
  Expr offset;
  int rowNode = -1;  // of a scatter: it gives the row, which is `rowStride` elements long
  Expr rowStride = {}, rows = {};
};

struct Read {
  int reader, node;
};

/// The nodes that are constant along `axis`, and reach parts that vary along it but are otherwise
/// unconnected. `reads` are in the order of their readers.
SINTER_DECL std::vector<int> soleLinks(const std::vector<Read>& reads,
                                       const std::vector<AxisSet>& axes, int axis) {
  UnionFind parts(length(axes));
  for (const Read& read : reads) {
    if (hasAxis(axes[read.node], axis)) parts.join(read.reader, read.node);
  }
  std::vector<int> reached(axes.size(), -1);
  std::vector<int> links;
  for (int place = length(reads) - 1; place >= 0; --place) {
    const auto [reader, node] = reads[place];
    if (hasAxis(axes[node], axis)) continue;
    const int part = hasAxis(axes[reader], axis) ? reader : reached[reader];
    if (reached[node] < 0) reached[node] = part;
    if (part >= 0 && parts.join(reached[node], part)) links.push_back(node);
  }
  return links;
}

/// Once a load's index is its offset in memory, nothing refers to the axes of the user's tensors.
class Builder {
 public:
  Builder(const Segmentation& all, const Group& group) : all_(all), group_(group) {}

  std::optional<Graph> build() {
    if (!traceStores()) return std::nullopt;
    resolveLoads();
    joinAlternateLoads();
    keepWide();
    chooseSpace();
    TraceWriter writer(graph_, all_.graph, trace_);
    axes_ = axesOfNodes(trace_);
    // A lone element gets one thread like any other, and is not loaded by the whole block.
    if (extents_[0] == 1) std::ranges::fill(axes_, axisBit(0));
    if (group_.reductions.empty() && stores_.size() > 1) spreadSharedBroadcasts();
    for (int node = 0; node < length(trace_); ++node) {
      if (live_[node]) writeNode(writer, node);
    }
    for (const TracedStore& store : stores_) writeStore(writer, store);
    return std::move(graph_);
  }

 private:
  bool traceStores() {
    Tracer tracer = tracerFor(all_, group_);
    std::vector<int> wanted;
    for (const auto& [member, store] : storesOf(all_, group_)) {
      std::vector<Expr> index = indexOfMember(all_, group_, *member);
      const Layout layout = all_.layoutOf(store.place);
      TracedStore traced{-1, &all_.storages[store.place.storage], {}};
      if (all_.plan.tasks[member->task].kind == Task::Kind::Scatter) {
        const Operation& copy = all_.graph[all_.graph[store.tensor].definition];
        traced.node = tracer.trace(copy.operands[1].tensor, index).value_or(-1);
        traced.rowNode = tracer.trace(copy.operands[2].tensor, {index[copy.axis]}).value_or(-1);
        traced.rowStride = layout.strides[copy.axis];
        traced.rows = all_.graph.shape(store.tensor)[copy.axis];
        index[copy.axis] = 0;
        wanted.push_back(traced.rowNode);
      } else {
        traced.node = tracer.trace(store.tensor, index).value_or(-1);
      }
      traced.offset = layout.offset + dot(layout.strides, index);
      wanted.push_back(traced.node);
      stores_.push_back(std::move(traced));
    }
    if (contains(wanted, -1)) return false;
    trace_ = tracer.nodes();
    live_ = liveNodes(trace_, wanted);
    return true;
  }

  void resolveLoads() {
    for (int place = 0; place < length(trace_); ++place) {
      TraceNode& node = trace_[place];
      if (!live_[place]) node = {};
      if (!live_[place] || node.kind != TraceNode::Kind::Load) continue;
      const Layout layout = all_.layoutOf(node.source);
      node.index = {layout.offset + dot(layout.strides, node.index)};
    }
  }

  /// Where one load happens just if another of the same tensor does not, as when two halves are
  /// swapped, one unconditional load serves for both.
  void joinAlternateLoads() {
    std::map<std::pair<TensorId, Expr>, int> masked;
    for (int place = 0; place < length(trace_); ++place) {
      TraceNode& node = trace_[place];
      if (node.condition == 1 || node.zeroIsUsed || node.condition.uses(SymbolKind::Data)) continue;
      const auto other = masked.find({node.source, negation(node.condition)});
      if (other == masked.end()) {
        masked.emplace(std::pair(node.source, node.condition), place);
        continue;
      }
      const int earlier = other->second;
      TraceNode& first = trace_[earlier];
      const Expr distance = node.index[0] - first.index[0];
      if (!distance.isUniform()) continue;
      first.index[0] = first.index[0] + select(node.condition, distance, 0);
      first.condition = 1;
      node = {.kind = TraceNode::Kind::Pointwise,
              .dtype = node.dtype,
              .operands = {{.node = earlier, .type = node.dtype}}};
      masked.erase(other);
    }
  }

  /// A narrow float that crossed a cut as Float32 must not be rounded on its way to its users.
  void keepWide() {
    std::vector<bool> widened(trace_.size());
    for (int place = 0; place < length(trace_); ++place) {
      TraceNode& node = trace_[place];
      if (node.kind == TraceNode::Kind::Load && live_[place] && !all_.graph.isInput(node.source)) {
        widened[place] =
            all_.storages[all_.plan.kept.at(node.source).home.storage].dtype != node.dtype;
      }
      const bool copies = node.op == Op::Copy && (node.kind == TraceNode::Kind::Pointwise ||
                                                  node.kind == TraceNode::Kind::Select);
      for (TraceOperand& operand : node.operands) {
        if (operand.node < 0 || !widened[operand.node] || node.op == Op::BitCast) continue;
        if (operand.type != trace_[operand.node].dtype) continue;
        widened[place] = widened[place] || (copies && operand.type == node.dtype);
        operand.type = DataType::Float32;
      }
    }
    for (int place = 0; place < length(trace_); ++place) {
      if (widened[place]) trace_[place].dtype = DataType::Float32;
    }
  }

  /// The widest accesses decide; among those, stores in a pointwise kernel and else loads.
  std::vector<int> axisOrder() const {
    const int rank = length(group_.extents);
    std::vector<std::pair<int, StrideList>> ranked;
    const auto add = [&](const Expr& offset, bool preferred) {
      const int weight = 2 * std::popcount(axesIn(offset)) + (preferred ? 1 : 0);
      ranked.emplace_back(-weight, knownStrides(Linear(offset, rank)));
    };
    for (const TracedStore& store : stores_) add(store.offset, group_.reductions.empty());
    for (const TraceNode& node : trace_) {
      if (!node.index.empty()) add(node.index[0], !group_.reductions.empty());
    }
    stableSort(ranked, {}, &std::pair<int, StrideList>::first);
    std::vector<StrideList> accesses;
    accesses.reserve(ranked.size());
    for (auto& entry : ranked) accesses.push_back(std::move(entry.second));
    return orderByStrides(all_.facts, rank, accesses);
  }

  void chooseSpace() {
    std::vector<Expr*> expressions;
    for (TracedStore& store : stores_) expressions.push_back(&store.offset);
    for (TraceNode& node : trace_) {
      for (Expr* expr : expressionsOf(node)) {
        if (!expr->isUniform()) expressions.push_back(expr);
      }
    }
    JoinedSpace space =
        joinAxes(all_.facts, group_.extents, axisOrder(), expressions, group_.reductions);
    // A scatter's rows get an axis of their own, so that the others can be joined freely.
    if (space.extents.empty() || (!stores_.empty() && stores_[0].rowNode >= 0)) {
      space.extents.emplace_back(1);
    }
    Rewriter rewrite = Rewriter::ofVariables([&](const Symbol& symbol) -> std::optional<Expr> {
      if (symbol.kind != SymbolKind::Index) return std::nullopt;
      return space.oldIndex[symbol.number];
    });
    for (Expr* expr : expressions) *expr = rewrite(*expr);
    for (TraceNode& node : trace_) node.reduced = space.carry(node.reduced);
    extents_ = std::move(space.extents);
  }

  /// Lowering knows two axes to be one only if tensors that vary along it link them. So a broadcast
  /// that is all that two stores have in common must itself vary.
  void spreadSharedBroadcasts() {
    std::vector<Read> reads;
    for (int node = 0; node < length(trace_); ++node) {
      for (const int read : nodesReadBy(trace_[node])) reads.push_back({node, read});
    }
    std::vector<AxisSet> axes = axes_;
    for (const TracedStore& store : stores_) {
      reads.push_back({length(axes), store.node});
      axes.push_back(~AxisSet{0});
    }
    for (int axis = 0; axis < length(extents_); ++axis) {
      for (const int node : soleLinks(reads, axes, axis)) axes_[node] |= axisBit(axis);
    }
    for (const Read& read : reads) {
      if (read.reader < length(axes_)) axes_[read.reader] |= axes_[read.node];
    }
  }

  TensorId addTensor(DataType dtype, AxisSet varying, AxisSet reduced = 0) {
    return graph_.addTensor(dtype, addRootAxes(graph_, extents_, varying, reduced));
  }

  TensorId addCopy(TensorId source, DataType dtype, AxisSet varying) {
    const TensorId copy = addTensor(dtype, varying);
    graph_.addOperation(
        {.name = "copy", .operands = {graph_.pairedOperand(source)}, .results = {copy}});
    return copy;
  }

  void writeNode(TraceWriter& writer, int place) {
    const TraceNode& node = trace_[place];
    if (node.kind == TraceNode::Kind::Load) return writer.bind(place, writeLoad(writer, place));
    if (node.kind == TraceNode::Kind::Reduction) return writeReduction(writer, place);
    const TensorId tensor = addTensor(node.dtype, axes_[place]);
    writer.bind(place, tensor);
    if (node.source) graph_[tensor].name = all_.graph[node.source].name;
    if (node.kind != TraceNode::Kind::Result)
      return writer.define({tensor}, writer.operationOf(node));

    const int reduction = node.operands[0].node;
    const TensorId result =
        graph_[graph_[writer.tensorOf(reduction)].definition].results[node.slot];
    Operand operand{.tensor = result, .type = node.dtype};
    for (int axis = 0; axis < length(extents_); ++axis) {
      if (!hasAxis(trace_[reduction].reduced, axis)) operand.axes.push_back({.root = axis});
    }
    writer.define({tensor}, {.name = "broadcast", .operands = {std::move(operand)}});
  }

  void writeReduction(TraceWriter& writer, int place) {
    const TraceNode& node = trace_[place];
    std::vector<TensorId> results;
    for (const TensorId result : all_.graph[all_.graph[node.source].definition].results) {
      results.push_back(addTensor(all_.graph[result].dtype, axes_[place], node.reduced));
    }
    writer.define(results, writer.operationOf(node));
    writer.bind(place, results[0]);
  }

  TensorId addInput(TensorId source, DataType dtype, std::vector<AxisId> root, Layout layout) {
    const TensorId input = graph_.addTensor(dtype, std::move(root));
    graph_[input].name = all_.graph[source].name;
    graph_[input].memory = MemoryType::Global;
    graph_[input].layout = std::move(layout);
    graph_.inputs.push_back({.tensor = input});
    return input;
  }

  TensorId writeLoad(TraceWriter& writer, int place) {
    const TraceNode& node = trace_[place];
    Layout layout = all_.layoutOf(node.source);
    const Linear form(node.index[0], length(extents_));
    TensorId loaded;
    if (form.isExact() && node.condition == 1) {
      layout.strides = form.strides;
      layout.offset = form.offset;
      loaded =
          addInput(node.source, node.dtype, addRootAxes(graph_, extents_, axes_[place]), layout);
    } else {
      const Expr span = flatten(layout, storedExtents(all_.graph, node.source));
      const TensorId input =
          addInput(node.source, node.dtype, addRootAxes(graph_, {span}, 1), layout);
      loaded = addTensor(node.dtype, axes_[place]);
      writer.define({loaded},
                    writer.viewOf(input, {node.index[0] - layout.offset}, node.condition));
    }
    return loaded;
  }

  /// Makes `layout` that of all the memory from the lowest element to the highest, and counts it.
  Expr flatten(Layout& layout, const std::vector<Expr>& extents) const {
    Expr span = 1;
    for (int axis = 0; axis < length(extents); ++axis) {
      const Expr reach = layout.strides[axis] * (extents[axis] - 1);
      const bool rises = all_.facts.holds(lessEqual(0, layout.strides[axis]));
      span = rises ? span + reach : span - reach;
      if (!rises) layout.offset = layout.offset + reach;
    }
    layout.strides = {1};
    return span;
  }

  void writeStore(TraceWriter& writer, const TracedStore& store) {
    const Residence& storage = *store.storage;
    const bool scatters = store.rowNode >= 0;
    const Linear form(store.offset, length(extents_));
    const AxisSet axes = scatters || extents_[0] == 1 ? ~AxisSet{0} : form.axes();
    TensorId value = writer.tensorOf(store.node);
    if (graph_.isInput(value) || graph_[value].dtype != storage.dtype ||
        (axes & ~axes_[store.node] & (axisBit(length(extents_)) - 1)) != 0) {
      value = addCopy(value, storage.dtype, axes);
    }
    const TensorId output = addCopy(value, storage.dtype, axes);
    Layout layout = storage.layout;
    layout.strides = form.strides;
    layout.offset = form.offset;
    if (scatters) {
      layout.strides.back() = store.rowStride;
      Operation scatter = graph_[graph_[output].definition];
      scatter.kind = OpKind::Scatter;
      scatter.name = "scatter";
      scatter.axis = length(extents_) - 1;
      scatter.scatterExtent = store.rows;
      scatter.operands.push_back(graph_.pairedOperand(writer.tensorOf(store.rowNode)));
      scatter.operands.back().isIndex = true;
      graph_.replaceOperation(graph_[output].definition, std::move(scatter));
    }
    graph_[output].name = storage.name;
    graph_[output].memory = MemoryType::Global;
    graph_[output].layout = std::move(layout);
    graph_.outputs.push_back(output);
  }

  const Segmentation& all_;
  const Group& group_;
  Trace trace_;
  std::vector<bool> live_;
  std::vector<AxisSet> axes_;
  std::vector<TracedStore> stores_;
  std::vector<Expr> extents_;
  Graph graph_;
};

}  // namespace canonical

SINTER_DECL std::optional<Graph> canonicalGraph(const Segmentation& segmentation,
                                                const Group& group) {
  return canonical::Builder(segmentation, group).build();
}

}  // namespace sinter::detail
