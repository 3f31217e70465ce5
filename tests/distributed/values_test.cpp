#include <array>
#include <cstdlib>

#include "distributed/ranks.hpp"

namespace sinter::test::sharded {
namespace {

using harness::RandomMode;

void checkValues(const ShardedCase& test) { CHECK(faultsOf(test) == ""); }

Tensor ones(std::int64_t size) {
  return Tensor::fromHost(Device::emulator(), f32, {size}, std::vector<float>(size, 1));
}

}  // namespace

TEST_CASE("every collective gives what one device would") {
  CHECK(faultsOf(everyCollective(GENERATE(from_range(meshes)))) == "");
}

TEST_CASE("a lookup in a split table keeps every bit, and reports a bad index") {
  Fusion fusion;
  const TensorView table = fusion.input("table", bf16, {dynamic});
  fusion.output(indexSelect(table, 0, fusion.input("rows", DataType::Int32, {2})));
  Sharding sharding({{"x", 2}});
  sharding.split(table, 0, "x");
  const Device device = Device::emulator();
  const auto lookUp = [&](double last) {
    return onRanks(2, [&](const Communicator& rank) {
      const Tensor whole = Tensor::fromHost(device, bf16, {4}, {1, -0.0, 3, 4});
      const Tensor rows = Tensor::fromHost(device, DataType::Int32, {2}, {1, last});
      const ShardedExecutable run(fusion, sharding, rank);
      const Tensor found = run({sharding.mesh().shard(whole, {0}, rank.rank()), rows})[0];
      return detail::join(found.toHost<double>(), " ") + ";";
    });
  };
  CHECK(lookUp(3) == "-0 4;-0 4;");
  CHECK_THAT(lookUp(4), has("out of range"));
}

TEST_CASE("ranks whose dynamic sizes differ are all refused, and can go on") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const Scalar count = fusion.scalarInput("count", DataType::Int64);
  fusion.output(mean(x) + sum(iota(fusion, count, f32)));
  Sharding sharding({{"x", 2}});
  sharding.split(x, 0, "x");
  std::array<std::vector<std::string>, 2> answers;
  const auto work = [&](const Communicator& communicator) {
    const ShardedExecutable run(fusion, sharding, communicator);
    const int rank = communicator.rank();
    for (const auto& [size, length] : {std::pair(3 - rank, 3), {3, 3 - rank}, {3, 3}}) {
      const Tensor shard =
          Tensor::fromHost(Device::emulator(), f32, {size}, std::vector<double>(size, rank));
      try {
        answers[rank].push_back(concat(run({shard, length})[0].toHost<double>()[0]));
      } catch (const ArgumentError& error) {
        answers[rank].emplace_back(error.what());
      }
    }
    return "";
  };
  REQUIRE(onRanks(2, work) == "");
  CHECK(answers[0] == answers[1]);
  CHECK_THAT(answers[0][0], has("axis 0 of input `x` is 2 on rank 1, but 3 on rank 0"));
  CHECK_THAT(answers[0][1], has("input `count` is 2 on rank 1, but 3 on rank 0"));
  CHECK(answers[0][2] == "3.5");
}

TEST_CASE("unequal shards are refused on all ranks, even if they fit on some") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  fusion.output(sum(x * fusion.input("weights", f32, {dynamic})));
  Sharding sharding({{"x", 2}});
  sharding.split(x, 0, "x");
  const auto work = [&](const Communicator& communicator) {
    const ShardedExecutable run(fusion, sharding, communicator);
    try {
      run({ones(3 - communicator.rank()), ones(6)});
      return std::string("no error");
    } catch (const ArgumentError&) {
      return concat(run({ones(3), ones(6)})[0].toHost<double>()[0]);
    }
  };
  CHECK(onRanks(2, work) == "66");
}

TEST_CASE("an input that shares the memory of an updated one has its old contents in every stage") {
  Fusion fusion;
  const TensorView cache = fusion.input("cache", f32, {4});
  const TensorView other = fusion.input("other", f32, {4});
  const TensorView x = fusion.input("x", f32, {2});
  const TensorView updated =
      indexCopy(cache, 0, full(fusion, {1}, 2, DataType::Int64), full(fusion, {1}, 5, f32));
  fusion.update(cache, updated);
  fusion.output(other * sum(x * sum(updated)));
  Sharding sharding({{"x", 2}});
  sharding.split(x, 0, "x");
  const bool shares = GENERATE(false, true);
  const auto work = [&](const Communicator& communicator) {
    const Tensor memory = ones(4);
    const Tensor result = ShardedExecutable(
        fusion, sharding, communicator)({memory, shares ? memory : ones(4), ones(1)})[0];
    return concat(detail::join(result.toHost<int>(), " "), ' ',
                  detail::join(memory.toHost<int>(), ""), ';');
  };
  CHECK(onRanks(2, work) == "16 16 16 16 1151;16 16 16 16 1151;");
}

