#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <type_traits>
#include <utility>

#include "sinter/scalar/expr.hpp"
#include "sinter/scalar/number.hpp"
#include "sinter/support/location.hpp"

namespace sinter {
namespace detail {
class Graph;
struct Access;
}  // namespace detail

/// One number for a whole call: a literal, a scalar input, an extent, or arithmetic on those.
///
/// It is a Bool, an integer (computed in Int64) or floating (computed in Float64). Beside a tensor
/// it counts as a Python number does in PyTorch: only its kind takes part in type promotion.
class Scalar {
 public:
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Scalar(Number value) : Scalar(detail::Number(value), std::is_same_v<Number, bool>) {}

  /// Bool, Int64 or Float64.
  DataType dtype() const;

 private:
  friend struct detail::Access;
  Scalar(detail::Number value, bool isBool);
  Scalar(std::shared_ptr<detail::Graph> graph, detail::Expr expr, bool isBool)
      : graph_(std::move(graph)), expr_(std::move(expr)), isBool_(isBool) {}

  std::shared_ptr<detail::Graph> graph_;  // null for a literal, which suits any fusion
  detail::Expr expr_;
  bool isBool_;
};

namespace detail {

/// An operator's operand and the line that names it, since operators take no default arguments.
template <class Value>
struct Located {
  template <class From>
    requires std::is_convertible_v<const From&, Value>
  Located(const From& from, Location where = Location::current()) : value(from), where(where) {}

  Value value;
  Location where;
};

}  // namespace detail

Scalar operator+(const detail::Located<Scalar>& a, const detail::Located<Scalar>& b);
Scalar operator-(const detail::Located<Scalar>& a, const detail::Located<Scalar>& b);
Scalar operator*(const detail::Located<Scalar>& a, const detail::Located<Scalar>& b);
/// Of two integers, an integer rounded towards zero, as in C++.
Scalar operator/(const detail::Located<Scalar>& a, const detail::Located<Scalar>& b);
/// Has the sign of `a`, as in C++.
Scalar operator%(const detail::Located<Scalar>& a, const detail::Located<Scalar>& b);
Scalar operator-(const detail::Located<Scalar>& a);
/// The quotient of two integers, rounded up. `divisor` must be positive.
Scalar ceilDiv(const Scalar& a, const Scalar& divisor, Location where = Location::current());
Scalar rsqrt(const Scalar& a, Location where = Location::current());

std::ostream& operator<<(std::ostream& out, const Scalar& scalar);

}  // namespace sinter
