#include <array>
#include <random>

#include "sinter/scalar/facts.hpp"
#include "sinter/scalar/polynomial.hpp"
#include "sinter/scalar/tape.hpp"
#include "sinter/support/error.hpp"
#include "support/test.hpp"

using namespace sinter;
using namespace sinter::detail;

namespace {

Expr size(int axis) { return argumentSymbol(SymbolKind::Size, 0, axis); }
Expr stride(int axis) { return argumentSymbol(SymbolKind::Stride, 0, axis); }
Expr loop(int number, const Expr& extent) { return variable(SymbolKind::Loop, number, extent); }

using Lengths = std::vector<std::int64_t>;
Expr piece(int argument) { return argumentSymbol(SymbolKind::Size, argument); }
std::vector<ArgumentValues> piecesOf(const Lengths& lengths) {
  std::vector<ArgumentValues> pieces;
  for (const std::int64_t length : lengths) pieces.push_back({.sizes = {length}});
  return pieces;
}

/// Builds random expressions together with their values, computed with no simplifier.
class Sampler {
 public:
  struct Sample {
    Expr expr;
    std::int64_t value;
  };

  explicit Sampler(unsigned seed) : random_(seed) {
    for (std::int64_t& value : sizes_) value = 1 + below(3) * below(7);
    for (int k = 0; k < 4; ++k) {
      const Sample limit = extent();
      loops_[k] = below(limit.value);
      variables_.push_back({loop(k, limit.expr), loops_[k]});
    }
  }

  std::int64_t valueOf(const Expr& expr) const {
    return evaluate(expr,
                    [&](const Symbol& symbol) {
                      return symbol.kind == SymbolKind::Size ? sizes_[symbol.axis]
                                                             : loops_[symbol.number];
                    })
        .integer;
  }
  Shape sizes() const { return {sizes_[0], sizes_[1]}; }

  Sample draw(int depth) {
    if (depth == 0) return below(4) == 0 ? extent() : variables_[below(4)];
    const Sample a = draw(depth - 1);
    const Sample b = draw(static_cast<int>(below(depth)));
    const Sample d = extent();
    Sample quotient = {floorDiv(a.expr, d.expr), floorQuotient(a.value, d.value)};
    Sample rest = {floorMod(a.expr, d.expr), floorRemainder(a.value, d.value)};
    switch (below(10)) {
      case 0:
        return {a.expr - b.expr, a.value - b.value};
      case 1:
        return quotient;
      case 2:
        return rest;
      case 3:
        return {quotient.expr * d.expr + rest.expr + b.expr, a.value + b.value};
      case 4:
        return {minOf(a.expr, b.expr), std::min(a.value, b.value)};
      case 5:
        return {select(allOf({less(a.expr, b.expr), less(a.expr, d.expr)}), a.expr, b.expr),
                a.value < b.value && a.value < d.value ? a.value : b.value};
      case 6:
        return {ceilDiv(a.expr, d.expr), -floorQuotient(-a.value, d.value)};
      default:
        return {a.expr * d.expr + b.expr, a.value * d.value + b.value};
    }
  }

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }
  Sample extent() {
    const std::int64_t scale = std::array{1, 1, 2, 3, 4, 8}[below(6)];
    const auto axis = static_cast<int>(below(4));
    if (axis >= 2) return {scale, scale};
    const int extra = below(5) == 0 ? 1 : 0;
    return {size(axis) * scale + extra, sizes_[axis] * scale + extra};
  }

  std::mt19937 random_;
  std::array<std::int64_t, 2> sizes_{};
  std::array<std::int64_t, 4> loops_{};
  std::vector<Sample> variables_;
};

}  // namespace

TEST_CASE("a simplified expression keeps its value and stays within its bounds") {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    Sampler sampler(seed);
    const auto [expr, value] = sampler.draw(4);
    CAPTURE(seed, toString(expr));
    REQUIRE(sampler.valueOf(expr) == value);
    REQUIRE(expr->bounds.low <= value);
    REQUIRE(value <= expr->bounds.high);
    REQUIRE(value <= sampler.valueOf(upperBound(expr, isVariable).value_or(value)));
    REQUIRE(value >= sampler.valueOf(lowerBound(expr, isVariable).value_or(value)));
    Facts facts({{.sizes = sampler.sizes()}});
    REQUIRE(sampler.valueOf(facts.specialize(expr)) == value);
    REQUIRE((!facts.alwaysMultiple(expr, 4) || value % 4 == 0));
  }
}

