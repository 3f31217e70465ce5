// From CUDA text to a binary. This header is heavy: include it from .ipp files only.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "sinter/runtime/disk_cache.hpp"
#include "sinter/runtime/module.hpp"

namespace sinter::detail {

/// Builds kernels for one kind of device, through the disk cache. Thread-safe. Nothing is built
/// twice while someone holds its image.
class KernelBuilder {
 public:
  KernelBuilder(Device device, DiskCache cache);
  /// Makes cubins, and needs no device.
  KernelBuilder(int computeCapability, DiskCache cache);

  /// `entry` names an `extern "C" __global__` function; or with `customAt`, the line that calls it,
  /// a user's kernel of any linkage. Loads nothing. Throws CompileError.
  std::shared_ptr<const KernelImage> build(const std::string& source, const std::string& entry,
                                           std::optional<Location> customAt = {});

  std::int64_t compilations() const { return compilations_; }
  std::int64_t diskCacheHits() const { return diskCacheHits_; }

 private:
  struct Job {
    std::mutex mutex;
    std::optional<KernelImage> image;
  };
  std::shared_ptr<Job> jobFor(const std::string& source, const std::string& entry);
  KernelBinary findOrCompile(const std::string& source, const std::string& entry, bool custom);

  bool emulated_ = false;
  int computeCapability_;
  DiskCache cache_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<Job>> jobs_;
  std::size_t sweepAt_ = 0;
  std::atomic<std::int64_t> compilations_ = 0, diskCacheHits_ = 0;
};

}  // namespace sinter::detail
