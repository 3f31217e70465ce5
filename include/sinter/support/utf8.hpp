#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <string>
#include <string_view>

namespace sinter::detail {

/// Whether Unicode has the code point, and it is not half of a surrogate pair.
inline bool isCharacter(unsigned point) { return point < 0x110000 && point >> 11 != 0x1b; }

inline std::string utf8Of(unsigned point) {
  const int following = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  const unsigned mark = following == 0 ? 0 : 0xff80U >> following;
  std::string bytes(1, static_cast<char>(mark | point >> 6 * following));
  for (int left = following - 1; left >= 0; --left) {
    bytes += static_cast<char>(0x80 | (point >> 6 * left & 0x3f));
  }
  return bytes;
}

/// The bytes of the character that `text` starts with, or none if they are not UTF-8.
inline std::string_view firstCharacter(std::string_view text) {
  if (text.empty()) return {};
  const auto first = static_cast<unsigned char>(text.front());
  const int ones = std::countl_one(first);
  const std::string_view bytes = text.substr(0, std::clamp(ones, 1, 4));
  unsigned point = first & 0x7fU >> ones;
  for (const char byte : bytes.substr(1)) point = point << 6 | (byte & 0x3f);
  // Only a well-formed sequence comes back as it was.
  return isCharacter(point) && utf8Of(point) == bytes ? bytes : std::string_view();
}

}  // namespace sinter::detail
