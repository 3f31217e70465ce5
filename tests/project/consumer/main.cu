// A file for nvcc. On a GPU, its own kernel and a fusion share a stream and a tensor.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <sinter/harness.hpp>
#include <sinter/sinter.hpp>

using namespace sinter;

// CUDA's functions and sinter's have names in common, which must stay usable on both sides.
__global__ void square(float* x) {
  x[threadIdx.x] = max(x[threadIdx.x] * x[threadIdx.x], exp(0.F));
}

int main() {
  Fusion fusion;
  const TensorView input = fusion.input("x", DataType::Float32, {dynamic});
  fusion.output(abs(input) * 2 + exp(input * 0));

  const Device device = Device::preferred();
  const Tensor x = Tensor::fromHost(device, DataType::Float32, {3}, {1, 2, 3});
  cudaStream_t stream = nullptr;
  std::vector<int> expected = {3, 5, 7};
  if (!device.isEmulator()) {
    if (cudaStreamCreate(&stream) != cudaSuccess) return 2;
    square<<<1, 3, 0, stream>>>(static_cast<float*>(x.data()));
    expected = {3, 9, 19};
  }
  return compile(fusion, device)({x}, stream).at(0).toHost<int>() == expected ? 0 : 1;
}
