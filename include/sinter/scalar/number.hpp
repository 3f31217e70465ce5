#pragma once

#include <cstdint>
#include <type_traits>

#include "sinter/scalar/data_type.hpp"

namespace sinter::detail {

/// One value on the host. Integers never pass through floating point.
struct Number {
  bool floating = false;
  std::int64_t integer = 0;  // unless floating; Bool is 0 or 1
  double real = 0;           // if floating

  Number() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  Number(T value) : floating(std::is_floating_point_v<T>) {
    if constexpr (std::is_floating_point_v<T>) {
      real = static_cast<double>(value);
    } else {
      integer = static_cast<std::int64_t>(value);  // NOLINT(bugprone-signed-char-misuse)
    }
  }
  double asReal() const { return floating ? real : static_cast<double>(integer); }
};

/// The value after an explicit cast to `type`, as kernels compute it. Floats round to nearest even
/// and overflow to infinity (to NaN in Float8E4M3, which has none); Float64 and the integers reach
/// a narrow float through Float32, as in PyTorch. Integers wrap. A float is truncated and saturates
/// at Int32 or Int64, with NaN as 0; narrower integers wrap that Int32.
Number convert(Number value, DataType type);

/// Reads one element of `type` from memory, at any alignment.
Number loadNumber(const void* element, DataType type);
/// Converts `value` and writes it as one element of `type`.
void storeNumber(void* element, DataType type, Number value);

}  // namespace sinter::detail
