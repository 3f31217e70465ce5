// A tensor's values, to and from the host.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "sinter/runtime/elements.hpp"
#include "sinter/runtime/storage.hpp"
#include "sinter/runtime/tensor.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::transfers {

/// The most elements that wait on the host for conversion.
inline constexpr std::int64_t chunkElements = 1 << 23;

/// Fills a dense tensor by calling `produce(chunk, first, count)`.
template <class Produce>
void fill(const Tensor& tensor, Location where, Produce produce) {
  const std::int64_t total = tensor.numel();
  const std::int64_t bytes = sizeOf(tensor.dtype());
  std::vector<std::byte> chunk(std::min(total, chunkElements) * bytes);
  for (std::int64_t first = 0; first < total; first += chunkElements) {
    const std::int64_t count = std::min(chunkElements, total - first);
    produce(chunk.data(), first, count);
    copyToDevice(tensor.device(), static_cast<std::byte*>(tensor.data()) + first * bytes,
                 chunk.data(), count * bytes, where);
  }
}

/// Reads a tensor of any strides into a row-major array, without fetching wide gaps.
class Download {
 public:
  Download(const Tensor& tensor, DataType toType, Location where)
      : device_(tensor.device()), fromType_(tensor.dtype()), toType_(toType), where_(where) {
    // Merging axes makes the innermost run as long as it can be.
    const TensorSpec& spec = specOf(tensor);
    for (std::size_t axis = 0; axis < spec.sizes.size(); ++axis) {
      const std::int64_t size = spec.sizes[axis];
      if (size == 1) continue;
      if (sizes_.empty() || fromStrides_.back() != size * spec.strides[axis]) {
        sizes_.push_back(1);
        fromStrides_.push_back(0);
      }
      sizes_[sizes_.size() - 1] *= size;
      fromStrides_[sizes_.size() - 1] = spec.strides[axis];
    }
    if (sizes_.empty()) sizes_ = fromStrides_ = {1};
    toStrides_ = rowMajorStrides(sizes_);
  }

  void run(std::byte* to, const std::byte* from) { fetch(to, from, sizes_); }

 private:
  void fetch(std::byte* to, const std::byte* from, const Shape& sizes) {
    if (device_.isEmulator()) return convert(to, from, sizes, 0);
    const OffsetRange range = offsetRange(sizes, fromStrides_);
    constexpr std::int64_t cheapGap = 1 << 16;
    if (range.size() > std::min(chunkElements, 4 * elementCount(sizes) + cheapGap)) {
      return fetchHalves(to, from, sizes);
    }
    const std::int64_t bytes = sizeOf(fromType_);
    chunk_.resize(range.size() * bytes);
    copyToHost(device_, chunk_.data(), from + range.begin * bytes, chunk_.size(), where_);
    convert(to, chunk_.data() - range.begin * bytes, sizes, 0);
  }

  void fetchHalves(std::byte* to, const std::byte* from, const Shape& sizes) {
    const auto reach = [&](int axis) { return (sizes[axis] - 1) * std::abs(fromStrides_[axis]); };
    int widest = 0;
    for (int axis = 1; axis < length(sizes); ++axis) {
      if (reach(axis) > reach(widest)) widest = axis;
    }
    const std::int64_t half = sizes[widest] / 2;
    Shape part = sizes;
    part[widest] = half;
    fetch(to, from, part);
    part[widest] = sizes[widest] - half;
    fetch(to + half * toStrides_[widest] * sizeOf(toType_),
          from + half * fromStrides_[widest] * sizeOf(fromType_), part);
  }

  void convert(std::byte* to, const std::byte* from, const Shape& sizes, int axis) const {
    if (axis + 1 == length(sizes)) {
      return convertElements(to, toType_, from, fromType_, sizes[axis], fromStrides_[axis]);
    }
    for (std::int64_t index = 0; index < sizes[axis]; ++index) {
      convert(to + index * toStrides_[axis] * sizeOf(toType_),
              from + index * fromStrides_[axis] * sizeOf(fromType_), sizes, axis + 1);
    }
  }

  Device device_;
  DataType fromType_, toType_;
  Location where_;
  Shape sizes_, fromStrides_, toStrides_;
  std::vector<std::byte> chunk_;
};

}  // namespace detail::transfers

SINTER_DECL Tensor Tensor::zeros(Device device, DataType dtype, const Shape& sizes,
                                 Location where) {
  Tensor tensor = empty(device, dtype, sizes, where);
  if (tensor.storage_) detail::clearNow(device, tensor.data_, tensor.storage_->bytes, where);
  return tensor;
}

SINTER_DECL Tensor Tensor::randn(Device device, DataType dtype, const Shape& sizes,
                                 std::uint64_t seed, Location where) {
  Tensor tensor = empty(device, dtype, sizes, where);
  detail::transfers::fill(tensor, where, [&](void* chunk, std::int64_t first, std::int64_t count) {
    detail::fillNormal(chunk, dtype, first, count, seed);
  });
  return tensor;
}

SINTER_DECL Tensor Tensor::upload(Device device, const TensorSpec& spec, const void* values,
                                  DataType valueType, std::size_t count, Location where) {
  const std::int64_t needed = detail::elementCount(detail::checkedSpec(spec, where).sizes);
  if (static_cast<std::size_t>(needed) != count) {
    detail::fail<ArgumentError>(where,
                                detail::concat("fromHost: the sizes ", toString(spec.sizes),
                                               " need ", needed, " values, but got ", count),
                                "give one value for each element, in row-major order");
  }
  Tensor tensor = empty(device, spec.dtype, spec.sizes, where);
  detail::transfers::fill(tensor, where, [&](void* chunk, std::int64_t first, std::int64_t size) {
    const std::byte* from = static_cast<const std::byte*>(values) + first * sizeOf(valueType);
    detail::convertElements(chunk, spec.dtype, from, valueType, size);
  });
  return tensor;
}

SINTER_DECL void Tensor::download(void* values, DataType valueType, Location where) const {
  if (data_ != nullptr) detail::waitForWrites(device_, storage_.get(), where);
  detail::reportFault(device_, where);
  if (data_ == nullptr) return;
  detail::transfers::Download(*this, valueType, where)
      .run(static_cast<std::byte*>(values), static_cast<const std::byte*>(data_));
}

}  // namespace sinter
