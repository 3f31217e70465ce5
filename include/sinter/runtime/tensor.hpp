#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "sinter/runtime/device.hpp"
#include "sinter/runtime/layout.hpp"

namespace sinter {

namespace detail {
struct Storage;
struct TensorAccess;

/// The data type whose elements are laid out as a `T`.
template <class T>
inline constexpr DataType hostType = std::is_same_v<T, float>    ? DataType::Float32
                                     : std::is_same_v<T, double> ? DataType::Float64
                                     : std::is_unsigned_v<T>     ? DataType::UInt8
                                     : sizeof(T) == 1            ? DataType::Int8
                                     : sizeof(T) == 2            ? DataType::Int16
                                     : sizeof(T) == 4            ? DataType::Int32
                                                                 : DataType::Int64;
/// `T`, or for the types that have no such data type, a wider one that has.
template <class T>
using HostElement = std::conditional_t<
    std::is_same_v<T, long double>, double,
    std::conditional_t<
        std::is_same_v<T, bool>, std::uint8_t,
        std::conditional_t<(std::is_unsigned_v<T> && sizeof(T) > 1), std::int64_t, T>>>;
}  // namespace detail

/// Device memory, shared or borrowed, seen through sizes and strides. A copy is another handle to
/// the same memory, and one that has been moved from has the sizes [0]. Strides and offsets count
/// elements.
class Tensor {
 public:
  Tensor(const Tensor&) = default;
  Tensor(Tensor&& other) noexcept : Tensor(other.device_, other.dtype()) { swap(other); }
  Tensor& operator=(Tensor other) noexcept {
    swap(other);
    return *this;
  }
  ~Tensor() = default;

  // These four are ready for use on any stream when they return.

  static Tensor empty(Device device, DataType dtype, const Shape& sizes,
                      Location where = Location::current());
  static Tensor zeros(Device device, DataType dtype, const Shape& sizes,
                      Location where = Location::current());
  /// Standard normal values, the same on every device, cast to `dtype`. Bool takes their signs.
  static Tensor randn(Device device, DataType dtype, const Shape& sizes, std::uint64_t seed = 0,
                      Location where = Location::current());
  /// Converts each value as `cast` would.
  static Tensor fromHost(Device device, DataType dtype, const Shape& sizes,
                         const std::vector<double>& rowMajor,
                         Location where = Location::current()) {
    return fromHost<double>(device, dtype, sizes, rowMajor, where);
  }
  template <class T>
  static Tensor fromHost(Device device, DataType dtype, const Shape& sizes,
                         const std::vector<T>& rowMajor, Location where = Location::current());

  /// Any strides. Does not wait: the memory may be used on `stream`, or after that stream's work.
  static Tensor empty(Device device, const TensorSpec& spec, Stream stream = {},
                      Location where = Location::current());

  /// Borrows memory that `device` can address, which must outlive the work that uses it.
  static Tensor wrap(Device device, void* data, const TensorSpec& spec,
                     Location where = Location::current());
  /// Read-only.
  static Tensor wrap(Device device, const void* data, const TensorSpec& spec,
                     Location where = Location::current());
  /// For a tensor without elements.
  static Tensor wrap(Device device, std::nullptr_t, const TensorSpec& spec,
                     Location where = Location::current()) {
    return wrap(device, static_cast<void*>(nullptr), spec, where);
  }

  /// A view whose first element is `offset` past this tensor's. Throws ArgumentError if it leaves
  /// memory that sinter allocated; the bounds of borrowed memory are the caller's to keep.
  Tensor asStrided(const Shape& sizes, const Shape& strides, std::int64_t offset = 0,
                   Location where = Location::current()) const;

  Device device() const { return device_; }
  DataType dtype() const { return spec_.dtype; }
  Shape sizes() const { return spec_.sizes; }
  Shape strides() const { return spec_.strides; }
  int rank() const { return static_cast<int>(spec_.sizes.size()); }
  std::int64_t numel() const { return detail::elementCount(spec_.sizes); }
  /// With its strides, and the alignment of its address up to 256.
  TensorSpec spec() const { return spec_; }
  /// The first element, or null if there is none.
  void* data() const { return data_; }

