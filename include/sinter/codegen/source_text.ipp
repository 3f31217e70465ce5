#pragma once

#include <algorithm>

#include "sinter/codegen/source_text.hpp"
#include "sinter/support/characters.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail::source_text {

/// Identifiers may hold UTF-8.
SINTER_DECL bool isInWord(char c) { return isWordCharacter(c) || (c & 0x80) != 0; }

SINTER_DECL const char* endOfWord(const char* at, const char* end) {
  const bool number = isDigit(*at);
  while (at < end && (isInWord(*at) || (number && (*at == '.' || *at == '\'')))) {
    ++at;
  }
  return at;
}

SINTER_DECL const char* endOfQuote(const char* at, const char* end) {
  const char quote = *at++;
  while (at < end && *at != quote && *at != '\n') at += *at == '\\' && at + 1 < end ? 2 : 1;
  return at < end ? at + 1 : end;
}

SINTER_DECL const char* endOfComment(const char* at, const char* end) {
  const std::string_view closer = at[1] == '/' ? "\n" : "*/";
  const std::size_t place = std::string_view(at, end).find(closer, 2);
  return place == std::string_view::npos ? end : at + place + closer.size();
}

}  // namespace sinter::detail::source_text

namespace sinter::detail {

SINTER_DECL std::vector<std::string_view> tokensOf(std::string_view code) {
  using namespace source_text;
  std::vector<std::string_view> tokens;
  const char* const end = code.data() + code.size();
  for (const char* at = code.data(); at < end;) {
    if (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r') {
      ++at;
    } else if (*at == '/' && at + 1 < end && (at[1] == '/' || at[1] == '*')) {
      at = endOfComment(at, end);
    } else if (*at == '"' || *at == '\'') {
      at = endOfQuote(at, end);
    } else {
      const char* const next = isInWord(*at) ? endOfWord(at, end) : at + 1;
      tokens.emplace_back(at, static_cast<std::size_t>(next - at));
      at = next;
    }
  }
  return tokens;
}

SINTER_DECL bool isIdentifier(std::string_view token) {
  return !token.empty() && source_text::isInWord(token[0]) && !isDigit(token[0]);
}

SINTER_DECL DefinitionIndex::DefinitionIndex(
    const std::vector<std::span<const DeviceDefinition>>& libraries) {
  for (const auto library : libraries) {
    for (const DeviceDefinition& definition : library) {
      places_[definition.name].push_back(length(entries_));
      entries_.push_back({&definition, {}});
    }
  }
  for (int place = 0; place < length(entries_); ++place) {
    Entry& entry = entries_[place];
    entry.needs = placesNamedBy(tokensOf(entry.definition->text));
    // Overloads keep their order.
    std::erase_if(entry.needs, [&](int need) {
      return need >= place && entries_[need].definition->name == entry.definition->name;
    });
  }
}

SINTER_DECL std::vector<int> DefinitionIndex::placesNamedBy(
    std::span<const std::string_view> tokens) const {
  std::vector<int> named;
  for (const std::string_view token : tokens) {
    if (!isIdentifier(token)) continue;
    const auto found = places_.find(token);
    if (found != places_.end())
      named.insert(named.end(), found->second.begin(), found->second.end());
  }
  return named;
}

SINTER_DECL void DefinitionIndex::collect(int place, std::vector<bool>& seen,
                                          std::vector<const DeviceDefinition*>& found) const {
  if (seen[place]) return;
  seen[place] = true;
  for (const int need : entries_[place].needs) collect(need, seen, found);
  found.push_back(entries_[place].definition);
}

SINTER_DECL std::vector<const DeviceDefinition*> DefinitionIndex::neededBy(
    std::span<const std::string_view> tokens) const {
  std::vector<bool> seen(entries_.size());
  std::vector<const DeviceDefinition*> found;
  for (const int place : placesNamedBy(tokens)) collect(place, seen, found);
  return found;
}

}  // namespace sinter::detail
