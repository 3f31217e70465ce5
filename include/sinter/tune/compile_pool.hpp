// This header is heavy: include it from .ipp files only.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "sinter/runtime/kernel_builder.hpp"

namespace sinter::detail::tuning {

struct KernelSource {
  std::string text, entry;
  std::optional<Location> customAt = {};
};

/// Compiles kernels in the background, in the order given and each once. One thread may use it.
class CompilePool {
 public:
  using Image = std::shared_future<std::shared_ptr<const KernelImage>>;

  /// With 0 threads, as many as the process has cores.
  CompilePool(KernelBuilder& builder, int threads);
  CompilePool(const CompilePool&) = delete;
  CompilePool& operator=(const CompilePool&) = delete;
  /// Waits for what has begun, and drops the rest.
  ~CompilePool();

  /// The result throws the CompileError, if there is one.
  Image add(const KernelSource& source);

 private:
  void work();

  KernelBuilder& builder_;
  std::size_t mostThreads_;
  std::unordered_map<std::string, Image> known_;
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<std::shared_ptr<const KernelImage>()>> waiting_;
  bool closing_ = false;
};

}  // namespace sinter::detail::tuning
