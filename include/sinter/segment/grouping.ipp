#pragma once

#include <algorithm>
#include <map>
#include <numeric>

#include "sinter/segment/grouping.hpp"
#include "sinter/segment/merge.hpp"
#include "sinter/segment/working_graph.hpp"
#include "sinter/support/stable_order.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace grouping {

/// Each reader of a tensor is offered to this many of the readers before it.
inline constexpr int siblingWindow = 8;
/// A merge that was refused may be taken once other merges have made its sides whole.
inline constexpr int mostRounds = 4;

struct Candidate {
  int first = 0, second = 0;  // tasks
  bool dependent = false;
  double savedBytes = 0;
};

class Grouper {
 public:
  Grouper(Grouping& result, Segmentation& all, const std::set<TensorId>& alone)
      : result_(result), all_(all), alone_(alone), sizes_(all.plan.tasks.size(), 1) {}

  void run() {
    for (int task = 0; task < length(all_.plan.tasks); ++task) addTask(task);
    std::vector<Candidate> candidates;
    for (auto& [tasks, candidate] : candidates_) {
      std::tie(candidate.first, candidate.second) = tasks;
      candidates.push_back(candidate);
    }
    stableSort(candidates, [](const Candidate& a, const Candidate& b) {
      return a.dependent != b.dependent ? a.dependent : a.savedBytes > b.savedBytes;
    });
    bool changed = true;
    for (int round = 0; changed && round < mostRounds; ++round) {
      changed = false;
      for (const Candidate& candidate : candidates) changed = tryMerge(candidate) || changed;
    }
    explainCuts();
  }

 private:
  void addTask(int task) {
    result_.groups.push_back(groupOf(all_, task));
    for (const int earlier : all_.plan.tasks[task].after) addDependence(earlier, task, 0);
    const Group& group = result_.groups.back();
    std::set<TensorId> seen;
    for (const Touch& read : group.reads) {
      const double bytes = nominalElements(storedExtents(all_.graph, read.tensor)) *
                           sizeOf(all_.graph[read.tensor].dtype);
      const auto kept = all_.plan.kept.find(read.tensor);
      if (seen.insert(read.tensor).second && kept != all_.plan.kept.end()) {
        addWriters(kept->second, task, 2 * bytes);
      }
      if (read.element && read.element->axes() == group.allAxes()) {
        addSibling(read.tensor, task, bytes);
      }
    }
    gathers_.push_back(gathersManyNumbers(task));
  }

  bool isReduction(int task) const { return all_.plan.tasks[task].kind == Task::Kind::Reduction; }

  /// Whether it needs more full reductions than one group can hold, as a norm over many tensors
  /// does. Any that it joined would only be kept from running beside the others.
  bool gathersManyNumbers(int task) const {
    if (all_.plan.tasks[task].kind != Task::Kind::Value) return false;
    int reductions = 0;
    for (const int earlier : result_.precedence.before(task)) {
      const std::vector<Expr> extents = storedExtents(all_.graph, all_.plan.tasks[earlier].tensor);
      if (productOf(extents) != 1) continue;
      if (gathers_[earlier]) return true;
      if (isReduction(earlier)) ++reductions;
    }
    return reductions > mostGroupReductions;
  }

  /// No writer of an assembled tensor can join its reader. Trying the latest explains the cut.
  void addWriters(const Kept& kept, int reader, double bytes) {
    if (kept.writers.empty()) return;
    const int latest = std::ranges::max(kept.writers);
    for (const int writer : kept.writers) {
      if (kept.assembled && writer != latest) {
        result_.precedence.require(writer, reader);
      } else {
        addDependence(writer, reader, bytes);
      }
    }
  }

  void addDependence(int first, int second, double bytes) {
    result_.precedence.require(first, second);
    Candidate& candidate = candidates_[{first, second}];
    candidate.dependent = true;
    candidate.savedBytes += bytes;
  }

  void addSibling(TensorId tensor, int task, double bytes) {
    std::vector<int>& readers = wholeReaders_[tensor];
    if (!readers.empty() && readers.back() == task) return;
    for (int k = std::max(0, length(readers) - siblingWindow); k < length(readers); ++k) {
      candidates_[{readers[k], task}].savedBytes += bytes;
    }
    readers.push_back(task);
  }

  bool tryMerge(const Candidate& candidate) {
    const int first = result_.groupOfTask[candidate.first];
    const int second = result_.groupOfTask[candidate.second];
    if (first == second) return false;
    const auto [known, isNew] =
        refusals_.emplace(std::array{first, sizes_[first], second, sizes_[second]}, "");
    std::string& reason = known->second;
    if (isNew && join(candidate, first, second, reason)) return true;
    if (candidate.dependent) cuts_[{candidate.first, candidate.second}] = reason;
    return false;
  }

  bool join(const Candidate& candidate, int first, int second, std::string& reason) {
    const TensorId source = all_.plan.tasks[candidate.first].tensor;
    if (alone_.contains(source) || alone_.contains(all_.plan.tasks[candidate.second].tensor)) {
      reason = "the kernel of both could not be generated";
      return false;
    }
    if (all_.plan.tasks[candidate.first].waitsForReaders ||
        all_.plan.tasks[candidate.second].waitsForReaders) {
      reason = "it overwrites an input that an earlier kernel reads";
      return false;
    }
    if (candidate.dependent && isReduction(candidate.first) && gathers_[candidate.second]) {
      reason = "it needs the results of more reductions than one kernel can combine";
      return false;
    }
    if (!result_.precedence.canJoin(first, second)) {
      reason = concat("another kernel must run between it and that of `", all_.graph.nameOf(source),
                      "`");
      return false;
    }
    std::optional<Group> merged =
        merge(all_, result_.groups[first], result_.groups[second], reason);
    if (!merged) return false;
    result_.precedence.join(first, second);
    for (const Member& member : merged->members) result_.groupOfTask[member.task] = first;
    sizes_[first] = length(merged->members);
    result_.groups[first] = *std::move(merged);
    result_.groups[second] = {};
    return true;
  }

  /// The latest producer is the one that a reader would have had to join.
  void explainCuts() {
    for (const auto& [tasks, reason] : cuts_) {
      if (result_.groupOfTask[tasks.first] == result_.groupOfTask[tasks.second]) continue;
      result_.reasons[tasks.second] = reason;
    }
  }

  Grouping& result_;
  Segmentation& all_;
  const std::set<TensorId>& alone_;
  std::vector<int> sizes_;     // by group; with its number, it tells one state from another
  std::vector<bool> gathers_;  // by task: see gathersManyNumbers
  std::map<std::pair<int, int>, Candidate> candidates_;
  std::unordered_map<TensorId, std::vector<int>> wholeReaders_;
  std::map<std::array<int, 4>, std::string> refusals_;
  std::map<std::pair<int, int>, std::string> cuts_;
};

}  // namespace grouping

SINTER_DECL Grouping::Grouping(Segmentation& segmentation, const std::set<TensorId>& alone)
    : groupOfTask(segmentation.plan.tasks.size()),
      precedence(length(segmentation.plan.tasks)),
      reasons(segmentation.plan.tasks.size()) {
  std::iota(groupOfTask.begin(), groupOfTask.end(), 0);
  grouping::Grouper(*this, segmentation, alone).run();
}

}  // namespace sinter::detail
