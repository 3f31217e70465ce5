#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "sinter/segment/custom_launch.hpp"
#include "sinter/segment/slices.hpp"
#include "sinter/segment/tasks.hpp"
#include "sinter/segment/working_graph.hpp"

namespace sinter::detail {
namespace task_planning {

/// Beyond these, further stores of a tensor become tasks of their own.
inline constexpr int mostStores = 8;
inline constexpr int mostCatStores = 2;

/// A store that waits for the walk to reach its tensor.
struct Wish {
  Place place;
  std::vector<Expr> box;
  std::vector<int> rosters = {};  // to which the tasks that fulfil it are added
  bool overwritten = false;       // by a scatter, later
};

/// The distinct (task, index) pairs at which a tensor is wanted, as far as they are counted.
struct Demand {
  int first = -1;
  bool many = false;

  bool any() const { return first >= 0; }
  void add(const Demand& other) {
    many = many || other.many || (any() && other.any() && first != other.first);
    if (!any()) first = other.first;
  }
};

/// Walks from the results to the inputs, so that all uses of a tensor are known when it is reached.
/// Tasks are made in that order, and turned round at the end.
class Planner {
 public:
  Planner(Tasks& plan, const Graph& graph, const Survey& survey, Storages& storages,
          const Budget& budget, Facts& facts, OldValues oldValues)
      : plan_(plan),
        graph_(graph),
        survey_(survey),
        storages_(storages),
        budget_(budget),
        facts_(facts),
        sparing_(oldValues == OldValues::Spared) {}

  void run(const std::vector<Delivery>& deliveries) {
    for (const Delivery& delivery : deliveries) {
      const std::vector<Expr>& box = storages_[delivery.storage].extents;
      wishes_[delivery.value.value].push_back(
          {{delivery.storage, std::vector<Expr>(box.size())}, box});
    }
    for (int place = length(survey_.order) - 1; place >= 0; --place) visit(survey_.order[place]);
    finish();
  }

 private:
  void visit(TensorId tensor) {
    if (graph_.isInput(tensor)) return visitInput(tensor);
    const Operation& operation = graph_[graph_[tensor].definition];
    if (operation.kind == OpKind::Reduction) {
      if (tensor == operation.results[0]) visitReduction(operation);
    } else if (operation.kind == OpKind::Custom) {
      if (tensor == operation.results[0]) visitCustom(operation);
    } else if (operation.kind == OpKind::Template) {
      visitTemplate(tensor, operation);
    } else if (isPacking(graph_, tensor) && isPackedCat(operation)) {
      assemble(tensor);
      wishes_[operation.operands[0].tensor.value] = wishes_[tensor.value];
    } else if (operation.kind == OpKind::IndexCopy) {
      visitIndexCopy(tensor, operation);
    } else if (isCat(operation) && isWorthAssembling(tensor, operation)) {
      visitCat(tensor, operation);
    } else {
      visitValue(tensor, operation);
    }
  }

  void visitInput(TensorId input) {
    std::erase_if(wishes_[input.value], [&](const Wish& wish) {
      const Residence& storage = storages_[wish.place.storage];
      return storage.contents == input && storage.extents == wish.box;
    });
    spill(input, 0);
  }

  void visitValue(TensorId tensor, const Operation& operation) {
    spill(tensor, mostStores);
    const bool kept = shouldKeep(tensor);
    Demand demand = kept ? Demand{} : demands_[tensor.value];
    if (kept || !wishes_[tensor.value].empty()) {
      const int task = addTask({.tensor = tensor, .extents = storedExtents(graph_, tensor)});
      fulfil(task, tensor, kept);
      demand.add(freshDemand());
    }
    passOn(tensor, operation, demand);
  }

