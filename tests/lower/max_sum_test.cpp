#include <cmath>
#include <limits>

#include "lower/schedules.hpp"

using namespace sinter;
using namespace sinter::harness;
using namespace sinter::test;

namespace {

enum class Level : std::uint8_t { Automatic, Serial, Block, Grid };

Fusion maxAndSum(DataType type, Level level) {
  Fusion fusion;
  const MaxSumExpResult row = maxSumExp(fusion.input("x", type, {dynamic, dynamic}), {1});
  fusion.output(row.max);
  fusion.output(row.sum);
  if (level == Level::Automatic) return fusion;
  row.max.split(1, 16).split(1, 4);
  propagateTransforms(row.max);
  row.max.rFactor({2});
  if (level >= Level::Block) row.max.parallelize(2, TIDx);
  if (level == Level::Grid) row.max.parallelize(1, BIDx);
  parallelizeAllLike(row.max);
  inlineMost(fusion);
  return fusion;
}

std::string shown(const Tensor& tensor) {
  std::string text;
  for (const double x : tensor.toHost<double>()) {
    text += std::isnan(x)   ? "nan"
            : std::isinf(x) ? (x > 0 ? "inf" : "-inf")
                            : std::to_string(std::lround(x));
    text += ' ';
  }
  return text;
}

}  // namespace

TEST_CASE("maxSumExp gives the same values under every schedule") {
  const Level level = GENERATE(Level::Automatic, Level::Serial, Level::Block, Level::Grid);
  const Fusion fusion = maxAndSum(DataType::Float32, level);
  const Executable run = compile(fusion, Device::preferred());
  CHECK_THAT(fusion, MatchesReference({noise({6, 100})}));

  constexpr double inf = std::numeric_limits<double>::infinity();
  const std::vector<double> usual = {-inf, -inf, 1, 1, 1, 7};
  const std::vector<double> rare = {-inf, 5, inf, std::nan(""), -inf, 7};
  std::vector<double> values;
  for (int k = 0; k < 600; ++k) values.push_back((k % 50 == 9 ? rare : usual)[k / 100]);
  const auto edges =
      run({Tensor::fromHost(Device::preferred(), DataType::Float32, {6, 100}, values)});
  CHECK(shown(edges[0]) == "-inf 5 inf nan 1 7 ");
  CHECK(shown(edges[1]) == "0 2 inf nan 98 100 ");

  const auto empty = run({noise({2, 0})});
  CHECK(shown(empty[0]) == "-inf -inf ");
  CHECK(shown(empty[1]) == "0 0 ");
}

TEST_CASE("maxSumExp widens narrow floats, and refuses integers") {
  const Fusion fusion = maxAndSum(DataType::BFloat16, Level::Automatic);
  CHECK(fusion.outputs()[1].dtype() == DataType::Float32);
  CHECK_THAT(fusion, MatchesReference({noise({3, GENERATE(1, 77)}, DataType::BFloat16)}));
  CHECK_THROWS_AS(maxAndSum(DataType::Int32, Level::Automatic), DefinitionError);
}
