#pragma once

#include <queue>

#include "sinter/lower/passes.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/lower/statement_builder.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace nests {

/// The statements of one scope that share their next loop, or one statement that has no more.
struct Group {
  int loop;
  std::vector<Placement*> members = {};
  std::vector<int> followers = {};
  int waiting = 0;
};

SINTER_DECL std::vector<Group> groupsAt(const KernelPart& part,
                                        const std::vector<Placement*>& scope, int depth) {
  std::vector<Group> groups;
  std::unordered_map<int, int> ofLoop;
  std::unordered_map<OpId, int> ofOperation;
  for (Placement* placement : scope) {
    const int loop = depth < length(placement->nest) ? placement->nest[depth] : -1;
    const int place =
        loop < 0 ? length(groups) : ofLoop.try_emplace(loop, length(groups)).first->second;
    if (place == length(groups)) groups.push_back({loop});
    groups[place].members.push_back(placement);
    ofOperation[placement->operation] = place;
    for (const Operand& operand : part.graph[placement->operation].operands) {
      if (!operand.tensor) continue;
      const auto source = ofOperation.find(part.graph[operand.tensor].definition);
      if (source == ofOperation.end() || source->second == place) continue;
      groups[source->second].followers.push_back(place);
      ++groups[place].waiting;
    }
  }
  return groups;
}

[[noreturn]] SINTER_DECL void refuseCycle(const KernelPart& part,
                                          const std::vector<Group>& groups) {
  const Group& stuck = *std::ranges::find_if(
      groups, [](const Group& group) { return group.waiting > 0 && group.members.size() > 1; });
  const auto resultOf = [&](const Placement* member) {
    return part.graph[member->operation].results[0];
  };
  const TensorId first = resultOf(stuck.members.front());
  refuseLowering(
      part.graph, first,
      concat(quoted(part.graph, first), " and ", quoted(part.graph, resultOf(stuck.members.back())),
             " share a loop, but a tensor that one needs from the other is computed outside it"),
      "inline that tensor into the loop too, or inline these at a lower position");
}

SINTER_DECL Block build(const KernelPart& part, const std::vector<Placement*>& scope, int depth) {
  std::vector<Group> groups = groupsAt(part, scope, depth);
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int place = 0; place < length(groups); ++place) {
    if (groups[place].waiting == 0) ready.push(place);
  }
  Block block;
  int done = 0;
  for (; !ready.empty(); ++done) {
    const Group& group = groups[ready.top()];
    ready.pop();
    const auto takeSurrounds = [&](Block Placement::Surround::* side) {
      for (Placement* member : group.members) {
        for (Placement::Surround& surround : member->surrounds) {
          if (surround.depth == depth) append(block, std::move(surround.*side));
        }
      }
    };
    takeSurrounds(&Placement::Surround::before);
    Block inner = group.loop < 0 ? std::move(group.members[0]->statements)
                                 : insideLoops(*part.loops, {group.loop},
                                               build(part, group.members, depth + 1));
    append(block, std::move(inner));
    takeSurrounds(&Placement::Surround::after);
    for (const int follower : group.followers) {
      if (--groups[follower].waiting == 0) ready.push(follower);
    }
  }
  if (done < length(groups)) refuseCycle(part, groups);
  return block;
}

}  // namespace nests

SINTER_DECL void buildNests(KernelPart& part, Kernel& /*kernel*/) {
  std::vector<Placement*> all;
  for (Placement& placement : part.placements) all.push_back(&placement);
  part.body = nests::build(part, all, 0);
  part.placements.clear();
}

}  // namespace sinter::detail
