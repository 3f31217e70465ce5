#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "sinter/ir/host_math.hpp"
#include "sinter/ir/op_table.hpp"

namespace sinter::detail {
namespace op_table {

namespace host = host_math;
using enum TypeRule;
using enum Continuity;
using Integers = const std::int64_t*;
using Reals = const double*;
using Int = std::int64_t;

SINTER_DECL Int same(Integers x) { return x[0]; }

// What errors are proportional to. An exponential magnifies the rounding of its exponent.
SINTER_DECL double ofExponential(Reals x, double result) {
  return std::fabs(result) * (1 + std::fabs(x[0]));
}
SINTER_DECL double ofSigmoid(Reals x, double result) {
  return std::fabs(result) * (1 + std::fmax(-x[0], 0));
}
SINTER_DECL double ofGeluTanh(Reals x, double result) {
  return std::fabs(result) * (1 + std::fmax(-host::geluLogit(x[0]), 0));
}
SINTER_DECL double ofGelu(Reals x, double /*result*/) { return std::fabs(std::fmax(x[0], -6)); }
SINTER_DECL double ofFirst(Reals x, double /*result*/) { return std::fabs(x[0]); }
SINTER_DECL double ofLerp(Reals x, double /*result*/) {
  return (std::fabs(x[0]) + std::fabs(x[1])) * (1 + std::fabs(x[2]));
}
SINTER_DECL double ofLargeQuotient(Reals /*x*/, double result) {
  return std::fabs(result) > 0x1p21 ? std::fabs(result) : 0;
}

}  // namespace op_table

// NOLINTBEGIN(readability-implicit-bool-conversion, readability-function-cognitive-complexity)
SINTER_DECL std::span<const OpInfo> opTable() {
  using namespace op_table;
  namespace host = host_math;  // Otherwise detail::host would compete.
  // clang-format off
  static constexpr auto table = std::to_array<OpInfo>({
    {Op::Copy,       "copy",       1, Special, {"$0", "$0"}},
    {Op::Cast,       "cast",       1, Special},
    {Op::CheckIndex, "checkIndex", 3, Special, {"checkedIndex($0, $1, $2, $3)"}},
    {Op::BitCast,    "bitCast",    1, Special, {}, nullptr, nullptr, {}, Steps},
    {Op::Where,      "where",      3, Selecting, {"$0 ? $1 : $2", "$0 ? $1 : $2"}},
    {Op::Uniform,    "uniform",    4, Special, {"drawUniform($0, $1, $2, $3)"}},
    {Op::Normal,     "normal",     4, Special, {"drawNormal($0, $1, $2, $3)"}},

    {Op::Add, "add", 2, Any, {"($T)(($U)$0 + ($U)$1)", "$0 + $1"},
     [](Integers x) { return wrappingAdd(x[0], x[1]); }, [](Reals x) { return x[0] + x[1]; }},
    {Op::Sub, "sub", 2, Numeric, {"($T)(($U)$0 - ($U)$1)", "roundedDifference($0, $1)"},
     [](Integers x) { return wrappingAdd(x[0], host::negate(x[1])); }, [](Reals x) { return x[0] - x[1]; }},
    {Op::Mul, "mul", 2, Any, {"($T)(($U)$0 * ($U)$1)", "$0 * $1"},
     [](Integers x) { return wrappingMultiply(x[0], x[1]); }, [](Reals x) { return x[0] * x[1]; }},
    {Op::Div, "div", 2, Floating, {{}, "$0 / $1", "divideApprox($0, $1)"},
     nullptr, [](Reals x) { return x[0] / x[1]; }, {0, 3}},
    {Op::ExactDiv, "div", 2, Floating, {{}, "$0 / $1"},
     nullptr, [](Reals x) { return x[0] / x[1]; }},
    {Op::FloorDivide, "floorDivide", 2, Numeric, {"($T)floorQuotient<$W>($0, $1)", "floorQuotientReal($0, $1)"},
     [](Integers x) { return floorQuotient(x[0], x[1]); },
     [](Reals x) { return host::floorDivide(x[0], x[1]); }, {3, 3, ofLargeQuotient}, Steps},
    {Op::TruncDivide, "truncDivide", 2, Integer, {"($T)truncQuotient<$W>($0, $1)"},
     [](Integers x) { return truncQuotient(x[0], x[1]); }},
    {Op::Remainder, "remainder", 2, Numeric, {"($T)floorRest<$W>(truncRest<$W>($0, $1), $1)", "floorRest(fmod$f($0, $1), $1)"},
     [](Integers x) { return floorRemainder(x[0], x[1]); },
     [](Reals x) { return host::floorRemainder(x[0], x[1]); }, {}, Steps},
    {Op::Fmod, "fmod", 2, Numeric, {"($T)truncRest<$W>($0, $1)", "fmod$f($0, $1)"},
     [](Integers x) { return truncRemainder(x[0], x[1]); },
     [](Reals x) { return std::fmod(x[0], x[1]); }, {}, Steps},
    {Op::Pow, "pow", 2, Numeric, {"($T)integerPower<$W, $U>($0, $1)", "pow$f($0, $1)"},
     [](Integers x) { return host::power(x[0], x[1]); }, [](Reals x) { return std::pow(x[0], x[1]); }, {4, 4}},
    {Op::Atan2, "atan2", 2, Floating, {{}, "atan2$f($0, $1)"},
     nullptr, [](Reals x) { return std::atan2(x[0], x[1]); }, {3, 3}},
    {Op::Copysign, "copysign", 2, Floating, {{}, "copysign$f($0, $1)"},
     nullptr, [](Reals x) { return std::copysign(x[0], x[1]); }},
    {Op::Lerp, "lerp", 3, FloatOnly, {{}, "interpolate($0, $1, $2)"},
     nullptr, [](Reals x) { return host::lerp(x[0], x[1], x[2]); }, {2, 2, ofLerp}},

    {Op::Maximum, "maximum", 2, Selecting, {"$0 > $1 ? $0 : $1", "greatestOf($0, $1)"},
     [](Integers x) { return std::max(x[0], x[1]); }, [](Reals x) { return host::maximum(x[0], x[1]); }},
    {Op::Minimum, "minimum", 2, Selecting, {"$0 < $1 ? $0 : $1", "leastOf($0, $1)"},
     [](Integers x) { return std::min(x[0], x[1]); }, [](Reals x) { return host::minimum(x[0], x[1]); }},
    {Op::Clamp, "clamp", 3, Selecting, {"$0 > $2 || $1 > $2 ? $2 : $0 < $1 ? $1 : $0", "leastOf(greatestOf($0, $1), $2)"},
     [](Integers x) -> Int { return std::min(std::max(x[0], x[1]), x[2]); },
     [](Reals x) { return host::minimum(host::maximum(x[0], x[1]), x[2]); }},

    {Op::Less, "less", 2, Predicate, {"$0 < $1", "$0 < $1"},
     [](Integers x) -> Int { return x[0] < x[1]; }, [](Reals x) -> double { return x[0] < x[1]; }, {}, Steps},
    {Op::LessEqual, "lessEqual", 2, Predicate, {"$0 <= $1", "$0 <= $1"},
     [](Integers x) -> Int { return x[0] <= x[1]; }, [](Reals x) -> double { return x[0] <= x[1]; }, {}, Steps},
    {Op::Greater, "greater", 2, Predicate, {"$0 > $1", "$0 > $1"},
     [](Integers x) -> Int { return x[0] > x[1]; }, [](Reals x) -> double { return x[0] > x[1]; }, {}, Steps},
    {Op::GreaterEqual, "greaterEqual", 2, Predicate, {"$0 >= $1", "$0 >= $1"},
     [](Integers x) -> Int { return x[0] >= x[1]; }, [](Reals x) -> double { return x[0] >= x[1]; }, {}, Steps},
    {Op::Equal, "equal", 2, Predicate, {"$0 == $1", "$0 == $1"},
     [](Integers x) -> Int { return x[0] == x[1]; }, [](Reals x) -> double { return x[0] == x[1]; }, {}, Steps},
    {Op::NotEqual, "notEqual", 2, Predicate, {"$0 != $1", "$0 != $1"},
     [](Integers x) -> Int { return x[0] != x[1]; }, [](Reals x) -> double { return x[0] != x[1]; }, {}, Steps},
    {Op::IsNan, "isnan", 1, Predicate, {"false", "$0 != $0"},
     [](Integers) -> Int { return 0; }, [](Reals x) -> double { return std::isnan(x[0]); }},
    {Op::IsInf, "isinf", 1, Predicate, {"false", "fabs$f($0) == infinityOf<$T>()"},
     [](Integers) -> Int { return 0; }, [](Reals x) -> double { return std::isinf(x[0]); }},
    {Op::IsFinite, "isfinite", 1, Predicate, {"true", "fabs$f($0) < infinityOf<$T>()"},
     [](Integers) -> Int { return 1; }, [](Reals x) -> double { return std::isfinite(x[0]); }},

    {Op::LogicalAnd, "logicalAnd", 2, Logical, {"$0 && $1"}, [](Integers x) { return x[0] & x[1]; }},
    {Op::LogicalOr,  "logicalOr",  2, Logical, {"$0 || $1"}, [](Integers x) { return x[0] | x[1]; }},
    {Op::LogicalXor, "logicalXor", 2, Logical, {"$0 != $1"}, [](Integers x) { return x[0] ^ x[1]; }},
    {Op::LogicalNot, "logicalNot", 1, Logical, {"!$0"},      [](Integers x) { return 1 - x[0]; }},
    {Op::BitwiseAnd, "bitwiseAnd", 2, Bitwise, {"($T)($0 & $1)"}, [](Integers x) { return x[0] & x[1]; }},
    {Op::BitwiseOr,  "bitwiseOr",  2, Bitwise, {"($T)($0 | $1)"}, [](Integers x) { return x[0] | x[1]; }},
    {Op::BitwiseXor, "bitwiseXor", 2, Bitwise, {"($T)($0 ^ $1)"}, [](Integers x) { return x[0] ^ x[1]; }},
    {Op::BitwiseNot, "bitwiseNot", 1, Integer, {"($T)~$0"},       [](Integers x) { return ~x[0]; }},
    {Op::ShiftLeft, "shiftLeft", 2, Integer, {"($T)(($U)$1 < 8 * sizeof($W) ? ($U)$0 << ($U)$1 % (8 * sizeof($W)) : 0)"},
     [](Integers x) { return host::shiftLeft(x[0], x[1]); }},
    {Op::ShiftRight, "shiftRight", 2, Integer, {"($T)($0 >> (($U)$1 < 8 * sizeof($W) ? ($U)$1 : 8 * sizeof($W) - 1))"},
     [](Integers x) { return host::shiftRight(x[0], x[1]); }},

    {Op::Neg, "neg", 1, Numeric, {"($T)(0 - ($U)$0)", "-$0"},
     [](Integers x) { return host::negate(x[0]); }, [](Reals x) { return -x[0]; }},
    {Op::Abs, "abs", 1, Numeric, {"($T)($0 > 0 ? ($U)$0 : 0 - ($U)$0)", "fabs$f($0)"},
     [](Integers x) { return x[0] < 0 ? host::negate(x[0]) : x[0]; }, [](Reals x) { return std::fabs(x[0]); }},
    {Op::Sign, "sign", 1, Any, {"($T)(($0 > 0) - (($W)$0 < 0))", "($T)(($0 > 0) - ($0 < 0))"},
     [](Integers x) -> Int { return (x[0] > 0) - (x[0] < 0); },
     [](Reals x) -> double { return (x[0] > 0) - (x[0] < 0); }, {}, Steps},
    {Op::Relu, "relu", 1, Numeric, {"$0 > 0 ? $0 : ($T)0", "greatestOf($0, 0.0$f)"},
     [](Integers x) -> Int { return std::max<Int>(x[0], 0); }, [](Reals x) { return host::maximum(x[0], 0); }},
    {Op::Floor, "floor", 1, Numeric, {"$0", "floor$f($0)"}, same, [](Reals x) { return std::floor(x[0]); }, {}, Steps},
    {Op::Ceil,  "ceil",  1, Numeric, {"$0", "ceil$f($0)"},  same, [](Reals x) { return std::ceil(x[0]); }, {}, Steps},
    {Op::Round, "round", 1, Numeric, {"$0", "rint$f($0)"},  same, [](Reals x) { return std::nearbyint(x[0]); }, {}, Steps},
    {Op::Trunc, "trunc", 1, Numeric, {"$0", "trunc$f($0)"}, same, [](Reals x) { return std::trunc(x[0]); }, {}, Steps},

    {Op::Reciprocal, "reciprocal", 1, Floating, {{}, "1.0$f / $0", "divideApprox(1.0f, $0)"},
     nullptr, [](Reals x) { return 1 / x[0]; }, {0, 3}},
    {Op::Sqrt,  "sqrt",  1, Floating, {{}, "sqrt$f($0)"},  nullptr, [](Reals x) { return std::sqrt(x[0]); }},
    {Op::Rsqrt, "rsqrt", 1, Floating, {{}, "rsqrt$f($0)"}, nullptr, [](Reals x) { return 1 / std::sqrt(x[0]); }, {2, 2}},
    {Op::Exp,   "exp",   1, Floating, {{}, "exp$f($0)", "expApprox($0)"},
     nullptr, [](Reals x) { return std::exp(x[0]); }, {2, 6, ofExponential}},
    {Op::Exp2,  "exp2",  1, Floating, {{}, "exp2$f($0)"},  nullptr, [](Reals x) { return std::exp2(x[0]); }, {2, 2}},
    {Op::Expm1, "expm1", 1, Floating, {{}, "expm1$f($0)"}, nullptr, [](Reals x) { return std::expm1(x[0]); }, {2, 2}},
    {Op::Log,   "log",   1, Floating, {{}, "log$f($0)"},   nullptr, [](Reals x) { return std::log(x[0]); }, {2, 2}},
    {Op::Log2,  "log2",  1, Floating, {{}, "log2$f($0)"},  nullptr, [](Reals x) { return std::log2(x[0]); }, {2, 2}},
    {Op::Log1p, "log1p", 1, Floating, {{}, "log1p$f($0)"}, nullptr, [](Reals x) { return std::log1p(x[0]); }, {2, 2}},
    {Op::Sin,   "sin",   1, Floating, {{}, "sin$f($0)"},   nullptr, [](Reals x) { return std::sin(x[0]); }, {2, 2}, Periodic},
    {Op::Cos,   "cos",   1, Floating, {{}, "cos$f($0)"},   nullptr, [](Reals x) { return std::cos(x[0]); }, {2, 2}, Periodic},
    {Op::Tanh,  "tanh",  1, Floating, {{}, "tanh$f($0)", "tanhNarrow($0)"},
     nullptr, [](Reals x) { return std::tanh(x[0]); }, {3, 64}},
    {Op::Erf,   "erf",   1, Floating, {{}, "erf$f($0)"},   nullptr, [](Reals x) { return std::erf(x[0]); }, {3, 3}},

    {Op::Sigmoid, "sigmoid", 1, Floating, {{}, "logistic($0)", "logisticApprox($0, -1.44269504f)"},
     nullptr, [](Reals x) { return host::sigmoid(x[0]); }, {4, 12, ofSigmoid}},
    {Op::Silu, "silu", 1, FloatOnly, {{}, "$0 * logistic($0)", "$0 * logisticApprox($0, -1.44269504f)"},
     nullptr, [](Reals x) { return x[0] * host::sigmoid(x[0]); }, {4, 12, ofSigmoid}, Monotonic, 1.2784645427610738},
    {Op::Gelu, "gelu", 1, FloatOnly, {{}, "$0 * normalCdf($0)", "$0 * normalCdfApprox($0)"},
     nullptr, [](Reals x) { return x[0] * host::normalCdf(x[0]); }, {3, 64, ofGelu}, Monotonic, 0.7517915246935645},
    {Op::GeluTanh, "geluTanh", 1, FloatOnly, {{}, "geluTanhFull($0)", "geluTanhApprox($0)"},
     nullptr, [](Reals x) { return x[0] * host::sigmoid(host::geluLogit(x[0])); }, {4, 12, ofGeluTanh}, Monotonic, 0.7524614220710163},
    {Op::GeluBackward, "geluBackward", 2, FloatOnly, {{}, "$0 * geluSlope($1)", "$0 * geluSlopeApprox($1)"},
     nullptr, [](Reals x) { return x[0] * host::geluSlope(x[1]); }, {4, 64, ofFirst}, Monotonic, 1.4142135623730951},
    {Op::GeluTanhBackward, "geluTanhBackward", 2, FloatOnly, {{}, "$0 * geluTanhSlope($1)", "$0 * geluTanhSlopeApprox($1)"},
     nullptr, [](Reals x) { return x[0] * host::geluTanhSlope(x[1]); }, {32, 64, ofFirst}, Monotonic, 1.4185040087908283},
  });
  // clang-format on
  static_assert(
      [] {
        std::size_t place = 0;
        for (const OpInfo& row : table) {
          if (static_cast<std::size_t>(row.op) != place++) return false;
        }
        return true;
      }(),
      "rows follow the order of Op");
  return table;
}
// NOLINTEND(readability-implicit-bool-conversion, readability-function-cognitive-complexity)

SINTER_DECL const OpInfo& info(Op op) { return opTable()[static_cast<std::size_t>(op)]; }

}  // namespace sinter::detail
