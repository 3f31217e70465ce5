#pragma once

#include <bit>
#include <utility>

#include "sinter/runtime/gpu.hpp"
#include "sinter/runtime/tensor.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::tensors {

SINTER_DECL int alignmentOf(const void* address) {
  return 1 << std::countr_zero(reinterpret_cast<std::uintptr_t>(address) | 256);
}

SINTER_DECL std::string describe(const TensorSpec& spec) {
  return concat(toString(spec.dtype), toString(spec.sizes), " with strides ",
                toString(spec.strides));
}

SINTER_DECL void checkBorrowed(const void* data, const TensorSpec& spec, Location where) {
  if (elementCount(spec.sizes) == 0) return;
  if (data == nullptr) {
    fail<ArgumentError>(where, concat("wrap: the pointer to ", describe(spec), " is null"),
                        "only a tensor without elements may have a null pointer");
  }
  if (alignmentOf(data) < sizeOf(spec.dtype)) {
    fail<ArgumentError>(where,
                        concat("wrap: the pointer to ", describe(spec), " is not aligned to its ",
                               sizeOf(spec.dtype), "-byte elements"),
                        "offset the pointer by whole elements");
  }
}

SINTER_DECL void checkView(const Tensor& base, const TensorSpec& view, std::int64_t offset,
                           Location where) {
  const std::int64_t bytes = sizeOf(view.dtype);
  const std::int64_t farthest = (std::int64_t{1} << 61) / bytes;
  const Storage* storage = TensorAccess::storage(base).get();
  // The elements on offer, counted from the first of `base`.
  OffsetRange room = {-farthest, farthest};
  if (base.data() == nullptr) {
    room = {};
  } else if (storage != nullptr) {
    room.begin = (storage->begin - static_cast<std::byte*>(base.data())) / bytes;
    room.end = room.begin + static_cast<std::int64_t>(storage->bytes) / bytes;
  }
  const OffsetRange reached = offsetRange(view.sizes, view.strides);
  if (offset < room.begin - reached.begin || offset > room.end - reached.end) {
    fail<ArgumentError>(where,
                        concat("asStrided: ", describe(view), " at offset ", offset,
                               " leaves the tensor's memory, which has the offsets [", room.begin,
                               ", ", room.end, ")"),
                        "reduce the sizes, strides or offset; a negative stride needs an offset");
  }
}

/// Most calls find the bit set, and then threads that share a tensor do not contend.
SINTER_DECL void include(std::atomic<LaneSet>& lanes, LaneSet lane) {
  if ((lanes.load(std::memory_order_relaxed) & lane) == 0) lanes |= lane;
}

}  // namespace detail::tensors

SINTER_DECL Tensor::Tensor(Device device, DataType dtype) noexcept
    : Tensor(device, {dtype, {0}, {1}}, nullptr, nullptr, true) {}

SINTER_DECL void Tensor::swap(Tensor& other) noexcept {
  std::swap(device_, other.device_);
  std::swap(spec_, other.spec_);
  std::swap(data_, other.data_);
  std::swap(storage_, other.storage_);
  std::swap(writable_, other.writable_);
}

SINTER_DECL Tensor::Tensor(Device device, const TensorSpec& checked, void* data,
                           std::shared_ptr<detail::Storage> storage, bool writable)
    : device_(device),
      spec_(checked),
      data_(numel() == 0 ? nullptr : data),
      storage_(std::move(storage)),
      writable_(writable) {
  spec_.alignment = detail::tensors::alignmentOf(data_);
}

SINTER_DECL Tensor Tensor::empty(Device device, DataType dtype, const Shape& sizes,
                                 Location where) {
  const TensorSpec spec = detail::checkedSpec({dtype, sizes}, where);
  const auto bytes = static_cast<std::size_t>(detail::elementCount(sizes) * sizeOf(dtype));
  if (bytes == 0) return {device, spec, nullptr, nullptr, true};
  std::shared_ptr<detail::Storage> storage = detail::allocateNow(device, bytes, where);
  storage->users = detail::defaultLane;  // The caller's own kernels may use it there.
  void* const data = storage->begin;
  return {device, spec, data, std::move(storage), true};
}

SINTER_DECL Tensor Tensor::empty(Device device, const TensorSpec& spec, Stream stream,
                                 Location where) {
  const TensorSpec checked = detail::checkedSpec(spec, where);
  const detail::OffsetRange range = detail::offsetRange(checked.sizes, checked.strides);
  if (range.size() == 0) return {device, checked, nullptr, nullptr, true};
  detail::StreamScope scope(device, stream);
  const std::int64_t bytes = sizeOf(spec.dtype);
  std::shared_ptr<detail::Storage> storage =
      detail::allocateInOrder(scope, static_cast<std::size_t>(range.size() * bytes), where);
  void* const data = storage->begin - range.begin * bytes;
  return {device, checked, data, std::move(storage), true};
}

SINTER_DECL Tensor Tensor::wrap(Device device, void* data, const TensorSpec& spec, Location where) {
  const TensorSpec checked = detail::checkedSpec(spec, where);
  detail::tensors::checkBorrowed(data, checked, where);
  return {device, checked, data, nullptr, true};
}

SINTER_DECL Tensor Tensor::wrap(Device device, const void* data, const TensorSpec& spec,
                                Location where) {
  Tensor tensor = wrap(device, const_cast<void*>(data), spec, where);
  tensor.writable_ = false;
  return tensor;
}

SINTER_DECL Tensor Tensor::asStrided(const Shape& sizes, const Shape& strides, std::int64_t offset,
                                     Location where) const {
  const TensorSpec view = detail::checkedSpec({dtype(), sizes, strides}, where);
  if (detail::elementCount(sizes) == 0) return {device_, view, nullptr, nullptr, writable_};
  detail::tensors::checkView(*this, view, offset, where);
  return {device_, view, static_cast<std::byte*>(data_) + offset * sizeOf(dtype()), storage_,
          writable_};
}

namespace detail {

SINTER_DECL ByteRange byteRange(const Tensor& tensor) {
  const TensorSpec& spec = specOf(tensor);
  const OffsetRange range = offsetRange(spec.sizes, spec.strides);
  const std::int64_t bytes = sizeOf(spec.dtype);
  return {static_cast<std::byte*>(tensor.data()) + range.begin * bytes,
          static_cast<std::size_t>(range.size() * bytes)};
}

SINTER_DECL void noteUse(const Tensor& tensor, Stream stream, bool written) {
  StreamScope scope(tensor.device(), stream);
  noteUseIn(scope, tensor, written);
}

SINTER_DECL void noteUseIn(StreamScope& scope, const Tensor& tensor, bool written) {
  const std::shared_ptr<Storage>& storage = TensorAccess::storage(tensor);
  if (tensor.device().isEmulator() || tensor.data() == nullptr || (!storage && !written)) return;
  if (!storage) {
    if (!scope.onDefaultStream() && scope.capture() == nullptr) scope.noteBorrowedWrite();
  } else if (Capture* capture = scope.capture()) {
    capture->keep(storage);
    if (written) storage->writtenByGraph = true;
  } else {
    const LaneSet lane = scope.onDefaultStream() ? defaultLane : scope.lane().bit;
    tensors::include(storage->users, lane);
    if (written) tensors::include(storage->writers, lane);
  }
}

}  // namespace detail
}  // namespace sinter
