#pragma once

#include <numeric>
#include <unordered_map>

#include "sinter/dsl/access.hpp"
#include "sinter/harness/random_draft.hpp"
#include "sinter/support/error.hpp"

namespace sinter {
namespace detail {

SINTER_DECL std::uint64_t Dice::next() {
  std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

SINTER_DECL int Dice::weighted(std::initializer_list<int> weights) {
  int roll = below(std::accumulate(weights.begin(), weights.end(), 0));
  int index = 0;
  while ((roll -= weights.begin()[index]) >= 0) ++index;
  return index;
}

SINTER_DECL std::vector<std::int64_t> Dice::permutation(int count) {
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int last = count - 1; last > 0; --last) std::swap(order[last], order[below(last + 1)]);
  return order;
}

SINTER_DECL CaseDraft::CaseDraft(harness::RandomMode mode, std::uint64_t seed)
    : dice(Dice(seed).next() + static_cast<std::uint64_t>(mode)),
      drawn_{.mode = mode, .seed = seed} {}

SINTER_DECL int CaseDraft::addInput(harness::RandomInput input) {
  input.name = names_++;
  playback_.declare(input);
  drawn_.inputs.push_back(input);
  return input.name;
}

SINTER_DECL int CaseDraft::addScalar(DataType type, double value) {
  return addInput({.tensor = {.dtype = type}, .scalar = value});
}

SINTER_DECL std::optional<int> CaseDraft::add(harness::RandomStep step) {
  if (randomCall(step.call).hasResult) step.result = names_++;
  try {
    playback_.play(step);
  } catch (const DefinitionError&) {
    return std::nullopt;
  } catch (const ScheduleError&) {
    return std::nullopt;
  } catch (const std::exception&) {
    finishWith(std::move(step));
  }
  drawn_.steps.push_back(std::move(step));
  return drawn_.steps.back().result;
}

SINTER_DECL void CaseDraft::finishWith(harness::RandomStep step) {
  drawn_.steps.push_back(std::move(step));
  throw Finished();  // NOLINT(hicpp-exception-baseclass): no handler of errors may take it
}

SINTER_DECL void CaseDraft::rewind(int count) {
  drawn_.steps.resize(count);
  playback_ = Playback(drawn_);
}

SINTER_DECL int CaseDraft::nameOf(const TensorView& wanted) {
  // A search through producers and siblings, from every tensor that has a name.
  struct Way {
    TensorView from;
    harness::RandomStep step;
  };
  std::unordered_map<TensorView, Way> ways;
  std::vector<TensorView> reached;
  for (const auto& [name, tensor] : playback_.tensors) {
    if (tensor.sameAs(wanted)) return name;
    if (ways.try_emplace(tensor).second) reached.push_back(tensor);
  }
  for (int next = 0; next < length(reached) && !ways.contains(wanted); ++next) {
    const TensorView from = reached[next];
    for (const bool isSibling : {false, true}) {
      const std::vector<TensorView> others = isSibling ? from.siblings() : from.producers();
      for (int place = 0; place < length(others); ++place) {
        const Way way{from, {isSibling ? "sibling" : "producer", {}, {place}}};
        if (ways.try_emplace(others[place], way).second) reached.push_back(others[place]);
      }
    }
  }
  Way way = ways.at(wanted);
  way.step.tensors = {nameOf(way.from)};
  return add(way.step).value_or(-1);
}

SINTER_DECL std::int64_t CaseDraft::valueOf(const Scalar& scalar) const {
  return valueIn(drawn_, Access::expr(scalar));
}

SINTER_DECL DrawnSizes CaseDraft::sizesOf(int name) const {
  DrawnSizes sizes;
  for (const Scalar& size : tensor(name).sizes()) sizes.push_back(valueOf(size));
  return sizes;
}

SINTER_DECL std::int64_t valueIn(const harness::RandomCase& drawn, const Expr& expr) {
  Rewriter bind([&](const Expr& node) -> Expr {
    if (node.kind() != ExprKind::Symbol || isVariable(node->symbol)) return node;
    const harness::RandomInput& input = drawn.inputs.at(node->symbol.number);
    if (node->symbol.kind == SymbolKind::Size) return input.tensor.sizes[node->symbol.axis];
    return static_cast<std::int64_t>(input.scalar.value_or(0));
  });
  return bind(expr).constant().value_or(0);
}

}  // namespace detail

SINTER_DECL harness::RandomCase harness::randomCase(RandomMode mode, std::uint64_t seed) {
  detail::CaseDraft draft(mode, seed);
  try {
    if (mode == RandomMode::Scheduled && seed % 12 == 11) {
      detail::drawMmaCase(draft);
      return draft.drawn();
    }
    detail::drawFusion(draft);
    if (mode == RandomMode::Scheduled) detail::drawSchedule(draft);
  } catch (const detail::CaseDraft::Finished&) {
    return draft.drawn();
  }
  return draft.drawn();
}

}  // namespace sinter
