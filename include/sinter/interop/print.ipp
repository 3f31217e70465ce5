#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ostream>
#include <vector>

#include "sinter/interop/print.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::interop {

class TensorPrinter {
 public:
  TensorPrinter(const Tensor& tensor, int digits, Location where)
      : tensor_(tensor), sizes_(tensor.sizes()), digits_(std::clamp(digits, 1, 17)), where_(where) {
    if (tensor.numel() <= mostValues) {
      fetch(tensor);
    } else {
      edge_ = 3;
      while (edge_ > 1 && shownCount() > 2 * mostValues) --edge_;
      fetchEdges(0, 0);
    }
    for (const std::string& value : values_) {
      whole_ = std::max(whole_, pointOf(value));
      fraction_ = std::max(fraction_, value.size() - pointOf(value));
    }
  }

  std::string text() && {
    print(0);
    return std::move(text_);
  }

 private:
  static constexpr std::int64_t mostValues = 1000;
  static constexpr std::size_t columns = 100;

  static std::size_t pointOf(const std::string& value) {
    const bool isWord = value == "true" || value == "false";
    return isWord ? value.size() : std::min(value.find_first_of(".e"), value.size());
  }
  bool isCut(int axis) const { return edge_ > 0 && sizes_[axis] > 2 * edge_; }
  std::int64_t shownAlong(int axis) const { return isCut(axis) ? 2 * edge_ : sizes_[axis]; }
  std::int64_t shownCount() const {
    std::int64_t count = 1;
    for (int axis = 0; axis < length(sizes_); ++axis) count *= shownAlong(axis);
    return count;
  }

  void fetch(const Tensor& part) {
    if (!isFloating(part.dtype())) {
      const bool isBool = part.dtype() == DataType::Bool;
      for (const std::int64_t value : part.toHost<std::int64_t>(where_)) {
        values_.push_back(!isBool ? concat(value) : value != 0 ? "true" : "false");
      }
      return;
    }
    for (const double value : part.toHost<double>(where_)) {
      std::array<char, 32> text{};
      std::to_chars(text.data(), &text.back(), value, std::chars_format::general, digits_);
      values_.emplace_back(std::isnan(value) ? "nan" : text.data());
    }
  }

  void fetchEdges(int axis, std::int64_t offset) {
    const std::int64_t stride = tensor_.strides()[axis];
    const std::int64_t run = isCut(axis) ? edge_ : sizes_[axis];
    const std::int64_t jump = (sizes_[axis] - run) * stride;
    const std::int64_t ends = isCut(axis) ? 2 : 1;
    if (axis + 1 == length(sizes_)) {
      return fetch(tensor_.asStrided({ends, run}, {jump, stride}, offset, where_));
    }
    for (std::int64_t place = 0; place < ends * run; ++place) {
      fetchEdges(axis + 1, offset + place / run * jump + place % run * stride);
    }
  }

  void print(int axis) {
    const int rank = length(sizes_);
    if (axis == rank) {
      const std::string& value = values_[next_++];
      text_.append(whole_ - pointOf(value), ' ').append(value);
      text_.append(fraction_ - (value.size() - pointOf(value)), ' ');
      return;
    }
    text_ += '[';
    for (std::int64_t place = 0; place < shownAlong(axis); ++place) {
      if (place > 0) separate(axis);
      if (isCut(axis) && place == edge_) {
        text_ += "...";
        separate(axis);
      }
      print(axis + 1);
    }
    text_ += ']';
  }

  void separate(int axis) {
    const int rank = length(sizes_);
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (axis + 1 == rank && column + 1 + whole_ + fraction_ + rank <= columns) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(axis + 2 < rank ? 2 : 1, '\n').append(axis + 1, ' ');
  }

  const Tensor& tensor_;
  Shape sizes_;
  int digits_;
  Location where_;
  std::int64_t edge_ = 0;  // the values shown at each end of a long axis, or 0 for all
  std::vector<std::string> values_;
  std::size_t whole_ = 0, fraction_ = 0;  // the widths before the point, and from it on
  std::size_t next_ = 0;
  std::string text_;
};

}  // namespace detail::interop

SINTER_DECL std::string toString(const Tensor& tensor, int digits, Location where) {
  const bool dense = detail::isRowMajor(tensor.sizes(), tensor.strides());
  return detail::concat(
      toString(tensor.dtype()), toString(tensor.sizes()),
      dense ? "" : " with strides " + toString(tensor.strides()), " on ", tensor.device().name(),
      "\n",
      tensor.numel() == 0 ? "[]" : detail::interop::TensorPrinter(tensor, digits, where).text());
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << toString(tensor, static_cast<int>(out.precision()), {});
}

}  // namespace sinter