  /// Waits for sinter's writes, and returns the elements in row-major order, converted as `cast`
  /// would. Reports an index out of range as Device::synchronize does.
  template <class T>
  std::vector<T> toHost(Location where = Location::current()) const;

 private:
  friend struct detail::TensorAccess;

  /// Without elements.
  Tensor(Device device, DataType dtype) noexcept;
  void swap(Tensor& other) noexcept;
  Tensor(Device device, const TensorSpec& checked, void* data,
         std::shared_ptr<detail::Storage> storage, bool writable);
  static Tensor upload(Device device, const TensorSpec& spec, const void* values,
                       DataType valueType, std::size_t count, Location where);
  void download(void* values, DataType valueType, Location where) const;

  Device device_;
  TensorSpec spec_;
  void* data_;
  std::shared_ptr<detail::Storage> storage_;  // null if borrowed or empty
  bool writable_;
};

template <class T>
Tensor Tensor::fromHost(Device device, DataType dtype, const Shape& sizes,
                        const std::vector<T>& rowMajor, Location where) {
  static_assert(std::is_arithmetic_v<T>, "fromHost takes a vector of numbers");
  using Element = detail::HostElement<T>;
  if constexpr (std::is_same_v<T, Element>) {
    return upload(device, {dtype, sizes}, rowMajor.data(), detail::hostType<T>, rowMajor.size(),
                  where);
  } else if (isFloating(dtype)) {
    return fromHost(device, dtype, sizes, std::vector<double>(rowMajor.begin(), rowMajor.end()),
                    where);
  } else {
    return fromHost(device, dtype, sizes, std::vector<Element>(rowMajor.begin(), rowMajor.end()),
                    where);
  }
}

template <class T>
std::vector<T> Tensor::toHost(Location where) const {
  static_assert(std::is_arithmetic_v<T>, "toHost gives a vector of numbers");
  using Element = detail::HostElement<T>;
  std::vector<Element> values(static_cast<std::size_t>(numel()));
  download(values.data(), std::is_same_v<T, bool> ? DataType::Bool : detail::hostType<Element>,
           where);
  if constexpr (std::is_same_v<T, Element>) {
    return values;
  } else {
    return std::vector<T>(values.begin(), values.end());
  }
}

namespace detail {

struct TensorAccess {
  static const TensorSpec& spec(const Tensor& tensor) { return tensor.spec_; }
  static const std::shared_ptr<Storage>& storage(const Tensor& tensor) { return tensor.storage_; }
  static bool writable(const Tensor& tensor) { return tensor.writable_; }
  static Tensor withStorage(Tensor tensor, std::shared_ptr<Storage> storage) {
    tensor.storage_ = std::move(storage);
    return tensor;
  }
};

/// Tensor::spec without the copy.
inline const TensorSpec& specOf(const Tensor& tensor) { return TensorAccess::spec(tensor); }
inline bool isWritable(const Tensor& tensor) { return TensorAccess::writable(tensor); }
/// The largest power of two, up to 256, that divides the address of the first element.
inline int alignmentOf(const Tensor& tensor) { return specOf(tensor).alignment; }
inline bool overlapsItself(const Tensor& tensor) {
  return overlapsItself(specOf(tensor).sizes, specOf(tensor).strides);
}

struct ByteRange {
  std::byte* begin = nullptr;
  std::size_t bytes = 0;

  bool overlaps(const ByteRange& other) const {
    const auto mine = reinterpret_cast<std::uintptr_t>(begin);
    const auto theirs = reinterpret_cast<std::uintptr_t>(other.begin);
    return bytes != 0 && other.bytes != 0 && mine < theirs + other.bytes && theirs < mine + bytes;
  }
};
/// From the lowest address of `tensor` to its highest, gaps included.
ByteRange byteRange(const Tensor& tensor);

/// Records that work on `stream` uses `tensor`, so that toHost and the freeing of its memory wait
/// for that work. Call it anywhere inside the StreamScope that queues the work, or after queuing.
/// Allocates only under capture, where the graph comes to share the tensor's memory.
void noteUse(const Tensor& tensor, Stream stream, bool written);

}  // namespace detail
}  // namespace sinter
