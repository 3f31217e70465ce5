#pragma once

#include <string>

namespace sinter {

/// A line of the user's program. Stands in for std::source_location, which Clang 14 lacks.
struct Location {
  const char* file = nullptr;
  int line = 0;

  static constexpr Location current(const char* file = __builtin_FILE(),
                                    int line = __builtin_LINE()) noexcept {
    return {file, line};
  }
  /// "softmax.cpp:41", or nothing for an unknown place.
  std::string text() const;
};

}  // namespace sinter
