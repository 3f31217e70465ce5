#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail {

enum class SymbolKind : std::uint8_t {
  // Fixed for a whole call. Arguments are numbered as a fusion's inputs, then its outputs.
  Size,     // of axis `axis` of argument `number`
  Stride,   // likewise, in elements
  Address,  // of the argument's first element
  Integer,  // a scalar input
  Real,     // a floating scalar input
  // Vary from element to element.
  Index,  // along root axis `number` of an operation's result
  Data,   // the value of an operation's index operand `number`
  Block,
  Thread,
  Loop,
};

struct Symbol {
  SymbolKind kind = SymbolKind::Size;
  int number = 0;
  int axis = 0;

  auto operator<=>(const Symbol&) const = default;
};

enum class ExprKind : std::uint8_t {
  Constant,
  Symbol,   // its operand, if it has one, is an exclusive upper bound
  Sum,      // constant + the sum of coefficient * operand
  Product,  // of two or more operands, none a sum or a constant
  Div,      // rounds down; the divisor is positive wherever the value is used
  Mod,
  Min,
  Max,
  Xor,
  Select,
  Common,    // the extent that its operands broadcast to
  TruncDiv,  // as in C++, for users' arithmetic; 0 if the divisor is
  TruncMod,
  // Conditions, which are 0 or 1.
  NonNegative,
  Zero,
  NonZero,
  And,
  Or,
  RealAtMost,  // of integer or real operands, in Float64; 0 if either is NaN
  // Floating arithmetic on scalar inputs, which the host does in Float64.
  RealConstant,
  RealAdd,
  RealSub,
  RealMul,
  RealDiv,
  RealMod,
  RealNeg,
  RealRsqrt,
  // Its operand, a long uniform sum, as a single term. See `abbreviated`.
  Abbreviation,
};

/// Inclusive. The extremes of std::int64_t stand for no bound.
struct Bounds {
  static constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
  static constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();
  std::int64_t low = lowest, high = highest;
};

struct ExprNode;

/// An immutable scalar expression, simplified as it is built. Expressions belong to no fusion and
/// are identified by a 128-bit digest of their content, so `==` asks whether two are the same
/// expression; `equal` builds a condition.
class Expr {
 public:
  Expr();  // zero
  template <std::integral Integer>
  Expr(Integer value) : Expr(ofInteger(static_cast<std::int64_t>(value))) {}
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  const ExprNode* operator->() const { return node_.get(); }
  ExprKind kind() const;
  const Expr& operand(int place) const;
  /// The value, if it is an integer constant.
  std::optional<std::int64_t> constant() const;
  bool isReal() const;
  /// Whether it is the same for every element and thread of a call.
  bool isUniform() const;
  bool uses(SymbolKind kind) const;

  bool operator==(const Expr& other) const;
  /// An arbitrary order, the same in every process.
  std::strong_ordering operator<=>(const Expr& other) const;

 private:
  static Expr ofInteger(std::int64_t value);

  std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
  ExprKind kind = ExprKind::Constant;
  std::int64_t value = 0;  // a constant, a real constant's bits, or a sum's constant term
  Symbol symbol = {};
  std::vector<Expr> operands = {};
  std::vector<std::int64_t> coefficients = {};  // of a sum
  Bounds bounds = {};
  // Derived from the above.
  std::pair<std::uint64_t, std::uint64_t> digest = {};
  unsigned symbolKinds = 0;  // a bit for each kind that it uses
  int depth = 0;
};

inline ExprKind Expr::kind() const { return node_->kind; }
inline const Expr& Expr::operand(int place) const { return node_->operands[place]; }
inline bool Expr::operator==(const Expr& other) const { return node_->digest == other->digest; }
inline std::strong_ordering Expr::operator<=>(const Expr& other) const {
  return node_->digest <=> other->digest;
}

}  // namespace sinter::detail

template <>
struct std::hash<sinter::detail::Expr> {
  std::size_t operator()(const sinter::detail::Expr& expr) const noexcept {
    return expr->digest.first;
  }
};

