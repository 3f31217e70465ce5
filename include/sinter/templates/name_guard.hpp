#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "sinter/support/config.hpp"

namespace sinter::detail {

/// Keeps the names that a user's template declares from capturing those that generated code uses.
/// Generated code reaches past the user's variables with `::`. What the user defines at namespace
/// scope under a name of the device library's, or the kernel's own, is renamed.
class NameGuard {
 public:
  /// `text` is the template with empty hooks.
  NameGuard(std::string_view text, std::string entry);

  /// The code of a hook, with a mark on each name that the user's text could capture.
  std::string mark(std::string_view generated) const;
  /// The template, filled with marked code, as it is to be compiled.
  std::string resolve(std::string_view filled) const;

 private:
  std::string entry_;
  std::unordered_set<std::string> words_;
  std::unordered_map<std::string, std::string> renamed_;
};

}  // namespace sinter::detail
