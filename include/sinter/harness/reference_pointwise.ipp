#pragma once

#include <algorithm>
#include <array>
#include <numbers>

#include "sinter/harness/reference_values.hpp"
#include "sinter/ir/host_math.hpp"

namespace sinter::detail::reference {

inline constexpr std::size_t mostOperands = 4;

/// Bounds a floating operation over a box of operands by its values at the corners, and at the
/// points inside where it may turn or jump.
class RealOperation {
 public:
  RealOperation(const OpInfo& row, DataType held, bool approximate)
      : row_(row),
        held_(held),
        error_(held == DataType::Float64 ? 2 * row.error.full  // the host's library errs too
               : approximate             ? std::max(row.error.full, row.error.approximate)
                                         : row.error.full) {}

  Estimate operator()(std::span<const Estimate> operands) const {
    std::array<double, mostOperands> point{};
    bool exact = true;
    bool open = false;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      point[k] = operands[k].value;
      exact = exact && isExact(operands[k]);
      open = open || isUndetermined(operands[k]);
    }
    const double value = row_.real(point.data());
    if (open || hasHiddenJump(operands)) return undetermined(value);
    Estimate result = exact ? withError(point.data(), value) : overBox(operands);
    result.value = value;
    if (row_.continuity == Continuity::Periodic && !exact) {
      const double width = operands[0].high - operands[0].low;
      const double bulge = std::fmin(width * width / 8, 2);
      result = {value, result.low - bulge, result.high + bulge};
    }
    return result;
  }

 private:
  struct Samples {
    std::array<double, 6> values{};
    std::size_t count = 0;
  };

  Samples samplesOf(const Estimate& x) const {
    if (isExact(x)) return {{x.low}, 1};
    Samples samples{{x.low, x.high}, 2};
    for (const double inner : {-0.0, 0.0, -row_.turningPoint, row_.turningPoint}) {
      if (x.low <= inner && inner <= x.high) samples.values[samples.count++] = inner;
    }
    return samples;
  }

  /// Whether the result can change at a point that `samplesOf` does not find.
  bool hasHiddenJump(std::span<const Estimate> x) const {
    if (row_.op == Op::Copysign) return isNan(x[1]);
    if (row_.op == Op::Pow) return x[0].low < 0 && x[1].low < x[1].high;
    if (row_.op != Op::Equal && row_.op != Op::NotEqual) return false;
    return x[0].low <= x[1].high && x[1].low <= x[0].high &&
           (x[0].low < x[0].high || x[1].low < x[1].high);
  }

  Estimate overBox(std::span<const Estimate> operands) const {
    std::array<Samples, mostOperands> samples;
    std::size_t combinations = 1;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      samples[k] = samplesOf(operands[k]);
      combinations *= samples[k].count;
    }
    Estimate hull;
    double firstQuotient = 0;
    for (std::size_t combination = 0; combination < combinations; ++combination) {
      std::array<double, mostOperands> point{};
      for (std::size_t k = 0, rest = combination; k < operands.size(); rest /= samples[k++].count) {
        point[k] = samples[k].values[rest % samples[k].count];
      }
      const double value = row_.real(point.data());
      const Estimate here = withError(point.data(), value);
      hull = combination == 0 ? here : either(hull, here);
      if ((row_.op != Op::Remainder && row_.op != Op::Fmod) || std::isnan(value)) continue;
      const double quotient = std::nearbyint((point[0] - value) / point[1]);
      if (combination == 0) firstQuotient = quotient;
      if (quotient != firstQuotient) return undetermined(value);
    }
    return hull;
  }

  /// Whether a GELU's slope is within its error of zero, and so has no known sign.
  bool hasLostSlope(const double* point) const {
    if (row_.op != Op::GeluBackward && row_.op != Op::GeluTanhBackward) return false;
    const std::array unit = {1.0, point[1]};
    return std::fabs(row_.real(unit.data())) <= error_ * held_.epsilon;
  }

  Estimate withError(const double* point, double value) const {
    if (std::isinf(point[0]) && hasLostSlope(point)) return undetermined(value);
    if (point[0] == 0 && hasLostSlope(point)) return {value, -held_.least, held_.least};
    if (!std::isfinite(value)) return exactly(value);
    if (row_.op == Op::Mul && held_.type == DataType::Float64) {
      // A fused sum sees the product before its rounding.
      const double lost = std::fma(point[0], point[1], -value);
      return {value, lost < 0 ? std::nextafter(value, -infinity) : value,
              lost > 0 ? std::nextafter(value, infinity) : value};
    }
    if (error_ == 0) return exactly(value);
    const bool composed = row_.error.scale != nullptr;
    const double scale = composed ? std::fmax(row_.error.scale(point, value), 0) : std::fabs(value);
    if (row_.op == Op::Lerp && scale > held_.greatest) return undetermined(value);
    if (scale == 0) return exactly(value);
    const double relative = error_ * held_.epsilon * scale;
    // A composed function's inner steps can underflow or overflow before its result does.
    const double radius = relative + (composed ? 64 * held_.leastNormal : error_ * held_.least);
    Estimate result = {value, value - radius, value + radius};
    if (relative < value) result.low = std::fmax(result.low, 0.0);
    if (relative < -value) result.high = std::fmin(result.high, -0.0);
    return result;
  }

  const OpInfo& row_;
  Precision held_;
  double error_;
};