namespace sinter::detail {

/// The deepest nesting of an expression. More is a LimitError.
inline constexpr int maxExprDepth = 2000;

/// Seals a node as it is, or as a constant if its bounds allow one value.
Expr makeExpr(ExprNode node);

/// A symbol that is fixed for a call. Sizes are at least 0.
Expr argumentSymbol(SymbolKind kind, int number, int axis = 0);
/// A symbol that varies over [low, extent).
Expr variable(SymbolKind kind, int number, const Expr& extent, std::int64_t low = 0);
Expr realConstant(double value);

// Integer arithmetic. It wraps at 64 bits.
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr sumOf(const std::vector<Expr>& terms);
Expr productOf(const std::vector<Expr>& factors);
/// The same value; as a single term, which the host computes, if it is a uniform sum of many. Apply
/// it to each step of a running total, and the steps share their terms instead of repeating them.
Expr abbreviated(const Expr& total);
Expr floorDiv(const Expr& a, const Expr& divisor);
Expr floorMod(const Expr& a, const Expr& divisor);
Expr ceilDiv(const Expr& a, const Expr& divisor);
Expr roundUp(const Expr& a, const Expr& multiple);
Expr truncDiv(const Expr& a, const Expr& divisor);
Expr truncMod(const Expr& a, const Expr& divisor);
Expr minOf(const Expr& a, const Expr& b);
Expr maxOf(const Expr& a, const Expr& b);
Expr bitXor(const Expr& a, const Expr& b);
Expr select(const Expr& condition, const Expr& whenTrue, const Expr& whenFalse);
/// Whichever of two extents is not 1. Where neither is, a call has been checked to make them equal.
Expr commonExtent(const Expr& a, const Expr& b);
Expr commonExtent(const std::vector<Expr>& extents);

// Conditions. One that bounds decide is the constant 0 or 1.
Expr less(const Expr& a, const Expr& b);
Expr lessEqual(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
Expr negation(const Expr& condition);
Expr allOf(const std::vector<Expr>& conditions);
Expr anyOf(const std::vector<Expr>& conditions);
/// The conditions whose conjunction `condition` is; none for the constant 1.
std::vector<Expr> conjuncts(const Expr& condition);
bool isCondition(const Expr& expr);

Expr realAtMost(const Expr& a, const Expr& b);
/// One of the Real kinds, on integer or real operands. Only constants are folded.
Expr realOperation(ExprKind kind, std::vector<Expr> operands);

/// `expr`'s operation on other operands, simplified.
Expr rebuild(const Expr& expr, std::vector<Expr> operands);

/// Rewrites expressions from the leaves up, each distinct node once. `rule` sees a node whose
/// operands are already rewritten, and returns it or its replacement.
class Rewriter {
 public:
  explicit Rewriter(std::function<Expr(const Expr&)> rule);
  /// Replaces, all at once, the symbols for which `value` gives an expression.
  static Rewriter ofSymbols(std::function<std::optional<Expr>(const Symbol&)> value);
  /// The same two, for rules that change nothing uniform. Uniform parts are then not entered.
  static Rewriter ofVaryingNodes(std::function<Expr(const Expr&)> rule);
  static Rewriter ofVariables(std::function<std::optional<Expr>(const Symbol&)> value);

  Expr operator()(const Expr& expr);
  /// The number of results that it remembers.
  std::size_t remembered() const { return order_.size(); }
  /// Keeps only the `count` earliest, for a rule whose later answers have changed.
  void forgetAfter(std::size_t count);

 private:
  using NodeRule = std::function<Expr(const Expr& node, std::vector<Expr> newOperands)>;
  explicit Rewriter(NodeRule rule) : rule_(std::move(rule)) {}

  NodeRule rule_;
  bool onlyVarying_ = false;
  std::unordered_map<Expr, Expr> done_;
  std::vector<Expr> order_;  // the keys of `done_`, earliest first
};

/// Replaces the symbol of `kind` and number k by `values[k]`, all at once.
Expr substitute(const Expr& expr, SymbolKind kind, const std::vector<Expr>& values);
/// Replaces one symbol, whatever its bounds.
Expr substitute(const Expr& expr, const Symbol& symbol, const Expr& value);

/// Calls `visit` on each distinct node, operands first. Symbols' bounds are not entered.
void forEachNode(const Expr& expr, const std::function<void(const Expr&)>& visit);
/// Likewise, but only on the nodes that are not uniform.
void forEachVaryingNode(const Expr& expr, const std::function<void(const Expr&)>& visit);
bool dependsOn(const Expr& expr, const Symbol& symbol);

/// Bounds on `expr` as the symbols for which `varies` holds run over their ranges, in terms of the
/// other symbols. Nothing where no bound is known.
using SymbolTest = std::function<bool(const Symbol&)>;
std::optional<Expr> upperBound(const Expr& expr, const SymbolTest& varies);
std::optional<Expr> lowerBound(const Expr& expr, const SymbolTest& varies);
bool isVariable(const Symbol& symbol);
bool provablyNonNegative(const Expr& expr);

/// Text for people, such as "ceilDiv(in0.size1, 4)", with symbols named by `name` if given.
using SymbolNamer = std::function<std::string(const Symbol&)>;
std::string defaultName(const Symbol& symbol);
std::string toString(const Expr& expr, const SymbolNamer& name = {});

/// C++ text for `expr`. `replace` may give any node's text, which must need no parentheses, and
/// must give every symbol's.
using NodeText = std::function<std::optional<std::string>(const Expr&)>;
std::string exprText(const Expr& expr, const NodeText& replace);

}  // namespace sinter::detail
