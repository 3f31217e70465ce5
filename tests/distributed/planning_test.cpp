#include "distributed/ranks.hpp"

namespace sinter::test::sharded {
namespace {

/// The sequence is the last axis but one.
ShardedCase mlp(int ranks, bool sequenceParallel, const Shape& sizes = {16, 32}) {
  ShardedCase test({{"tp", ranks}});
  const TensorView x = test.input(bf16, sizes);
  const TensorView gain = test.input(bf16, {32});
  const TensorView up = test.input(bf16, {64, 32});
  const TensorView down = test.input(bf16, {32, 64});
  const TensorView y = x + linear(gelu(linear(rmsNorm(x, gain), up)), down, gain);
  test.fusion.output(y);
  test.sharding.split(up, 0, "tp").split(down, 1, "tp");
  if (sequenceParallel) test.sharding.split(x, -2, "tp").split(y, -2, "tp");
  return test;
}

}  // namespace

TEST_CASE("a tensor-parallel MLP plans one all-reduce") {
  ShardedCase test = mlp(8, false);
  CHECK(test.kinds() == Kinds{AllReduce});
  CHECK_THAT(toString(test.plan()), has("across the 8 ranks of `tp`: 2048 bytes of Float32"));
  test.sharding.sumProductsNarrow();
  CHECK_THAT(toString(test.plan()), has("1024 bytes of BFloat16"));
  CHECK(mlp(1, false).kinds().empty());
}

TEST_CASE("a sequence-parallel MLP plans one all-gather and one reduce-scatter") {
  const ShardedCase test = mlp(2, true);
  CHECK(test.kinds() == Kinds{AllGather, ReduceScatter});
  CHECK(test.plan().outputs[0].shard.sizes == Shape{8, 32});
  CHECK(test.plan().outputs[0].placement == MeshPlacement{0});
  CHECK(faultsOf(test) == "");
}

TEST_CASE("a sequence stays split through products in a batch of sequences") {
  const ShardedCase test = mlp(2, true, {3, 4, 32});
  CHECK(test.kinds() == Kinds{AllGather, ReduceScatter});
  CHECK(faultsOf(test) == "");

  ShardedCase alone({{"x", 2}});
  alone.sizesAreDynamic = GENERATE(false, true);
  const TensorView x = alone.input(bf16, {3, 4, 32});
  alone.fusion.output(gelu(linear(x, alone.input(bf16, {16, 32}), alone.input(bf16, {16}))));
  alone.sharding.split(x, 1, "x");
  CHECK(alone.kinds().empty());
  CHECK(alone.plan().stages.at(0).kernels.kernels.size() == 1);
  CHECK(faultsOf(alone) == "");
}

TEST_CASE("sums travel narrow only where they are rounded so anyway") {
  ShardedCase test({{"x", 2}});
  const auto hundreds = [](Device device) {
    return Tensor::fromHost(device, DataType::Float16, {2, 16}, std::vector<double>(32, 100));
  };
  const TensorView a = test.input(DataType::Float16, {2, 16}, hundreds);
  test.fusion.output(linear(a, a, {.resultType = f32}));
  test.fusion.output(scaledMatmul(a, transpose(a, 0, 1), 0.125, 0.125));
  test.sharding.split(a, 1, "x").sumProductsNarrow();
  CHECK(faultsOf(test) == "");
}

TEST_CASE("a split batch stays split through a gather and an attention's mask") {
  ShardedCase test({{"x", 2}});
  test.sizesAreDynamic = true;
  const TensorView table = test.input(f32, {4, 8});
  const TensorView indices = test.input(DataType::Int64, {4, 1}, 8);
  test.sizesAreDynamic = false;
  const TensorView q = test.input(bf16, {2, 2, 70, 16});
  TensorView mask = test.input(DataType::Bool, {2, 1, 70, 70});
  test.fusion.output(gather(table, 1, indices));
  test.fusion.output(attention(q, q, q, {.mask = [&](const ScorePosition&) { return mask; }}));
  for (const TensorView& input : test.fusion.inputs()) test.sharding.split(input, 0, "x");
  CHECK(test.kinds().empty());
  CHECK(faultsOf(test) == "");
}

TEST_CASE("a cache that is read before a collective is updated in place") {
  ShardedCase test({{"heads", 2}});
  const TensorView q = test.input(bf16, {1, 2, 1, 16});
  const TensorView cache = test.input(bf16, {1, 2, 512, 16});
  const TensorView keys = indexCopy(cache, 2, test.input(DataType::Int64, {1}, 512), q);
  test.fusion.update(cache, keys);
  test.fusion.output(sum(attention(q, keys, keys), {1}));
  test.sharding.split(q, 1, "heads").split(cache, 1, "heads");
  const ShardedPlan plan = test.plan();
  CHECK(test.kinds() == Kinds{AllReduce});
  CHECK(plan.bufferBytes + plan.stages[0].kernels.intermediateBytes < 512 * 16);
  CHECK(faultsOf(test) == "");
}

TEST_CASE("a scheduler of the user's finds a stage's inputs in the fusion's order") {
  ShardedCase test({{"x", 2}});
  const TensorView x = test.fusion.input("x", f32, {4, 8});
  const Scalar gain = test.fusion.scalarInput("gain", f32);
  test.fusion.output(x * gain + test.fusion.input("bias", f32, {8}));
  test.sharding.split(x, 0, "x");
  std::string seen;
  const auto look = [&](Fusion& stage, const std::vector<ArgumentSpec>& arguments, const Target&) {
    for (const TensorView& input : stage.inputs()) seen += input.name() + ' ';
    for (const ArgumentSpec& each : arguments) {
      seen += each.tensor() != nullptr ? toString(each.tensor()->sizes) : "scalar";
    }
    return Verdict::decline("it only looks");
  };
  makeShardedPlan(test.fusion, test.sharding, {TensorSpec{f32, {4, 8}}, 0.5, TensorSpec{f32, {8}}},
                  Target::h100(), {.schedulers = {{"looker", look}}});
  CHECK(seen == "x bias [2, 8]scalar[8]scalar");
}

TEST_CASE("a cross entropy over a split vocabulary never gathers the logits") {
  ShardedCase test({{"vocabulary", 3}});
  const TensorView logits = test.input(bf16, {5, 96});
  test.fusion.output(crossEntropy(logits, test.input(DataType::Int64, {5}, 96)));
  test.sharding.split(logits, 1, "vocabulary");
  const ShardedPlan plan = test.plan();
  CHECK(test.kinds() == Kinds{AllReduce, AllReduce, AllReduce});
  for (const PlannedCollective& each : plan.collectives()) CHECK(each.bytes == 5 * 4);
  // The maximum and the targets' logits are independent, and so go together.
  CHECK(plan.stages[0].collectives.size() == 2);
  CHECK(plan.bufferBytes <= 6 * 256);
  CHECK(faultsOf(test) == "");
}

TEST_CASE("attention is split by heads without a collective") {
  ShardedCase test({{"heads", 2}});
  const TensorView q = test.input(bf16, {1, 4, 8, 16});
  const TensorView k = test.input(bf16, {1, 2, 8, 16});
  const auto tilt = [](TensorView score, const ScorePosition& at) {
    return score - (at.query - at.key) * at.head * 0.25;
  };
  test.fusion.output(attention(q, k, k, {.causal = true, .score = tilt}));
  test.sharding.split(q, 1, "heads").split(k, 1, "heads");
  CHECK(test.kinds().empty());
  CHECK(faultsOf(test) == "");
}

TEST_CASE("a data-parallel step sums gradients once, and random numbers keep their places") {
  ShardedCase test({{"batch", 2}});
  const TensorView x = test.input(f32, {4, 3, 8});
  const TensorView weight = test.input(f32, {8});
  const TensorView kept = reshape(dropout(x * weight, 0.5, 7), {12, 8});
  test.fusion.output(kept);
  test.fusion.update(weight, weight - 0.1 * mean(kept, {0}));
  test.sharding.split(x, 0, "batch");
  CHECK(test.kinds() == Kinds{AllReduce});
  CHECK(faultsOf(test) == "");
}

TEST_CASE("a stencil exchanges only its halos") {
  ShardedCase test({{"rows", 3}});
  const TensorView grid = test.input(f32, {12, 5});
  test.sharding.split(grid, 0, "rows");
  const TensorView blocks = test.sharding.exchangeHalos(grid, 0, 1, 1, "rows");
  test.fusion.output(reshape(slice(blocks, 1, 0, -2) + slice(blocks, 1, 2, 6), {12, 5}));
  CHECK(test.kinds() == Kinds{SendToNext, SendToPrevious});
  CHECK(test.plan().collectives()[0].bytes == 5 * 4);
  CHECK(faultsOf(test) == "");
}

TEST_CASE("a sharding that cannot work is refused") {
  CHECK_THAT(messageOf<ArgumentError>([] { rowSums(3, {4, 8}).plan(); }),
             has("axis 1 of `in0` has size 8, which the 3 ranks along `x` do not divide"));
  CHECK_THROWS_AS(Mesh({{"a", 0}}), DefinitionError);
  CHECK_THROWS_AS(Mesh({{"a", 2}, {"a", 2}}), DefinitionError);
  CHECK_THROWS_AS(Mesh({{"a", 1 << 20}, {"b", 1 << 20}}), LimitError);

  ShardedCase test = rowSums(2, {4, 8});
  const TensorView x = test.fusion.inputs()[0];
  CHECK_THAT(messageOf<DefinitionError>([&] { test.sharding.split(x, 0, "y"); }),
             has("no axis `y`"));
  CHECK_THAT(messageOf<DefinitionError>([&] { test.sharding.split(x, 0, "x"); }),
             has("already split along axis 1"));
  CHECK_THROWS_AS(test.sharding.split(x, 2, "x"), DefinitionError);
  CHECK_THAT(messageOf<DefinitionError>([&] { test.sharding.exchangeHalos(x, 1, 5, 0, "x"); }),
             has("wider than the 4 elements"));
  CHECK_THAT(messageOf<ArgumentError>([&] {
               const ShardedExecutable run(test.fusion, test.sharding, Communicator::emulate(3)[0]);
             }),
             has("the mesh has 2 ranks, but the communicator has 3"));
  const ShardedExecutable run(test.fusion, test.sharding, Communicator::emulate(2)[0]);
  CHECK_THAT(messageOf<ArgumentError>([&] { run(test.wholes(Device::emulator())); }),
             has("pass this rank's block"));
  test.fusion = test.fusion.clone();
  CHECK_THAT(messageOf<DefinitionError>([&] { test.plan(); }), has("another fusion"));
}

TEST_CASE("a rank that leaves or never comes is an error for the others") {
  const ShardedCase test = rowSums(2, {4, 8});
  const std::vector<Argument> shards = test.shards(test.wholes(Device::emulator()), 0);
  std::vector<Communicator> ranks = Communicator::emulate(2, std::chrono::milliseconds(20));
  const ShardedExecutable run(test.fusion, test.sharding, ranks[0]);
  const bool leaves = GENERATE(false, true);
  if (leaves) ranks.pop_back();
  CHECK_THAT(messageOf<DeviceError>([&] { run(shards); }),
             has(leaves ? "rank 1 has left" : "rank 1 did not come to a collective within 20 ms"));
  CHECK_THAT(messageOf<DeviceError>([&] { run(shards); }), has("has failed before"));
}

}  // namespace sinter::test::sharded
