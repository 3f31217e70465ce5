#pragma once

#include <limits>
#include <optional>
#include <span>
#include <utility>

#include "sinter/lower/short_reductions.hpp"

namespace sinter::detail {
namespace short_reductions {

class Writer {
 public:
  Writer(Kernel& kernel, const Statement& accumulate, ShortReduction& made, DataType type)
      : kernel_(kernel), accumulate_(accumulate), made_(made), type_(type) {}

  /// Finds the mean from the distances to the first element, and then sums centred squares.
  void welford(const Source& x, std::span<const Element> results) {
    const Element origin = zeroed("origin");
    const Element sum = zeroed("distances");
    const Element count = zeroed("count");
    const Element gap = perElement("gap", number(0));
    const Element exists = perElement("exists", number(0));
    const Element term = declare("term", type_, made_.results, made_.result);
    const Element first = declare("first", DataType::Bool, made_.results, made_.result);
    step(assign(term, Op::Copy, {x}));
    step(assign(first, Op::Equal, {read(count), number(0)}));
    step(assign(origin, Op::Where, {read(first), read(term), read(origin)}));
    step(assign(gap, Op::Sub, {read(term), read(origin)}));
    step(assign(exists, Op::Copy, {number(1)}));
    step(assign(sum, Op::Add, {read(sum), read(gap)}));
    step(assign(count, Op::Add, {read(count), number(1)}));
    append(made_.finish, Block{assign(results[2], Op::Cast, {read(count)}),
                               assign(count, Op::Maximum, {read(count), number(1)}),
                               assign(term, Op::Reciprocal, {read(count)}),
                               assign(sum, Op::Mul, {read(sum), read(term)}),
                               assign(results[0], Op::Add, {read(origin), read(sum)})});
    append(made_.finish,
           made_.forEach({assign(term, Op::Sub, {read(gap), read(sum)}),
                          assign(term, Op::Mul, {read(term), read(exists)}),
                          assign(term, Op::Mul, {read(term), read(term)}),
                          assign(results[1], Op::Add, {read(results[1]), read(term)})}));
  }

  /// Takes the powers of the elements once their maximum is known. Beside an infinite maximum the
  /// total means nothing.
  void maxSumExp(const Source& x, std::span<const Element> results) {
    const Element held = hold(x, results[0], Op::Maximum);
    const Element top = declare("top", type_, made_.results, made_.result);
    const Element power = declare("power", type_, made_.results, made_.result);
    const Source lowest = real(type_ == DataType::Float32 ? std::numeric_limits<float>::lowest()
                                                          : std::numeric_limits<double>::lowest());
    Statement raise = assign(power, Op::Exp, {read(power)});
    raise.approximate = accumulate_.approximate;
    made_.finish.push_back(assign(top, Op::Maximum, {read(results[0]), lowest}));
    append(made_.finish,
           made_.forEach({assign(power, Op::Sub, {read(held), read(top)}), raise,
                          assign(results[1], Op::Add, {read(results[1]), read(power)})}));
  }

  /// Looks for the extreme once it is known, among small offsets from the index `start`. A missing
  /// element ties only if all do, and then the index 0 wins in the end.
  void findExtreme(Op op, const Source& x, const Expr& start, const Expr& offset,
                   std::span<const Element> results) {
    const Element held = hold(x, results[0], op);
    const Element found = declare("found", DataType::Int32, made_.results, made_.result);
    const Element lower = declare("lower", DataType::Int32, made_.results, made_.result);
    const Element ties = declare("ties", DataType::Bool, made_.results, made_.result);
    const Element isNan = declare("is_nan", DataType::Bool, made_.results, made_.result);
    const auto integer = [](const Expr& value, DataType type) {
      return Source{.scalar = value, .dtype = type, .as = type};
    };
    const DataType wide = kernel_.buffers[results[1].buffer].type;
    made_.finish.push_back(
        assign(found, Op::Copy, {integer(offset->bounds.high, DataType::Int32)}));
    append(
        made_.finish,
        made_.forEach({assign(ties, Op::Equal, {read(held), read(results[0])}),
                       assign(isNan, Op::IsNan, {read(held)}),
                       assign(ties, Op::LogicalOr, {read(ties), read(isNan)}),
                       assign(lower, Op::Minimum, {read(found), integer(offset, DataType::Int32)}),
                       assign(found, Op::Where, {read(ties), read(lower), read(found)})}));
    append(made_.finish,
           Block{assign(results[1], Op::Cast, {read(found)}),
                 assign(results[1], Op::Add, {read(results[1]), integer(start, wide)})});
  }

