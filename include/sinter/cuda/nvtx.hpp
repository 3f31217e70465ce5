#pragma once

#include "sinter/support/config.hpp"

namespace sinter::detail::cuda {

/// Both are null unless the process runs under a profiler.
struct Nvtx {
  int (*push)(const char*) = nullptr;
  int (*pop)() = nullptr;
};
/// NVTX's headers would put their macros and globals into users' programs, so this opens the
/// toolkit's library.
const Nvtx& nvtx();

/// A named span of this thread's time in Nsight.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name) : nvtx_(nvtx()) {
    if (nvtx_.push != nullptr) nvtx_.push(name);
  }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange() {
    if (nvtx_.pop != nullptr) nvtx_.pop();
  }

 private:
  const Nvtx& nvtx_;
};

}  // namespace sinter::detail::cuda
