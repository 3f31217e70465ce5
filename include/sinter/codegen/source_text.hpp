#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sinter/codegen/device_library.hpp"

namespace sinter::detail {

/// The identifiers, numbers and single punctuation marks of C++ text, as views into it. Comments
/// and quoted literals are left out.
std::vector<std::string_view> tokensOf(std::string_view code);

bool isIdentifier(std::string_view token);

/// Definitions that can be looked up by the text that uses them. They must outlive the index.
class DefinitionIndex {
 public:
  explicit DefinitionIndex(const std::vector<std::span<const DeviceDefinition>>& libraries);

  bool defines(std::string_view name) const { return places_.contains(name); }
  /// What `tokens` name, directly or through others: each once, and after those that it needs.
  std::vector<const DeviceDefinition*> neededBy(std::span<const std::string_view> tokens) const;

 private:
  struct Entry {
    const DeviceDefinition* definition;
    std::vector<int> needs;
  };
  std::vector<int> placesNamedBy(std::span<const std::string_view> tokens) const;
  void collect(int place, std::vector<bool>& seen,
               std::vector<const DeviceDefinition*>& found) const;

  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, std::vector<int>> places_;
};

}  // namespace sinter::detail
