#include <cstdlib>

#include "distributed/ranks.hpp"

namespace sinter::test::sharded {
namespace {

using harness::RandomMode;

void checkValues(const ShardedCase& test) { CHECK(faultsOf(test) == ""); }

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

TEST_CASE("random fusions match the reference on any number of ranks") {
  const Mesh mesh = GENERATE(from_range(meshes));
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
