#pragma once

#include <algorithm>
#include <cstring>

#include "sinter/cuda/driver.hpp"
#include "sinter/runtime/scope.hpp"
#include "sinter/runtime/tensor_map.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace tensor_maps {

/// Copies need only the size, and sums the arithmetic.
SINTER_DECL CUtensorMapDataType driverType(DataType type) {
  switch (type) {
    case DataType::Int16:
      return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case DataType::Int32:
      return CU_TENSOR_MAP_DATA_TYPE_INT32;
    case DataType::Int64:
      return CU_TENSOR_MAP_DATA_TYPE_INT64;
    case DataType::Float16:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case DataType::BFloat16:
      return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case DataType::Float32:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case DataType::Float64:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
    default:
      return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  }
}

SINTER_DECL CUtensorMapSwizzle driverSwizzle(int bytes) {
  return bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
         : bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
         : bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                       : CU_TENSOR_MAP_SWIZZLE_NONE;
}

SINTER_DECL CUresult encodeByDriver(const TensorMapLayout& layout, CUtensorMap* map) {
  std::array<cuuint64_t, maxTensorMapRank> sizes{};
  std::array<cuuint64_t, maxTensorMapRank> strides{};
  std::array<cuuint32_t, maxTensorMapRank> box{};
  std::array<cuuint32_t, maxTensorMapRank> steps = {1, 1, 1, 1, 1};
  std::ranges::copy(layout.sizes, sizes.begin());
  std::ranges::copy(layout.strideBytes, strides.begin());
  std::ranges::copy(layout.box, box.begin());
  const CUtensorMapDataType type = driverType(layout.type);
  const CUtensorMapSwizzle swizzle = driverSwizzle(layout.swizzleBytes);
  if (!layout.im2col) {
    return cuda::driver().tensorMapEncodeTiled(
        map, type, layout.rank, layout.address, sizes.data(), strides.data(), box.data(),
        steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  }
  std::ranges::copy(layout.im2col->strides, steps.begin() + 1);
  return cuda::driver().tensorMapEncodeIm2col(
      map, type, layout.rank, layout.address, sizes.data(), strides.data(),
      layout.im2col->lower.data(), layout.im2col->upper.data(), box[0], box[1], steps.data(),
      CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

}  // namespace tensor_maps

SINTER_DECL EncodedTensorMap* TensorMapArgument::encode(const TensorMapLayout& layout,
                                                        Device device) {
  if (layout_.rank > 0 && layout == layout_ && device.isEmulator() == emulated_) return &encoded_;
  layout_.rank = 0;
  if (const std::optional<std::string> refusal = tensorMapRefusal(layout)) {
    fail<DeviceError>({}, concat("cannot encode a ", describeTensorMap(layout), ": ", *refusal));
  }
  emulated_ = device.isEmulator();
  if (emulated_) {
    std::memcpy(encoded_.bytes.data(), &layout, sizeof layout);
  } else {
    const DeviceScope scope(device);
    const CUresult status =
        tensor_maps::encodeByDriver(layout, reinterpret_cast<CUtensorMap*>(&encoded_));
    if (status != CUDA_SUCCESS) cuda::failWith(status, "encode a " + describeTensorMap(layout));
  }
  layout_ = layout;
  return &encoded_;
}

}  // namespace sinter::detail
