// Lesson 12. A kernel of your own that takes part in fusion.
//
// sinter has no running sum. This template is one: a warp walks along each row. Its hooks stand for
// whatever defines its input and whatever uses its output, so the whole fusion is one kernel.
#include <cmath>
#include <iostream>
#include <sinter/sinter.hpp>

using namespace sinter;

constexpr const char* runningSumText = R"cuda(
@signature {
  const int row = blockIdx.x, lane = threadIdx.x;
  float carried = 0;
  for (Index start = 0; start < length; start += 32) {
    const Index column = start + lane;
    float total = column < length ? @load(x, row, column) : 0.0f;
    for (int distance = 1; distance < 32; distance *= 2) {
      const float earlier = __shfl_up_sync(~0u, total, distance);
      if (lane >= distance) total += earlier;
    }
    if (column < length) @store(sums, carried + total, row, column);
    carried += __shfl_sync(~0u, total, 31);
  }
})cuda";

TensorView runningSum(const TensorView& x) {
  static const KernelTemplate pattern("runningSum", runningSumText);
  return call(pattern, {.inputs = {{"x", x}},
                        .outputs = {{"sums", DataType::Float32, {x.size(0), x.size(1)}}},
                        .values = {{"length", x.size(1)}},
                        .grid = {x.size(0), 1, 1},
                        .block = {32, 1, 1}})[0];
}

int main() {
  Fusion fusion;
  const TensorView steps = fusion.input("steps", DataType::Float32, {dynamic, dynamic});
  const TensorView scale = fusion.input("scale", DataType::Float32, {dynamic});
  fusion.output(sqrt(runningSum(steps * steps)) * scale);

  constexpr int rows = 3;
  constexpr int columns = 100;
  const Device device = Device::preferred();
  const Tensor walk = Tensor::randn(device, DataType::Float32, {rows, columns}, 1);
  const Tensor scales = Tensor::randn(device, DataType::Float32, {columns}, 2);
  const Plan plan = makePlan(fusion, {walk.spec(), scales.spec()}, device.target());
  const std::vector<double> got = compile(fusion, device)({walk, scales})[0].toHost<double>();

  const std::vector<double> x = walk.toHost<double>();
  const std::vector<double> factors = scales.toHost<double>();
  bool right = true;
  double total = 0;
  for (int place = 0; place < rows * columns; ++place) {
    total = (place % columns == 0 ? 0 : total) + x[place] * x[place];
    const double wanted = std::sqrt(total) * factors[place % columns];
    right = right && std::abs(got[place] - wanted) <= 1e-5 * std::abs(wanted);
  }
  std::cout << plan << plan.kernels[0].source << "on " << device.name() << ": "
            << (right ? "right" : "WRONG") << "\n";
  return right && plan.kernels.size() == 1 ? 0 : 1;
}
