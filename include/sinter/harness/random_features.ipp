// What a random case covers.
#pragma once

#include <algorithm>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/schedule_view.hpp"
#include "sinter/harness/random_draft.hpp"
#include "sinter/lower/mma.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::random_features {

using Features = std::set<std::string>;
using Family = RandomCall::Family;

inline constexpr std::array<std::string_view, 3> computeAtModes = {
    "computeAt Standard", "computeAt BestEffort", "computeAt MostInlined"};
inline constexpr std::string_view allThree = "5+ operations, uneven split and inlining";

SINTER_DECL std::string swizzleFeature(SwizzleType type, SwizzleMode mode) {
  return concat("swizzle ", toString(type), mode == SwizzleMode::Data ? " Data" : " Loop");
}

SINTER_DECL void addInputFeatures(const harness::RandomInput& input, Features& features) {
  if (input.scalar) return;
  const harness::RandomTensor& tensor = input.tensor;
  features.insert("input " + toString(tensor.dtype));
  if (contains(input.declared, dynamic)) features.insert("input dynamic");
  if (contains(tensor.sizes, 0)) features.insert("input empty");
  if (contains(tensor.sizes, 1)) features.insert("input with size 1");
  if (tensor.misalignment > 0) features.insert("input misaligned");
  if (tensor.strides.empty()) return;
  features.insert("input strided");
  if (std::ranges::min(tensor.strides) < 0) features.insert("input reversed");
  if (contains(tensor.strides, 0)) {
    features.insert("input expanded");
  } else if (overlapsItself(tensor.sizes, tensor.strides)) {
    features.insert("input overlapping");
  }
}

SINTER_DECL void addLoopFeatures(const harness::RandomCase& drawn, const Graph& graph,
                                 const TensorNode& node, Features& features) {
  for (const TransformId id : graph.transformsBetween(node.logical, node.loop)) {
    const Transform& transform = graph[id];
    const Axis& first = graph[transform.inputs.front()];
    if (transform.kind == TransformKind::Swizzle) {
      features.insert(swizzleFeature(transform.swizzle, transform.mode));
    } else if (transform.kind == TransformKind::Merge) {
      const bool isMixed = first.isBroadcast() != graph[transform.inputs.back()].isBroadcast();
      if (isMixed && node.computeAt > 0) features.insert("inlined merge with a broadcast");
    } else if (!first.isBroadcast()) {
      const std::int64_t factor = std::max<std::int64_t>(valueIn(drawn, transform.factor), 1);
      if (valueIn(drawn, first.extent) % factor != 0) features.insert("uneven split");
      if (transform.side == SplitSide::Outer) features.insert("outer split");
    }
  }
  for (const AxisId axis : node.loop) {
    const ParallelType type = graph[axis].parallel;
    if (type != ParallelType::Serial) features.insert("parallelize " + toString(type));
    if (!graph[axis].isReduction()) continue;
    const std::string level = isLaunched(type) ? (isBlock(type) ? "grid" : "block") : "serial";
    features.insert(level + " reduction");
    if (contains(graph[node.definition].reducers, Reducer::MaxSumExp)) {
      features.insert(level + " maxSumExp");
      if (graph[node.definition].isFirstStage) features.insert("rFactor of maxSumExp");
    }
    const bool addsParts =
        std::ranges::any_of(graph.producers(graph[node.definition].results[0]),
                            [&](TensorId producer) { return usesTensorCores(graph, producer); });
    if (addsParts && isLaunched(type)) features.insert(level + " rFactor of mma");
  }
}

SINTER_DECL void addPersistence(const Fusion& fusion, Features& features) {
  for (const PersistentBuffer& buffer : persistentBuffers(fusion)) {
    features.insert(concat("persistent ", toString(buffer.tensor.memoryType()), " buffer"));
    if (features.contains("block reduction")) features.insert("block allreduce");
    if (features.contains("grid reduction")) features.insert("grid allreduce");
  }
}

SINTER_DECL void addScheduleFeatures(const harness::RandomCase& drawn, const Graph& graph,
                                     Features& features) {
  for (const TensorId tensor : graph.liveTensors()) {
    if (graph.isInput(tensor)) continue;
    const TensorNode& node = graph[tensor];
    addLoopFeatures(drawn, graph, node, features);
    if (node.computeAt > 0 && !node.uses.empty()) features.insert("inlining");
    if (!graph.isOutput(tensor)) features.insert(toString(node.memory) + " intermediate");
    if (node.circularStages > 0) features.insert("circularBuffer in " + toString(node.memory));
    for (const TensorId producer : graph.producers(tensor)) {
      if (graph[node.definition].isFirstStage && !graph.isInput(producer) &&
          graph[graph[producer].definition].isFirstStage) {
        features.insert("repeated rFactor");
      }
    }
  }
}

