#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "sinter/interop/stored_array.hpp"
#include "sinter/runtime/elements.hpp"
#include "sinter/runtime/storage.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::interop {

static_assert(std::endian::native == std::endian::little);

/// Makes `count` elements, as the file holds them, into values of the array's `dtype`.
SINTER_DECL void decode(std::byte* elements, std::int64_t count, const InputFile& file,
                        const StoredArray& array, Location where) {
  const int bytes = array.type.bytes, wide = sizeOf(array.type.dtype);
  for (std::int64_t index = 0; array.bigEndian && index < count; ++index) {
    std::reverse(elements + index * bytes, elements + (index + 1) * bytes);
  }
  if (array.type.dtype == DataType::Bool) {
    // NumPy takes any other byte for true, and a kernel may not.
    std::replace_if(
        elements, elements + count, [](std::byte byte) { return byte != std::byte{0}; },
        std::byte{1});
  }
  // Backwards, since it widens in place.
  for (std::int64_t index = count - 1; array.type.isUnsigned && index >= 0; --index) {
    std::uint64_t value = 0;
    std::memcpy(&value, elements + index * bytes, bytes);
    if (value >> 63 != 0) {
      file.refuse(where, concat(array.name, " holds ", value, ", which Int64 cannot"),
                  "save it as a signed or floating type");
    }
    std::memcpy(elements + index * wide, &value, wide);
  }
}

SINTER_DECL char kindOf(DataType type) {
  if (type == DataType::Bool) return 'b';
  return type == DataType::UInt8 ? 'u' : isFloating(type) ? 'f' : 'i';
}

SINTER_DECL std::optional<StoredType> storedType(char kind, int bytes) {
  using enum DataType;
  if (kind == 'u' && (bytes == 2 || bytes == 4 || bytes == 8)) {
    return StoredType{bytes == 2 ? Int32 : Int64, bytes, true};
  }
  for (const DataType type : {Bool, UInt8, Int8, Int16, Int32, Int64, Float16, Float32, Float64}) {
    if (kindOf(type) == kind && sizeOf(type) == bytes) return StoredType{type, bytes};
  }
  return std::nullopt;
}

SINTER_DECL std::optional<std::int64_t> bytesOf(const std::vector<std::int64_t>& sizes,
                                                int elementBytes) {
  std::int64_t bytes = elementBytes;
  for (const std::int64_t size : sizes) {
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(size, 1), &bytes)) return std::nullopt;
  }
  return std::ranges::count(sizes, 0) > 0 ? 0 : bytes;
}

SINTER_DECL TensorSpec specOf(const InputFile& file, const StoredArray& array, Location where) {
  if (std::ssize(array.sizes) > maxRank) {
    file.refuse<LimitError>(
        where, concat(array.name, " has ", array.sizes.size(), " axes; the limit is ", maxRank),
        "merge neighbouring axes before you save it");
  }
  TensorSpec spec = {array.type.dtype, array.sizes};
  if (array.columnMajor) std::ranges::reverse(spec.sizes);
  spec = checkedSpec(spec, where);
  if (array.columnMajor) {
    std::ranges::reverse(spec.sizes);
    std::ranges::reverse(spec.strides);
  }
  return spec;
}

SINTER_DECL Tensor load(const InputFile& file, const StoredArray& array, Device device,
                        DataType dtype, Location where) {
  const TensorSpec spec = specOf(file, array, where);
  const std::int64_t total = elementCount(spec.sizes);
  const Tensor flat = Tensor::empty(device, dtype, {total}, where);
  const bool converts = dtype != spec.dtype;
  const std::int64_t most = std::min(total, pieceElements);
  std::vector<std::byte> piece(most * sizeOf(spec.dtype));
  std::vector<std::byte> converted(converts ? most * sizeOf(dtype) : 0);
  for (std::int64_t first = 0; first < total; first += most) {
    const std::int64_t count = std::min(most, total - first);
    file.read(piece.data(), array.offset + first * array.type.bytes, count * array.type.bytes,
              where);
    decode(piece.data(), count, file, array, where);
    if (converts) convertElements(converted.data(), dtype, piece.data(), spec.dtype, count);
    copyToDevice(device, static_cast<std::byte*>(flat.data()) + first * sizeOf(dtype),
                 (converts ? converted : piece).data(), count * sizeOf(dtype), where);
  }
  return flat.asStrided(spec.sizes, spec.strides, 0, where);
}

}  // namespace sinter::detail::interop
