#pragma once

#include <cstring>
#include <set>

#include "sinter/interop/header_text.hpp"
#include "sinter/interop/stored_array.hpp"
#include "sinter/interop/tensor_files.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::interop::npy {

inline constexpr std::string_view magic = "\x93NUMPY";
/// Only an array of records, which is refused anyway, needs more than a few hundred.
inline constexpr std::int64_t mostHeaderBytes = 1 << 20;

/// Reads NumPy's name for a type, such as "<f4", into `array`.
SINTER_DECL void readType(std::string_view name, std::optional<DataType> asked, StoredArray& array,
                          const InputFile& file, Location where) {
  const std::string holds = concat("its elements are ", shown(name));
  array.bigEndian = name.starts_with('>');
  if (name.find_first_of("<>|=") == 0) name.remove_prefix(1);
  if (name == "V1" || name == "V2") {
    const int bytes = name == "V1" ? 1 : 2;
    if (!asked || *asked == DataType::Float16 || !isFloating(*asked) || sizeOf(*asked) != bytes) {
      file.refuse(where, holds + ", which are bytes of no stated type",
                  concat("if they are ", bytes == 1 ? "Float8E4M3" : "BFloat16",
                         ", give loadNpy that type"));
    }
    array.type = {*asked, bytes};
  } else if (name == "f1") {
    array.type = {DataType::Float8E5M2, 1};  // as the ml_dtypes package saves it
  } else if (const auto type =
                 name.size() == 2 ? storedType(name[0], name[1] - '0') : std::nullopt) {
    array.type = *type;
  } else {
    const std::string_view kind = name.starts_with('O')           ? " (pickled Python objects)"
                                  : name.starts_with('c')         ? " (complex numbers)"
                                  : name.find_first_of("SU") == 0 ? " (strings)"
                                  : name.find_first_of("mM") == 0 ? " (dates or durations)"
                                                                  : "";
    file.refuse(where, concat(holds, kind, ", for which sinter has no type"),
                "save booleans, integers or floats of up to 64 bits");
  }
}

SINTER_DECL StoredArray readHeader(const InputFile& file, std::optional<DataType> asked,
                                   Location where) {
  std::string start = file.textAt(0, 12, where);
  if (!start.starts_with(magic)) {
    file.refuseKind(where, "a .npy file", "it does not begin with \\x93NUMPY");
  }
  if (start.size() < 12) file.refuse(where, "it is cut short before its header");
  const int major = static_cast<unsigned char>(start[6]);
  const int minor = static_cast<unsigned char>(start[7]);
  if (major < 1 || major > 3 || minor != 0) {
    file.refuse(where,
                concat("its format version is ", major, ".", minor, ", not 1.0, 2.0 or 3.0"));
  }
  const int lengthBytes = major == 1 ? 2 : 4;
  std::int64_t length = 0;
  std::memcpy(&length, &start[8], lengthBytes);
  if (length > mostHeaderBytes) {
    file.refuse(where,
                concat("its header claims ", length, " bytes; the limit is ", mostHeaderBytes));
  }

  StoredArray array = {"its array", {}, {}, 8 + lengthBytes + length};
  HeaderText text(file, 8 + lengthBytes, length, where);
  std::set<std::string> missing = {"descr", "fortran_order", "shape"};
  const auto size = [&] {
    array.sizes.push_back(text.count());
    text.accept("L");  // Python 2's
  };
  const auto field = [&] {
    const std::string key = text.pythonString();
    if (missing.erase(key) == 0) text.damaged(concat(shown(key), " is unknown or comes twice"));
    text.expect(":");
    if (key == "shape") {
      text.items("(", ")", size, true);
    } else if (key == "fortran_order") {
      array.columnMajor = text.accept("True");
      if (!array.columnMajor) text.expect("False");
    } else if (text.startsWith("[")) {
      file.refuse(where, "its elements are records", "save each field as an array of its own");
    } else {
      readType(text.pythonString(), asked, array, file, where);
    }
  };
  text.items("{", "}", field, true);
  text.expectEnd();
  if (!missing.empty()) text.damaged(concat("it lacks ", shown(*missing.begin())));
  return array;
}

