#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sinter/interop/file.hpp"
#include "sinter/runtime/tensor.hpp"

namespace sinter::detail::interop {

/// The most elements that wait on the host between a file and a device.
inline constexpr std::int64_t pieceElements = 1 << 21;

/// An element as a file holds it.
struct StoredType {
  DataType dtype;  // of the tensor
  int bytes;
  bool isUnsigned = false;  // and wider than a byte, so not laid out as a `dtype`
};
/// NumPy's letter for it: b, i, u or f.
char kindOf(DataType type);
std::optional<StoredType> storedType(char kind, int bytes);

/// A dense array in a file.
struct StoredArray {
  std::string name;  // for messages
  StoredType type;
  std::vector<std::int64_t> sizes;
  std::int64_t offset = 0;
  bool bigEndian = false, columnMajor = false;
};

/// Nothing if they come to more than 63 bits, with an empty axis counted as 1.
std::optional<std::int64_t> bytesOf(const std::vector<std::int64_t>& sizes, int elementBytes);

/// Throws LimitError for an array that no tensor can hold.
TensorSpec specOf(const InputFile& file, const StoredArray& array, Location where);
/// The array must lie within the file.
Tensor load(const InputFile& file, const StoredArray& array, Device device, DataType dtype,
            Location where);

}  // namespace sinter::detail::interop
