#pragma once

#include <algorithm>
#include <bit>
#include <tuple>

#include "sinter/scalar/polynomial.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace expr_text {

enum class Binding : std::uint8_t { Choice, Either, Both, Comparison, Sum, Product, Primary };

struct Text {
  std::string text;
  Binding binding = Binding::Primary;

  std::string atLeast(Binding needed) const { return binding < needed ? "(" + text + ")" : text; }
};

class Printer {
 public:
  explicit Printer(const NodeText& replace) : replace_(replace) {}

  Text print(const Expr& expr) {
    if (std::optional<std::string> text = replace_(expr)) return {*std::move(text)};
    switch (expr.kind()) {
      case ExprKind::Constant:
        return {concat(expr->value), expr->value < 0 ? Binding::Sum : Binding::Primary};
      case ExprKind::RealConstant:
        return {concat(std::bit_cast<double>(expr->value))};
      case ExprKind::Symbol:
        return {defaultName(expr->symbol)};
      case ExprKind::Sum:
        return sum(Polynomial(expr));
      case ExprKind::Abbreviation:
        return print(expr.operand(0));
      case ExprKind::Product:
        return product(expr);
      case ExprKind::Div:
      case ExprKind::Mod:
        return division(expr);
      case ExprKind::Min:
        return call("minIndex", expr->operands);
      case ExprKind::Max:
        return call("maxIndex", expr->operands);
      case ExprKind::Common:
        return call("common", expr->operands);
      case ExprKind::RealRsqrt:
        return call("rsqrt", expr->operands);
      case ExprKind::RealNeg:
        return {"-" + operand(expr, 0, Binding::Primary), Binding::Sum};
      case ExprKind::Xor:
        return {"(" + infix(expr, " ^ ", Binding::Product).text + ")"};
      case ExprKind::Select:
        return {concat(operand(expr, 0, Binding::Either), " ? ", operand(expr, 1, Binding::Sum),
                       " : ", operand(expr, 2, Binding::Sum)),
                Binding::Choice};
      case ExprKind::NonNegative:
      case ExprKind::Zero:
      case ExprKind::NonZero:
        return comparison(expr);
      case ExprKind::And:
        return infix(expr, " && ", Binding::Both);
      case ExprKind::Or:
        return {infix(expr, " || ", Binding::Both).text, Binding::Either};
      case ExprKind::RealAtMost:
        return call("atMost", expr->operands);
      case ExprKind::RealAdd:
        return infix(expr, " + ", Binding::Sum);
      case ExprKind::RealSub:
        return infix(expr, " - ", Binding::Sum);
      case ExprKind::RealMul:
        return infix(expr, " * ", Binding::Product);
      case ExprKind::RealDiv:
      case ExprKind::TruncDiv:
        return infix(expr, " / ", Binding::Product);
      case ExprKind::RealMod:
      case ExprKind::TruncMod:
        return infix(expr, " % ", Binding::Product);
    }
    return {};
  }

 private:
  std::string operand(const Expr& expr, int place, Binding needed) {
    return print(expr.operand(place)).atLeast(needed);
  }

  Text infix(const Expr& expr, const char* sign, Binding binding) {
    const auto tighter = static_cast<Binding>(static_cast<int>(binding) + 1);
    return {join(expr->operands, sign, [&](const Expr& e) { return print(e).atLeast(tighter); }),
            binding};
  }

  Text call(const char* name, const std::vector<Expr>& operands) {
    return {
        concat(name, "(", join(operands, ", ", [&](const Expr& e) { return print(e).text; }), ")")};
  }

  Text division(const Expr& expr) {
    const bool quotient = expr.kind() == ExprKind::Div;
    const Expr& a = expr.operand(0);
    const Expr& divisor = expr.operand(1);
    if (quotient && a.isUniform() && a.kind() == ExprKind::Sum && divisor == a->value + 1) {
      return call("ceilDiv", {a - a->value, divisor});
    }
    if (a->bounds.low < 0) return call(quotient ? "floorDiv" : "floorMod", expr->operands);
    return infix(expr, quotient ? " / " : " % ", Binding::Product);
  }