/// The steps that define tensors which an output or an update needs.
SINTER_DECL std::vector<harness::RandomStep> liveOperations(const harness::RandomCase& drawn) {
  std::set<int> needed;
  std::vector<harness::RandomStep> live;
  for (auto step = drawn.steps.rbegin(); step != drawn.steps.rend(); ++step) {
    const RandomCall& call = randomCall(step->call);
    if (call.family == Family::Schedule || (call.hasResult && !needed.contains(step->result)))
      continue;
    needed.insert(step->tensors.begin(), step->tensors.end());
    if (call.family != Family::Naming) live.push_back(*step);
  }
  return live;
}

SINTER_DECL std::vector<std::string> expectedOfSchedules() {
  std::vector<std::string> names = {"broadcast",
                                    "expand",
                                    "permute",
                                    "reshape",
                                    "slice",
                                    "pad",
                                    "cat",
                                    "sum",
                                    "welford",
                                    "outer split",
                                    "uneven split",
                                    "inlining",
                                    "inlined merge with a broadcast",
                                    "serial reduction",
                                    "block reduction",
                                    "grid reduction",
                                    "repeated rFactor",
                                    "maxSumExp",
                                    "serial maxSumExp",
                                    "block maxSumExp",
                                    "grid maxSumExp",
                                    "rFactor of maxSumExp",
                                    "block rFactor of mma",
                                    "grid rFactor of mma",
                                    "block allreduce",
                                    "grid allreduce",
                                    "persistent Local buffer",
                                    "persistent Shared buffer",
                                    "circularBuffer in Local",
                                    "circularBuffer in Shared",
                                    "Shared intermediate",
                                    "Global intermediate"};
  names.insert(names.end(), computeAtModes.begin(), computeAtModes.end());
  names.emplace_back(allThree);
  for (int type = 1; type <= static_cast<int>(ParallelType::Mma); ++type) {
    names.push_back("parallelize " + toString(static_cast<ParallelType>(type)));
  }
  for (int type = 0; type <= static_cast<int>(SwizzleType::Transpose); ++type) {
    for (const SwizzleMode mode : {SwizzleMode::Data, SwizzleMode::Loop}) {
      names.push_back(swizzleFeature(static_cast<SwizzleType>(type), mode));
    }
  }
  return names;
}

SINTER_DECL bool isExpected(Family family, harness::RandomMode mode) {
  if (mode == harness::RandomMode::Scheduled) return family >= Family::ByHand;
  if (mode == harness::RandomMode::Products)
    return family == Family::View || family == Family::Product;
  if (mode == harness::RandomMode::Attention) return family == Family::Attention;
  return family <= (mode == harness::RandomMode::Pointwise ? Family::View : Family::Normalization);
}

}  // namespace detail::random_features

SINTER_DECL std::set<std::string> harness::featuresOf(const RandomCase& drawn) {
  namespace parts = detail::random_features;
  parts::Features features;
  for (const RandomInput& input : drawn.inputs) parts::addInputFeatures(input, features);
  const std::vector<RandomStep> operations = parts::liveOperations(drawn);
  for (const RandomStep& step : operations) features.insert(step.call);
  for (const RandomStep& step : drawn.steps) {
    const bool isSchedule = detail::randomCall(step.call).family == parts::Family::Schedule;
    if (isSchedule || step.call == "update") features.insert(step.call);
    if (step.call == "computeAt") features.emplace(parts::computeAtModes.at(step.numbers.at(1)));
  }
  const Fusion fusion = drawn.fusion();
  if (fusion.outputs().size() > 1) features.insert("several outputs");
  if (drawn.mode != RandomMode::Scheduled) return features;

  parts::addScheduleFeatures(drawn, detail::Access::graph(fusion), features);
  parts::addPersistence(fusion, features);
  if (operations.size() >= 5 && features.contains("uneven split") &&
      features.contains("inlining")) {
    features.emplace(parts::allThree);
  }
  return features;
}

SINTER_DECL std::vector<std::string> detail::expectedFeatures(harness::RandomMode mode) {
  std::vector<std::string> names = {"several outputs", "input dynamic", "input strided"};
  if (mode == harness::RandomMode::Scheduled) {
    for (std::string& name : detail::random_features::expectedOfSchedules()) {
      names.push_back(std::move(name));
    }
  } else {
    names.insert(names.end(), {"update", "input empty", "input with size 1", "input misaligned",
                               "input reversed", "input expanded", "input overlapping"});
    for (int type = 0; type < detail::dataTypeCount; ++type) {
      names.push_back("input " + toString(static_cast<DataType>(type)));
    }
  }
  for (const detail::RandomCall& call : detail::randomCalls()) {
    if (detail::random_features::isExpected(call.family, mode)) names.emplace_back(call.name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace sinter
