#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "sinter/exec/overlap.hpp"
#include "sinter/exec/variant.hpp"
#include "sinter/runtime/stopwatch.hpp"
#include "sinter/runtime/tensor_map.hpp"

namespace sinter::detail {

/// The state of one call. A thread's calls reuse its vectors, and so allocate nothing once warm.
struct Frame {
  /// The inputs, then the outputs once they are known.
  Bindings bound;
  std::vector<Tensor> borrowed;  // made from bare addresses
  Stopwatch* stopwatch = nullptr;
  CallForm form;
  OverlapSweep sweep;
  Slots slots;
  std::byte* arena = nullptr;
  std::byte* work = nullptr;
  std::byte* zeroed = nullptr;
  /// One kernel's parameters, and their addresses.
  std::vector<std::uint64_t> words;
  std::vector<void*> parameters;
  std::vector<TensorMapArgument> tensorMaps;  // as in the variant; their words hold the addresses
};

/// Borrows the thread's frame. A call within a call, as from a user's scheduler, gets another.
class FrameLease {
 public:
  FrameLease();
  FrameLease(const FrameLease&) = delete;
  FrameLease& operator=(const FrameLease&) = delete;
  ~FrameLease();

  Frame& operator*() const { return *frame_; }

 private:
  static std::unique_ptr<Frame>& idle();

  std::unique_ptr<Frame> frame_;
};

/// Throws LimitError if a kernel needs more blocks at once than the device can hold.
void checkResidency(const Variant& variant, const Slots& slots, Location where);

/// The bytes of a call's Scratch.
struct ScratchNeed {
  std::int64_t arena, work = 0, zeroed = 0;
};
ScratchNeed scratchNeedOf(const Variant& variant, const Slots& slots);

/// Queues the variant's kernels. The frame binds all inputs and outputs, and its slots are filled.
void launchKernels(const Variant& variant, const Interface& interface, Frame& frame, Device device,
                   Stream stream);

}  // namespace sinter::detail