  Text product(const Expr& expr) {
    std::vector<std::pair<bool, std::string>> factors;
    for (const Expr& factor : expr->operands) {
      factors.emplace_back(factor.isUniform(), print(factor).atLeast(Binding::Primary));
    }
    std::ranges::sort(factors);
    return {join(factors, " * ", [](const auto& factor) { return factor.second; }),
            Binding::Product};
  }

  // What is added comes first, outer indices before inner ones, and the constant last.
  Text sum(const Polynomial& form) {
    std::vector<std::tuple<bool, bool, double, std::string>> terms;
    Binding alone = Binding::Primary;
    for (const auto& [monomial, coefficient] : form.terms) {
      const double size = std::abs(static_cast<double>(coefficient));
      const Text factor = print(monomial);
      alone = size == 1 ? std::max(factor.binding, Binding::Product) : Binding::Product;
      const std::string digits = concat(coefficient).substr(coefficient < 0 ? 1 : 0);
      terms.emplace_back(coefficient < 0, monomial.isUniform(), -size,
                         factor.atLeast(Binding::Product) + (size == 1 ? "" : " * " + digits));
    }
    if (form.constant != 0 || terms.empty()) {
      terms.emplace_back(form.constant < 0, true, 0,
                         concat(form.constant).substr(form.constant < 0 ? 1 : 0));
    }
    std::ranges::sort(terms);
    std::string text;
    for (const auto& [negative, uniform, size, term] : terms) {
      if (!text.empty()) text += negative ? " - " : " + ";
      text += text.empty() && negative ? "-(" + term + ")" : term;
    }
    return {text, terms.size() == 1 && !std::get<0>(terms[0]) ? alone : Binding::Sum};
  }

  // With every term on the side where it is positive.
  Text comparison(const Expr& expr) {
    const Polynomial form(expr.operand(0));
    Polynomial more;
    Polynomial fewer;
    for (const auto& [monomial, coefficient] : form.terms) {
      (coefficient > 0 ? more : fewer).add(monomial, coefficient > 0 ? coefficient : -coefficient);
    }
    const bool ordering = expr.kind() == ExprKind::NonNegative;
    const bool strict = ordering && !fewer.terms.empty();
    const std::int64_t constant = form.constant + (strict ? 1 : 0);
    if (constant > 0 && !fewer.terms.empty()) {
      more.constant = constant;
    } else {
      fewer.constant = -constant;
    }
    const std::string left = print(more.build()).atLeast(Binding::Sum);
    const std::string right = print(fewer.build()).atLeast(Binding::Sum);
    if (strict) return {right + " < " + left, Binding::Comparison};
    const char* sign = expr.kind() == ExprKind::Zero ? " == " : " != ";
    return {left + (ordering ? " >= " : sign) + right, Binding::Comparison};
  }

  const NodeText& replace_;
};

}  // namespace expr_text

SINTER_DECL std::string defaultName(const Symbol& symbol) {
  switch (symbol.kind) {
    case SymbolKind::Size:
      return concat("arg", symbol.number, ".size", symbol.axis);
    case SymbolKind::Stride:
      return concat("arg", symbol.number, ".stride", symbol.axis);
    case SymbolKind::Address:
      return concat("arg", symbol.number, ".address");
    case SymbolKind::Integer:
    case SymbolKind::Real:
      return concat("arg", symbol.number);
    case SymbolKind::Index:
      return concat("index", symbol.number);
    case SymbolKind::Data:
      return concat("data", symbol.number);
    case SymbolKind::Block:
      return concat("blockIdx.", "xyz"[symbol.number]);
    case SymbolKind::Thread:
      return concat("threadIdx.", "xyz"[symbol.number]);
    case SymbolKind::Loop:
      break;
  }
  return concat("i", symbol.number);
}

SINTER_DECL std::string exprText(const Expr& expr, const NodeText& replace) {
  return expr_text::Printer(replace).print(expr).text;
}

SINTER_DECL std::string toString(const Expr& expr, const SymbolNamer& name) {
  // Shared parts print once for each use, so a message must stop somewhere.
  int budget = 2000;
  return exprText(expr, [&](const Expr& node) -> std::optional<std::string> {
    if (--budget < 0) return "...";
    if (node.kind() != ExprKind::Symbol || !name) return std::nullopt;
    return name(node->symbol);
  });
}

}  // namespace sinter::detail
