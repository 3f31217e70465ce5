#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "sinter/support/config.hpp"

namespace sinter::detail {

inline void appendText(std::string& text, std::string_view piece) { text += piece; }
inline void appendText(std::string& text, char piece) { text += piece; }
template <std::integral Integer>
void appendText(std::string& text, Integer piece) {
  text += std::to_string(piece);
}
/// The shortest digits that read back as the same value, whatever the locale.
void appendText(std::string& text, double piece);

/// With so many digits after the point, whatever the locale.
std::string fixedPoint(double value, int decimals);

/// Strings, characters and numbers, one after another.
template <class... Pieces>
std::string concat(const Pieces&... pieces) {
  std::string text;
  (appendText(text, pieces), ...);
  return text;
}

template <class Range, class Show>
std::string join(const Range& items, std::string_view separator, Show show) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    appendText(text, show(item));
    first = false;
  }
  return text;
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) -> const auto& { return item; });
}

}  // namespace sinter::detail
