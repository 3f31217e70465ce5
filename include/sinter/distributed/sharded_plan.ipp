#pragma once

#include <algorithm>
#include <array>
#include <ostream>
#include <sstream>

#include "sinter/distributed/sharded_plan.hpp"
#include "sinter/distributed/stages.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/support/text.hpp"

namespace sinter {

SINTER_DECL std::vector<PlannedCollective> ShardedPlan::collectives() const {
  std::vector<PlannedCollective> all;
  for (const ShardedStage& stage : stages) {
    all.insert(all.end(), stage.collectives.begin(), stage.collectives.end());
  }
  return all;
}

SINTER_DECL std::string toString(const ShardedPlan& plan) {
  using namespace detail;
  constexpr std::array<std::string_view, 5> names = {"all-reduce", "reduce-scatter", "all-gather",
                                                     "send to the next rank",
                                                     "send to the previous rank"};
  std::string text =
      concat("stages: ", plan.stages.size(), ", collectives: ", plan.collectives().size(),
             ", buffer bytes: ", plan.bufferBytes, "\n");
  for (int place = 0; place < length(plan.stages); ++place) {
    text += concat("stage ", place, ":\n");
    std::istringstream lines(toString(plan.stages[place].kernels));
    for (std::string line; std::getline(lines, line);) text += concat("  ", line, "\n");
    for (const PlannedCollective& each : plan.stages[place].collectives) {
      text += concat(names[static_cast<int>(each.kind)], " of `", each.tensor, "` across the ",
                     each.ranks, " ranks of `", each.meshAxis, "`: ", each.bytes, " bytes of ",
                     toString(each.dtype), "\n");
    }
  }
  for (int place = 0; place < length(plan.outputs); ++place) {
    text += concat("output ", place, ": ", typeAndSizes(plan.outputs[place].shard),
                   " on each rank, placement [", join(plan.outputs[place].placement, ", "), "]\n");
  }
  return text;
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const ShardedPlan& plan) {
  return out << toString(plan);
}

SINTER_DECL ShardedPlan makeShardedPlan(const Fusion& fusion, const Sharding& sharding,
                                        const std::vector<ArgumentSpec>& wholes,
                                        const Target& target, const CompileOptions& options,
                                        Location where) {
  using namespace detail;
  using namespace detail::sharded;
  const Marks& marks = ShardingAccess::marks(sharding, fusion, where);
  const Graph& graph = Access::graph(fusion);
  const Bindings bound = bindSpecs(Interface(graph), wholes, where);
  const RankProgram program = cutIntoStages(partition({graph, bound}, marks, where));
  ShardedPlan plan = {{}, program.outputs, program.bufferBytes};
  for (const Stage& stage : program.stages) {
    std::vector<ArgumentSpec> specs;
    for (const sharded::Place& place : stage.reads) {
      const bool isScalar = place.input >= 0 && wholes[place.input].tensor() == nullptr;
      specs.push_back(isScalar ? wholes[place.input] : ArgumentSpec(place.spec));
    }
    specs.insert(specs.end(), marks.meshAxisCount(), 0);
    ShardedStage& planned = plan.stages.emplace_back();
    if (stage.fusion) planned.kernels = makePlan(*stage.fusion, specs, target, options, where);
    for (const auto& [collective, from, to] : stage.collectives) {
      const auto& [name, ranks] = marks.mesh.axes()[collective.meshAxis];
      planned.collectives.push_back({collective.kind, name, ranks, collective.name, to.spec.dtype,
                                     std::max(bytesOf(from.spec), bytesOf(to.spec))});
    }
  }
  return plan;
}

}  // namespace sinter
