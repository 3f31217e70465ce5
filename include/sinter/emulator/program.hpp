#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "sinter/kernel/launch.hpp"
#include "sinter/kernel/target.hpp"

namespace sinter::detail::emulator {

/// The GPU that the emulator stands for.
Target target();

/// Memory aligned to 256 bytes, of which the emulator knows which bytes have been written. Any
/// other memory counts as written.
void* allocate(std::size_t bytes);
void release(void* memory) noexcept;
/// Records a write by the host.
void markWritten(const void* begin, std::size_t bytes);

/// The kernel as a shared object that any process may load. Throws CompileError.
std::string buildObject(std::string_view source, const std::string& entry);
/// All that those bytes depend on.
std::string objectKey(std::string_view source, const std::string& entry);

/// One kernel's CUDA text, built for the host.
class Program {
 public:
  /// `entry` names an `extern "C" __global__` function of `source`. Throws CompileError. The
  /// builds of recent sources are kept, so that a repeat costs nothing.
  Program(std::string_view source, const std::string& entry);
  /// From what buildObject made of them.
  Program(std::string_view source, const std::string& entry, const std::string& object);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// Runs the kernel to its end. `arguments` points at each parameter's value, as for
  /// cuLaunchKernel. Throws DeviceError, naming the buffer, at the first fault. Thread-safe.
  void launch(const LaunchConfig& launch, void** arguments, const MemoryMap& memory) const;

  /// The most blocks that a cooperative launch with such blocks may have.
  static std::int64_t residentBlocks(const LaunchConfig& launch);

 private:
  struct Loaded;
  std::shared_ptr<Loaded> loaded_;
};

}  // namespace sinter::detail::emulator
