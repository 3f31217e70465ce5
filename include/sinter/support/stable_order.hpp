// The standard's stable algorithms make Clang warn about a deprecated buffer in libstdc++ 12.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

namespace sinter::detail {

template <class Item, class Before = std::less<>, class Key = std::identity>
void stableSort(std::vector<Item>& items, Before before = {}, Key key = {}) {
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  const auto precedes = [&](std::size_t a, std::size_t b) {
    return before(std::invoke(key, items[a]), std::invoke(key, items[b]));
  };
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return a < b ? !precedes(b, a) : a != b && precedes(a, b);
  });
  std::vector<Item> sorted;
  sorted.reserve(items.size());
  for (const std::size_t place : order) sorted.push_back(std::move(items[place]));
  items = std::move(sorted);
}

/// Moves the items that pass `test` to the front.
template <class Item, class Test>
void stablePartition(std::vector<Item>& items, Test test) {
  stableSort(items, std::greater<>(), test);
}

}  // namespace sinter::detail
