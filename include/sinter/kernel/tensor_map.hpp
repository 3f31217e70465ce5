#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "sinter/scalar/data_type.hpp"

namespace sinter::detail {

inline constexpr int maxTensorMapRank = 5;

/// Where a convolution's filter may stand on an image, along its width and then its height.
struct Im2col {
  std::array<int, 2> lower = {};  // the first position: minus the padding
  std::array<int, 2> upper = {};  // the last position, counted from the last pixel
  std::array<int, 2> strides = {1, 1};

  bool operator==(const Im2col&) const = default;
};

/// A tensor in global memory, as the tensor memory accelerator sees it: innermost axis first.
struct TensorMapLayout {
  void* address = nullptr;
  std::array<std::int64_t, maxTensorMapRank> sizes = {};
  std::array<std::int64_t, maxTensorMapRank - 1> strideBytes = {};  // of all but the first axis
  std::array<std::int16_t, maxTensorMapRank> box = {};  // for im2col, channels and pixels
  std::uint8_t rank = 0, swizzleBytes = 0;
  DataType type = DataType::UInt8;
  std::optional<Im2col> im2col = {};

  bool operator==(const TensorMapLayout&) const = default;
};

/// The kernel parameter. For the emulator it holds a TensorMapLayout.
struct alignas(128) EncodedTensorMap {
  std::array<std::byte, 128> bytes;
};
static_assert(sizeof(TensorMapLayout) <= sizeof(EncodedTensorMap));

/// Why the driver would refuse to encode it; nothing if it would not.
std::optional<std::string> tensorMapRefusal(const TensorMapLayout& layout);

std::string describeTensorMap(const TensorMapLayout& layout);

}  // namespace sinter::detail