  void visitReduction(const Operation& operation) {
    for (const TensorId result : operation.results) spill(result, mostStores);
    Task reduction{.kind = Task::Kind::Reduction, .tensor = operation.results[0]};
    for (const AxisId id : graph_[reduction.tensor].root) {
      const Axis& axis = graph_[id];
      reduction.extents.push_back(axis.isReduction() ? axis.size() : axis.extent);
    }
    const int task = addTask(std::move(reduction));
    for (const TensorId result : operation.results) {
      fulfil(task, result, demands_[result.value].any());
    }
    passOn(operation.results[0], operation, freshDemand());
  }

  /// Only its first result can have an epilogue. The others are read from memory.
  void visitTemplate(TensorId first, const Operation& operation) {
    if (first != operation.results[0]) return;
    for (const TensorId result : operation.results) {
      spill(result, mostStores);
      if (result != first && demands_[result.value].any()) assemble(result);
    }
    std::vector<Expr> extents = storedExtents(graph_, first);
    std::ranges::replace(extents, Expr(0), Expr(1));
    const int task = addTask({.kind = Task::Kind::Template, .tensor = first, .extents = extents});
    for (const TensorId result : operation.results) {
      fulfil(task, result, result == first && demands_[result.value].any());
    }
    passOn(first, operation, freshDemand());
  }

  /// Such a cat has no other user.
  bool isPackedCat(const Operation& packing) const {
    const OpId source = graph_[packing.operands[0].tensor].definition;
    return source && isCat(graph_[source]) &&
           storedExtents(graph_, graph_[source].results[0]) ==
               storedExtents(graph_, packing.results[0]);
  }

  void visitCat(TensorId cat, const Operation& operation) {
    spill(cat, mostCatStores);
    if (shouldKeep(cat)) {
      assemble(cat);
    } else {
      passOn(cat, operation, demands_[cat.value]);
    }
    for (Wish wish : wishes_[cat.value]) {
      for (const Operand& piece : operation.operands) {
        if (!piece.tensor) continue;
        wish.box[operation.axis] = graph_.shape(piece.tensor)[operation.axis];
        wishes_[piece.tensor.value].push_back(wish);
        Expr& start = wish.place.origin[operation.axis];
        start = abbreviated(start + wish.box[operation.axis]);
      }
    }
  }

  void visitIndexCopy(TensorId result, const Operation& operation) {
    std::vector<Wish>& wishes = wishes_[result.value];
    spill(result, 1);
    if (!wishes.empty() && demands_[result.value].any() && !canBeHome(result, wishes[0])) {
      spill(result, 0);
    }
    if (demands_[result.value].any()) assemble(result);
    Wish wish = wishes.at(0);
    const TensorId indices = operation.operands[2].tensor;
    Task scatter{.kind = Task::Kind::Scatter, .tensor = result, .extents = wish.box};
    scatter.extents[operation.axis] = graph_.shape(indices)[0];
    const int task = addTask(std::move(scatter));
    addStore(task, result, wish);
    const TensorId rows = operation.operands[1].tensor;
    demands_[rows.value].add(freshDemand());
    demands_[indices.value].add(freshDemand());
    const TensorId old = storages_[wish.place.storage].contents;
    if (sparing_ && old && contains(graph_.ancestry({rows}), old)) setAside_[rows.value] = true;

    wish.rosters = {addRoster()};
    wish.overwritten = true;
    waits_.emplace_back(task, wish.rosters[0]);
    wishes_[operation.operands[0].tensor.value].push_back(std::move(wish));
  }

