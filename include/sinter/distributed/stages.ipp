#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "sinter/distributed/stages.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/dsl/pointwise.hpp"
#include "sinter/kernel/hardware.hpp"
#include "sinter/support/integers.hpp"

namespace sinter::detail::sharded {
namespace staging {

/// `scalars` has the new symbol of each scalar input, by its old number.
SINTER_DECL void renumberScalars(Graph& graph, const std::vector<Expr>& scalars) {
  Rewriter rewrite = Rewriter::ofSymbols([&](const Symbol& symbol) {
    return isVariable(symbol) ? std::nullopt : std::optional(scalars[symbol.number]);
  });
  for (Operation& operation : graph.operations) rewriteScalars(operation, rewrite);
  for (Requirement& requirement : graph.requirements) {
    for (Expr* side : {&requirement.a, &requirement.b}) *side = rewrite(*side);
    for (MessagePart& part : requirement.message) {
      if (part.value) part.value = rewrite(*part.value);
    }
  }
  graph.required.clear();
}

class Cutter {
 public:
  explicit Cutter(const LocalGraph& local)
      : local_(local), graph_(Access::graph(local.fusion)), facts_(graph_.tensors.size()) {}

  RankProgram run(bool mayUpdateEarly) {
    survey();
    std::vector<TensorId> finals = local_.results;
    for (const auto& [input, value] : local_.updates) finals.insert(finals.end(), {input, value});
    int last = 0;
    for (const TensorId tensor : finals) last = std::max(last, facts_[tensor.value].level);
    drafts_.resize(last + 1);
    findCollectives(finals);
    for (const Update& update : local_.updates) {
      const bool isEarly = mayUpdateEarly && onlyCopiesRows(update, finals);
      drafts_[isEarly ? facts_[update.value.value].level : last].updates.push_back(update);
    }
    for (int stage = 0; stage < last; ++stage) fill(stage);
    for (const TensorId tensor : local_.results) compute(tensor, last);
    fill(last);
    RankProgram program = {
        {}, local_.outputs, placeBuffers(), drafts_[last].updates.size() < local_.updates.size()};
    for (int stage = 0; stage <= last; ++stage) {
      program.stages.push_back(build(drafts_[stage], stage == last));
    }
    return program;
  }

 private:
  struct Facts {
    int input = -1;
    const LocalCollective* from = nullptr;
    int level = 0;          // how many collectives must come one after another before it
    double price = 0;       // in bytes moved, of having it in a later stage
    bool readable = false;  // whether an input can stand for it
    bool worthStoring = false;
    int computedIn = -1, visitedIn = -1;
  };
  struct Draft {
    std::vector<TensorId> reads, writes;
    std::vector<Update> updates;
    std::vector<const LocalCollective*> collectives;
  };
  struct Buffer {
    int first = 0, last = 0;  // stages, each with the collectives after it
    std::int64_t offset = 0;
  };

  TensorSpec specOf(TensorId tensor) const {
    return {graph_[tensor].dtype, sizesOf(graph_, tensor)};
  }

  /// A later stage computes an elementwise tensor again, unless storing it moves fewer bytes.
  void survey() {
    for (int input = 0; input < length(local_.inputs); ++input) {
      if (local_.inputs[input]) facts_[local_.inputs[input].value].input = input;
    }
    for (const LocalCollective& each : local_.collectives) facts_[each.result.value].from = &each;
    for (TensorId tensor = {0}; tensor.value < length(facts_); ++tensor.value) {
      Facts& facts = facts_[tensor.value];
      const auto bytes = static_cast<double>(bytesOf(specOf(tensor)));
      if (facts.from != nullptr) facts.level = facts_[facts.from->source.value].level + 1;
      if (facts.from != nullptr || facts.input >= 0) facts.price = bytes;
      for (const TensorId producer : graph_.producers(tensor)) {
        facts.level = std::max(facts.level, facts_[producer.value].level);
        facts.price += facts_[producer.value].price;
      }
      // A gather trusts a checked index, so the check stays in its stage.
      facts.readable = !graph_[tensor].inHook && !checksIndex(graph_, tensor) &&
                       std::ranges::none_of(graph_.visibleAxes(tensor), [&](AxisId axis) {
                         return graph_[axis].expanded.has_value();
                       });
      const OpKind kind = graph_[graph_[tensor].definition].kind;
      facts.worthStoring = facts.readable && (facts.price > 2 * bytes || kind == OpKind::Template ||
                                              kind == OpKind::Reduction);
      if (facts.worthStoring) facts.price = 2 * bytes;
    }
  }

