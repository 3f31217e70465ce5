#pragma once

#include <array>
#include <set>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail {

/// An acyclic graph whose nodes can be joined. It keeps them in a topological order, so that a
/// question about two nodes visits only those between them.
class Precedence {
 public:
  explicit Precedence(int nodes);

  /// Makes `first` precede `second`, unless that would close a cycle.
  bool require(int first, int second);
  /// Whether no path leads from the one to the other through a third.
  bool canJoin(int a, int b) const;
  /// `kept` takes over the edges of `dropped`.
  void join(int kept, int dropped);

  const std::set<int>& before(int node) const { return edges_[0][node]; }
  int position(int node) const { return positions_[node]; }

 private:
  std::vector<int> reach(int start, int limit, bool forward) const;
  void reorder(const std::vector<int>& nodes);

  std::array<std::vector<std::set<int>>, 2> edges_;  // to predecessors, and to successors
  std::vector<int> positions_;
};

}  // namespace sinter::detail