 private:
  /// Keeps every element, and their `op` in `extreme`. One that is missing is that op's identity.
  Element hold(const Source& x, const Element& extreme, Op op) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const Element held = perElement("held", real(op == Op::Maximum ? -infinity : infinity));
    step(assign(held, Op::Copy, {x}));
    step(assign(extreme, op, {read(extreme), read(held)}));
    return held;
  }

  Element declare(const char* name, DataType type, const Expr& size, const Expr& index) {
    const BufferId buffer =
        kernel_.buffers.add({.name = name, .type = type, .size = size, .written = true});
    made_.declarations.push_back({.kind = StatementKind::Declare, .results = {{buffer}}});
    return {buffer, index};
  }

  Element perElement(const char* name, const Source& ifMissing) {
    const Element each = declare(name, type_, made_.results * made_.elements,
                                 made_.result * made_.elements + made_.element);
    append(made_.start, made_.forEach({assign(each, Op::Copy, {ifMissing})}));
    return each;
  }

  Element zeroed(const char* name) {
    const Element element = declare(name, type_, made_.results, made_.result);
    made_.start.push_back(assign(element, Op::Copy, {number(0)}));
    return element;
  }

  Source read(const Element& element) const {
    const DataType type = kernel_.buffers[element.buffer].type;
    return {.element = element, .dtype = type, .as = type};
  }
  Source number(int value) const { return {.scalar = value, .dtype = type_, .as = type_}; }
  Source real(double value) const {
    return {.scalar = realConstant(value), .dtype = type_, .as = type_};
  }

  Statement assign(const Element& result, Op op, std::vector<Source> operands) const {
    return {.results = {result},
            .operands = std::move(operands),
            .op = op,
            .dtype = kernel_.buffers[result.buffer].type};
  }

  void step(Statement statement) {
    statement.bounds = accumulate_.bounds;
    statement.predicate = accumulate_.predicate;
    made_.step.push_back(std::move(statement));
  }

  Kernel& kernel_;
  const Statement& accumulate_;
  ShortReduction& made_;
  DataType type_;
};

/// Whether the slots are those of single elements, and not of partial results.
SINTER_DECL bool takesElements(Reducer reducer, std::span<const Source> operands) {
  const auto is = [&](int slot, int value) {
    return !operands[slot].element.buffer && operands[slot].scalar == value;
  };
  if (reducer == Reducer::Welford) return is(1, 0) && is(2, 1);
  return reducer == Reducer::MaxSumExp && is(1, 1);
}

/// How far `index` lies past its value at the first element, if that is never far.
SINTER_DECL std::optional<Expr> offsetOf(const Source& index, const ShortReduction& made) {
  if (index.element.buffer) return std::nullopt;
  Rewriter toFirst = Rewriter::ofSymbols([&](const Symbol& symbol) {
    return dependsOn(made.element, symbol) ? std::optional<Expr>(0) : std::nullopt;
  });
  const Expr offset = index.scalar - toFirst(index.scalar);
  const bool small =
      offset->bounds.low >= 0 && offset->bounds.high < std::numeric_limits<int>::max();
  return small ? std::optional(offset) : std::nullopt;
}

}  // namespace short_reductions

SINTER_DECL void shortenMerges(Kernel& kernel, Statement& accumulate, ShortReduction& made) {
  using namespace short_reductions;
  const std::vector<Element> results = std::exchange(accumulate.results, {});
  const std::vector<Source> operands = std::exchange(accumulate.operands, {});
  std::size_t first = 0;
  for (const Reducer reducer : std::exchange(accumulate.reducers, {})) {
    const auto into = std::span(results).subspan(first, slotCount(reducer));
    const auto from = std::span(operands).subspan(first, slotCount(reducer));
    first += into.size();
    const DataType type = kernel.buffers[into[0].buffer].type;
    Writer writer(kernel, accumulate, made, type);
    const bool finds =
        (reducer == Reducer::ArgMax || reducer == Reducer::ArgMin) && isFloating(type);
    if (const std::optional<Expr> offset = finds ? offsetOf(from[1], made) : std::nullopt) {
      writer.findExtreme(reducer == Reducer::ArgMax ? Op::Maximum : Op::Minimum, from[0],
                         from[1].scalar - *offset, *offset, into);
    } else if (!takesElements(reducer, from)) {
      accumulate.reducers.push_back(reducer);
      accumulate.results.insert(accumulate.results.end(), into.begin(), into.end());
      accumulate.operands.insert(accumulate.operands.end(), from.begin(), from.end());
    } else if (reducer == Reducer::Welford) {
      writer.welford(from[0], into);
    } else {
      writer.maxSumExp(from[0], into);
    }
  }
}

}  // namespace sinter::detail
