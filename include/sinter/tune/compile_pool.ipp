#pragma once

#include <sched.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "sinter/support/text.hpp"
#include "sinter/tune/compile_pool.hpp"

namespace sinter::detail::tuning {
namespace compile_pools {

SINTER_DECL int usableCores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace compile_pools

SINTER_DECL CompilePool::CompilePool(KernelBuilder& builder, int threads)
    : builder_(builder), mostThreads_(threads > 0 ? threads : compile_pools::usableCores()) {}

SINTER_DECL CompilePool::~CompilePool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

SINTER_DECL CompilePool::Image CompilePool::add(const KernelSource& source) {
  Image& image = known_[concat(source.entry, '\n', source.text)];
  if (image.valid()) return image;
  std::packaged_task<std::shared_ptr<const KernelImage>()> task(
      [this, source] { return builder_.build(source.text, source.entry, source.customAt); });
  image = task.get_future();
  try {
    if (threads_.size() < mostThreads_) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    mostThreads_ = threads_.size();
  }
  if (threads_.empty()) {
    task();
    return image;
  }
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(task));
  changed_.notify_one();
  return image;
}

SINTER_DECL void CompilePool::work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closing_ || !waiting_.empty(); });
    if (closing_) return;
    auto task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace sinter::detail::tuning
