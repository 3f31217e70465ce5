#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "sinter/dsl/scalar.hpp"
#include "sinter/dsl/tensor_view.hpp"

// Elementwise operations. They mean what PyTorch's do: operands broadcast by trailing axes, and
// types promote. Floating types narrower than Float32 compute in Float32, and such an intermediate
// may stay wider than its type. Integers wrap at their own width.

namespace sinter {

/// An operand that may be a tensor, a Scalar or a number. An operation needs at least one tensor.
class TensorOrScalar {
 public:
  TensorOrScalar(TensorView tensor) : tensor_(std::move(tensor)) {}
  TensorOrScalar(Scalar scalar) : scalar_(std::move(scalar)) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  TensorOrScalar(Number value) : scalar_(value) {}

  /// Exactly one of these is not null.
  const TensorView* tensor() const { return scalar_ ? nullptr : &tensor_; }
  const Scalar* scalar() const { return scalar_ ? &*scalar_ : nullptr; }

 private:
  TensorView tensor_;
  std::optional<Scalar> scalar_;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SINTER_UNARY(name) \
  TensorView name(const TensorView& x, Location where = Location::current())
#define SINTER_BINARY(name)                                         \
  TensorView name(const TensorOrScalar& a, const TensorOrScalar& b, \
                  Location where = Location::current())
#define SINTER_OPERATOR(symbol)                                                              \
  TensorView operator symbol(const detail::Located<TensorView>& a, const TensorOrScalar& b); \
  TensorView operator symbol(const Scalar& a, const detail::Located<TensorView>& b)
// NOLINTEND(bugprone-macro-parentheses)

// Arithmetic. An integer divided by zero gives 0, as does its remainder.
SINTER_OPERATOR(+);
SINTER_OPERATOR(-);
SINTER_OPERATOR(*);
SINTER_OPERATOR(/);  // true division: integers give Float32
TensorView operator-(const detail::Located<TensorView>& x);
SINTER_BINARY(add);
SINTER_BINARY(sub);
SINTER_BINARY(mul);
SINTER_BINARY(divide);
SINTER_BINARY(floorDivide);
SINTER_BINARY(remainder);  // of floorDivide: has the sign of b
SINTER_BINARY(truncDivide);
SINTER_BINARY(fmod);  // of truncDivide: has the sign of a
SINTER_BINARY(pow);
SINTER_BINARY(atan2);
SINTER_BINARY(copysign);
SINTER_UNARY(abs);
SINTER_UNARY(sign);
SINTER_UNARY(reciprocal);
/// from + weight * (to - from)
TensorView lerp(const TensorOrScalar& from, const TensorOrScalar& to, const TensorOrScalar& weight,
                Location where = Location::current());

// Choosing. NaN wins a maximum or a minimum.
SINTER_BINARY(maximum);
SINTER_BINARY(minimum);
TensorView clamp(const TensorView& x, const TensorOrScalar& low, const TensorOrScalar& high,
                 Location where = Location::current());
/// `condition` must be Bool.
TensorView where(const TensorView& condition, const TensorOrScalar& whenTrue,
                 const TensorOrScalar& whenFalse, Location where = Location::current());

// Tests, with Bool results.
SINTER_OPERATOR(<);
SINTER_OPERATOR(<=);
SINTER_OPERATOR(>);
SINTER_OPERATOR(>=);
SINTER_OPERATOR(==);
SINTER_OPERATOR(!=);
SINTER_UNARY(isnan);
SINTER_UNARY(isinf);
SINTER_UNARY(isfinite);
SINTER_BINARY(logicalAnd);
SINTER_BINARY(logicalOr);
SINTER_BINARY(logicalXor);
SINTER_UNARY(logicalNot);

// Bits. A count that is negative or not below the width shifts every bit out.
SINTER_OPERATOR(&);
SINTER_OPERATOR(|);
SINTER_OPERATOR(^);
TensorView operator~(const detail::Located<TensorView>& x);
SINTER_BINARY(bitwiseAnd);
SINTER_BINARY(bitwiseOr);
SINTER_BINARY(bitwiseXor);
SINTER_UNARY(bitwiseNot);
SINTER_BINARY(shiftLeft);
SINTER_BINARY(shiftRight);

// Rounding.
SINTER_UNARY(floor);
SINTER_UNARY(ceil);
SINTER_UNARY(round);  // ties go to even
SINTER_UNARY(trunc);

// Functions. Bool and the integers give Float32.
SINTER_UNARY(sqrt);
SINTER_UNARY(rsqrt);
SINTER_UNARY(exp);
SINTER_UNARY(exp2);
SINTER_UNARY(expm1);
SINTER_UNARY(log);
SINTER_UNARY(log2);
SINTER_UNARY(log1p);
SINTER_UNARY(sin);
SINTER_UNARY(cos);
SINTER_UNARY(tanh);
SINTER_UNARY(erf);
SINTER_UNARY(sigmoid);

// Activations.
SINTER_UNARY(relu);
SINTER_UNARY(silu);
SINTER_UNARY(gelu);
SINTER_UNARY(geluTanh);
/// The gradient at `x`, given the gradient of the result.
TensorView geluBackward(const TensorView& gradient, const TensorView& x,
                        Location where = Location::current());
TensorView geluTanhBackward(const TensorView& gradient, const TensorView& x,
                            Location where = Location::current());

// Types and copies.
SINTER_UNARY(copy);
SINTER_UNARY(contiguous);  // as an output, it has row-major strides
/// Always rounds to `type`, to nearest even. A float becomes an integer by truncation.
TensorView cast(const TensorView& x, DataType type, Location where = Location::current());
/// The same bits as another type of the same size, other than Bool.
TensorView bitCast(const TensorView& x, DataType type, Location where = Location::current());

#undef SINTER_UNARY
#undef SINTER_BINARY
#undef SINTER_OPERATOR

}  // namespace sinter
