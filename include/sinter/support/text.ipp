#pragma once

#include <array>
#include <charconv>

#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL void appendText(std::string& text, double piece) {
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), piece).ptr;
  text.append(digits.data(), end);
}

SINTER_DECL std::string fixedPoint(double value, int decimals) {
  std::array<char, 400> digits{};
  char* const end = digits.data() + digits.size();
  return {digits.data(),
          std::to_chars(digits.data(), end, value, std::chars_format::fixed, decimals).ptr};
}

}  // namespace sinter::detail
