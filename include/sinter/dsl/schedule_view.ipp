#pragma once

#include <ostream>

#include "sinter/analysis/axis_classes.hpp"
#include "sinter/analysis/dataflow.hpp"
#include "sinter/dsl/schedule_access.hpp"
#include "sinter/dsl/schedule_view.hpp"
#include "sinter/ir/print.hpp"
#include "sinter/schedule/describe.hpp"

namespace sinter {

SINTER_DECL std::ostream& operator<<(std::ostream& out, const IterDomain& axis) {
  return out << detail::axisText(detail::Access::graph(axis), detail::Access::id(axis));
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const TensorView& tensor) {
  return out << detail::tensorText(detail::Access::graph(tensor), detail::Access::id(tensor));
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const Fusion& fusion) {
  return out << detail::fusionText(detail::Access::graph(fusion));
}

SINTER_DECL std::string mathText(const Fusion& fusion, Location where) {
  return detail::mathText(detail::Access::graph(fusion, where));
}

SINTER_DECL std::string transformsText(const Fusion& fusion, Location where) {
  return detail::scheduleText(detail::Access::graph(fusion, where));
}

SINTER_DECL std::string toGraphviz(const Fusion& fusion, Location where) {
  return detail::dataflowDrawing(detail::Access::graph(fusion, where));
}

SINTER_DECL std::string transformsToGraphviz(const Fusion& fusion, Location where) {
  return detail::transformsDrawing(detail::Access::graph(fusion, where));
}

SINTER_DECL AxisMapping::AxisMapping(const Fusion& fusion, MappingMode mode, Location where)
    : graph_(detail::Access::shared(fusion, where)) {
  detail::requireSchedulable(*graph_, "AxisMapping", where);
  const std::vector<detail::TensorId> tensors = detail::shownTensors(*graph_);
  std::vector<detail::Edge> edges;
  if (mode == MappingMode::Permissive) edges = detail::edgesAmong(*graph_, tensors);
  classes_ = std::make_shared<detail::AxisClasses>(
      *graph_, tensors, detail::AxisClasses::Broadcasts::PairWithEachOther, edges);
}

SINTER_DECL bool AxisMapping::areMapped(const IterDomain& a, const IterDomain& b,
                                        Location where) const {
  const detail::ScheduleCall call{*graph_, "areMapped", where};
  detail::requireSameFusion(call, detail::Access::graph(a, where));
  detail::requireSameFusion(call, detail::Access::graph(b, where));
  return classes_->together(detail::Access::id(a), detail::Access::id(b));
}

SINTER_DECL std::vector<PersistentBuffer> persistentBuffers(const Fusion& fusion, Location where) {
  const detail::SharedGraph& graph = detail::Access::shared(fusion, where);
  detail::requireSchedulable(*graph, "persistentBuffers", where);
  const detail::Dataflow flow(*graph);
  std::vector<PersistentBuffer> buffers;
  for (const detail::TensorId id : flow.order()) {
    const std::vector<detail::AxisId> axes = flow.persistentAxes(*graph, id);
    if (axes.empty()) continue;
    const TensorView tensor = detail::Access::tensor(graph, id);
    buffers.push_back({tensor, detail::axisHandles(tensor, axes)});
  }
  return buffers;
}

}  // namespace sinter