  /// Each mutated tensor is first written to where its new value is to lie.
  void visitCustom(const Operation& operation) {
    const int reads = operation.custom->reads;
    std::vector<std::optional<Wish>> homes;
    for (const TensorId result : operation.results) homes.push_back(takeDenseHome(result));
    const int task = addTask({.kind = Task::Kind::Custom, .tensor = operation.results[0]});
    const int roster = addRoster();
    waits_.emplace_back(task, roster);
    std::vector<Store>& pointers = plan_.tasks[task].pointers;
    for (int place = 0; place < reads; ++place) {
      const TensorId read = operation.operands[place].tensor;
      pointers.push_back(read ? denseRead(beforeReshapes(graph_, read), roster) : Store{});
    }
    for (int place = 0; place < length(homes); ++place) {
      const std::optional<Wish>& home = homes[place];
      const TensorId result = operation.results[place];
      pointers.push_back(home ? Store{result, home->place} : Store{});
      if (!home) continue;
      addStore(task, result, *home);
      if (demands_[result.value].any()) plan_.kept[result] = {home->place, true, true, {task}};
      wishes_[operation.operands[reads + place].tensor.value].push_back(
          {home->place, home->box, {roster}, true});
    }
  }

  /// Turns the other wishes into readers of the one returned. An empty tensor needs none.
  std::optional<Wish> takeDenseHome(TensorId result) {
    if (contains(graph_.shape(result), Expr(0))) return std::nullopt;
    std::vector<Wish>& wishes = wishes_[result.value];
    const int place = denseWish(result, wishes.size() == 1 && !demands_[result.value].any());
    Wish home = std::move(wishes[place]);
    wishes.erase(wishes.begin() + place);
    spill(result, 0);
    return home;
  }

  Store denseRead(TensorId tensor, int roster) {
    const std::optional<Layout>& own = graph_[tensor].layout;
    if (own && suitsCustomKernel(facts_, *own, graph_.shape(tensor), graph_[tensor].dtype)) {
      return {tensor, {}};
    }
    const int place = denseWish(tensor, false);
    Wish& wish = wishes_[tensor.value][place];
    wish.rosters.push_back(roster);
    return {tensor, wish.place};
  }

  /// The place among the tensor's wishes of one that suits a user's kernel, which is added if need
  /// be.
  int denseWish(TensorId tensor, bool mayBeOverwritten) {
    std::vector<Wish>& wishes = wishes_[tensor.value];
    const std::vector<Expr> shape = graph_.shape(tensor);
    const auto same = [&](const Expr& a, const Expr& b) { return facts_.holds(equal(a, b)); };
    for (int place = 0; place < length(wishes); ++place) {
      const Wish& wish = wishes[place];
      if ((mayBeOverwritten || !wish.overwritten) && std::ranges::equal(shape, wish.box, same) &&
          claimForCustomKernel(facts_, storages_[wish.place.storage], wish.place.origin, shape)) {
        return place;
      }
    }
    const int storage = storages_.addIntermediate(graph_[tensor].name, graph_[tensor].dtype, shape);
    storages_[storage].layOutRowMajor();
    wishes.push_back({{storage, std::vector<Expr>(shape.size())}, shape});
    return length(wishes) - 1;
  }

  bool isWorthAssembling(TensorId cat, const Operation& operation) {
    if (length(operation.operands) > mostPiecesSelected) return true;
    if (wishes_[cat.value].empty() && !shouldKeep(cat)) return false;
    const std::optional<std::string> why = whyNotWriteSlices(graph_, survey_, cat, facts_);
    if (why) plan_.notes.push_back(*why);
    return !why;
  }

  bool shouldKeep(TensorId tensor) {
    const Demand& demand = demands_[tensor.value];
    if (!demand.any()) return false;
    const Survey::Keeping keeping = survey_.keeping[tensor.value];
    if (keeping == Survey::Keeping::Always) return true;
    if (graph_[tensor].inHook) return false;
    if (sparing_ && sparesOldValues(tensor)) return true;
    if (demand.many || !wishes_[tensor.value].empty()) return keeping != Survey::Keeping::Never;
    return !isAlias(graph_, tensor) && work_[origins_[demand.first]] >= budget_.operations;
  }

  bool overwrites(const Wish& wish) const {
    return !storages_[wish.place.storage].overlapped.empty();
  }

