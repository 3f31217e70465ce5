// Solves the 3-D Poisson equation by conjugate gradients, on memory that sinter only borrows: first
// on one device, and then with the grid's planes split across ranks. poisson.hpp has the iteration.
//
//     poisson [SIDE]
#include "poisson.hpp"

#include <numbers>

#include "ranks.hpp"

using namespace sinter;

namespace {

/// Device pointers that the simulation owns. Each grid has `planes` by `side` by `side` points.
struct Fields {
  double *x, *r, *p, *norm;
  std::int64_t planes, side;

  std::vector<Argument> borrow(Device device) const {
    const TensorSpec grid = {DataType::Float64, {planes, side, side}};
    return {Tensor::wrap(device, x, grid), Tensor::wrap(device, r, grid),
            Tensor::wrap(device, p, grid), Tensor::wrap(device, norm, {DataType::Float64, {}})};
  }
};

/// Iterates until the residual has shrunk by `factor`. The host looks only between batches of
/// iterations. Returns their number.
int solve(const std::function<void()>& batch, int batchSize, const Tensor& norm, double factor) {
  constexpr int mostIterations = 20'000;
  const double goal = norm.toHost<double>()[0] * factor * factor;
  int iterations = 0;
  for (; norm.toHost<double>()[0] > goal; iterations += batchSize) {
    if (iterations >= mostIterations) throw std::runtime_error("the solver does not converge");
    batch();
  }
  return iterations;
}

/// A problem whose solution is known, and memory to solve it in. Tensors stand in for cudaMalloc.
class Problem {
 public:
  Problem(Device device, std::int64_t side) : side_(side) {
    Fusion fusion;
    const TensorView t = (iota(fusion, side, DataType::Float64) + 1) / (side + 1.0);
    const TensorView bump = t * (1 - t) * exp(t);
    const TensorView wave = sin(3 * std::numbers::pi * t) * t;
    const TensorView u =
        broadcast(bump, {1, 2}) * broadcast(wave, {0, 2}) * broadcast(bump, {0, 1});
    // From x = 0, the residual and the first direction are both the right-hand side.
    const TensorView b = poisson::stencil(u, poisson::neighbours(u, 0));
    for (const TensorView& output : {contiguous(fullLike(u, 0)), b, copy(b), sum(b * b), u}) {
      fusion.output(output);
    }
    for (const Shape& sizes : {grid(), grid(), grid(), Shape{}, grid()}) {
      memory_.push_back(Tensor::empty(device, DataType::Float64, sizes));
    }
    compile(fusion, device).runInto({}, memory_);
  }

  /// The planes of one rank.
  Fields fields(int rank = 0, int ranks = 1) const {
    const std::int64_t planes = side_ / ranks;
    const auto at = [&](int field) {
      return static_cast<double*>(memory_[field].data()) + rank * planes * side_ * side_;
    };
    return {at(0), at(1), at(2), static_cast<double*>(memory_[3].data()), planes, side_};
  }

  /// Reports the largest error in those planes, relative to the solution's largest value.
  bool check(const std::string& who, int iterations, int rank = 0, int ranks = 1) const {
    Fusion fusion;
    const TensorView x = fusion.input("x", DataType::Float64, grid());
    const TensorView u = fusion.input("u", DataType::Float64, grid());
    fusion.output(max(abs(chunk(x - u, ranks, 0)[rank])) / max(abs(u)));
    const Device device = memory_[0].device();
    const double error = compile(fusion, device)({memory_[0], memory_[4]})[0].toHost<double>()[0];
    std::ostringstream line;
    line << who << ": " << iterations << " iterations, error " << error << "\n";
    std::cout << line.str();
    return error < 1e-8;
  }

 private:
  Shape grid() const { return {side_, side_, side_}; }

  std::int64_t side_;
  std::vector<Tensor> memory_;  // x, r, p, norm and the solution
};

constexpr int batchSize = 10;
constexpr double reduction = 1e-11;

bool solveOnOneDevice(Device device, std::int64_t side) {
  const Problem problem(device, side);
  const std::vector<Argument> fields = problem.fields().borrow(device);
  const Fusion iteration = poisson::defineIteration(side);
  const Executable iterate = compile(iteration, device);
  const CudaGraph batch(device, [&](Stream stream) {
    for (int step = 0; step < batchSize; ++step) iterate.runInto(fields, {}, stream);
  });
  const int iterations = solve(batch, batchSize, *fields[3].tensor(), reduction);
  const std::size_t kernels =
      makePlan(iteration, {fields.begin(), fields.end()}, device.target()).kernels.size();
  return problem.check(std::to_string(kernels) + " kernels on " + device.name(), iterations) &&
         kernels <= 3;
}

/// Each iteration exchanges one plane with each neighbour, and all-reduces two numbers.
bool solveOnRanks(const Communicator& communicator, std::int64_t side) {
  Sharding sharding({{"planes", communicator.size()}});
  const Fusion iteration = poisson::defineIteration(side, [&](const TensorView& u) {
    const TensorView blocks = sharding.exchangeHalos(u, 0, 1, 1, "planes");
    return reshape(slice(blocks, 1, 0, -2) + slice(blocks, 1, 2, blocks.size(1)), u.sizes());
  });
  for (const int grid : {0, 1, 2}) sharding.split(iteration.inputs()[grid], 0, "planes");
  const ShardedExecutable iterate(iteration, sharding, communicator);

  // A real simulation would hold only its own planes.
  const int rank = communicator.rank();
  const Problem problem(communicator.device(), side);
  const std::vector<Argument> fields =
      problem.fields(rank, communicator.size()).borrow(communicator.device());
  const auto batch = [&] {
    for (int step = 0; step < batchSize; ++step) iterate.runInto(fields, {});
    communicator.synchronize();
  };
  const int iterations = solve(batch, batchSize, *fields[3].tensor(), reduction);
  return problem.check("rank " + std::to_string(rank), iterations, rank, communicator.size());
}

}  // namespace

int main(int count, char** words) {
  const std::int64_t asked = count > 1 ? std::atoll(words[1]) : 0;
  if (count > 2 || (count == 2 && asked < 2)) {
    std::cerr << "usage: poisson [SIDE], with a side of 2 or more\n";
    return 2;
  }
  return ranks::run([&](const Communicator& communicator) {
    const Device device = communicator.device();
    const std::int64_t side =
        asked != 0 ? asked : (device.isEmulator() ? 6 : 32) * communicator.size();
    if (side % communicator.size() != 0) throw std::runtime_error("the ranks must divide the side");
    const bool alone = communicator.rank() != 0 || solveOnOneDevice(device, side);
    return solveOnRanks(communicator, side) && alone;
  });
}
