// Draws a hand schedule: a purposeful one around a reference tensor, and then blind changes to it.
#pragma once

#include <algorithm>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/schedule_view.hpp"
#include "sinter/harness/random_nest.hpp"
#include "sinter/lower/lower.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace random_schedule {

SINTER_DECL bool reduces(const TensorView& tensor) {
  return std::ranges::any_of(tensor.loopDomain(),
                             [](const IterDomain& axis) { return axis.isReduction(); });
}

SINTER_DECL bool isIntermediate(const TensorView& tensor) {
  const Graph& graph = Access::graph(tensor);
  return !graph.isInput(Access::id(tensor)) && !graph.isOutput(Access::id(tensor));
}

class ScheduleDrawer {
 public:
  explicit ScheduleDrawer(CaseDraft& draft) : draft_(draft), dice_(draft.dice) {}
  void draw();
  void disturb();

 private:
  /// The names of the live tensors that pass `test`, producers first.
  template <class Test>
  std::vector<int> namesWhere(Test test) {
    std::vector<int> names;
    for (const TensorView& tensor : draft_.fusion().tensors()) {
      if (test(tensor)) names.push_back(draft_.nameOf(tensor));
    }
    return names;
  }
  std::vector<int> reductions();
  int anyTensor();
  std::vector<int> referenceAndSome(int reference, int chance);
  std::optional<std::string> refusal() const;
  bool repair();

  void drawRecipe();
  void drawBulkTiles();
  void drawSwizzledLoops();
  int chooseReference();
  void addCaches(int chance);
  void propagate(int reference);
  void factor(int reduction);
  void finishReductions(const ReferenceNest& nest);
  void vectorize(const ReferenceNest& nest);
  void swizzleTiles();
  void inlineAround(int reference);
  void bufferCircularly();
  void changeBlindly();

  CaseDraft& draft_;
  Dice& dice_;
  std::vector<int> loads_;  // the caches of inputs
};

/// One sibling of each.
SINTER_DECL std::vector<int> ScheduleDrawer::reductions() {
  return namesWhere([](const TensorView& tensor) {
    const Graph& graph = Access::graph(tensor);
    const TensorId id = Access::id(tensor);
    return reduces(tensor) && graph[graph[id].definition].results.front() == id;
  });
}

SINTER_DECL int ScheduleDrawer::anyTensor() {
  std::vector<TensorView> tensors = draft_.fusion().tensors();
  std::erase_if(tensors, [](const TensorView& tensor) { return tensor.operation() == "input"; });
  return tensors.empty() ? 0 : draft_.nameOf(dice_.pick(tensors));
}

SINTER_DECL std::vector<int> ScheduleDrawer::referenceAndSome(int reference, int chance) {
  std::vector<int> names = namesWhere([&](const TensorView& tensor) {
    return tensor.operation() != "input" && dice_.percent(chance);
  });
  names.insert(names.begin(), reference);
  return names;
}

SINTER_DECL std::optional<std::string> ScheduleDrawer::refusal() const {
  try {
    checkSchedule(Access::graph(draft_.fusion()));
  } catch (const ScheduleError& error) {
    return error.what();
  } catch (const std::exception&) {
    throw CaseDraft::Finished();  // NOLINT(hicpp-exception-baseclass)
  }
  return std::nullopt;
}

/// Answers a refusal that mentions memory as a user would: by moving the tensor that it names.
SINTER_DECL bool ScheduleDrawer::repair() {
  for (int round = 0; round < 12; ++round) {
    const std::optional<std::string> message = refusal();
    if (!message) return true;
    const bool wantsShared = message->find("Shared") != std::string::npos;
    if (!wantsShared && message->find("Global") == std::string::npos) return false;
    const std::string_view named = std::string_view(*message).substr(message->find('`') + 1);
    const std::vector<int> culprits = namesWhere([&](const TensorView& tensor) {
      return named.starts_with(tensor.name() + "`") && tensor.memoryType() != MemoryType::Global;
    });
    if (culprits.empty()) return false;
    const bool isLocal = draft_.tensor(culprits.front()).memoryType() == MemoryType::Local;
    const MemoryType next = isLocal && wantsShared ? MemoryType::Shared : MemoryType::Global;
    if (!draft_.add({"setMemoryType", {culprits.front()}, {numberOf(next)}})) return false;
  }
  return false;
}

