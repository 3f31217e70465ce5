// Runs a sharded fusion on several ranks, and holds each rank's shards to the reference evaluator.
#pragma once

#include <functional>
#include <future>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "sinter/distributed.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/harness/random_case.hpp"
#include "sinter/harness/reference.hpp"
#include "sinter/support/text.hpp"
#include "support/test.hpp"

namespace sinter::test::sharded {

using detail::concat;
using detail::length;
using Kinds = std::vector<CollectiveKind>;
using enum CollectiveKind;
inline constexpr DataType f32 = DataType::Float32;
inline constexpr DataType bf16 = DataType::BFloat16;

struct ShardedCase {
  explicit ShardedCase(Mesh mesh) : sharding(std::move(mesh)) {}

  Fusion fusion;
  Sharding sharding;
  bool sizesAreDynamic = false;  // of the inputs that are added next
  /// The whole arguments. Each rank makes its own.
  std::function<std::vector<Argument>(Device)> wholes = [](Device) {
    return std::vector<Argument>();
  };

  TensorView input(DataType type, const Shape& sizes, std::function<Tensor(Device)> make) {
    wholes = [earlier = wholes, make = std::move(make)](Device device) {
      std::vector<Argument> all = earlier(device);
      all.emplace_back(make(device));
      return all;
    };
    Shape declared = sizes;
    if (sizesAreDynamic) std::ranges::fill(declared, dynamic);
    return fusion.input(concat("in", fusion.inputs().size()), type, declared);
  }
  TensorView input(DataType type, const Shape& sizes, std::int64_t indexBound = 0) {
    const harness::RandomTensor drawn = {type, sizes, {}, 0, fusion.inputs().size(), indexBound};
    return input(type, sizes, [=](Device device) { return drawn.make(device); });
  }

  ShardedPlan plan() const {
    const std::vector<Argument> arguments = wholes(Device::emulator());
    return makeShardedPlan(fusion, sharding, {arguments.begin(), arguments.end()}, Target::h100());
  }
  Kinds kinds() const {
    Kinds found;
    for (const PlannedCollective& each : plan().collectives()) found.push_back(each.kind);
    return found;
  }

  MeshPlacement placementOfUpdate(int place) const {
    const detail::SharedGraph& graph = detail::Access::shared(fusion);
    return sharding.placement(detail::Access::tensor(graph, graph->updates[place].input));
  }

