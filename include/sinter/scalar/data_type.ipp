#pragma once

#include <array>
#include <limits>
#include <ostream>

#include "sinter/scalar/data_type.hpp"

namespace sinter {
namespace detail {

SINTER_DECL const DataTypeInfo& info(DataType type) {
  using Limits = std::numeric_limits<std::int64_t>;
  // clang-format off
  static constexpr std::array<DataTypeInfo, dataTypeCount> table = {{
      {"Bool",       "bool",          1,  0,  0, 0, 1},
      {"Int8",       "signed char",   1,  0,  0, -128, 127},
      {"UInt8",      "unsigned char", 1,  0,  0, 0, 255},
      {"Int16",      "short",         2,  0,  0, -32768, 32767},
      {"Int32",      "int",           4,  0,  0, -2147483648LL, 2147483647},
      {"Int64",      "long long",     8,  0,  0, Limits::min(), Limits::max()},
      {"Float8E4M3", "Float8E4M3",    1,  4,  3, 0, 0},
      {"Float8E5M2", "Float8E5M2",    1,  5,  2, 0, 0},
      {"Float16",    "Float16",       2,  5, 10, 0, 0},
      {"BFloat16",   "BFloat16",      2,  8,  7, 0, 0},
      {"Float32",    "float",         4,  8, 23, 0, 0},
      {"Float64",    "double",        8, 11, 52, 0, 0},
  }};
  // clang-format on
  return table[static_cast<int>(type)];
}

SINTER_DECL bool isNarrowFloat(DataType type) { return isFloating(type) && sizeOf(type) < 4; }

SINTER_DECL DataType computeType(DataType type) {
  return isNarrowFloat(type) ? DataType::Float32 : type;
}

}  // namespace detail

SINTER_DECL int sizeOf(DataType type) { return detail::info(type).bytes; }
SINTER_DECL bool isFloating(DataType type) { return detail::info(type).exponentBits > 0; }
SINTER_DECL bool isInteger(DataType type) { return type != DataType::Bool && !isFloating(type); }
SINTER_DECL std::string toString(DataType type) { return std::string(detail::info(type).name); }

SINTER_DECL std::ostream& operator<<(std::ostream& out, DataType type) {
  return out << detail::info(type).name;
}

}  // namespace sinter
