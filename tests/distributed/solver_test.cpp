// Sharded calls in a loop, which update their vectors and scalars in place.
#include <cmath>

#include "distributed/ranks.hpp"

namespace sinter::test::sharded {
namespace {

constexpr DataType f64 = DataType::Float64;
constexpr int rows = 6;
constexpr int columns = 4;

/// One step of conjugate gradients for the five-point Laplacian, with zeros round the grid.
Fusion conjugateGradientStep(Sharding& sharding) {
  Fusion fusion;
  const TensorView x = fusion.input("x", f64, {dynamic, dynamic});
  const TensorView residual = fusion.input("residual", f64, {dynamic, dynamic});
  const Scalar diagonal = fusion.scalarInput("diagonal", f64);
  const TensorView direction = fusion.input("direction", f64, {dynamic, dynamic});
  const TensorView norm = fusion.input("norm", f64, {});
  const TensorView steps = fusion.input("steps", DataType::Int32, {});
  for (const TensorView& vector : {x, residual, direction}) {
    sharding.split(vector, 0, "rows").split(vector, 1, "columns");
  }
  const auto neighbours = [&](int axis, const std::string& meshAxis) {
    const TensorView blocks = sharding.exchangeHalos(direction, axis, 1, 1, meshAxis);
    const Scalar end = blocks.size(axis + 1);
    return reshape(slice(blocks, axis + 1, 0, -2) + slice(blocks, axis + 1, 2, end),
                   direction.sizes());
  };
  const TensorView vertical = neighbours(0, "rows");
  const TensorView image = direction * diagonal - vertical - neighbours(1, "columns");
  const TensorView stride = norm / sum(direction * image);
  const TensorView newResidual = residual - stride * image;
  const TensorView newNorm = sum(newResidual * newResidual);
  fusion.update(x, x + stride * direction);
  fusion.update(residual, newResidual);
  fusion.update(direction, newResidual + newNorm / norm * direction);
  fusion.update(norm, newNorm);
  fusion.update(steps, steps + 1);
  return fusion;
}

double solutionAt(int row, int column) {
  const bool inside = row >= 0 && row < rows && column >= 0 && column < columns;
  return inside ? std::sin(1 + row * row + 3 * column) : 0;
}

template <class ValueAt>
Tensor gridOf(ValueAt valueAt) {
  std::vector<double> values;
  for (int place = 0; place < rows * columns; ++place) {
    values.push_back(valueAt(place / columns, place % columns));
  }
  return Tensor::fromHost(Device::emulator(), f64, {rows, columns}, values);
}

std::string faultsOfSolver(const Fusion& fusion, const Sharding& sharding,
                           const Communicator& communicator) {
  const auto own = [&](const Tensor& whole) {
    return sharding.mesh().shard(whole, {0, 1}, communicator.rank());
  };
  const auto source = [](int row, int column) {
    return 4 * solutionAt(row, column) - solutionAt(row - 1, column) - solutionAt(row + 1, column) -
           solutionAt(row, column - 1) - solutionAt(row, column + 1);
  };
  double squares = 0;
  for (const double value : gridOf(source).toHost<double>()) squares += value * value;
  const Device device = communicator.device();
  const Tensor x = own(Tensor::zeros(device, f64, {rows, columns}));
  const Tensor residual = own(gridOf(source));
  const Tensor direction = own(gridOf(source));
  const Tensor norm = Tensor::fromHost(device, f64, {}, std::vector{squares});
  const Tensor steps = Tensor::zeros(device, DataType::Int32, {});

  const ShardedExecutable step(fusion, sharding, communicator);
  int made = 0;
  for (; made < 2 * rows * columns && norm.toHost<double>()[0] > 1e-24; ++made) {
    step.runInto({x, residual, 4.0, direction, norm, steps}, {});
    communicator.synchronize();
  }
  if (steps.toHost<int>()[0] != made || made > rows * columns) return concat(made, " steps\n");
  const std::vector<double> expected = own(gridOf(solutionAt)).toHost<double>();
  const auto isNear = [](double a, double b) { return std::abs(a - b) < 1e-11; };
  return std::ranges::equal(x.toHost<double>(), expected, isNear) ? "" : "a wrong solution\n";
}

}  // namespace

TEST_CASE("conjugate gradients solve a Poisson problem in place") {
  Sharding sharding(GENERATE(Mesh{{"rows", 6}, {"columns", 1}}, Mesh{{"rows", 3}, {"columns", 2}}));
  const Fusion fusion = conjugateGradientStep(sharding);
  CHECK(onRanks(sharding.mesh().size(), [&](const Communicator& rank) {
          return faultsOfSolver(fusion, sharding, rank);
        }) == "");
}

}  // namespace sinter::test::sharded
