// Classes of ASCII characters. Those of <cctype> follow the locale.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace sinter::detail {

constexpr bool isDigit(char c) { return c >= '0' && c <= '9'; }

constexpr bool isLetterOrDigit(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

constexpr bool isWordCharacter(char c) { return isLetterOrDigit(c) || c == '_'; }

/// Whether it has the form of an identifier.
inline bool isPlainName(std::string_view name) {
  return !name.empty() && !isDigit(name[0]) && std::ranges::all_of(name, isWordCharacter);
}

/// `text` with an underscore for each character that no identifier may hold.
inline std::string underscored(std::string text) {
  std::ranges::replace_if(text, [](char c) { return !isLetterOrDigit(c); }, '_');
  return text;
}

}  // namespace sinter::detail
