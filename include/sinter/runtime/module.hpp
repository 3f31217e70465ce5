#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "sinter/kernel/launch.hpp"
#include "sinter/runtime/device.hpp"

struct CUmod_st;
struct CUfunc_st;

namespace sinter::detail {

class StreamScope;
namespace emulator {
class Program;
}

/// A kernel that is built, and not yet loaded.
struct KernelImage {
  std::string source, entry;
  std::string code;        // a cubin, or the emulator's shared object
  std::string symbol;      // of `entry` in the code
  bool stateless = false;  // it changes no variable of its module, as generated kernels never do
};

/// One kernel, loaded on a device. Its code outlives queued work and the graphs that captured it.
class Module : public std::enable_shared_from_this<Module> {
 public:
  /// Compiles and loads the `extern "C" __global__` function `entry`. Thread-safe, and safe while
  /// a stream is being captured. Throws CompileError or DeviceError.
  static std::shared_ptr<Module> load(Device device, const std::string& source,
                                      const std::string& entry);
  /// Loads what a KernelBuilder made for such a device, and keeps it.
  static std::shared_ptr<Module> loadImage(Device device, std::shared_ptr<const KernelImage> image);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  /// Queues the kernel. `arguments` points at each parameter's value. The caller skips an empty
  /// grid and checks launchRefusal; what the device still refuses is a DeviceError. On a GPU it
  /// takes no lock and allocates nothing, except under capture.
  void launch(const LaunchConfig& launch, void** arguments, Stream stream,
              const MemoryMap& forEmulator) const;
  /// The same on a GPU, within a scope.
  void launchIn(const StreamScope& scope, const LaunchConfig& launch, void** arguments) const;

  /// What launchRefusal cannot know: whether the compiled kernel's registers or static shared
  /// memory forbid the launch. The emulator knows neither.
  std::optional<std::string> refusal(const LaunchConfig& launch) const;

  /// The most blocks of this launch's size, shared memory and cluster size that run at once.
  /// Asks the driver, so keep the answer.
  std::int64_t residentBlocks(const LaunchConfig& launch) const;

  const std::shared_ptr<const KernelImage>& image() const { return image_; }

  // For each thread; 0 on the emulator.
  int registers() const { return registers_; }
  int localBytes() const { return localBytes_; }

 private:
  Module(Device device, std::shared_ptr<const KernelImage> image);
  void loadOnGpu();
  void optIn(const LaunchConfig& launch) const;

  Device device_;
  std::shared_ptr<const KernelImage> image_;
  std::unique_ptr<emulator::Program> program_;
  ::CUmod_st* module_ = nullptr;
  ::CUfunc_st* function_ = nullptr;
  int registers_ = 0, localBytes_ = 0, staticSharedBytes_ = 0, mostThreads_ = 0;
  mutable std::atomic<bool> largeShared_ = false, largeClusters_ = false;
};

}  // namespace sinter::detail