  static bool isSingle(const std::vector<Expr>& extents) {
    return std::ranges::all_of(extents, [](const Expr& extent) { return extent == 1; });
  }

  /// Whether its users would otherwise compute it again, perhaps from what has been overwritten.
  bool sparesOldValues(TensorId tensor) const {
    const auto isHome = [&](const Wish& wish) {
      return overwrites(wish) && canBeHome(tensor, wish);
    };
    if (setAside_[tensor.value] || std::ranges::any_of(wishes_[tensor.value], isHome)) return true;
    return feedsMany_[tensor.value] && survey_.reduction[tensor.value] &&
           !isAlias(graph_, tensor) && isSingle(storedExtents(graph_, tensor));
  }

  /// Leaves at most `most` wishes, all for the tensor's own extents; the rest read it as a user.
  void spill(TensorId tensor, int most) {
    std::vector<Wish> own;
    for (Wish& wish : std::exchange(wishes_[tensor.value], {})) {
      // Every thread may read a single number, so no kernel that does can overwrite it.
      const bool waits = sparing_ && most == mostStores && overwrites(wish) && isSingle(wish.box);
      if (!waits && length(own) < most && hasExtents(tensor, wish.box)) {
        own.push_back(std::move(wish));
        continue;
      }
      addStore(addTask({.tensor = tensor, .extents = wish.box, .waitsForReaders = waits}), tensor,
               wish);
      demands_[tensor.value].add(freshDemand());
    }
    wishes_[tensor.value] = std::move(own);
  }

  bool hasExtents(TensorId tensor, const std::vector<Expr>& box) {
    return std::ranges::equal(
        storedExtents(graph_, tensor), box,
        [&](const Expr& a, const Expr& b) { return a == b || facts_.holds(equal(a, b)); });
  }

  bool canBeHome(TensorId tensor, const Wish& wish) const {
    const DataType type = storages_[wish.place.storage].dtype;
    return !wish.overwritten && type == homeType(tensor);
  }

  DataType homeType(TensorId tensor) const {
    return survey_.exact[tensor.value] ? graph_[tensor].dtype : DataType::Float32;
  }

  /// Makes `tensor` a kept one. Returns the wish that is its home, if any is.
  Wish* keep(TensorId tensor) {
    Kept& kept = plan_.kept[tensor];
    for (Wish& wish : wishes_[tensor.value]) {
      if (!canBeHome(tensor, wish)) continue;
      kept = {.home = wish.place, .stored = true};
      return &wish;
    }
    const std::vector<Expr> extents = storedExtents(graph_, tensor);
    kept.home = {storages_.addIntermediate(graph_[tensor].name, homeType(tensor), extents),
                 std::vector<Expr>(extents.size())};
    if (isPacking(graph_, tensor)) {
      storages_[kept.home.storage].layOutPacked(graph_[graph_[tensor].definition].axis);
    }
    return nullptr;
  }

  void assemble(TensorId tensor) {
    Wish* home = keep(tensor);
    Kept& kept = plan_.kept[tensor];
    if (home == nullptr) {
      home = &wishes_[tensor.value].emplace_back(Wish{kept.home, storedExtents(graph_, tensor)});
    }
    kept.stored = kept.assembled = true;
    home->rosters.push_back(addRoster());
    assemblies_.emplace_back(tensor, home->rosters.back());
  }

  void fulfil(int task, TensorId tensor, bool kept) {
    if (kept) {
      keep(tensor);
      plan_.kept[tensor].writers = {task};
      plan_.tasks[task].defines.push_back(tensor);
    }
    for (const Wish& wish : wishes_[tensor.value]) addStore(task, tensor, wish);
  }

  int addTask(Task task) {
    plan_.tasks.push_back(std::move(task));
    return length(plan_.tasks) - 1;
  }

  void addStore(int task, TensorId tensor, const Wish& wish) {
    plan_.tasks[task].stores.push_back({tensor, wish.place});
    for (const int roster : wish.rosters) rosters_[roster].push_back(task);
  }