TEST_CASE("index arithmetic undoes itself") {
  const Expr i = loop(0, size(0));
  const Expr j = loop(1, size(1));
  CHECK(floorDiv(i * size(1) + j, size(1)) == i);
  CHECK(floorMod(i * size(1) + j, size(1)) == j);
  CHECK(less(i * size(1) + j, size(0) * size(1)) == 1);

  const Expr flat = loop(2, size(0) * size(1) * 6);
  const Expr rows = floorDiv(flat, 6);
  CHECK((floorDiv(rows, size(1)) * size(1) + floorMod(rows, size(1))) * 6 + floorMod(flat, 6) ==
        flat);
  CHECK(toString(ceilDiv(ceilDiv(size(0), 4), 128)) == "ceilDiv(arg0.size0, 512)");
}

TEST_CASE("facts specialize strides and record what they relied on") {
  const Expr flat = loop(0, size(0) * size(1));
  const Expr address = floorDiv(flat, size(1)) * stride(0) + floorMod(flat, size(1)) * stride(1);
  Facts dense({{.sizes = {5, 12}, .strides = {12, 1}}});
  CHECK(dense.specialize(address) == dense.specialize(flat));

  const auto serves = [&](const Shape& sizes, const Shape& strides) {
    return Facts({{.sizes = sizes, .strides = strides}}).peek(allOf(dense.guards())) != 0;
  };
  CHECK(serves({900, 7}, {7, 1}));
  CHECK_FALSE(serves({5, 12}, {13, 1}));
  CHECK_FALSE(serves({5, 12}, {1, 5}));
}

TEST_CASE("a lane leaves a remainder only when the vectors divide the row") {
  const Expr lane = loop(1, 4);
  const Expr column = floorMod(loop(0, size(0)) * 4 + lane, size(1));
  Facts even({{.sizes = {5, 12}}});
  CHECK_FALSE(dependsOn(even.linearize(column, lane) - lane, lane->symbol));
  Facts odd({{.sizes = {5, 13}}});
  CHECK(odd.linearize(column, lane) == column);
}

TEST_CASE("repeated squaring stays small, and endless nesting is refused") {
  Expr power = size(0) + size(1) + 1;
  for (int k = 0; k < 40; ++k) power = power * power;
  CHECK(Facts({{.sizes = {0, 0}}}).peek(power) == 1);

  Expr nested = size(0);
  const auto nest = [&] {
    for (int k = 0; k <= maxExprDepth; ++k) nested = truncDiv(nested, stride(0));
  };
  CHECK_THROWS_AS(nest(), LimitError);
}

TEST_CASE("the steps of a running total share their terms, and their differences cancel") {
  constexpr int count = 4096;
  Lengths sizes;
  for (int k = 0; k < count; ++k) sizes.push_back(k % 50);
  Facts facts(piecesOf(sizes));
  Tape tape;
  Expr total = 0;
  std::int64_t value = 0;
  for (int k = 0; k < count; ++k) {
    const Expr next = abbreviated(total + piece(k));
    value += sizes[k];
    REQUIRE(next - total == piece(k));
    REQUIRE(facts.specialize(next) - facts.specialize(total) == facts.specialize(piece(k)));
    REQUIRE(facts.peek(next) == value);
    REQUIRE(facts.peek(facts.specialize(next)) == value);
    REQUIRE(next->bounds.low == 0);
    tape.add(total = next);
  }
  CHECK(tape.slotCount() < 16 * count);
}

TEST_CASE("a running total of any length stays within the limit on depth") {
  Expr total = 0;
  for (int k = 0; k < 20 * maxExprDepth; ++k) total = abbreviated(total + piece(k % 20));
  CHECK(Facts(piecesOf(Lengths(20, 3))).peek(total) == 60 * maxExprDepth);
}

TEST_CASE("an extent common to many stays short, and absorbs those that it has") {
  constexpr int count = 1000;
  std::vector<Expr> steps = {1};
  for (int k = 0; k < count; ++k) steps.push_back(commonExtent(steps.back(), piece(k)));
  const Expr all = steps.back();
  CHECK(all->operands.size() <= 32);
  for (int k = 0; k < count; k += 31) {
    CHECK(commonExtent(all, piece(k)) == all);
    CHECK(commonExtent(steps[k], all) == all);
    Lengths sizes(count, 1);
    sizes[k] = 5;
    Facts facts(piecesOf(sizes));
    CHECK(facts.peek(all) == 5);
    CHECK(facts.specialize(all) == facts.specialize(piece(k)));
  }
}

TEST_CASE("sizes that are unified late change what was specialized early") {
  Facts facts({{.sizes = {6, 6, 6, 7}}});
  const Expr other = facts.specialize(size(3));
  const Expr sum = size(1) + size(2) + size(3);
  facts.specialize(sum);
  facts.unify(size(1), size(2));
  CHECK(facts.specialize(sum) == 2 * facts.specialize(size(1)) + other);
  facts.unify(size(0), size(1));
  CHECK(facts.specialize(sum) == 2 * facts.specialize(size(0)) + other);
}
