// A program that owns its memory and its stream through the CUDA runtime. It captures a fusion of
// several kernels in a graph, between two copies of its own, and replays the graph.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <sinter/sinter.hpp>

using namespace sinter;

namespace {

constexpr std::int64_t rows = 4096, columns = 512;
constexpr std::size_t bytes = rows * columns * sizeof(float);

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// Takes out the mean of each column, and then of each row.
Fusion defineCentring() {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, columns});
  const TensorView centred = x - broadcast(mean(x, {0}), {0});
  fusion.output((centred - broadcast(mean(centred, {1}), {1})).setName("y"));
  return fusion;
}

/// Sums to zero along each row and column, so centring leaves it.
float checkerboard(std::int64_t place, int step) {
  return static_cast<float>((place / columns + place) % 2 == 0 ? step : -step);
}

bool captureAndReplay(Device device) {
  cudaStream_t stream = nullptr;
  void *x = nullptr, *y = nullptr, *pinned = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cudaMalloc(&x, bytes));
  check(cudaMalloc(&y, bytes));
  check(cudaMallocHost(&pinned, bytes));
  auto* const host = static_cast<float*>(pinned);

  const TensorSpec spec = {DataType::Float32, {rows, columns}};
  const Executable centre = compile(defineCentring(), device);
  const BoundCall call =
      centre.bind({Tensor::wrap(device, x, spec)}, {Tensor::wrap(device, y, spec)});

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(cudaMemcpyAsync(x, host, bytes, cudaMemcpyHostToDevice, stream));
  call(stream);
  check(cudaMemcpyAsync(host, y, bytes, cudaMemcpyDeviceToHost, stream));
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiateWithFlags(&replay, graph, 0));
  std::size_t nodes = 0;
  check(cudaGraphGetNodes(graph, nullptr, &nodes));
  const std::int64_t kernels = centre.statistics().launches;
  std::cout << "the graph has " << nodes << " nodes: 2 copies and " << kernels << " kernels\n";

  bool right = kernels > 1;
  for (int step = 1; step <= 3; ++step) {
    for (std::int64_t place = 0; place < rows * columns; ++place) {
      host[place] = checkerboard(place, step) + static_cast<float>(place / columns % 8 + place % 4);
    }
    check(cudaGraphLaunch(replay, stream));
    check(cudaStreamSynchronize(stream));
    float error = 0;
    for (std::int64_t place = 0; place < rows * columns; ++place) {
      const float difference = std::abs(host[place] - checkerboard(place, step));
      error = std::max(error, difference);
      right = right && difference < 1e-4F;
    }
    std::cout << "replay " << step << ": largest error " << error << "\n";
  }

  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
  check(cudaFreeHost(pinned));
  check(cudaFree(x));
  check(cudaFree(y));
  check(cudaStreamDestroy(stream));
  return right;
}

}  // namespace

int main() try {
  if (Device::preferred().isEmulator()) {
    std::cout << "skipped: CUDA graphs need a GPU\n";
    return 77;
  }
  return captureAndReplay(Device::cuda(0)) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