TEST_CASE("ranks that fall out of step get an error, not a mixture of two calls") {
  using Calls = std::vector<int>;  // each one's size; 0 passes a tensor of the wrong type
  const auto meansOf = [](const std::array<Calls, 2>& calls, std::chrono::milliseconds timeout) {
    ShardedCase test({{"x", 2}});
    const TensorView x = test.fusion.input("x", f32, {dynamic});
    test.fusion.output(mean(x));
    test.sharding.split(x, 0, "x");
    const auto work = [&](const Communicator& communicator) {
      const ShardedExecutable run(test.fusion, test.sharding, communicator);
      std::string means;
      for (int step = 0; step < length(calls[communicator.rank()]); ++step) {
        const int size = calls[communicator.rank()][step];
        const Tensor shard = Tensor::fromHost(Device::emulator(), size == 0 ? bf16 : f32, {size},
                                              std::vector<double>(size, step));
        try {
          means += concat(run({shard})[0].toHost<double>()[0]);
        } catch (const ArgumentError&) {
          means += 'A';
        } catch (const DeviceError&) {
          means += 'D';
        }
      }
      return means + ';';
    };
    return onRanks(2, work, timeout);
  };
  using namespace std::chrono_literals;
  // This also compiles the kernels, so that no rank below is late for that.
  CHECK(meansOf({Calls{4, 3, 0, 3, 4}, Calls{4, 3, 0, 3, 4}}, 10min) == "01A34;01A34;");
  CHECK(meansOf({Calls{4, 3, 4}, Calls{4, 0, 4}}, 10min) == "0DD;0AD;");
  CHECK(meansOf({Calls{4, 4, 4}, Calls{4, 0, 4}}, 3s) == "0DD;0AD;");
  CHECK(meansOf({Calls{4, 3, 4}, Calls{4, 3, 3}}, 3s) == "01D;01D;");
}

TEST_CASE("an integer bound is no size, and is checked in every call") {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Int8, {2});
  fusion.output(minimum(x, fusion.scalarInput("limit", DataType::Int64)));
  Sharding sharding({{"x", 2}});
  sharding.split(x, 0, "x");
  std::array<double, 2> least = {};
  std::array<bool, 2> refused = {};
  const auto work = [&](const Communicator& communicator) {
    const ShardedExecutable run(fusion, sharding, communicator);
    const int rank = communicator.rank();
    const Tensor shard = Tensor::fromHost(Device::emulator(), DataType::Int8, {1}, {100});
    least[rank] = run({shard, 5 + rank})[0].toHost<double>()[0];
    try {
      run({shard, 128});
    } catch (const ArgumentError&) {
      refused[rank] = true;
    }
    return "";
  };
  REQUIRE(onRanks(2, work) == "");
  CHECK(least == std::array{5.0, 6.0});
  CHECK(refused == std::array{true, true});
}

TEST_CASE("an executable keeps the plans that it used last, and makes the others again") {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic});
  fusion.output(sum(x, {0}));
  Sharding sharding({{"x", 1}});
  sharding.split(x, 0, "x");
  // Each stage of a plan holds a copy of the scheduler, which is asked once for each.
  const auto asked = std::make_shared<int>(0);
  const auto decline = [asked](Fusion&, const std::vector<ArgumentSpec>&, const Target&) {
    ++*asked;
    return Verdict::decline("it only counts");
  };
  const ShardedExecutable run(fusion, sharding, Communicator::emulate(1)[0],
                              {.schedulers = {{"counter", decline}}});
  const auto isPlannedAnew = [&](std::int64_t size) {
    const int before = *asked;
    CHECK(run({ones(size)})[0].toHost<std::int64_t>()[0] == size);
    return *asked > before;
  };
  CHECK(isPlannedAnew(2));
  CHECK(isPlannedAnew(3));
  for (int size = 4; size < 130; ++size) run.outputs({ones(size)});
  const auto held = asked.use_count();
  CHECK_FALSE(isPlannedAnew(2));
  run.outputs({ones(130)});
  CHECK_FALSE(isPlannedAnew(2));
  CHECK(isPlannedAnew(3));
  CHECK(asked.use_count() == held);
}

TEST_CASE("random fusions match the reference on any number of ranks") {
  const Mesh mesh = GENERATE(from_range(meshes));
  forRandomCases(mesh, RandomMode::Pointwise, 100 * mesh.size(), 1, checkValues);
  forRandomCases(mesh, RandomMode::Reductions, 100 * mesh.size(), 2, checkValues);
  forRandomCases(mesh, RandomMode::Products, 100 * mesh.size(), 1, checkValues);
}

TEST_CASE("random sharded fusions can be planned") {
  const Mesh mesh = GENERATE(from_range(meshes));
  for (const RandomMode mode : {RandomMode::Pointwise, RandomMode::Reductions, RandomMode::Programs,
                                RandomMode::Products, RandomMode::Attention}) {
    forRandomCases(mesh, mode, 1, 8, [](const ShardedCase& test) { CHECK_NOTHROW(test.plan()); });
  }
}

// With SINTER_FIRST_SEED and SINTER_CASES set, it runs that many of each mode on each mesh.
TEST_CASE("many random sharded fusions", "[.]") {
  const char* const first = std::getenv("SINTER_FIRST_SEED");
  const char* const count = std::getenv("SINTER_CASES");
  for (const RandomMode mode : {RandomMode::Reductions, RandomMode::Pointwise, RandomMode::Products,
                                RandomMode::Programs, RandomMode::Attention}) {
    for (const Mesh& mesh : meshes) {
      forRandomCases(mesh, mode, (first != nullptr ? std::stoull(first) : 0) + 50 * mesh.size(),
                     count != nullptr ? std::stoi(count) : 20, checkValues);
    }
  }
}

}  // namespace sinter::test::sharded
