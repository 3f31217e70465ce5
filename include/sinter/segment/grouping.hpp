#pragma once

#include <set>
#include <string>
#include <vector>

#include "sinter/segment/group.hpp"
#include "sinter/segment/precedence.hpp"

namespace sinter::detail {

/// The tasks of a program, merged into groups in order of the bytes that each merge saves.
struct Grouping {
  /// A group has the number of one of its tasks. The other numbers' groups have no members.
  std::vector<Group> groups;
  std::vector<int> groupOfTask;
  Precedence precedence;
  std::vector<std::string> reasons;  // by task: why it did not join a task that it reads

  /// The tasks of the tensors in `alone` join no others.
  Grouping(Segmentation& segmentation, const std::set<TensorId>& alone);
};

}  // namespace sinter::detail