SINTER_DECL void checkLength(const InputFile& file, const StoredArray& array, Location where) {
  const std::string shape = shown(join(array.sizes, " x "));
  const std::optional<std::int64_t> needed = bytesOf(array.sizes, array.type.bytes);
  if (!needed) file.refuse(where, concat("its shape, ", shape, ", is impossibly large"));
  const std::int64_t held = file.size() - array.offset;
  // Saving again to an open file appends another array, and NumPy too then loads the first.
  if (held == *needed ||
      (held > *needed && file.textAt(array.offset + *needed, magic.size(), where) == magic)) {
    return;
  }
  file.refuse(where,
              concat(held < *needed ? "it is cut short" : "it is too long", ": its shape, ", shape,
                     ", needs ", *needed, " bytes, but ", held, " follow the header"),
              "copy or download it again");
}

SINTER_DECL std::string headerFor(DataType type, const Shape& sizes) {
  std::string text = concat("{'descr': '", sizeOf(type) == 1 ? '|' : '<', kindOf(type),
                            sizeOf(type), "', 'fortran_order': False, 'shape': (",
                            join(sizes, ", "), sizes.size() == 1 ? "," : "", "), }");
  // The data starts at a multiple of 64 bytes.
  text.append(63 - (magic.size() + 4 + text.size()) % 64, ' ') += '\n';
  return concat(magic, '\1', '\0', static_cast<char>(text.size()),
                static_cast<char>(text.size() >> 8), text);
}

template <class Element>
void writeElements(const Append& append, const Tensor& tensor, Location where) {
  Shape sizes = tensor.sizes();
  if (tensor.numel() <= pieceElements) {
    const std::vector<Element> values = tensor.toHost<Element>(where);
    return append({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)});
  }
  int axis = 0;
  while (sizes[axis] == 1) ++axis;
  const std::int64_t size = sizes[axis];
  const std::int64_t step = std::max<std::int64_t>(pieceElements / (tensor.numel() / size), 1);
  const Shape strides = tensor.strides();
  for (std::int64_t first = 0; first < size; first += step) {
    sizes[axis] = std::min(step, size - first);
    writeElements<Element>(append, tensor.asStrided(sizes, strides, first * strides[axis], where),
                           where);
  }
}

/// The same memory seen as integers, so that every bit comes through.
template <class Bits>
void writeBits(const Append& append, const Tensor& tensor, Location where) {
  const Tensor bits = Tensor::wrap(tensor.device(), tensor.data(),
                                   {hostType<Bits>, tensor.sizes(), tensor.strides()}, where);
  writeElements<Bits>(append, TensorAccess::withStorage(bits, TensorAccess::storage(tensor)),
                      where);
}

}  // namespace detail::interop::npy

SINTER_DECL Tensor loadNpy(Device device, const std::string& path, std::optional<DataType> dtype,
                           Location where) {
  namespace interop = detail::interop;
  const interop::InputFile file(path, where);
  const interop::StoredArray array = interop::npy::readHeader(file, dtype, where);
  interop::npy::checkLength(file, array, where);
  return interop::load(file, array, device, dtype.value_or(array.type.dtype), where);
}

SINTER_DECL void saveNpy(const Tensor& tensor, const std::string& path, Location where) {
  namespace npy = detail::interop::npy;
  const DataType type = tensor.dtype();
  const bool widens = detail::isNarrowFloat(type) && type != DataType::Float16;
  const auto write = widens              ? npy::writeElements<float>
                     : sizeOf(type) == 1 ? npy::writeBits<std::int8_t>
                     : sizeOf(type) == 2 ? npy::writeBits<std::int16_t>
                     : sizeOf(type) == 4 ? npy::writeBits<std::int32_t>
                                         : npy::writeBits<std::int64_t>;
  const std::error_code error = detail::writeAtomically(path, [&](const detail::Append& append) {
    append(npy::headerFor(widens ? DataType::Float32 : type, tensor.sizes()));
    write(append, tensor, where);
  });
  if (error) {
    detail::interop::refuseFile(path, where, "cannot write it: " + error.message(),
                                "name a regular file in a folder that you may write to");
  }
}

}  // namespace sinter
