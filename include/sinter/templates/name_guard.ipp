#pragma once

#include <utility>
#include <vector>

#include "sinter/codegen/device_library.hpp"
#include "sinter/codegen/source_text.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"
#include "sinter/templates/name_guard.hpp"

namespace sinter::detail {
namespace name_guards {

/// A template's parser has taken each of these out of the user's code.
inline constexpr std::string_view marker = "@";

SINTER_DECL bool isOneOf(std::string_view token, std::string_view marks) {
  return token.size() == 1 && marks.find(token[0]) != std::string_view::npos;
}

/// `text` with `change(token, the token before it)` in place of each token.
template <class Change>
std::string rewritten(std::string_view text, Change change) {
  std::string result;
  std::size_t copied = 0;
  std::string_view previous;
  for (const std::string_view token : tokensOf(text)) {
    const auto start = static_cast<std::size_t>(token.data() - text.data());
    result += concat(text.substr(copied, start - copied), change(token, previous));
    copied = start + token.size();
    previous = token;
  }
  return concat(result, text.substr(copied));
}

}  // namespace name_guards

SINTER_DECL NameGuard::NameGuard(std::string_view text, std::string entry)
    : entry_(std::move(entry)) {
  using name_guards::isOneOf;
  const std::vector<std::string_view> tokens = tokensOf(text);
  for (const std::string_view token : tokens) words_.emplace(token);
  int depth = 0;
  for (int at = 0; at + 1 < length(tokens); ++at) {
    const std::string_view token = tokens[at];
    depth += (isOneOf(token, "({") ? 1 : 0) - (isOneOf(token, ")}") ? 1 : 0);
    const bool isDeclared = depth == 0 && at > 0 && isOneOf(tokens[at + 1], "(=;[{:") &&
                            (isIdentifier(tokens[at - 1]) || isOneOf(tokens[at - 1], "*&>"));
    if (!isDeclared || (token != entry_ && ownerOfName(token) != NameOwner::Library)) continue;
    std::string name = concat("own_", token);
    while (words_.contains(name)) name += '0';
    renamed_.emplace(token, std::move(name));
  }
}

SINTER_DECL std::string NameGuard::mark(std::string_view generated) const {
  using namespace name_guards;
  return rewritten(generated, [&](std::string_view token, std::string_view previous) {
    const std::string name(token);
    if (!words_.contains(name) || previous == ".") return concat(token);
    const NameOwner owner = ownerOfName(token);
    const bool isGlobal = owner == NameOwner::Cuda || owner == NameOwner::Library;
    return concat(isGlobal || token == entry_ ? marker : "", token);
  });
}

SINTER_DECL std::string NameGuard::resolve(std::string_view filled) const {
  using namespace name_guards;
  return rewritten(filled, [&](std::string_view token, std::string_view previous) {
    if (token == marker) return std::string();
    if (previous == marker) return concat(token == entry_ ? "" : "::", token);
    const auto own = renamed_.find(std::string(token));
    return own == renamed_.end() ? std::string(token) : own->second;
  });
}

}  // namespace sinter::detail
