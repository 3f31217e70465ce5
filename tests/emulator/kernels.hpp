// Runs hand-written kernels whose parameters are buffers, and then tensor maps.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "sinter/codegen/device_library.hpp"
#include "sinter/cuda/nvrtc.hpp"
#include "sinter/runtime/module.hpp"
#include "sinter/runtime/tensor.hpp"
#include "sinter/runtime/tensor_map.hpp"
#include "support/test.hpp"

namespace sinter::test {

struct Buffer {
  std::string name;
  Tensor bytes;
  bool writable = true;

  static Buffer unwritten(Device device, const std::string& name, std::int64_t bytes) {
    return {name, Tensor::empty(device, DataType::UInt8, {bytes})};
  }
  template <class T>
  static Buffer of(Device device, const std::string& name, const std::vector<T>& values,
                   bool writable = true) {
    std::vector<std::uint8_t> raw(values.size() * sizeof(T));
    std::memcpy(raw.data(), values.data(), raw.size());
    const auto size = static_cast<std::int64_t>(raw.size());
    return {name, Tensor::fromHost(device, DataType::UInt8, {size}, raw), writable};
  }
  template <class T>
  std::vector<T> read() const {
    const auto raw = bytes.toHost<std::uint8_t>();
    std::vector<T> values(raw.size() / sizeof(T));
    std::memcpy(values.data(), raw.data(), raw.size());
    return values;
  }
};

/// Runs the function `kernel` of `code`, and waits for it.
inline void runKernel(const std::string& code, const detail::LaunchConfig& launch,
                      const std::vector<Buffer>& buffers,
                      const std::vector<detail::MemoryMap::Shared>& shared = {},
                      const std::vector<detail::TensorMapLayout>& maps = {}) {
  const Device device = buffers.front().bytes.device();
  detail::MemoryMap memory = {{}, shared};
  std::vector<void*> pointers(buffers.size());
  std::vector<void*> arguments;
  for (const Buffer& buffer : buffers) {
    memory.global.push_back({buffer.name, buffer.bytes.data(),
                             static_cast<std::size_t>(buffer.bytes.numel()), buffer.writable});
    pointers[arguments.size()] = buffer.bytes.data();
    arguments.push_back(static_cast<void*>(&pointers[arguments.size()]));
  }
  std::vector<detail::TensorMapArgument> encoded(maps.size());
  for (std::size_t map = 0; map < maps.size(); ++map) {
    arguments.push_back(encoded[map].encode(maps[map], device));
  }
  const auto module = detail::Module::load(device, detail::withDeviceLibrary(code), "kernel");
  module->launch(launch, arguments.data(), {}, memory);
  device.synchronize();
}

/// Throws CompileError unless NVRTC takes `code` for each architecture from `oldest`.
inline void requireNvrtcAccepts(const std::string& code, int oldest = 80) {
  for (int capability = oldest; capability <= 90; capability += 10) {
    REQUIRE(!detail::cuda::compileCubin(detail::withDeviceLibrary(code), capability).empty());
  }
}

inline bool hasClusters(Device device) { return device.target().computeCapability >= 90; }

}  // namespace sinter::test
