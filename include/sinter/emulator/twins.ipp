#pragma once

#include "sinter/codegen/source_text.hpp"
#include "sinter/emulator/twins.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator {

SINTER_DECL std::span<const Twin> twins() {
  static const auto* const all = [] {
    auto* const list = new std::vector<Twin>(builtInTwins());
    for (Twin& twin : mathTwins()) list->push_back(std::move(twin));
    for (Twin& twin : tensorCoreTwins()) list->push_back(std::move(twin));
    for (const auto& [name, text] : ptxTwins()) list->push_back({concat(name), concat(text)});
    return list;
  }();
  return *all;
}

SINTER_DECL void addTwins(std::vector<Twin>& all, std::string_view names,
                          std::string_view pattern) {
  for (const std::string_view name : tokensOf(names)) {
    std::string text;
    for (const char letter : pattern) text += letter == '@' ? name : std::string_view(&letter, 1);
    all.push_back({concat(name), text});
  }
}

SINTER_DECL std::string copyingMembers(std::string_view name, std::string_view fieldType,
                                       const std::vector<std::string_view>& fields) {
  const auto parameter = [&](std::string_view field) {
    return concat(fieldType, ' ', field, field == fields.front() ? "" : " = 0");
  };
  const auto from = [&](std::string_view source) {
    return join(fields, ", ",
                [&](std::string_view field) { return concat(field, '(', source, field, ')'); });
  };
  return concat(name, "() = default; constexpr ", name, '(', join(fields, ", ", parameter),
                ") : ", from(""), " {} constexpr ", name, "(const ", name,
                "& other) : ", from("other."), " {} ", name, "& operator=(const ", name,
                "&) = default; ");
}

}  // namespace sinter::detail::emulator
