#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter {

/// An extent that each call may choose.
inline constexpr std::int64_t dynamic = -1;

/// The most axes that a tensor may have. More is a LimitError.
inline constexpr int maxRank = 12;

/// Axis -1 is the last axis.
using Axes = std::vector<int>;

/// Sizes or strides. Stored inline, so that making one never allocates.
class Shape {
 public:
  using value_type = std::int64_t;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> values);
  Shape(const std::vector<std::int64_t>& values);

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t operator[](std::size_t axis) const { return values_[axis]; }
  std::int64_t& operator[](std::size_t axis) { return values_[axis]; }
  std::int64_t front() const { return values_[0]; }
  std::int64_t back() const { return values_[size_ - 1]; }
  const std::int64_t* data() const { return values_.data(); }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + size_; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return values_.data() + size_; }
  void push_back(std::int64_t value);  // NOLINT(readability-identifier-naming): as in std::vector

  bool operator==(const Shape&) const = default;
  operator std::vector<std::int64_t>() const { return {begin(), end()}; }

 private:
  std::array<std::int64_t, maxRank> values_{};
  std::size_t size_ = 0;
};

/// "[3, 4]"
std::string toString(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

/// A borrowed list, for parameters only.
template <class T>
class ListRef {
 public:
  ListRef() = default;
  ListRef(std::initializer_list<T> items) : ListRef(items.begin(), items.size()) {}
  ListRef(const std::vector<T>& items) : ListRef(items.data(), items.size()) {}

  std::size_t size() const { return size_; }
  const T& operator[](std::size_t place) const { return items_[place]; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }

 private:
  ListRef(const T* items, std::size_t size) : items_(items), size_(size) {}

  const T* items_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace sinter
