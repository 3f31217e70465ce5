#pragma once

#include "sinter/kernel/tensor_map.hpp"
#include "sinter/runtime/device.hpp"

namespace sinter::detail {

/// A kernel parameter that is encoded anew only when its layout changes.
class TensorMapArgument {
 public:
  /// The bytes to pass. Throws DeviceError if the layout breaks a rule of the hardware's.
  EncodedTensorMap* encode(const TensorMapLayout& layout, Device device);

 private:
  EncodedTensorMap encoded_ = {};
  TensorMapLayout layout_;
  bool emulated_ = false;
};

}  // namespace sinter::detail
