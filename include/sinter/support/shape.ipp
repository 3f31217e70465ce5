#pragma once

#include <ostream>

#include "sinter/support/error.hpp"
#include "sinter/support/shape.hpp"
#include "sinter/support/text.hpp"

namespace sinter {

SINTER_DECL Shape::Shape(std::initializer_list<std::int64_t> values) {
  for (const std::int64_t value : values) push_back(value);
}

SINTER_DECL Shape::Shape(const std::vector<std::int64_t>& values) {
  for (const std::int64_t value : values) push_back(value);
}

SINTER_DECL void Shape::push_back(std::int64_t value) {
  if (size_ == values_.size()) {
    detail::fail<LimitError>({}, detail::concat("a tensor has at most ", maxRank, " axes"),
                             "merge neighbouring axes with reshape");
  }
  values_[size_++] = value;
}

SINTER_DECL std::string toString(const Shape& shape) {
  return "[" + detail::join(shape, ", ") + "]";
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << toString(shape);
}

}  // namespace sinter