  std::vector<Argument> shards(std::vector<Argument> arguments, int rank) const {
    const std::vector<TensorView> inputs = fusion.inputs();
    auto input = inputs.begin();
    for (Argument& argument : arguments) {
      if (argument.tensor() == nullptr) continue;
      argument = sharding.mesh().shard(*argument.tensor(), sharding.placement(*input++), rank);
    }
    return arguments;
  }
};

inline std::vector<detail::Number> numbersOf(const Tensor& tensor) {
  if (isFloating(tensor.dtype())) {
    const std::vector<double> values = tensor.toHost<double>();
    return {values.begin(), values.end()};
  }
  const std::vector<std::int64_t> values = tensor.toHost<std::int64_t>();
  return {values.begin(), values.end()};
}

inline std::vector<detail::HostArgument> onHost(const std::vector<Argument>& arguments) {
  std::vector<detail::HostArgument> host;
  for (const Argument& each : arguments) {
    host.push_back(each.tensor() != nullptr
                       ? detail::HostArgument{each.tensor()->sizes(), numbersOf(*each.tensor())}
                       : detail::HostArgument{{}, {detail::numberOf(each)}});
  }
  return host;
}

inline detail::Reference referenceOf(const Fusion& fusion, const std::vector<Argument>& wholes) {
  return detail::evaluateReference(detail::Access::graph(fusion), onHost(wholes));
}

/// The number of the input that an update writes.
inline std::size_t updatedInput(const detail::Graph& graph, int update) {
  return std::ranges::find(graph.inputs, graph.updates[update].input, &detail::Input::tensor) -
         graph.inputs.begin();
}

/// What is wrong with `shard`, or nothing.
inline std::string compare(const std::vector<detail::Number>& actual, const TensorSpec& shard,
                           const detail::Expected& whole, const Mesh& mesh,
                           const MeshPlacement& placement, int rank) {
  std::vector<double> places(whole.size());
  for (std::size_t place = 0; place < places.size(); ++place) places[place] = place;
  const Tensor own = mesh.shard(
      Tensor::fromHost(Device::emulator(), DataType::Int64, whole.sizes, places), placement, rank);
  if (shard.sizes != own.sizes() || shard.dtype != whole.dtype) return "a wrong shape or type";
  auto value = actual.begin();
  for (const std::int64_t place : own.toHost<std::int64_t>()) {
    if (whole.matches(place, *value++)) continue;
    return concat("on rank ", rank, ", element ", place, " of ", toString(whole.sizes), " is ",
                  value[-1].asReal(), ", not ", whole.describe(place), "\n");
  }
  return {};
}

inline std::string compare(const Tensor& shard, const detail::Expected& whole, const Mesh& mesh,
                           const MeshPlacement& placement, int rank) {
  return compare(numbersOf(shard), shard.spec(), whole, mesh, placement, rank);
}

/// What is wrong with this rank's outputs and updates, or nothing.
inline std::string faultsOfRank(const ShardedCase& test, const Communicator& communicator) {
  const int rank = communicator.rank();
  const std::vector<Argument> wholes = test.wholes(communicator.device());
  const detail::Reference reference = referenceOf(test.fusion, wholes);
  const std::vector<Argument> shards = test.shards(wholes, rank);
  const ShardedExecutable run(test.fusion, test.sharding, communicator);
  const std::vector<Tensor> outputs = run(shards);
  communicator.synchronize();
  std::string faults;
  for (int place = 0; place < length(outputs); ++place) {
    faults += compare(outputs[place], reference.outputs[place], test.sharding.mesh(),
                      run.outputs(shards)[place].placement, rank);
  }
  const detail::Graph& graph = detail::Access::graph(test.fusion);
  for (int place = 0; place < length(graph.updates); ++place) {
    faults += compare(*shards[updatedInput(graph, place)].tensor(), reference.updates[place],
                      test.sharding.mesh(), test.placementOfUpdate(place), rank);
  }
  return faults;
}

/// What the ranks return or throw, joined.
inline std::string onRanks(int size, const std::function<std::string(const Communicator&)>& work,
                           Communicator::Timeout timeout = std::chrono::minutes(10)) {
  std::vector<std::future<std::string>> ranks;
  for (Communicator& rank : Communicator::emulate(size, timeout)) {
    ranks.push_back(std::async(std::launch::async, [&, own = std::move(rank)]() mutable {
      try {
        return work(Communicator(std::move(own)));
      } catch (const Error& error) {
        return concat(error.what(), "\n");
      }
    }));
  }
  std::string joined;
  for (auto& rank : ranks) joined += rank.get();
  return joined;
}

inline std::string faultsOf(const ShardedCase& test) {
  return onRanks(test.sharding.mesh().size(),
                 [&](const Communicator& rank) { return faultsOfRank(test, rank); });
}

/// A random fusion in which most inputs, and some other tensors, are split where their sizes allow.
/// Nothing if no input is, or if an index may be out of range.
inline std::optional<ShardedCase> randomShardedCase(const Mesh& mesh, harness::RandomMode mode,
                                                    std::uint64_t seed) {
  const harness::RandomCase drawn = harness::randomCase(mode, seed);
  ShardedCase test(mesh);
  test.fusion = drawn.fusion();
  // Tiles that were drawn for a whole product need not suit a shard of it.
  for (detail::Operation& operation : detail::Access::graph(test.fusion).operations) {
    if (!operation.call) continue;
    const auto call = std::make_shared<detail::TemplateCall>(*operation.call);
    call->parameters.reset();
    operation.call = call;
  }
  test.wholes = [drawn](Device device) { return drawn.arguments(device); };
  const std::vector<Argument> wholes = test.wholes(Device::emulator());
  std::mt19937_64 dice(seed);
  bool splitsInput = false;
  int number = 0;
  for (const TensorView& tensor : test.fusion.tensors()) {
    const bool isInput = number++ < length(test.fusion.inputs());
    if (dice() % 10 >= (isInput ? 8 : 1)) continue;
    std::vector<std::int64_t> sizes;
    for (const Scalar& size : tensor.sizes()) {
      sizes.push_back(evaluate(size, {wholes.begin(), wholes.end()}));
    }
    for (const auto& [name, ranks] : mesh.axes()) {
      Axes even;
      for (int axis = 0; axis < length(sizes); ++axis) {
        if (sizes[axis] >= 0 && sizes[axis] % ranks == 0) even.push_back(axis);
      }
      if (even.empty()) continue;
      const int axis = even[dice() % even.size()];
      test.sharding.split(tensor, axis, name);
      splitsInput = splitsInput || (isInput && sizes[axis] > 0);
      sizes[axis] = -1;
    }
  }
  if (!splitsInput) return std::nullopt;
  const detail::Reference reference = referenceOf(test.fusion, wholes);
  if (reference.faults || reference.mayFault) return std::nullopt;
  return test;
}

inline const std::vector<Mesh> meshes = {
    {{"x", 1}}, {{"x", 2}}, {{"x", 3}}, {{"x", 8}}, {{"y", 2}, {"x", 2}}};

/// Calls `check` on the first `count` cases from `seed` on.
inline void forRandomCases(const Mesh& mesh, harness::RandomMode mode, std::uint64_t seed,
                           int count, const std::function<void(const ShardedCase&)>& check) {
  for (; count > 0; ++seed) {
    const std::optional<ShardedCase> test = randomShardedCase(mesh, mode, seed);
    if (!test) continue;
    INFO("mode " << static_cast<int>(mode) << ", seed " << seed << ", ranks " << mesh.size());
    check(*test);
    --count;
  }
}

inline ShardedCase rowSums(int ranks, const Shape& sizes) {
  ShardedCase test({{"x", ranks}});
  const TensorView x = test.input(f32, sizes);
  test.fusion.output(sum(x, {1}));
  test.sharding.split(x, 1, "x");
  return test;
}

/// Every collective and every way to combine, in one fusion, on a mesh whose last axis is "x".
inline ShardedCase everyCollective(const Mesh& mesh) {
  ShardedCase test(mesh);
  Sharding& sharding = test.sharding;
  const TensorView x = test.input(f32, {6, 24});
  const TensorView spoilt = test.input(f32, {2, 24}, [](Device device) {
    std::vector<double> values(48, -2.5);
    values[20] = std::numeric_limits<double>::quiet_NaN();
    values[30] = -1.5;
    return Tensor::fromHost(device, f32, {2, 24}, values);
  });
  sharding.split(x, 1, "x").split(spoilt, 1, "x");
  if (mesh.axes().size() > 1) sharding.split(x, 0, mesh.axes()[0].name);
  for (const TensorView& output :
       {sum(x), max(spoilt, {1}), min(spoilt, {1}), argmax(x, 1), variance(x, {1}),
        sharding.allGather(x, "x"), sharding.exchangeHalos(x, 1, 2, 1, "x"),
        sharding.reduceScatter(expand(unsqueeze(x, 2), {-1, -1, 24}), 1, 2, "x")}) {
    test.fusion.output(output);
  }
  return test;
}

}  // namespace sinter::test::sharded
