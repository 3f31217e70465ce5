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

}  // namespace sinter::detail
