#pragma once

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/scalar.hpp"

namespace sinter {
namespace detail::scalar_arithmetic {

SINTER_DECL Scalar combine(std::string_view name, const Located<Scalar>& a,
                           const Located<Scalar>& b, Expr (*integer)(const Expr&, const Expr&),
                           ExprKind real) {
  Definer definer(name, a.where);
  const Expr x = definer.use(a.value);
  const Expr y = definer.use(b.value);
  if (x.isReal() || y.isReal()) return definer.handle(realOperation(real, {x, y}));
  if (y == 0 && (real == ExprKind::RealDiv || real == ExprKind::RealMod)) {
    definer.refuse("an integer Scalar is divided by zero", "give another divisor");
  }
  const bool adds = real == ExprKind::RealAdd || real == ExprKind::RealSub;
  return definer.handle(adds ? abbreviated(integer(x, y)) : integer(x, y));
}

}  // namespace detail::scalar_arithmetic

SINTER_DECL Scalar::Scalar(detail::Number value, bool isBool)
    : expr_(value.floating ? detail::realConstant(value.real) : detail::Expr(value.integer)),
      isBool_(isBool) {}

SINTER_DECL DataType Scalar::dtype() const {
  if (isBool_) return DataType::Bool;
  return expr_.isReal() ? DataType::Float64 : DataType::Int64;
}

SINTER_DECL Scalar operator+(const detail::Located<Scalar>& a, const detail::Located<Scalar>& b) {
  return detail::scalar_arithmetic::combine("+", a, b, detail::operator+,
                                            detail::ExprKind::RealAdd);
}

SINTER_DECL Scalar operator-(const detail::Located<Scalar>& a, const detail::Located<Scalar>& b) {
  return detail::scalar_arithmetic::combine("-", a, b, detail::operator-,
                                            detail::ExprKind::RealSub);
}

SINTER_DECL Scalar operator*(const detail::Located<Scalar>& a, const detail::Located<Scalar>& b) {
  return detail::scalar_arithmetic::combine("*", a, b, detail::operator*,
                                            detail::ExprKind::RealMul);
}

SINTER_DECL Scalar operator/(const detail::Located<Scalar>& a, const detail::Located<Scalar>& b) {
  return detail::scalar_arithmetic::combine("/", a, b, detail::truncDiv, detail::ExprKind::RealDiv);
}

SINTER_DECL Scalar operator%(const detail::Located<Scalar>& a, const detail::Located<Scalar>& b) {
  return detail::scalar_arithmetic::combine("%", a, b, detail::truncMod, detail::ExprKind::RealMod);
}

SINTER_DECL Scalar operator-(const detail::Located<Scalar>& a) {
  detail::Definer definer("-", a.where);
  const detail::Expr x = definer.use(a.value);
  return definer.handle(x.isReal() ? detail::realOperation(detail::ExprKind::RealNeg, {x}) : -x);
}

SINTER_DECL Scalar ceilDiv(const Scalar& a, const Scalar& divisor, Location where) {
  detail::Definer definer("ceilDiv", where);
  const detail::Expr x = definer.integer(a, "the dividend");
  const detail::Expr y = definer.integer(divisor, "the divisor");
  // An empty tensor may be divided by one of its own sizes.
  const detail::Expr isEmpty = y.constant() ? 0 : detail::equal(x, 0);
  definer.require(
      detail::anyOf({detail::less(0, y), isEmpty}),
      [&](detail::Message& m) { m << "the divisor " << y << " is not positive"; },
      "give a divisor of 1 or more");
  return definer.handle(detail::ceilDiv(x, detail::maxOf(y, 1)));
}

SINTER_DECL Scalar rsqrt(const Scalar& a, Location where) {
  detail::Definer definer("rsqrt", where);
  const detail::Expr x = definer.use(a);
  return definer.handle(detail::realOperation(detail::ExprKind::RealRsqrt, {x}));
}

}  // namespace sinter