  int addRoster() {
    rosters_.emplace_back();
    return length(rosters_) - 1;
  }

  Demand freshDemand() {
    origins_.push_back(length(work_));
    work_.push_back(0);
    return {.first = length(origins_) - 1};
  }

  void passOn(TensorId tensor, const Operation& operation, const Demand& demand) {
    if (!demand.any()) return;
    if (!isAlias(graph_, tensor)) ++work_[origins_[demand.first]];
    const bool feedsMany = sparing_ && (!isSingle(storedExtents(graph_, tensor)) ||
                                        (isAlias(graph_, tensor) && feedsMany_[tensor.value]));
    for (int place = 0; place < length(operation.operands); ++place) {
      const TensorId operand = operation.operands[place].tensor;
      if (!operand) continue;
      if (feedsMany) feedsMany_[operand.value] = true;
      demands_[operand.value].add({through(demand.first, tensor, place), demand.many});
    }
  }

  /// Names the index of an operand, given the name of the result's.
  int through(int index, TensorId result, int place) {
    const TensorNode& node = graph_[result];
    const Operation& operation = graph_[node.definition];
    std::vector<int> path;
    bool same = length(operation.operands[place].axes) == length(node.root);
    bool paired = operation.kind != OpKind::View && node.root == node.logical;
    for (const AxisSource& source : operation.operands[place].axes) {
      same = same && source.root == length(path);
      paired = paired && source.isPaired();
      path.push_back(source.root);
    }
    if (paired && same) return index;
    if (!paired) path = {-1, result.value, place};
    const auto [entry, isNew] = paths_.emplace(std::pair(index, path), length(origins_));
    if (isNew) origins_.push_back(origins_[index]);
    return entry->second;
  }

  void finish() {
    for (const auto& [task, roster] : waits_) plan_.tasks[task].after = rosters_[roster];
    for (const auto& [tensor, roster] : assemblies_) plan_.kept[tensor].writers = rosters_[roster];
    const auto turn = [&](std::vector<int>& tasks) {
      for (int& task : tasks) task = length(plan_.tasks) - 1 - task;
    };
    std::ranges::reverse(plan_.tasks);
    for (Task& task : plan_.tasks) turn(task.after);
    for (auto& [tensor, kept] : plan_.kept) turn(kept.writers);
  }

  Tasks& plan_;
  const Graph& graph_;
  const Survey& survey_;
  Storages& storages_;
  const Budget& budget_;
  Facts& facts_;
  bool sparing_;
  std::vector<bool> feedsMany_ = std::vector<bool>(graph_.tensors.size());  // elements
  // Rows that follow from the tensor into which they are scattered.
  std::vector<bool> setAside_ = std::vector<bool>(graph_.tensors.size());
  std::vector<std::vector<Wish>> wishes_ = std::vector<std::vector<Wish>>(graph_.tensors.size());
  std::vector<Demand> demands_ = std::vector<Demand>(graph_.tensors.size());
  std::map<std::pair<int, std::vector<int>>, int> paths_;
  std::vector<int> origins_;  // by name of an index: the entry of `work_` for its task
  std::vector<int> work_;
  std::vector<std::vector<int>> rosters_;
  std::vector<std::pair<int, int>> waits_;            // a task, and the roster that it waits for
  std::vector<std::pair<TensorId, int>> assemblies_;  // a tensor, and the roster of its writers
};

}  // namespace task_planning

SINTER_DECL Tasks::Tasks(const Graph& graph, const std::vector<Delivery>& deliveries,
                         Storages& storages, const Budget& budget, Facts& facts,
                         OldValues oldValues) {
  const Survey survey(graph, deliveries, budget);
  task_planning::Planner(*this, graph, survey, storages, budget, facts, oldValues).run(deliveries);
}

}  // namespace sinter::detail