  /// Each that a result needs runs as early as it can, beside all others that can run then.
  void findCollectives(std::vector<TensorId> pending) {
    std::set<TensorId> needed;
    while (!pending.empty()) {
      const TensorId tensor = pending.back();
      pending.pop_back();
      if (!needed.insert(tensor).second) continue;
      if (const LocalCollective* from = facts_[tensor.value].from) pending.push_back(from->source);
      for (const TensorId producer : graph_.producers(tensor)) pending.push_back(producer);
    }
    for (const LocalCollective& each : local_.collectives) {
      if (!needed.contains(each.result)) continue;
      auto& peers = drafts_[facts_[each.source.value].level].collectives;
      peers.insert(std::ranges::upper_bound(peers, each.meshAxis, {}, &LocalCollective::meshAxis),
                   &each);
    }
  }

  /// Whether it replaces some rows of an input whose old contents nothing else needs, as in a cache
  /// of keys. Left to the last stage, that would take a copy of the whole input.
  bool onlyCopiesRows(const Update& update, const std::vector<TensorId>& finals) const {
    const auto isSent = [&](const LocalCollective& each) { return each.source == update.input; };
    if (std::ranges::count(finals, update.input) > 1 ||
        std::ranges::any_of(local_.collectives, isSent)) {
      return false;
    }
    const OpId id = graph_[update.value].definition;
    return graph_[id].kind == OpKind::IndexCopy && graph_[id].operands[0].tensor == update.input &&
           graph_[update.input].uses == std::vector{id};
  }

  /// Finds what `stage` reads and stores for its collectives and its updates.
  void fill(int stage) {
    for (const LocalCollective* collective : drafts_[stage].collectives) {
      if (!buffers_.contains(collective->source)) {
        compute(collective->source, stage);
        store(collective->source, stage);
      }
      buffers_[collective->source].last = stage;
      buffers_[collective->result] = {stage, stage};
    }
    for (const auto& [input, value] : drafts_[stage].updates) {
      compute(input, stage);
      compute(value, stage);
    }
    if (stage + 1 == length(drafts_)) return;
    // Later stages find the new values in the caller's memory.
    for (const auto& [input, value] : drafts_[stage].updates) {
      facts_[value.value].input = facts_[input.value].input;
    }
  }

  void store(TensorId tensor, int stage) {
    buffers_[tensor] = {stage, stage};
    drafts_[stage].writes.push_back(tensor);
  }

  /// Finds what `stage` must read for `wanted`.
  void compute(TensorId wanted, int stage) {
    for (std::vector<TensorId> pending = {wanted}; !pending.empty();) {
      const TensorId tensor = pending.back();
      pending.pop_back();
      Facts& facts = facts_[tensor.value];
      if (std::exchange(facts.visitedIn, stage) == stage) continue;
      const bool isEarlier = facts.computedIn >= 0 && facts.computedIn < stage;
      if (isEarlier && facts.worthStoring && facts.input < 0 && !buffers_.contains(tensor)) {
        store(tensor, facts.computedIn);
      }
      if (facts.input >= 0 || (facts.readable && buffers_.contains(tensor))) {
        if (facts.input < 0) buffers_[tensor].last = stage;
        drafts_[stage].reads.push_back(tensor);
        continue;
      }
      for (const TensorId result : graph_[graph_[tensor].definition].results) {
        int& computedIn = facts_[result.value].computedIn;
        if (computedIn < 0) computedIn = stage;
      }
      for (const TensorId producer : graph_.producers(tensor)) pending.push_back(producer);
    }
  }

