#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "sinter/analysis/linear.hpp"
#include "sinter/analysis/visible_axes.hpp"
#include "sinter/schedulers/axis_labels.hpp"
#include "sinter/support/stable_order.hpp"
#include "sinter/support/text.hpp"
#include "sinter/support/union_find.hpp"

namespace sinter::detail {
namespace axis_labels {

/// Joins the axes that operations pair into classes, and gives each class an axis of the space.
class Labeller {
 public:
  Labeller(AxisLabels& result, const Graph& graph, const std::vector<TensorId>& tensors,
           Facts& facts)
      : result_(result), graph_(graph), tensors_(tensors), facts_(facts) {}

  std::optional<std::string> run() {
    for (const TensorId tensor : tensors_) {
      if (graph_.isInput(tensor)) continue;
      if (auto misfit = joinOperands(tensor)) return misfit;
    }
    for (const TensorId tensor : tensors_) {
      if (!isInSpace(tensor)) continue;
      for (const AxisId axis : graph_[tensor].logical) {
        if (isReal(axis)) sizes_.emplace(axes_.find(axis.value), graph_[axis].extent);
      }
    }
    chooseReferences();
    for (const TensorId reference : result_.references) {
      if (auto misfit = labelClasses(reference)) return misfit;
    }
    for (const TensorId tensor : tensors_) {
      if (auto misfit = labelTensor(tensor)) return misfit;
    }
    return std::nullopt;
  }

 private:
  std::string quoted(TensorId tensor) const { return concat('`', graph_.nameOf(tensor), '`'); }
  bool isReal(AxisId axis) const { return !graph_[axis].isBroadcast() && graph_[axis].extent != 1; }
  bool isInSpace(TensorId tensor) const { return !graph_.isInput(tensor) || paired_[tensor.value]; }

  std::optional<std::string> joinOperands(TensorId tensor) {
    const TensorNode& node = graph_[tensor];
    const Operation& operation = graph_[node.definition];
    if (!std::ranges::is_permutation(node.root, node.logical)) {
      return concat(quoted(tensor), " is a reshape");
    }
    const bool loads = isComputedLoad(graph_, tensor);
    if (loads) viewed_[operation.operands[0].tensor.value] = true;
    for (const Operand& operand : operation.operands) {
      if (!operand.tensor || (loads && !operand.isIndex)) continue;
      if (!isPaired(graph_, operand.tensor, operand.axes)) {
        return concat(quoted(tensor), " reads ", quoted(operand.tensor), " at computed indices");
      }
      paired_[operand.tensor.value] = true;
      components_.join(tensor.value, operand.tensor.value);
      const std::vector<AxisId> axes = graph_.visibleAxes(operand.tensor);
      for (int axis = 0; axis < length(axes); ++axis) {
        const int root = operand.axes[axis].root;
        if (root >= 0) axes_.join(axes[axis].value, node.root[root].value);
      }
      joinRestoredAxes(operand, node.root);
    }
    for (int axis = 0; axis < length(node.root); ++axis) {
      axes_.join(node.root[axis].value, graph_[operation.results[0]].root[axis].value);
    }
    components_.join(tensor.value, operation.results[0].value);
    return std::nullopt;
  }

  /// A broadcast that stands where a reduced axis stood is that axis, even if nothing else says so.
  void joinRestoredAxes(const Operand& operand, const std::vector<AxisId>& root) {
    const std::vector<AxisId>& logical = graph_[operand.tensor].logical;
    if (logical.size() != root.size() || operand.axes.size() == root.size()) return;
    int visible = 0;
    for (int axis = 0; axis < length(root); ++axis) {
      const bool inPlace = graph_[logical[axis]].isReduction()
                               ? graph_[root[axis]].isBroadcast()
                               : operand.axes[visible++].root == axis;
      if (!inPlace) return;
    }
    for (int axis = 0; axis < length(root); ++axis)
      axes_.join(logical[axis].value, root[axis].value);
  }

