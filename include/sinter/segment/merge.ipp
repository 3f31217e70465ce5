#pragma once

#include <algorithm>
#include <iterator>

#include "sinter/schedulers/scheduler.hpp"
#include "sinter/segment/alignment.hpp"
#include "sinter/segment/canonical.hpp"
#include "sinter/segment/merge.hpp"
#include "sinter/segment/template_groups.hpp"
#include "sinter/segment/working_graph.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace merging {

inline constexpr int mostMembers = 128;  // for the same reason as mostGroupReductions

/// Two touches of one tensor, by the first group and by the second.
using Link = std::array<const Touch*, 2>;

class Merger {
 public:
  Merger(const Segmentation& all, const Group& first, const Group& second)
      : all_(all), groups_{&first, &second}, alignment_(all.facts, first.extents, second.extents) {}

  Refusal run(Group& merged) {
    if (Refusal refusal = checkOrder()) return refusal;
    findDependences();
    if (Refusal refusal = align()) return refusal;
    if (Refusal refusal = checkDependences()) return refusal;
    merged = combine();
    if (!templatesIn(all_, merged).empty()) {
      if (dependences_.empty()) return "a template's kernel takes only what follows from it";
      if (Refusal refusal = whyNotOneTemplate(all_, merged)) return refusal;
    }
    if (Refusal refusal = checkSmallerSide(merged)) return refusal;
    if (!fits(merged)) return "one kernel would have too many tensors or operations";
    return merged.reductions.empty() ? std::nullopt : askSchedulers(merged);
  }

 private:
  std::string quoted(TensorId tensor) const { return concat('`', all_.graph.nameOf(tensor), '`'); }

  Refusal checkOrder() const {
    for (const int side : {0, 1}) {
      for (const Member& member : groups_[side]->members) {
        const Task& task = all_.plan.tasks[member.task];
        if (task.kind == Task::Kind::Custom) {
          return concat(quoted(task.tensor), " comes from a custom kernel");
        }
        if (task.kind == Task::Kind::Scatter) {
          return concat("the rows of ", quoted(task.tensor),
                        " are scattered by a kernel of their own");
        }
      }
      for (const Touch& read : groups_[side]->reads) {
        const auto kept = all_.plan.kept.find(read.tensor);
        if (kept == all_.plan.kept.end() || !kept->second.assembled) continue;
        const auto isOther = [&](int task) { return groups_[1 - side]->has(task); };
        if (std::ranges::any_of(kept->second.writers, isOther)) {
          return concat(quoted(read.tensor), " is put together in memory before it is read");
        }
      }
    }
    return std::nullopt;
  }

  void findDependences() {
    for (const int side : {0, 1}) {
      for (const Touch& write : groups_[side]->writes) {
        for (const Touch& read : groups_[1 - side]->reads) {
          if (read.tensor != write.tensor) continue;
          dependences_.push_back(side == 0 ? Link{&write, &read} : Link{&read, &write});
        }
      }
    }
  }

  std::string misplaced(const Link& link) const {
    if (isPacking(all_.graph, link[0]->tensor)) {
      return concat(quoted(link[0]->tensor), " is stored in the order in which tiles are loaded");
    }
    return concat(quoted(link[0]->tensor), " is read at other places than where it is computed");
  }

  Refusal align() {
    for (const Link& link : dependences_) {
      if (!link[0]->element || !link[1]->element) return misplaced(link);
      alignment_.follow(*link[0]->element, *link[1]->element);
    }
    for (const Touch& first : groups_[0]->reads) {
      for (const Touch& second : groups_[1]->reads) {
        if (first.tensor != second.tensor || !first.element || !second.element) continue;
        alignment_.follow(*first.element, *second.element);
      }
    }
    if (!dependences_.empty()) alignment_.pairInOrder();
    const bool apart = alignment_.hasFreeAxes(0) && alignment_.hasFreeAxes(1);
    if (apart || length(alignment_.extents()) > mostGroupAxes) return differentShapes();
    return std::nullopt;
  }

  std::string differentShapes() const {
    if (dependences_.empty()) return "they run over different shapes";
    return concat(quoted(dependences_[0][0]->tensor),
                  " is computed and read over different shapes");
  }

