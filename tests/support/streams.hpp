// CUDA streams and graphs for tests.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "sinter/cuda/driver.hpp"
#include "sinter/runtime/module.hpp"
#include "sinter/runtime/scope.hpp"
#include "sinter/runtime/tensor.hpp"
#include "support/test.hpp"

/// Leaves the test, saying so, unless `device` is a GPU.
#define SKIP_WITHOUT_GPU(device)         \
  do {                                   \
    if ((device).isEmulator()) {         \
      WARN("skipped: this needs a GPU"); \
      return;                            \
    }                                    \
  } while (false)

namespace sinter::test {

/// A new stream, which converts to Stream. On the emulator it is the default stream.
class OwnedStream {
 public:
  explicit OwnedStream(Device device, unsigned flags = CU_STREAM_NON_BLOCKING) : device_(device) {
    if (device.isEmulator()) return;
    const detail::DeviceScope scope(device);
    destroy_ = detail::cuda::DriverSymbol("cuStreamDestroy");
    detail::cuda::check(detail::cuda::driver().streamCreate(&handle_, flags), "create a stream");
  }
  OwnedStream(const OwnedStream&) = delete;
  OwnedStream& operator=(const OwnedStream&) = delete;
  /// Does not wait for the stream's work.
  ~OwnedStream() {
    const detail::DeviceScope scope(device_);
    if (handle_ != nullptr) destroy_(handle_);
  }

  operator Stream() const { return handle_; }

 private:
  Device device_;
  CUstream handle_ = nullptr;
  PFN_cuStreamDestroy_v4000 destroy_ = nullptr;
};

/// What `work` queues on `stream`, captured and ready to launch. Needs a GPU.
class Graph {
 public:
  Graph(Device device, Stream stream, const std::function<void()>& work,
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL)
      : device_(device) {
    const detail::DeviceScope scope(device);
    detail::cuda::check(begin_(stream.handle(), mode), "begin a capture");
    CUgraph graph = nullptr;
    try {
      work();
    } catch (...) {
      if (end_(stream.handle(), &graph) == CUDA_SUCCESS) destroyGraph_(graph);
      throw;
    }
    detail::cuda::check(end_(stream.handle(), &graph), "end a capture");
    detail::cuda::check(getNodes_(graph, nullptr, &nodes_), "count a graph's nodes");
    detail::cuda::check(instantiate_(&executable_, graph, 0), "instantiate a graph");
    destroyGraph_(graph);
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() {
    const detail::DeviceScope scope(device_);
    destroy_(executable_);
  }

  void launch(Stream stream) const {
    const detail::DeviceScope scope(device_);
    detail::cuda::check(launch_(executable_, stream.handle()), "launch a graph");
  }
  std::size_t nodes() const { return nodes_; }

 private:
  using Symbol = detail::cuda::DriverSymbol;
  PFN_cuStreamBeginCapture_v10010 begin_ = Symbol("cuStreamBeginCapture");
  PFN_cuStreamEndCapture_v10000 end_ = Symbol("cuStreamEndCapture");
  PFN_cuGraphGetNodes_v10000 getNodes_ = Symbol("cuGraphGetNodes");
  PFN_cuGraphInstantiateWithFlags_v11040 instantiate_ = Symbol("cuGraphInstantiateWithFlags");
  PFN_cuGraphLaunch_v10000 launch_ = Symbol("cuGraphLaunch");
  PFN_cuGraphDestroy_v10000 destroyGraph_ = Symbol("cuGraphDestroy");
  PFN_cuGraphExecDestroy_v10000 destroy_ = Symbol("cuGraphExecDestroy");

  Device device_;
  CUgraphExec executable_ = nullptr;
  std::size_t nodes_ = 0;
};

/// Keeps `stream` busy for about 30 ms, so that work queued wrongly overtakes what follows.
inline void delay(Device device, Stream stream) {
  if (device.isEmulator()) return;
  static const auto module = detail::Module::load(device, R"(
    extern "C" __global__ void delay() {
      for (const long long start = clock64(); clock64() - start < 50000000;) {}
    })",
                                                  "delay");
  module->launch({}, nullptr, stream, {});
}

/// Queues a fill of a dense Float32 tensor.
inline void fill(const Tensor& tensor, float value, Stream stream) {
  const Device device = tensor.device();
  const auto load = [&] {
    return detail::Module::load(device, R"(
      extern "C" __global__ void fill(float* data, long long count, float value) {
        const long long index = blockIdx.x * 256LL + threadIdx.x;
        if (index < count) data[index] = value;
      })",
                                "fill");
  };
  static std::array<std::shared_ptr<detail::Module>, 2> modules;
  std::shared_ptr<detail::Module>& module = modules.at(device.isEmulator() ? 0 : 1);
  static std::array<std::once_flag, 2> loaded;
  std::call_once(loaded.at(device.isEmulator() ? 0 : 1), [&] { module = load(); });

  void* data = tensor.data();
  std::int64_t count = tensor.numel();
  std::array<void*, 3> arguments = {&data, &count, &value};
  const detail::StreamScope scope(device, stream);
  module->launch({{(count + 255) / 256, 1, 1}, {256, 1, 1}}, arguments.data(), stream,
                 {{{"data", data, detail::byteRange(tensor).bytes, true}}, {}});
  detail::noteUse(tensor, stream, true);
}

}  // namespace sinter::test
