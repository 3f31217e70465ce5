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

class Cutter {
 public:
  explicit Cutter(const LocalGraph& local)
      : local_(local), graph_(Access::graph(local.fusion)), facts_(graph_.tensors.size()) {}

  RankProgram run() {
    survey();
    std::vector<TensorId> finals = local_.results;
    for (const auto& [input, value] : local_.updates) finals.insert(finals.end(), {input, value});
    int last = 0;
    for (const TensorId tensor : finals) last = std::max(last, facts_[tensor.value].level);
    drafts_.resize(last + 1);
    findCollectives(finals);
    for (int stage = 0; stage < last; ++stage) {
      for (const LocalCollective* collective : drafts_[stage].collectives) {
        if (!buffers_.contains(collective->source)) {
          compute(collective->source, stage);
          store(collective->source, stage);
        }
        buffers_[collective->source].last = stage;
        buffers_[collective->result] = {stage, stage};
      }
    }
    for (const TensorId tensor : finals) compute(tensor, last);
    RankProgram program = {{}, local_.outputs, placeBuffers()};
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
      if (isEarlier && facts.worthStoring && !buffers_.contains(tensor)) {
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

  Stage build(const Draft& draft, bool isLast) const {
    Stage stage;
    for (const LocalCollective* each : draft.collectives) {
      stage.collectives.push_back({*each, buffered(each->source), buffered(each->result)});
    }
    if (!isLast && draft.writes.empty()) return stage;
    Fusion& fusion = stage.fusion.emplace(Access::fusion(graph_));
    Graph& graph = Access::graph(fusion);
    std::map<TensorId, TensorView> inputs;
    for (const TensorId tensor : draft.reads) {
      const int input = facts_[tensor.value].input;
      stage.reads.push_back(input >= 0 ? Place{specOf(tensor), input} : buffered(tensor));
      const TensorSpec& spec = stage.reads.back().spec;
      inputs[tensor] = fusion.input(graph_.nameOf(tensor), spec.dtype, spec.sizes);
      for (const OpId use : graph_[tensor].uses) {
        graph.redirect(use, tensor, Access::id(inputs[tensor]));
      }
    }
    const auto valueOf = [&](TensorId tensor) {
      return inputs.contains(tensor) ? copy(inputs[tensor])
                                     : Access::tensor(Access::shared(fusion), tensor);
    };
    for (const TensorId tensor : draft.writes) stage.writes.push_back(buffered(tensor));
    for (const TensorId tensor : isLast ? local_.results : draft.writes) {
      fusion.output(valueOf(tensor));
    }
    for (int place = 0; isLast && place < length(local_.updates); ++place) {
      fusion.update(inputs[local_.updates[place].input], valueOf(local_.updates[place].value));
    }
    graph.dropDeadUses();
    return stage;
  }

  const LocalGraph& local_;
  const Graph& graph_;
  std::vector<Facts> facts_;  // by tensor, whose ids put producers first
  std::vector<Draft> drafts_;
  std::map<TensorId, Buffer> buffers_;
};

}  // namespace staging

SINTER_DECL RankProgram cutIntoStages(const LocalGraph& local) {
  return staging::Cutter(local).run();
}

}  // namespace sinter::detail::sharded