/// A late tensor with as many real axes as any.
SINTER_DECL int ScheduleDrawer::chooseReference() {
  TensorView best;
  std::int64_t most = -1;
  for (const TensorView& tensor : draft_.fusion().tensors()) {
    if (tensor.operation() == "input" || tensor.nDims() == 0) continue;
    const auto real = std::ranges::count_if(
        tensor.loopDomain(), [](const IterDomain& axis) { return !axis.isBroadcast(); });
    const bool endsPath = tensor.consumers().empty();
    if (real < most && !(endsPath && dice_.percent(30))) continue;
    most = real;
    best = tensor;
  }
  return most < 0 ? -1 : draft_.nameOf(best);
}

SINTER_DECL void ScheduleDrawer::addCaches(int chance) {
  loads_.clear();
  for (const TensorView& input : draft_.fusion().inputs()) {
    if (!dice_.percent(chance)) continue;
    if (const auto cache = draft_.add({"cacheAfter", {draft_.nameOf(input)}}))
      loads_.push_back(*cache);
  }
  for (const TensorView& output : draft_.fusion().outputs()) {
    if (!dice_.percent(reduces(output) ? 70 : chance)) continue;
    draft_.add({output.consumers().empty() ? "cacheBefore" : "cacheFork", {draft_.nameOf(output)}});
  }
  if (dice_.percent(8)) {
    std::vector<int> names =
        namesWhere([](const TensorView& tensor) { return tensor.operation() == "input"; });
    names.insert(names.begin(), anyTensor());
    draft_.add({"recompute", names});
  }
  if (!dice_.percent(20)) return;
  const int name = anyTensor();
  std::vector<TensorView> users;
  for (const TensorView& tensor : draft_.fusion().tensors()) {
    const auto isIt = [&](const TensorView& other) { return other.sameAs(draft_.tensor(name)); };
    if (std::ranges::any_of(tensor.producers(), isIt)) users.push_back(tensor);
  }
  if (users.empty() || dice_.percent(30)) {
    draft_.add({dice_.pick({"cacheAfter", "cacheBefore"}), {name}});
  } else {
    draft_.add({"cacheAfter for some", {name, draft_.nameOf(dice_.pick(users))}});
  }
}

SINTER_DECL void ScheduleDrawer::propagate(int reference) {
  const int dims = draft_.tensor(reference).nDims();
  const int position = dice_.percent(90) ? -1 : dice_.below(dims + 1);
  const int kind = dice_.weighted({45, 47, 8});
  if (kind < 2 &&
      draft_.add(
          {kind == 0 ? "propagateTransforms" : "TransformPropagator", {reference}, {position}})) {
    return;
  }
  // A selector may also get round a tensor that cannot follow.
  for (const int chance : {97, 80, 60}) {
    if (draft_.add({"SetSelector", referenceAndSome(reference, chance)})) return;
  }
}

/// Moves the serial part of a reduction to a first stage, in one step or several.
SINTER_DECL void ScheduleDrawer::factor(int reduction) {
  const auto axesWhere = [&](auto test) {
    std::vector<std::int64_t> axes;
    const TensorView tensor = draft_.tensor(reduction);
    for (int axis = 0; axis < tensor.nDims(); ++axis) {
      if (tensor.axis(axis).isReduction() && test(tensor.axis(axis).parallelType())) {
        axes.push_back(axis);
      }
    }
    return axes;
  };
  const auto isSerial = [](ParallelType type) { return !isLaunched(type); };
  const bool isGrid = !axesWhere(isBlock).empty();
  if (!dice_.percent(isGrid ? 99 : 75)) return;
  if (const auto serial = axesWhere(isSerial); serial.size() > 1 && dice_.percent(40)) {
    draft_.add({"rFactor", {reduction}, {dice_.pick(serial)}});
  }
  draft_.add({"rFactor", {reduction}, axesWhere(isSerial)});
  if (isGrid && dice_.percent(25)) draft_.add({"rFactor", {reduction}, axesWhere(isThread)});
}

SINTER_DECL void ScheduleDrawer::finishReductions(const ReferenceNest& nest) {
  for (const int reduction : reductions()) {
    const TensorView tensor = draft_.tensor(reduction);
    const int group = tensor.nDims() == nest.dims() ? nest.placeOf(ParallelType::Group) : -1;
    const int blocks = tensor.nDims() == nest.dims() ? nest.placeOf(ParallelType::BIDx) : -1;
    if (nest.isClustered() && blocks >= 0) draft_.add({"cluster", {reduction}, {blocks}});
    if (group >= 0)
      draft_.add({"parallelize", {reduction}, {group, numberOf(ParallelType::Group)}});
    factor(reduction);
  }
}

