#pragma once

#include <bit>
#include <optional>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/pointwise.hpp"
#include "sinter/dsl/promotion.hpp"

namespace sinter {
namespace detail::elementwise {

SINTER_DECL std::optional<double> literalOf(const TensorOrScalar& operand) {
  if (operand.scalar() == nullptr) return std::nullopt;
  const Expr& expr = Access::expr(*operand.scalar());
  if (expr.kind() == ExprKind::RealConstant) return std::bit_cast<double>(expr->value);
  if (expr.constant()) return static_cast<double>(expr->value);
  return std::nullopt;
}

/// Whether `x` is a reduction, perhaps behind the broadcast that keeps its axes.
SINTER_DECL bool isReduced(const TensorView& x, Location where) {
  const Graph& graph = Access::graph(x, where);
  OpId definition = graph[Access::id(x)].definition;
  if (definition && graph[definition].isCopy() && graph[definition].operands[0].tensor) {
    definition = graph[graph[definition].operands[0].tensor].definition;
  }
  return definition && graph[definition].kind == OpKind::Reduction;
}

/// The powers that PyTorch, too, computes without a logarithm.
SINTER_DECL std::optional<TensorView> simplePower(const TensorView& x, double exponent,
                                                  Location where) {
  if (exponent == 2) return mul(x, x, where);
  if (exponent == 3) return mul(mul(x, x, where), x, where);
  if (exponent == 0.5) return sqrt(x, where);
  if (exponent == -0.5) return rsqrt(x, where);
  if (exponent == -1) return reciprocal(x, where);
  return std::nullopt;
}

SINTER_DECL TensorView retyped(std::string_view name, Op op, const TensorView& x, DataType type,
                               Location where) {
  Definer definer(name, where);
  return pointwise(definer, op, {x}, {x.dtype(where)}, type);
}

}  // namespace detail::elementwise

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SINTER_UNARY(name, op)                                       \
  SINTER_DECL TensorView name(const TensorView& x, Location where) { \
    return detail::pointwise(detail::Op::op, {x}, where);            \
  }
#define SINTER_BINARY(name, op)                                                                   \
  SINTER_DECL TensorView name(const TensorOrScalar& a, const TensorOrScalar& b, Location where) { \
    return detail::pointwise(detail::Op::op, {a, b}, where);                                      \
  }
#define SINTER_OPERATOR(symbol, op)                                                               \
  SINTER_DECL TensorView operator symbol(const detail::Located<TensorView>& a,                    \
                                         const TensorOrScalar& b) {                               \
    return detail::pointwise(detail::Op::op, {a.value, b}, a.where);                              \
  }                                                                                               \
  SINTER_DECL TensorView operator symbol(const Scalar& a, const detail::Located<TensorView>& b) { \
    return detail::pointwise(detail::Op::op, {a, b.value}, b.where);                              \
  }
// NOLINTEND(bugprone-macro-parentheses)

SINTER_UNARY(abs, Abs)
SINTER_UNARY(sign, Sign)
SINTER_UNARY(reciprocal, Reciprocal)
SINTER_UNARY(isnan, IsNan)
SINTER_UNARY(isinf, IsInf)
SINTER_UNARY(isfinite, IsFinite)
SINTER_UNARY(logicalNot, LogicalNot)
SINTER_UNARY(floor, Floor)
SINTER_UNARY(ceil, Ceil)
SINTER_UNARY(round, Round)
SINTER_UNARY(trunc, Trunc)
SINTER_UNARY(sqrt, Sqrt)
SINTER_UNARY(rsqrt, Rsqrt)
SINTER_UNARY(exp, Exp)
SINTER_UNARY(exp2, Exp2)
SINTER_UNARY(expm1, Expm1)
SINTER_UNARY(log, Log)
SINTER_UNARY(log2, Log2)
SINTER_UNARY(log1p, Log1p)
SINTER_UNARY(sin, Sin)
SINTER_UNARY(cos, Cos)
SINTER_UNARY(tanh, Tanh)
SINTER_UNARY(erf, Erf)
SINTER_UNARY(sigmoid, Sigmoid)
SINTER_UNARY(relu, Relu)
SINTER_UNARY(silu, Silu)
SINTER_UNARY(gelu, Gelu)
SINTER_UNARY(geluTanh, GeluTanh)
SINTER_BINARY(add, Add)
SINTER_BINARY(sub, Sub)
SINTER_BINARY(mul, Mul)
SINTER_BINARY(floorDivide, FloorDivide)
SINTER_BINARY(remainder, Remainder)
SINTER_BINARY(fmod, Fmod)
SINTER_BINARY(atan2, Atan2)
SINTER_BINARY(copysign, Copysign)
SINTER_BINARY(maximum, Maximum)
SINTER_BINARY(minimum, Minimum)
SINTER_BINARY(logicalAnd, LogicalAnd)
SINTER_BINARY(logicalOr, LogicalOr)
SINTER_BINARY(logicalXor, LogicalXor)
SINTER_BINARY(bitwiseAnd, BitwiseAnd)
SINTER_BINARY(bitwiseOr, BitwiseOr)
SINTER_BINARY(bitwiseXor, BitwiseXor)
SINTER_BINARY(shiftLeft, ShiftLeft)
SINTER_BINARY(shiftRight, ShiftRight)
SINTER_OPERATOR(+, Add)
SINTER_OPERATOR(-, Sub)
SINTER_OPERATOR(*, Mul)
SINTER_OPERATOR(<, Less)
SINTER_OPERATOR(<=, LessEqual)
SINTER_OPERATOR(>, Greater)
SINTER_OPERATOR(>=, GreaterEqual)
SINTER_OPERATOR(==, Equal)
SINTER_OPERATOR(!=, NotEqual)
SINTER_OPERATOR(&, BitwiseAnd)
SINTER_OPERATOR(|, BitwiseOr)
SINTER_OPERATOR(^, BitwiseXor)

#undef SINTER_UNARY
#undef SINTER_BINARY
#undef SINTER_OPERATOR

SINTER_DECL TensorView operator-(const detail::Located<TensorView>& x) {
  return detail::pointwise(detail::Op::Neg, {x.value}, x.where);
}

SINTER_DECL TensorView bitwiseNot(const TensorView& x, Location where) {
  const bool isBool = x.dtype(where) == DataType::Bool;
  return detail::pointwise(isBool ? detail::Op::LogicalNot : detail::Op::BitwiseNot, {x}, where);
}

SINTER_DECL TensorView operator~(const detail::Located<TensorView>& x) {
  return bitwiseNot(x.value, x.where);
}

SINTER_DECL TensorView divide(const TensorOrScalar& a, const TensorOrScalar& b, Location where) {
  const bool isMean = a.tensor() != nullptr && b.scalar() != nullptr &&
                      detail::elementwise::isReduced(*a.tensor(), where);
  return detail::pointwise(isMean ? detail::Op::ExactDiv : detail::Op::Div, {a, b}, where);
}

SINTER_DECL TensorView operator/(const detail::Located<TensorView>& a, const TensorOrScalar& b) {
  return divide(a.value, b, a.where);
}

SINTER_DECL TensorView operator/(const Scalar& a, const detail::Located<TensorView>& b) {
  return divide(a, b.value, b.where);
}

SINTER_DECL TensorView truncDivide(const TensorOrScalar& a, const TensorOrScalar& b,
                                   Location where) {
  if (!isFloating(detail::resultType({a, b}, where))) {
    return detail::pointwise(detail::Op::TruncDivide, {a, b}, where);
  }
  return trunc(detail::pointwise(detail::Op::ExactDiv, {a, b}, where), where);
}

SINTER_DECL TensorView pow(const TensorOrScalar& a, const TensorOrScalar& b, Location where) {
  const std::optional<double> exponent = detail::elementwise::literalOf(b);
  if (exponent && a.tensor() != nullptr && isFloating(a.tensor()->dtype(where))) {
    if (auto power = detail::elementwise::simplePower(*a.tensor(), *exponent, where)) return *power;
  }
  return detail::pointwise(detail::Op::Pow, {a, b}, where);
}

SINTER_DECL TensorView lerp(const TensorOrScalar& from, const TensorOrScalar& to,
                            const TensorOrScalar& weight, Location where) {
  return detail::pointwise(detail::Op::Lerp, {from, to, weight}, where);
}

SINTER_DECL TensorView clamp(const TensorView& x, const TensorOrScalar& low,
                             const TensorOrScalar& high, Location where) {
  return detail::pointwise(detail::Op::Clamp, {x, low, high}, where);
}

SINTER_DECL TensorView where(const TensorView& condition, const TensorOrScalar& whenTrue,
                             const TensorOrScalar& whenFalse, Location where) {
  detail::Definer definer("where", where);
  definer.use(condition);
  if (condition.dtype() != DataType::Bool) {
    definer.refuse(
        [&](detail::Message& m) {
          m << "the condition " << condition << " is " << toString(condition.dtype())
            << ", not Bool";
        },
        "compare it with 0");
  }
  const DataType type = detail::resultType({whenTrue, whenFalse}, where);
  return pointwise(definer, detail::Op::Where, {condition, whenTrue, whenFalse},
                   {DataType::Bool, type, type}, type);
}

SINTER_DECL TensorView geluBackward(const TensorView& gradient, const TensorView& x,
                                    Location where) {
  return detail::pointwise(detail::Op::GeluBackward, {gradient, x}, where);
}

SINTER_DECL TensorView geluTanhBackward(const TensorView& gradient, const TensorView& x,
                                        Location where) {
  return detail::pointwise(detail::Op::GeluTanhBackward, {gradient, x}, where);
}

SINTER_DECL TensorView copy(const TensorView& x, Location where) {
  return detail::elementwise::retyped("copy", detail::Op::Copy, x, x.dtype(where), where);
}

SINTER_DECL TensorView contiguous(const TensorView& x, Location where) {
  detail::Definer definer("contiguous", where);
  std::vector<detail::Axis> root;
  for (const detail::Expr& size : definer.shape(x)) root.push_back(detail::axisOfSize(size));
  return definer.define({.operands = {definer.operand(x)}}, x.dtype(), root);
}

SINTER_DECL TensorView cast(const TensorView& x, DataType type, Location where) {
  return detail::elementwise::retyped("cast", detail::Op::Cast, x, type, where);
}

SINTER_DECL TensorView bitCast(const TensorView& x, DataType type, Location where) {
  detail::Definer definer("bitCast", where);
  definer.use(x);
  if (sizeOf(x.dtype()) != sizeOf(type) || type == DataType::Bool) {
    definer.refuse(
        [&](detail::Message& m) {
          m << "the bits of " << x << ", which is " << toString(x.dtype()) << ", do not make a "
            << toString(type);
        },
        "give a type of the same size other than Bool, or use cast");
  }
  return pointwise(definer, detail::Op::BitCast, {x}, {x.dtype()}, type);
}

}  // namespace sinter
