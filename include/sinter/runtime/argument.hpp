#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "sinter/runtime/tensor.hpp"
#include "sinter/scalar/number.hpp"

namespace sinter {

struct Argument;
struct ArgumentSpec;
namespace detail {
inline Number numberOf(const Argument& argument);
inline Number numberOf(const ArgumentSpec& argument);
}  // namespace detail

/// A tensor or a number. Arguments come in the order of the fusion's inputs.
struct Argument {
  Argument(Tensor tensor, Location where = Location::current())
      : tensor_(std::move(tensor)), where_(where) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Argument(T number, Location where = Location::current()) : number_(number), where_(where) {}

  /// Null for a number.
  const Tensor* tensor() const { return tensor_ ? &*tensor_ : nullptr; }
  /// The line that made it.
  Location where() const { return where_; }

 private:
  friend detail::Number detail::numberOf(const Argument& argument);

  std::optional<Tensor> tensor_;
  detail::Number number_;
  Location where_;
};

/// What planning needs to know of an argument.
struct ArgumentSpec {
  /// Throws ArgumentError for sizes, strides or an alignment that no tensor could have.
  ArgumentSpec(const TensorSpec& spec, Location where = Location::current())
      : tensor_(detail::checkedSpec(spec, where)) {}
  ArgumentSpec(const Tensor& tensor) : tensor_(tensor.spec()) {}
  ArgumentSpec(const Argument& argument) : number_(detail::numberOf(argument)) {
    if (argument.tensor() != nullptr) tensor_ = argument.tensor()->spec();
  }
  template <class T>
    requires std::is_arithmetic_v<T>
  ArgumentSpec(T number) : number_(number) {}

  /// Null for a number. The strides are always filled in.
  const TensorSpec* tensor() const { return tensor_ ? &*tensor_ : nullptr; }
  /// The number as it was passed, or 0 for a tensor. `evaluate` gives an integer exactly.
  double number() const { return number_.asReal(); }

 private:
  friend detail::Number detail::numberOf(const ArgumentSpec& argument);

  std::optional<TensorSpec> tensor_;
  detail::Number number_;
};

inline detail::Number detail::numberOf(const Argument& argument) { return argument.number_; }
inline detail::Number detail::numberOf(const ArgumentSpec& argument) { return argument.number_; }

}  // namespace sinter
