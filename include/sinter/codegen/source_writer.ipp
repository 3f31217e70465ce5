#pragma once

#include "sinter/codegen/device_library.hpp"
#include "sinter/codegen/source_writer.hpp"
#include "sinter/scalar/polynomial.hpp"
#include "sinter/support/characters.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace source_writer {

inline constexpr std::size_t longestName = 48;

/// The ASCII letters and digits of `text`, with one underscore for each run of anything else.
SINTER_DECL std::string identifierLike(std::string_view text) {
  std::string name;
  for (const char c : text.substr(0, longestName)) {
    if (isLetterOrDigit(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name.empty() || isDigit(name[0]) || isReservedName(name) ? "t_" + name : name;
}

SINTER_DECL std::string wishOf(const Parameter& parameter) {
  switch (parameter.kind) {
    case Parameter::Kind::Multiplier:
      return "multiplier";
    case Parameter::Kind::Shift:
      return "shift";
    case Parameter::Kind::Value:
      if (!isDerived(parameter)) break;
      return isFloating(parameter.type) ? "value" : "count";
    case Parameter::Kind::Buffer:
      if (parameter.name.empty()) return parameter.written ? "out" : "in";
      break;
    default:
      break;
  }
  return parameter.name.empty() ? "work" : parameter.name;
}

}  // namespace source_writer

SINTER_DECL bool isDerived(const Parameter& parameter) {
  return parameter.kind > Parameter::Kind::Value ||
         (parameter.kind == Parameter::Kind::Value && parameter.value.kind() != ExprKind::Symbol);
}

SINTER_DECL std::string commentText(std::string_view text) {
  constexpr std::size_t longest = 72;
  constexpr std::string_view punctuation = " ._,()+-*/%<>=:^&|!";
  std::string safe(text.substr(0, longest));
  for (char& c : safe) {
    if (!isLetterOrDigit(c) && punctuation.find(c) == std::string_view::npos) c = '_';
  }
  return "// " + safe + (text.size() > longest ? "..." : "");
}

SINTER_DECL SourceWriter::SourceWriter(const Kernel& kernel,
                                       std::unordered_set<std::string> reserved)
    : kernel_(kernel), scopes_(1), taken_(std::move(reserved)), buffers_(kernel.buffers.size()) {
  taken_.insert(kernel.signature.entry);
  for (const Parameter& parameter : kernel.signature.parameters) {
    parameters_.push_back(claim(source_writer::wishOf(parameter)));
  }
  for (const auto& [buffer, place] : kernel.pointers) buffers_[buffer.value] = parameters_[place];
}

SINTER_DECL std::string SourceWriter::claim(std::string_view wish) {
  std::string name = source_writer::identifierLike(wish);
  if (taken_.insert(name).second) return name;
  counts_.try_emplace(name + "_", 2);
  return claimNumbered(name + "_");
}

SINTER_DECL std::string SourceWriter::claimNumbered(const std::string& stem) {
  while (true) {
    std::string name = concat(stem, counts_[stem]++);
    if (!isReservedName(name) && taken_.insert(name).second) return name;
  }
}

SINTER_DECL const std::string& SourceWriter::nameOf(BufferId buffer) {
  std::string& name = buffers_[buffer.value];
  const std::string& wish = kernel_.buffers[buffer].name;
  if (name.empty()) name = wish.empty() ? claimNumbered("t") : claim(wish);
  return name;
}

SINTER_DECL void SourceWriter::lineIn(int depth, std::string_view text) {
  scopes_[depth].text.append(2 * static_cast<std::size_t>(depth), ' ').append(text) += '\n';
}

SINTER_DECL void SourceWriter::line(std::string_view text) { lineIn(length(scopes_) - 1, text); }

SINTER_DECL std::string SourceWriter::braced(std::string_view head, bool isolated,
                                             const std::function<void()>& fill) {
  scopes_.push_back({isolated});
  fill();
  const std::string inner = std::move(scopes_.back().text);
  scopes_.pop_back();
  return concat(head, head.empty() ? "{\n" : " {\n", inner,
                std::string(2 * (scopes_.size() - 1), ' '), "}");
}

SINTER_DECL std::string SourceWriter::loop(const Expr& variable, const Expr& extent,
                                           const std::function<void()>& fill) {
  if (loopDepth_ == length(loopNames_)) loopNames_.push_back(claimNumbered("i"));
  const std::string name = loopNames_[loopDepth_++];
  const std::string head = concat("for (", indexType(), " ", name, " = 0; ", name, " < ",
                                  index(extent), "; ++", name, ")");
  std::string text = braced(head, false, [&] {
    define(variable, name);
    fill();
  });
  --loopDepth_;
  return text;
}

SINTER_DECL void SourceWriter::define(const Expr& variable, const std::string& name) {
  if (variable.kind() == ExprKind::Symbol) scopes_.back().variables[variable->symbol] = name;
}

SINTER_DECL int SourceWriter::depthOf(const Expr& expr) const {
  int depth = length(scopes_) - 1;
  const auto isUsed = [&](const auto& variable) { return dependsOn(expr, variable.first); };
  while (!scopes_[depth].isolated && std::ranges::none_of(scopes_[depth].variables, isUsed))
    --depth;
  return depth;
}

SINTER_DECL std::string SourceWriter::constantFor(const Expr& expr, const std::string& stem,
                                                  const std::function<std::string()>& text) {
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.constants.find(expr); found != scope.constants.end())
      return found->second;
  }
  const std::string value = text();
  const std::string name = claimNumbered(stem);
  const int depth = depthOf(expr);
  lineIn(depth,
         concat("const ", isCondition(expr) ? "bool" : indexType(), " ", name, " = ", value, ";"));
  return scopes_[depth].constants[expr] = name;
}