SINTER_DECL void ScheduleDrawer::vectorize(const ReferenceNest& nest) {
  if (nest.placeOf(ParallelType::Vectorize) < 0) return;
  const std::vector<int> copies = namesWhere([&](const TensorView& tensor) {
    if (tensor.operation() != "copy" || tensor.nDims() < nest.dims() || tensor.rank() == 0)
      return false;
    const bool touchesGlobal = tensor.memoryType() == MemoryType::Global ||
                               tensor.producers().front().memoryType() == MemoryType::Global;
    const auto isBroadcast = [](const IterDomain& axis) { return axis.isBroadcast(); };
    const bool isFull = std::ranges::none_of(tensor.logicalDomain(), isBroadcast);
    return touchesGlobal && dice_.percent(isFull ? 90 : 10);
  });
  const bool isDense = std::ranges::all_of(
      draft_.drawn().inputs, [](const auto& input) { return input.tensor.strides.empty(); });
  for (const int copy : copies) {
    if (!draft_.add({"parallelize", {copy}, {-1, numberOf(ParallelType::Vectorize)}})) continue;
    const std::int64_t lanes = draft_.valueOf(draft_.tensor(copy).axis(-1).extent());
    const bool suits = isDense && lanes > 0 && draft_.sizesOf(copy).back() % lanes == 0;
    if (dice_.percent(suits ? 15 : 93)) draft_.add({"ragged vectors", {copy}});
  }
}

SINTER_DECL void ScheduleDrawer::swizzleTiles() {
  const std::vector<int> tiles = namesWhere([](const TensorView& tensor) {
    return tensor.nDims() == 4 && tensor.operation() != "input";
  });
  for (int count = tiles.empty() ? 0 : dice_.between(2, 5); count > 0; --count) {
    const int tile = dice_.pick(tiles);
    const bool isData = isIntermediate(draft_.tensor(tile)) && dice_.percent(65);
    const int type = dice_.below(4);
    const int x = dice_.percent(80) ? 2 : 3;
    if (!draft_.add({"swizzle", {tile}, {type, x, 5 - x, isData ? 0 : 1}})) continue;
    if (dice_.percent(85)) draft_.add({"setMemoryType", {tile}, {numberOf(MemoryType::Shared)}});
    if (draft_.tensor(tile).axis(2).parallelType() == ParallelType::TIDy && dice_.percent(50)) {
      draft_.add({"parallelize", {tile}, {2, numberOf(ParallelType::TIDx)}});
      draft_.add({"parallelize", {tile}, {3, numberOf(ParallelType::TIDy)}});
    }
  }
}

SINTER_DECL void ScheduleDrawer::inlineAround(int reference) {
  const int dims = draft_.tensor(reference).nDims();
  const int position = dice_.percent(45) ? -1 : dice_.between(std::min(dims, 1), dims);
  const int mode = dice_.below(3);
  const std::vector<TensorView> outputs = draft_.fusion().outputs();
  bool isDone = false;
  switch (dice_.weighted({26, 13, 15, 22, 9, 9, 6})) {
    case 0:
      break;
    case 1:
      isDone = draft_.add({"inlineAllAt", {reference}, {position, dice_.percent(70)}}).has_value();
      break;
    case 2:
      isDone = draft_.add({"InlinePropagator", {reference}, {position, mode}}).has_value();
      break;
    case 3:
      for (const TensorView& input : draft_.fusion().inputs()) {
        const TensorView output = dice_.pick(outputs);
        const int at = position > output.nDims() ? -1 : position;
        if (draft_.add({"computeAt", {draft_.nameOf(input), draft_.nameOf(output)}, {at, mode}})) {
          isDone = true;
        }
      }
      break;
    case 4:
      isDone = draft_.add({"inlineSelectedAt", referenceAndSome(reference, 85), {position, 1}})
                   .has_value();
      break;
    case 5:
      isDone = draft_.add({"inlineMost of some", referenceAndSome(reference, 85)}).has_value();
      break;
    default:
      for (const int name : namesWhere(isIntermediate)) {
        const int own = draft_.tensor(name).nDims();
        draft_.add({"inlineAt", {name}, {dice_.percent(60) ? own : dice_.below(own + 1), 1}});
      }
      isDone = true;
  }
  if (!isDone) draft_.add({"inlineMost"});
}

