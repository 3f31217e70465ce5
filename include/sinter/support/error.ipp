#pragma once

#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {

SINTER_DECL std::string Location::text() const {
  if (file == nullptr) return {};
  const std::string_view path = file;
  return detail::concat(path.substr(path.find_last_of('/') + 1), ":", line);
}

namespace detail {

SINTER_DECL std::string errorText(Location where, std::string_view cause, std::string_view fix) {
  std::string text = where.file == nullptr ? std::string() : where.text() + ": ";
  text += cause;
  if (!fix.empty()) text += concat("\n  fix: ", fix);
  return text;
}

SINTER_DECL void internalError(std::string_view what, Location where) {
  fail<InternalError>(where, concat("internal error: ", what), "please report this to sinter");
}

}  // namespace detail
}  // namespace sinter