  /// Puts each at the lowest offset that no buffer of its time has. Returns the bytes of all.
  std::int64_t placeBuffers() {
    std::multimap<std::int64_t, std::pair<std::int64_t, const Buffer*>> placed;  // with its end
    std::int64_t total = 0;
    for (auto& [tensor, buffer] : buffers_) {
      const std::int64_t bytes = dividedUp(bytesOf(specOf(tensor)), workAlignment) * workAlignment;
      for (const auto& [begin, other] : placed) {
        if (other.second->last < buffer.first || buffer.last < other.second->first) continue;
        if (begin < buffer.offset + bytes) buffer.offset = std::max(buffer.offset, other.first);
      }
      placed.insert({buffer.offset, {buffer.offset + bytes, &buffer}});
      total = std::max(total, buffer.offset + bytes);
    }
    return total;
  }

  Place buffered(TensorId tensor) const { return {specOf(tensor), -1, buffers_.at(tensor).offset}; }

  /// Gives a copy of the local graph the inputs of a stage. A scheduler of the user's thus finds
  /// theirs in the order that it knows. Returns the inputs that stand for `reads`.
  std::map<TensorId, TensorView> addInputs(Stage& stage, const std::vector<TensorId>& reads) const {
    Fusion& fusion = *stage.fusion;
    Graph& graph = Access::graph(fusion);
    graph.inputs.clear();
    std::vector<Expr> scalars(graph_.inputs.size());
    const auto addScalar = [&](int number) {
      const Input& old = graph_.inputs[number];
      scalars[number] = Access::expr(fusion.scalarInput(old.name, old.dtype));
    };
    std::map<TensorId, TensorView> inputs;
    const auto addTensor = [&](TensorId tensor, TensorId namesake, const Place& place) {
      stage.reads.push_back(place);
      inputs[tensor] = fusion.input(graph_.nameOf(namesake), place.spec.dtype, place.spec.sizes);
      for (const OpId use : graph_[tensor].uses) {
        graph.redirect(use, tensor, Access::id(inputs[tensor]));
      }
    };
    std::vector<TensorId> byInput(local_.inputs.size());
    for (const TensorId tensor : reads) {
      if (const int input = facts_[tensor.value].input; input >= 0) byInput[input] = tensor;
    }
    int nextScalar = local_.meshAxisCount();
    for (int input = 0; input < length(byInput); ++input) {
      if (const TensorId tensor = byInput[input]) {
        addTensor(tensor, local_.inputs[input], {specOf(tensor), input});
      } else if (!local_.inputs[input]) {
        stage.reads.push_back({.input = input});
        addScalar(nextScalar++);
      }
    }
    for (const TensorId tensor : reads) {
      if (facts_[tensor.value].input < 0) addTensor(tensor, tensor, buffered(tensor));
    }
    for (int meshAxis = 0; meshAxis < local_.meshAxisCount(); ++meshAxis) addScalar(meshAxis);
    renumberScalars(graph, scalars);
    return inputs;
  }

  Stage build(const Draft& draft, bool isLast) const {
    Stage stage;
    for (const LocalCollective* each : draft.collectives) {
      stage.collectives.push_back({*each, buffered(each->source), buffered(each->result)});
    }
    if (!isLast && draft.writes.empty() && draft.updates.empty()) return stage;
    Fusion& fusion = stage.fusion.emplace(Access::fusion(graph_));
    std::map<TensorId, TensorView> inputs = addInputs(stage, draft.reads);
    const auto valueOf = [&](TensorId tensor) {
      return inputs.contains(tensor) ? copy(inputs[tensor])
                                     : Access::tensor(Access::shared(fusion), tensor);
    };
    for (const TensorId tensor : draft.writes) stage.writes.push_back(buffered(tensor));
    for (const TensorId tensor : isLast ? local_.results : draft.writes) {
      fusion.output(valueOf(tensor));
    }
    for (const auto& [input, value] : draft.updates) fusion.update(inputs[input], valueOf(value));
    Access::graph(fusion).dropDeadUses();
    return stage;
  }

  const LocalGraph& local_;
  const Graph& graph_;
  std::vector<Facts> facts_;  // by tensor, whose ids put producers first
  std::vector<Draft> drafts_;
  std::map<TensorId, Buffer> buffers_;
};

}  // namespace staging

SINTER_DECL RankProgram cutIntoStages(const LocalGraph& local, bool mayUpdateEarly) {
  return staging::Cutter(local).run(mayUpdateEarly);
}

}  // namespace sinter::detail::sharded
