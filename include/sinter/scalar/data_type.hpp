#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "sinter/support/config.hpp"

namespace sinter {

// clang-format off
enum class DataType {
  Bool, Int8, UInt8, Int16, Int32, Int64,
  Float8E4M3, Float8E5M2, Float16, BFloat16, Float32, Float64,
};
// clang-format on

/// The bytes that one element takes in memory.
int sizeOf(DataType type);
bool isFloating(DataType type);
/// Bool is neither floating nor an integer.
bool isInteger(DataType type);
std::string toString(DataType type);
std::ostream& operator<<(std::ostream& out, DataType type);

namespace detail {

inline constexpr int dataTypeCount = static_cast<int>(DataType::Float64) + 1;

struct DataTypeInfo {
  std::string_view name;
  std::string_view cudaName;  // the storage type in generated code
  int bytes;
  int exponentBits;  // 0 unless floating
  int fractionBits;
  std::int64_t lowest, highest;  // of Bool and the integers
};
const DataTypeInfo& info(DataType type);

/// Whether `type` is floating and narrower than Float32.
bool isNarrowFloat(DataType type);
/// The type that holds a value of `type` during arithmetic: Float32 for narrow floats.
DataType computeType(DataType type);

}  // namespace detail
}  // namespace sinter
