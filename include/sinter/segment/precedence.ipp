#pragma once

#include <algorithm>
#include <numeric>
#include <utility>

#include "sinter/segment/precedence.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {

SINTER_DECL Precedence::Precedence(int nodes) : positions_(nodes) {
  for (auto& edges : edges_) edges.resize(nodes);
  std::iota(positions_.begin(), positions_.end(), 0);
}

/// `start` and what it reaches strictly short of `limit`'s position, in order.
SINTER_DECL std::vector<int> Precedence::reach(int start, int limit, bool forward) const {
  std::vector<int> found = {start};
  std::vector<bool> seen(positions_.size());
  for (int next = 0; next < length(found); ++next) {
    for (const int node : edges_[forward ? 1 : 0][found[next]]) {
      const bool between =
          forward ? position(node) < position(limit) : position(node) > position(limit);
      if (!between || seen[node]) continue;
      seen[node] = true;
      found.push_back(node);
    }
  }
  std::ranges::sort(found, {}, [&](int node) { return position(node); });
  return found;
}

/// Hands the positions of `nodes` out again, in their order.
SINTER_DECL void Precedence::reorder(const std::vector<int>& nodes) {
  std::vector<int> places;
  places.reserve(nodes.size());
  for (const int node : nodes) places.push_back(position(node));
  std::ranges::sort(places);
  for (int k = 0; k < length(nodes); ++k) positions_[nodes[k]] = places[k];
}

SINTER_DECL bool Precedence::require(int first, int second) {
  if (position(second) < position(first)) {
    const std::vector<int> later = reach(second, first, true);
    if (std::ranges::any_of(later, [&](int node) { return before(first).contains(node); })) {
      return false;
    }
    std::vector<int> nodes = reach(first, second, false);
    nodes.insert(nodes.end(), later.begin(), later.end());
    reorder(nodes);
  }
  edges_[0][second].insert(first);
  edges_[1][first].insert(second);
  return true;
}

SINTER_DECL bool Precedence::canJoin(int a, int b) const {
  if (position(b) < position(a)) std::swap(a, b);
  // From the end with fewer edges, so that a tensor with many readers is not walked for each.
  const int direction = edges_[1][a].size() <= edges_[0][b].size() ? 1 : 0;
  const int start = direction == 1 ? a : b;
  const int end = direction == 1 ? b : a;
  std::vector<int> pending = {start};
  std::vector<bool> seen(positions_.size());
  while (!pending.empty()) {
    const int from = pending.back();
    pending.pop_back();
    for (const int node : edges_[direction][from]) {
      if (node == end && from != start) return false;
      if (position(node) <= position(a) || position(node) >= position(b) || seen[node]) continue;
      seen[node] = true;
      pending.push_back(node);
    }
  }
  return true;
}

SINTER_DECL void Precedence::join(int kept, int dropped) {
  const bool keptFirst = position(kept) < position(dropped);
  const int early = keptFirst ? kept : dropped;
  const int late = keptFirst ? dropped : kept;
  // What `late` needs, then the two side by side, then what needs `early`.
  std::vector<int> nodes = reach(late, early, false);
  const std::vector<int> following = reach(early, late, true);
  nodes.insert(nodes.end(), following.begin(), following.end());
  reorder(nodes);
  for (const int direction : {0, 1}) {
    for (const int node : std::exchange(edges_[direction][dropped], {})) {
      edges_[1 - direction][node].erase(dropped);
      if (node == kept) continue;
      edges_[direction][kept].insert(node);
      edges_[1 - direction][node].insert(kept);
    }
  }
}

}  // namespace sinter::detail