SINTER_DECL std::string SourceWriter::spelledOut(const Expr& expr) {
  return exprText(expr,
                  [&](const Expr& node) { return node == expr ? std::nullopt : nodeText(node); });
}

SINTER_DECL std::optional<std::string> SourceWriter::nodeText(const Expr& node) {
  if (node.isUniform()) {
    const auto found = kernel_.uniforms.find(node);
    return found == kernel_.uniforms.end() ? std::nullopt
                                           : std::optional(parameters_[found->second]);
  }
  const ExprKind kind = node.kind();
  if (kind == ExprKind::Symbol) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      const auto found = scope->variables.find(node->symbol);
      if (found != scope->variables.end()) return found->second;
    }
    internalError(concat("the variable ", defaultName(node->symbol), " is used outside its loop"));
  }
  const auto isVarying = [](const Expr& term) { return !term.isUniform(); };
  if (kind == ExprKind::NonNegative &&
      std::ranges::count_if(node.operand(0)->operands, isVarying) > 1) {
    return constantFor(node, "inside", [&] { return spelledOut(node); });
  }
  if (kind == ExprKind::Sum || kind == ExprKind::Product || isCondition(node)) return std::nullopt;
  if (kind != ExprKind::Div && kind != ExprKind::Mod) {
    return constantFor(node, "pick", [&] { return spelledOut(node); });
  }
  return constantFor(node, kind == ExprKind::Div ? "quot" : "rem", [&] {
    const Expr& dividend = node.operand(0);
    const auto magic = kernel_.divisors.find(node.operand(1));
    if (magic == kernel_.divisors.end() || dividend->bounds.low < 0) return spelledOut(node);
    if (kind == ExprKind::Div) {
      return concat("fastDiv(", index(dividend), ", ", parameters_[magic->second], ", ",
                    parameters_[magic->second + 1], ")");
    }
    const std::string quotient =
        index(makeExpr({.kind = ExprKind::Div, .operands = node->operands}));
    const std::string divisor = index(node.operand(1));
    const bool isSum = node.operand(1).kind() == ExprKind::Sum;
    return concat(index(dividend), " - ", quotient, " * ", isSum ? "(" + divisor + ")" : divisor);
  });
}

SINTER_DECL std::string SourceWriter::index(const Expr& expr) {
  return exprText(expr, [&](const Expr& node) { return nodeText(node); });
}

SINTER_DECL std::string SourceWriter::element(const Element& access) {
  const Buffer& buffer = kernel_.buffers[access.buffer];
  if (buffer.memory == MemoryType::Local && buffer.size == 1) return nameOf(access.buffer);
  // What the loops nearby leave alone gets a name, so that unrolled steps differ by constants.
  Polynomial outer;
  if (buffer.memory != MemoryType::Local) {
    for (const Term& term : Polynomial(access.index).terms) {
      const bool near = term.monomial.kind() == ExprKind::Symbol &&
                        term.monomial->symbol.kind == SymbolKind::Loop &&
                        term.monomial.operand(0).constant();
      if (!near) outer.terms.push_back(term);
    }
  }
  const Expr base = outer.build();
  if (outer.terms.size() < 2 || base == access.index) {
    return concat(nameOf(access.buffer), "[", index(access.index), "]");
  }
  const std::string start = constantFor(base, "base", [&] { return index(base); });
  const std::string rest = index(access.index - base);
  return concat(nameOf(access.buffer), "[", start, rest.starts_with('-') ? " " : " + ", rest, "]");
}

}  // namespace sinter::detail