SINTER_DECL void applyReal(const OpInfo& row, const std::vector<Column>& operands, bool approximate,
                           Expected& result) {
  const RealOperation operation(row, computeType(operands[0].values->dtype), approximate);
  const bool isTest = result.dtype == DataType::Bool;
  const Precision precision(isTest ? DataType::Float64 : result.dtype);
  const std::size_t arity = operands.size();
  std::array<Estimate, mostOperands> arguments;
  for (std::size_t point = 0, count = result.size(); point < count; ++point) {
    for (std::size_t k = 0; k < arity; ++k) arguments[k] = operands[k].real(point);
    const Estimate value = operation({arguments.data(), arity});
    if (isTest) {
      result.integers[point] = value.value != 0 ? 1 : 0;
      result.unknown[point] = value.low != value.high ? 1 : 0;
    } else {
      result.reals[point] = precision.settled(value);
    }
  }
}

SINTER_DECL std::array<std::uint32_t, 4> philox(std::uint64_t seed, std::uint64_t stream,
                                                std::uint64_t block) {
  const auto low = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
  const auto high = [](std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32U); };
  std::array counter = {low(block), high(block), low(stream), high(stream)};
  std::array key = {low(seed), high(seed)};
  for (int step = 0; step < 10; ++step) {
    const std::uint64_t first = std::uint64_t{0xd2511f53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xcd9e8d57} * counter[2];
    counter = {high(second) ^ counter[1] ^ key[0], low(second), high(first) ^ counter[3] ^ key[1],
               low(first)};
    key = {key[0] + 0x9e3779b9U, key[1] + 0xbb67ae85U};
  }
  return counter;
}

SINTER_DECL Estimate draw(Op op, const std::int64_t* operands) {
  const auto words = philox(operands[0], operands[1], operands[2]);
  const auto uniform = [&](std::int64_t lane) { return (words[lane] >> 8U) * 0x1p-24; };
  const std::int64_t lane = operands[3];
  if (op == Op::Uniform) return exactly(uniform(lane));
  const double radius = std::sqrt(-2 * std::log(1 - uniform(lane / 2 * 2)));
  const double angle = 2 * std::numbers::pi * (uniform(lane / 2 * 2 + 1) - 0.5);
  const double value = radius * (lane % 2 != 0 ? std::sin(angle) : std::cos(angle));
  return {value, value - radius * 0x1p-20, value + radius * 0x1p-20};
}

SINTER_DECL void applyInteger(const OpInfo& row, const std::vector<Column>& operands,
                              Expected& result) {
  const bool isRandom = isFloating(result.dtype);
  const Precision precision(isRandom ? result.dtype : DataType::Float64);
  std::array<std::int64_t, mostOperands> x{};
  for (std::size_t point = 0, count = result.size(); point < count; ++point) {
    bool unknown = false;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      x[k] = operands[k].integer(point);
      unknown = unknown || operands[k].unknown(point);
    }
    if (isRandom) {
      result.reals[point] = precision.settled(draw(row.op, x.data()));
    } else if (row.op == Op::CheckIndex) {
      result.integers[point] = x[0] >= 0 && x[0] < x[1] ? x[0] : -1;
    } else {
      result.integers[point] = convert(row.integer(x.data()), result.dtype).integer;
    }
    if (unknown) setUndetermined(result, point);
  }
}

SINTER_DECL void applyWhere(const std::vector<Column>& operands, Expected& result) {
  for (std::size_t point = 0, count = result.size(); point < count; ++point) {
    const bool holds = operands[0].integer(point) != 0;
    const Column& chosen = operands[holds ? 1 : 2];
    const Column& other = operands[holds ? 2 : 1];
    copyElement(result, point, *chosen.values, point * chosen.step);
    if (!operands[0].unknown(point)) continue;
    if (chosen.isReal()) {
      result.reals[point] = either(chosen.real(point), other.real(point));
    } else if (other.unknown(point) || other.integer(point) != chosen.integer(point)) {
      setUndetermined(result, point);
    }
  }
}

SINTER_DECL void applyBitCast(const Column& operand, Expected& result) {
  const DataType type = operand.values->dtype;
  const Expected stored = converted(*operand.values, type);
  for (std::size_t point = 0, count = result.size(); point < count; ++point) {
    const std::size_t source = point * operand.step;
    std::uint64_t bits = 0;
    storeNumber(&bits, type, stored.value(source));
    setExactly(result, point, loadNumber(&bits, result.dtype));
    // Which NaN an operation gives differs between machines.
    const bool known = operand.isReal()
                           ? isExact(stored.reals[source]) && !isNan(stored.reals[source])
                           : stored.isDetermined(source);
    if (!known) setUndetermined(result, point);
  }
}

SINTER_DECL Expected evaluatePointwise(Op op, const std::vector<Column>& operands, DataType type,
                                       std::size_t count, bool approximate) {
  const DataType held = operands.back().values->dtype;
  const bool moves = op == Op::Copy || op == Op::Cast || op == Op::Where;
  Expected result = zeros(moves ? held : type, count);
  if (op == Op::Where) {
    applyWhere(operands, result);
  } else if (moves) {
    for (std::size_t point = 0; point < count; ++point) {
      copyElement(result, point, *operands[0].values, point * operands[0].step);
    }
  } else if (op == Op::BitCast) {
    applyBitCast(operands[0], result);
  } else if (isFloating(held)) {
    applyReal(info(op), operands, approximate, result);
  } else {
    applyInteger(info(op), operands, result);
  }
  if (op != Op::Cast && result.dtype == type) return result;
  if (op == Op::Cast || computeType(held) != computeType(type)) return converted(result, type);
  const Precision precision(type);
  for (Estimate& element : result.reals) element = precision.settled(element);
  result.dtype = type;
  return result;
}

}  // namespace sinter::detail::reference