  Refusal checkDependences() const {
    for (const Link& link : dependences_) {
      const Touch first = carry(0, *link[0]);
      const Touch second = carry(1, *link[1]);
      if (!sameTouch(first, second)) return misplaced(link);
    }
    return std::nullopt;
  }

  Touch carry(int side, Touch touch) const {
    if (touch.element) touch.element = alignment_.carry(side, *touch.element);
    return touch;
  }

  bool sameTouch(const Touch& a, const Touch& b) const {
    return a.tensor == b.tensor && a.element && b.element &&
           sameEverywhere(all_.facts, *a.element, *b.element);
  }

  Group combine() const {
    Group merged{};
    merged.extents = alignment_.extents();
    for (const int side : {0, 1}) {
      const Group& group = *groups_[side];
      for (Member member : group.members) {
        for (Linear& index : member.placement) index = alignment_.carry(side, index);
        merged.members.push_back(std::move(member));
      }
      for (const Touch& write : group.writes) merged.writes.push_back(carry(side, write));
      for (const AxisSet axes : group.reductions) {
        merged.reductions.push_back(alignment_.carry(side, axes));
      }
      for (const Touch& read : group.reads) addRead(merged, carry(side, read));
      merged.operations += group.operations;
    }
    std::ranges::sort(merged.members, {}, &Member::task);
    return merged;
  }

  void addRead(Group& merged, Touch read) const {
    const auto meets = [&](const Link& link) { return link[0]->tensor == read.tensor; };
    const auto repeats = [&](const Touch& other) { return sameTouch(read, other); };
    if (std::ranges::none_of(dependences_, meets) && std::ranges::none_of(merged.reads, repeats)) {
      merged.reads.push_back(std::move(read));
    }
  }

  /// A side that lacks some axes is repeated along them. That suits what follows a reduction, and
  /// values that need no store.
  Refusal checkSmallerSide(const Group& merged) const {
    if (!alignment_.hasFreeAxes(0) && !alignment_.hasFreeAxes(1)) return std::nullopt;
    const int side = alignment_.hasFreeAxes(0) ? 1 : 0;
    const Group& smaller = *groups_[side];
    if (dependences_.empty() || !smaller.reductions.empty()) return differentShapes();
    const AxisSet lacking = merged.allAxes() & ~alignment_.carry(side, smaller.allAxes());
    const bool follows = std::ranges::any_of(dependences_, [&](const Link& link) {
      return std::ranges::any_of(smaller.reads, [&](const Touch& t) { return &t == link[side]; });
    });
    if (follows && contains(merged.reductions, lacking)) return std::nullopt;
    for (const auto& [member, store] : storesOf(all_, merged)) {
      if (smaller.has(member->task)) return differentShapes();
    }
    return std::nullopt;
  }

  bool fits(const Group& merged) const {
    int bytes = 0;
    std::vector<TensorId> counted;
    for (const Touch& read : merged.reads) {
      if (contains(counted, read.tensor)) continue;
      counted.push_back(read.tensor);
      bytes += parameterCost(all_.graph, read.tensor);
    }
    for (const auto& [member, store] : storesOf(all_, merged)) {
      bytes += parameterCost(all_.storages[store.place.storage].layout.strides);
    }
    return bytes <= all_.budget.parameterBytes && merged.operations <= all_.budget.operations &&
           length(merged.reductions) <= mostGroupReductions &&
           length(merged.members) <= mostMembers;
  }

  Refusal askSchedulers(const Group& merged) const {
    const std::optional<Graph> graph = canonicalGraph(all_, merged);
    if (!graph) return "a reduction is read at other places than where it is computed";
    std::string reasons;
    if (findScheduler(Problem(*graph, all_.facts, all_.target), &reasons) != nullptr) {
      return std::nullopt;
    }
    return concat("no scheduler takes both (", reasons, ")");
  }

  const Segmentation& all_;
  std::array<const Group*, 2> groups_;
  Alignment alignment_;
  std::vector<Link> dependences_;
};

}  // namespace merging

SINTER_DECL std::optional<Group> merge(const Segmentation& segmentation, const Group& first,
                                       const Group& second, std::string& reason) {
  Group merged{};
  const Refusal refusal = merging::Merger(segmentation, first, second).run(merged);
  if (!refusal) return merged;
  reason = *refusal;
  return std::nullopt;
}

}  // namespace sinter::detail
