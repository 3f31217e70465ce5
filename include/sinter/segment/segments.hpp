#pragma once

#include <string>
#include <vector>

#include "sinter/segment/grouping.hpp"

namespace sinter::detail {

/// A group that stores something, ready to be scheduled.
struct Segment {
  int group;
  Graph graph;    // canonical
  int level = 0;  // it needs only segments of lower levels
  std::string reason = {};
  std::optional<ProgramKernel> custom = {};  // a user's kernel, which has no graph
  bool isTemplate = false;                   // nor has this
  bool mustLoadOnce = false;  // it overwrites what it reads, as only such a scheduler may
};

std::vector<Segment> segmentsOf(const Segmentation& segmentation, const Grouping& grouping);

/// Puts each write to an input's memory after all other reads of it. Returns the storages for which
/// that cannot be done, or whose own kernel might read an element after it has changed.
std::vector<int> orderWritesAfterReads(const Segmentation& segmentation, Grouping& grouping,
                                       std::vector<Segment>& segments);

/// Sets the levels, and sorts by them.
void sortByLevel(const Grouping& grouping, std::vector<Segment>& segments);

}  // namespace sinter::detail
