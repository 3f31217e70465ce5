#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "sinter/scalar/number.hpp"

namespace sinter::detail {
namespace numbers {

static_assert(std::endian::native == std::endian::little);

/// The bit patterns of a narrow float, without its sign.
struct Format {
  int fractionBits, bias;
  unsigned sign, largest, nan;
  bool hasInfinity;

  explicit Format(DataType type)
      : fractionBits(info(type).fractionBits),
        bias((1 << (info(type).exponentBits - 1)) - 1),
        sign(1U << (info(type).exponentBits + fractionBits)),
        largest(type == DataType::Float8E4M3 ? sign - 2 : sign - (1U << fractionBits) - 1),
        nan(sign - 1),
        hasInfinity(type != DataType::Float8E4M3) {}
};

SINTER_DECL unsigned encode(float value, const Format& format) {
  const unsigned sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return sign | format.nan;
  const unsigned overflow = format.largest + 1;
  if (std::isinf(value)) return sign | overflow;
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  const auto steps = static_cast<unsigned>(
      std::nearbyint(std::ldexp(double{std::fabs(value)}, format.fractionBits - exponent)));
  // A fraction that rounds up to the next power of two carries into the exponent by itself.
  const auto binade = static_cast<unsigned>(exponent + format.bias - 1);
  return sign | std::min((binade << format.fractionBits) + steps, overflow);
}

SINTER_DECL double decode(unsigned bits, const Format& format) {
  const unsigned magnitude = bits & (format.sign - 1);
  double value = std::numeric_limits<double>::quiet_NaN();
  if (magnitude <= format.largest) {
    const unsigned binade = std::max(magnitude >> format.fractionBits, 1U) - 1;
    value = std::ldexp(magnitude - (binade << format.fractionBits),
                       static_cast<int>(binade) + 1 - format.bias - format.fractionBits);
  } else if (format.hasInfinity && magnitude == format.largest + 1) {
    value = std::numeric_limits<double>::infinity();
  }
  return (bits & format.sign) != 0 ? -value : value;
}

SINTER_DECL std::int64_t saturate(double value, DataType type) {
  const DataTypeInfo& range = info(type == DataType::Int64 ? type : DataType::Int32);
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(range.lowest)) return range.lowest;
  if (value >= static_cast<double>(range.highest)) return range.highest;
  return static_cast<std::int64_t>(value);
}

SINTER_DECL std::uint64_t bitsOf(Number value, DataType type) {
  if (type == DataType::Bool) return value.asReal() != 0 ? 1 : 0;
  if (isInteger(type)) return value.floating ? saturate(value.real, type) : value.integer;
  if (type == DataType::Float64) return std::bit_cast<std::uint64_t>(value.asReal());
  const float single =
      value.floating ? static_cast<float>(value.real) : static_cast<float>(value.integer);
  if (type == DataType::Float32) return std::bit_cast<std::uint32_t>(single);
  return encode(single, Format(type));
}

}  // namespace numbers

SINTER_DECL Number convert(Number value, DataType type) {
  const std::uint64_t bits = numbers::bitsOf(value, type);
  return loadNumber(&bits, type);
}

SINTER_DECL Number loadNumber(const void* element, DataType type) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, element, sizeOf(type));
  if (type == DataType::Bool) return bits != 0;
  if (type == DataType::UInt8) return bits;
  if (isInteger(type)) {
    const int spare = 64 - 8 * sizeOf(type);
    return static_cast<std::int64_t>(bits << spare) >> spare;
  }
  if (type == DataType::Float64) return std::bit_cast<double>(bits);
  if (type == DataType::Float32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return numbers::decode(static_cast<unsigned>(bits), numbers::Format(type));
}

SINTER_DECL void storeNumber(void* element, DataType type, Number value) {
  const std::uint64_t bits = numbers::bitsOf(value, type);
  std::memcpy(element, &bits, sizeOf(type));
}

}  // namespace sinter::detail