SINTER_DECL void ScheduleDrawer::bufferCircularly() {
  const int stages = dice_.pick({2, 2, 3, 4});
  for (const int load : loads_) {
    if (!dice_.percent(70) || !draft_.add({"circularBuffer", {load}, {stages}})) continue;
    if (dice_.percent(60)) draft_.add({"setMemoryType", {load}, {numberOf(MemoryType::Shared)}});
  }
}

SINTER_DECL void ScheduleDrawer::drawRecipe() {
  if (const std::vector<int> found = reductions(); found.size() > 1 && dice_.percent(60)) {
    draft_.add({"groupReductions", found});
  }
  addCaches(dice_.pick({0, 50, 100, 100}));
  const std::vector<int> reduced = reductions();
  const int reference = reduced.empty() ? chooseReference() : reduced.front();
  if (reference < 0) return;

  ReferenceNest nest(draft_, reference);
  const int style = reduced.empty() ? dice_.weighted({33, 45, 22}) : dice_.weighted({0, 0, 12, 88});
  if (style == 0) nest.drawFlat();
  if (style == 1) nest.drawTiled();
  if (style == 2) nest.drawFree();
  if (style == 3) nest.drawReduction(!persistentBuffers(draft_.fusion()).empty());
  propagate(reference);
  nest.bind();
  std::vector<std::int64_t> types;
  for (std::int64_t type = 1; type <= numberOf(ParallelType::Unswitch); ++type) {
    if (type != numberOf(ParallelType::Vectorize)) types.push_back(type);
  }
  if (dice_.percent(50)) types.clear();
  draft_.add({"parallelizeAllLike", {reference}, types});
  vectorize(nest);
  finishReductions(nest);

  if (style == 1 && dice_.percent(90)) {
    swizzleTiles();
    draft_.add({"inlineAllAt", {reference}, {dice_.pick({2, 2, 1}), 1}});
  } else if (const int group = nest.placeOf(ParallelType::Group); group >= 0 && dice_.percent(85)) {
    // What comes before and after a grouped reduction cannot share its Group loop.
    draft_.add({"inlineAllAt", {reference}, {group, 1}});
  } else if (dice_.percent(95)) {
    inlineAround(reference);
  }
  if (dice_.percent(22)) bufferCircularly();
  for (const int load : loads_) {
    const bool isShared = draft_.tensor(load).memoryType() == MemoryType::Shared;
    if (!dice_.percent(isShared ? 30 : 2)) continue;
    draft_.add({"setMemoryType", {load}, {numberOf(MemoryType::Shared)}});
    draft_.add({"asynchronous copy", {load}});
  }
}

/// Inlining hands a Loop swizzle to tensors that could not ask for it, such as reductions.
SINTER_DECL void ScheduleDrawer::drawSwizzledLoops() {
  addCaches(dice_.pick({50, 100}));
  const std::vector<int> reduced = reductions();
  const int reference = reduced.empty() ? chooseReference() : reduced.front();
  if (reference < 0) return;
  ReferenceNest nest(draft_, reference);
  nest.drawSquare();
  propagate(reference);
  const std::int64_t type = dice_.below(4);
  const std::int64_t x = dice_.pick({-2, -1});
  for (const int name : referenceAndSome(reference, 40)) {
    draft_.add({"swizzle", {name}, {type, x, -3 - x, numberOf(SwizzleMode::Loop)}});
  }
  nest.bind();
  draft_.add({"parallelizeAllLike", {reference}});
  for (const int name : namesWhere(isIntermediate)) {
    if (dice_.percent(30)) draft_.add({"setMemoryType", {name}, {numberOf(MemoryType::Shared)}});
  }
  inlineAround(reference);
  if (dice_.percent(22)) bufferCircularly();
}

