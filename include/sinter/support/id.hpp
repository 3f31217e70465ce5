#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <functional>
#include <iterator>
#include <utility>
#include <vector>

namespace sinter::detail {

/// Names a node of an Arena. A default-constructed id names nothing.
template <class Node>
struct Id {
  int value = -1;

  explicit operator bool() const { return value >= 0; }
  auto operator<=>(const Id&) const = default;
};

/// Nodes named by typed ids. Adding one invalidates references, never ids.
template <class Node>
class Arena {
 public:
  Id<Node> add(Node node) {
    nodes_.push_back(std::move(node));
    return {size() - 1};
  }
  Node& operator[](Id<Node> id) { return nodes_[id.value]; }
  const Node& operator[](Id<Node> id) const { return nodes_[id.value]; }
  int size() const { return static_cast<int>(nodes_.size()); }
  auto begin() { return nodes_.begin(); }
  auto end() { return nodes_.end(); }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }

 private:
  std::vector<Node> nodes_;
};

template <class Range>
int length(const Range& items) {
  return static_cast<int>(std::size(items));
}

/// The place of `item` in `items`, or -1.
template <class Range, class Item>
int indexOf(const Range& items, const Item& item) {
  const auto found = std::find(std::begin(items), std::end(items), item);
  return found == std::end(items) ? -1 : static_cast<int>(found - std::begin(items));
}

template <class Range, class Item>
bool contains(const Range& items, const Item& item) {
  return indexOf(items, item) >= 0;
}

}  // namespace sinter::detail

template <class Node>
struct std::hash<sinter::detail::Id<Node>> {
  std::size_t operator()(sinter::detail::Id<Node> id) const noexcept {
    return static_cast<std::size_t>(id.value);
  }
};