  void chooseReferences() {
    using Merit = std::tuple<std::ptrdiff_t, bool, int>;
    std::map<int, std::pair<Merit, TensorId>> best;  // by component
    for (const TensorId tensor : tensors_) {
      if (graph_.isInput(tensor)) continue;
      const std::vector<AxisId>& logical = graph_[tensor].logical;
      const Merit merit = {std::ranges::count_if(logical, [&](AxisId a) { return isReal(a); }),
                           graph_[tensor].memory == MemoryType::Global, length(logical)};
      auto& entry = best[components_.find(tensor.value)];
      if (!entry.second || merit > entry.first) entry = {merit, tensor};
    }
    std::vector<std::pair<Merit, TensorId>> ranked;
    ranked.reserve(best.size());
    for (const auto& [component, entry] : best) ranked.push_back(entry);
    stableSort(ranked, std::greater{}, &std::pair<Merit, TensorId>::first);
    for (const auto& [merit, tensor] : ranked) result_.references.push_back(tensor);
  }

  /// The first reference makes the space. The others must have its axes in the same places.
  std::optional<std::string> labelClasses(TensorId reference) {
    const TensorId first = result_.references[0];
    const std::vector<AxisId>& logical = graph_[reference].logical;
    if (logical.size() != graph_[first].logical.size()) return unrelated(reference);
    for (int place = 0; place < length(logical); ++place) {
      const int group = axes_.find(logical[place].value);
      const auto size = sizes_.find(group);
      if (size == sizes_.end()) continue;
      if (reference != first) {
        const auto model = labels_.find(axes_.find(graph_[first].logical[place].value));
        if (model == labels_.end()) return unrelated(reference);
        labels_.emplace(group, model->second);
      } else if (labels_.emplace(group, length(result_.extents)).second) {
        result_.extents.push_back(facts_.specialize(size->second));
      }
    }
    return std::nullopt;
  }

  std::string unrelated(TensorId tensor) const {
    return concat("the axes of ", quoted(tensor), " are not among those of ",
                  quoted(result_.references[0]));
  }

  std::optional<std::string> labelTensor(TensorId tensor) {
    std::vector<int>& axes = result_.axes[tensor];
    if (!isInSpace(tensor)) return std::nullopt;
    if (viewed_[tensor.value]) return concat(quoted(tensor), " is read both whole and by a view");
    bool inPlace = graph_[tensor].logical.size() == result_.extents.size();
    for (const AxisId axis : graph_[tensor].logical) {
      const auto found = labels_.find(axes_.find(axis.value));
      const int label = found == labels_.end() ? -1 : found->second;
      if (label >= 0 && contains(axes, label)) {
        return concat("two axes of ", quoted(tensor), " would have to share a loop");
      }
      if (isReal(axis) && (label < 0 || !sameValue(facts_, facts_.specialize(graph_[axis].extent),
                                                   result_.extents[label]))) {
        return unrelated(tensor);
      }
      inPlace = inPlace && (label < 0 || label == length(axes));
      axes.push_back(label);
    }
    if (inPlace) std::iota(axes.begin(), axes.end(), 0);
    return std::nullopt;
  }

  AxisLabels& result_;
  const Graph& graph_;
  const std::vector<TensorId>& tensors_;
  Facts& facts_;
  UnionFind axes_{graph_.axes.size()};
  UnionFind components_{graph_.tensors.size()};
  std::vector<bool> paired_ = std::vector<bool>(graph_.tensors.size());
  std::vector<bool> viewed_ = std::vector<bool>(graph_.tensors.size());
  std::unordered_map<int, Expr> sizes_;  // of the classes that have a real axis
  std::unordered_map<int, int> labels_;
};

}  // namespace axis_labels

SINTER_DECL bool isComputedLoad(const Graph& graph, TensorId tensor) {
  if (graph.isInput(tensor)) return false;
  const Operation& operation = graph[graph[tensor].definition];
  if (operation.kind != OpKind::View || operation.operands.empty()) return false;
  const Operand& source = operation.operands[0];
  return source.tensor && graph.isInput(source.tensor) &&
         source.type == graph[source.tensor].dtype &&
         std::all_of(operation.operands.begin() + 1, operation.operands.end(),
                     [](const Operand& operand) { return operand.isIndex; }) &&
         !std::ranges::all_of(source.axes, &AxisSource::isPaired);
}

SINTER_DECL AxisLabels::AxisLabels(const Graph& graph, const std::vector<TensorId>& tensors,
                                   Facts& facts) {
  misfit = axis_labels::Labeller(*this, graph, tensors, facts).run();
}

}  // namespace sinter::detail
