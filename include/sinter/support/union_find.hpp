#pragma once

#include <utility>
#include <vector>

namespace sinter::detail {

/// Disjoint sets of the integers from 0. The smallest member names a set, so that names do not
/// depend on the order of joins.
class UnionFind {
 public:
  explicit UnionFind(int size = 0) {
    while (this->size() < size) add();
  }
  int size() const { return static_cast<int>(parent_.size()); }
  int add() {
    parent_.push_back(size());
    return parent_.back();
  }
  int find(int member) const {
    while (parent_[member] != member) member = parent_[member] = parent_[parent_[member]];
    return member;
  }
  /// Returns whether the two were in different sets.
  bool join(int a, int b) {
    a = find(a);
    b = find(b);
    if (a > b) std::swap(a, b);
    parent_[b] = a;
    return a != b;
  }

 private:
  mutable std::vector<int> parent_;
};

}  // namespace sinter::detail
