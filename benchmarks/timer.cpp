#include "timer.hpp"

#include <algorithm>
#include <array>

#include "sinter/cuda/driver.hpp"
#include "sinter/runtime/scope.hpp"

namespace benchmarks {
namespace {

using namespace sinter;
using detail::cuda::check;
using detail::cuda::driver;
using detail::cuda::DriverSymbol;

constexpr int replays = 15;
constexpr int warmUpReplays = 3;
constexpr int leastCalls = 10;
constexpr int mostSets = 512;
constexpr std::int64_t mostCopiedBytes = std::int64_t{4} << 30;  // A longer copy is scaled from it.

constexpr const char* fillSource = R"(
extern "C" __global__ void fill(void* data, long long count, int type, long long classes,
                                unsigned long long seed) {
  const long long i = blockIdx.x * 256LL + threadIdx.x;
  if (i >= count) return;
  unsigned long long h = (i + 1 + (seed << 40)) * 0x9e3779b97f4a7c15ULL;
  h = (h ^ (h >> 30)) * 0xbf58476d1ce4e5b9ULL;
  h = (h ^ (h >> 27)) * 0x94d049bb133111ebULL;
  h ^= h >> 31;
  const float radius = sqrtf(-2.0f * logf(((h >> 40) + 1) / 16777216.0f));
  const float value = radius * cospif((h & 0xffffff) / 8388608.0f);
  unsigned short half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  if (type == 0) static_cast<long long*>(data)[i] = h % classes;
  if (type == 1) static_cast<float*>(data)[i] = value;
  if (type == 2) static_cast<unsigned short*>(data)[i] = half;
  if (type == 3) static_cast<unsigned short*>(data)[i] = __float_as_uint(value) >> 16;
  if (type == 4) static_cast<double*>(data)[i] = value;
  if (type == 5) static_cast<unsigned char*>(data)[i] = h;
  if (type == 6) static_cast<unsigned char*>(data)[i] = h & 0xbf;  // below 2
})";
constexpr std::array fillTypes = {DataType::Int64,     DataType::Float32, DataType::Float16,
                                  DataType::BFloat16,  DataType::Float64, DataType::Int8,
                                  DataType::Float8E4M3};

// Each of a block's 128 threads moves two vectors.
constexpr const char* twiceSource = R"(
extern "C" __global__ void __launch_bounds__(128)
twice(const float4* __restrict__ from, float4* __restrict__ to, long long count) {
  const long long first = blockIdx.x * 256LL + threadIdx.x;
  float4 v[2];
  for (int k = 0; k < 2; ++k) {
    if (first + 128 * k < count) v[k] = from[first + 128 * k];
  }
  for (int k = 0; k < 2; ++k) {
    if (first + 128 * k < count) {
      to[first + 128 * k] = float4{2 * v[k].x, 2 * v[k].y, 2 * v[k].z, 2 * v[k].w};
    }
  }
})";

using Event = std::unique_ptr<CUevent_st, CUresult (*)(CUevent)>;

Event makeEvent() {
  CUevent event = nullptr;
  check(driver().eventCreate(&event, CU_EVENT_DEFAULT), "create an event");
  return {event, driver().eventDestroy};
}

std::int64_t divideUp(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

}  // namespace

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

Rotation::Rotation(std::int64_t inputBytes, const Target& target)
    : sets(static_cast<int>(std::clamp<std::int64_t>(
          divideUp(4 * std::int64_t{target.l2Bytes}, std::max<std::int64_t>(inputBytes, 1)), 2,
          mostSets))),
      calls(sets * static_cast<int>(divideUp(leastCalls, sets))) {}

Gpu::Gpu()
    : device_(Device::cuda()),
      fill_(detail::Module::load(device_, fillSource, "fill")),
      twice_(detail::Module::load(device_, twiceSource, "twice")) {
  const detail::DeviceScope scope(device_);
  check(driver().streamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
}

Gpu& Gpu::get() {
  static Gpu* const gpu = new Gpu();  // CUDA may be gone by the time that statics are destroyed.
  return *gpu;
}

Tensor Gpu::random(const TensorSpec& dense, std::int64_t classes) {
  Tensor tensor = Tensor::empty(device_, dense, stream_);
  void* data = tensor.data();
  std::int64_t count = tensor.numel();
  auto type = static_cast<int>(std::ranges::find(fillTypes, dense.dtype) - fillTypes.begin());
  ++seed_;
  std::array<void*, 5> arguments = {&data, &count, &type, &classes, &seed_};
  if (count > 0) {
    fill_->launch({{divideUp(count, 256), 1, 1}, {256, 1, 1}}, arguments.data(), stream_, {});
  }
  return tensor;
}

double Gpu::microseconds(int calls, const std::function<void(int)>& queue) {
  const detail::DeviceScope scope(device_);
  queue(0);
  device_.synchronize(stream_);
  const auto graph = detail::captureGraph(stream_, [&] {
    for (int call = 0; call < calls; ++call) queue(call);
  });
  const Event start = makeEvent();
  const Event end = makeEvent();
  std::vector<double> samples;
  for (int replay = 0; replay < replays; ++replay) {
    check(driver().eventRecord(start.get(), stream_), "record an event");
    detail::launchGraph(graph.get(), stream_);
    check(driver().eventRecord(end.get(), stream_), "record an event");
    check(driver().eventSynchronize(end.get()), "wait for a graph");
    float milliseconds = 0;
    check(driver().eventElapsedTime(&milliseconds, start.get(), end.get()), "read the time");
    if (replay >= warmUpReplays) samples.push_back(milliseconds * 1e3 / calls);
  }
  return median(samples);
}

double Gpu::copyMicroseconds(std::int64_t traffic, Rotation rotation) {
  if (traffic > mostCopiedBytes) {
    return copyMicroseconds(mostCopiedBytes, rotation) * static_cast<double>(traffic) /
           mostCopiedBytes;
  }
  std::int64_t vectors = std::max<std::int64_t>(traffic / 32, 1);
  const TensorSpec spec = {DataType::Float32, {4 * vectors}};
  std::vector<Tensor> sources;
  std::vector<Tensor> destinations;
  for (int call = 0; call < rotation.calls; ++call) {
    sources.push_back(call < rotation.sets ? random(spec) : sources[call - rotation.sets]);
    destinations.push_back(Tensor::empty(device_, spec, stream_));
  }
  const double byKernel = microseconds(rotation.calls, [&](int call) {
    void* from = sources[call].data();
    void* to = destinations[call].data();
    std::array<void*, 3> arguments = {&from, &to, &vectors};
    twice_->launch({{divideUp(vectors, 256), 1, 1}, {128, 1, 1}}, arguments.data(), stream_, {});
  });
  const PFN_cuMemcpyDtoDAsync_v3020 copy = DriverSymbol("cuMemcpyDtoDAsync");
  const double byMemcpy = microseconds(rotation.calls, [&](int call) {
    check(copy(reinterpret_cast<CUdeviceptr>(destinations[call].data()),
               reinterpret_cast<CUdeviceptr>(sources[call].data()), 16 * vectors, stream_),
          "copy on the device");
  });
  return std::min(byKernel, byMemcpy);
}

}  // namespace benchmarks