/// Runs of the inputs arrive in bulk, and threads then share out each run.
SINTER_DECL void ScheduleDrawer::drawBulkTiles() {
  addCaches(100);
  const int reference = chooseReference();
  if (reference < 0) return;
  const auto dimsOf = [&](int name) { return draft_.tensor(name).nDims(); };
  if (dimsOf(reference) > 1 && dice_.percent(40)) draft_.add({"merge", {reference}, {-2, -1}});
  if (dice_.percent(50)) draft_.add({"split", {reference}, {-1, dice_.between(3, 70), 0}});
  propagate(reference);
  if (dimsOf(reference) > 1 && dice_.percent(50)) {
    draft_.add({"parallelize", {reference}, {0, numberOf(ParallelType::BIDx)}});
    draft_.add({"parallelizeAllLike", {reference}});
  }
  const int threads = dice_.pick({1, 5, 32});
  for (const int name :
       namesWhere([](const TensorView& tensor) { return tensor.operation() != "input"; })) {
    if (contains(loads_, name)) {
      draft_.add({"setMemoryType", {name}, {numberOf(MemoryType::Shared)}});
      draft_.add({"parallelize", {name}, {-1, numberOf(ParallelType::Bulk)}});
    } else if (draft_.add({"split", {name}, {-1, threads, 0}})) {
      draft_.add({"parallelize", {name}, {-1, numberOf(ParallelType::TIDx)}});
    }
  }
  draft_.add({"inlineMost"});
}

SINTER_DECL void ScheduleDrawer::changeBlindly() {
  const int name = anyTensor();
  const TensorView tensor = draft_.tensor(name);
  const int dims = tensor.nDims();
  if (dims == 0) return;
  const int frozen = std::max(tensor.computeAtPosition(), tensor.maxProducerPosition());
  const int axis = dice_.between(std::min(frozen, dims - 1), dims - 1);
  const int other = dice_.between(std::min(frozen, dims - 1), dims - 1);
  switch (dice_.weighted({16, 10, 10, 5, 18, 14, 8, 8, 4, 4, 3})) {
    case 0:
      draft_.add({"split", {name}, {axis, dice_.between(1, 5), dice_.percent(25)}});
      break;
    case 1:
      draft_.add({"merge", {name}, {axis, other}});
      break;
    case 2:
      draft_.add({"reorder", {name}, {axis, other}});
      break;
    case 3:
      draft_.add({"swizzle", {name}, {dice_.below(4), axis, other, dice_.below(2)}});
      break;
    case 4:
      if (const int any = dice_.below(dims); draft_.valueOf(tensor.axis(any).extent()) <= 8) {
        draft_.add({"parallelize", {name}, {any, dice_.below(numberOf(ParallelType::Group) + 1)}});
      }
      break;
    case 5:
      draft_.add({"setMemoryType", {name}, {dice_.weighted({1, 6, 3})}});
      break;
    case 6:
      draft_.add({"inlineAt", {name}, {dice_.below(dims + 1), dice_.percent(50)}});
      break;
    case 7:
      draft_.add({"computeAt", {name, anyTensor()}, {dice_.between(-1, 3), dice_.below(3)}});
      break;
    case 8:
      draft_.add({"rFactor", {name}, {axis}});
      break;
    case 9:
      draft_.add({dice_.pick({"cacheAfter", "cacheBefore", "cacheFork"}), {name}});
      break;
    default:
      draft_.add({"TransformPropagator", {name}, {dice_.below(dims + 1)}});
  }
}

SINTER_DECL void ScheduleDrawer::draw() {
  // Most refused schedules are drawn again, since only an accepted one can give a wrong value.
  const int defined = draft_.stepCount();
  bool isAccepted = false;
  for (int tries = dice_.pick({1, 2, 3, 3}); tries > 0 && !isAccepted; --tries) {
    draft_.rewind(defined);
    if (dice_.percent(5)) {
      drawBulkTiles();
    } else if (dice_.percent(10)) {
      drawSwizzledLoops();
    } else if (dice_.percent(92)) {
      drawRecipe();
    } else {
      for (int count = dice_.between(5, 25); count > 0; --count) changeBlindly();
    }
    isAccepted = repair();
  }
  if (isAccepted) disturb();
}

SINTER_DECL void ScheduleDrawer::disturb() {
  for (int rounds = repair() ? dice_.pick({0, 0, 1, 2, 4}) : 0; rounds > 0; --rounds) {
    const int before = draft_.stepCount();
    for (int count = dice_.between(1, 3); count > 0; --count) changeBlindly();
    if (repair()) continue;
    if (dice_.percent(10)) return;
    draft_.rewind(before);
  }
}

}  // namespace random_schedule

SINTER_DECL void drawSchedule(CaseDraft& draft) { random_schedule::ScheduleDrawer(draft).draw(); }

SINTER_DECL void disturbSchedule(CaseDraft& draft) {
  random_schedule::ScheduleDrawer(draft).disturb();
}

}  // namespace sinter::detail
