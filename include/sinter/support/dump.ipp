#pragma once

#include <array>
#include <atomic>
#include <cstdlib>
#include <iostream>
#include <mutex>

#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace dumps {

inline constexpr std::array<std::string_view, 12> names = {
    "fusion", "propagation", "plan",   "kernel", "passes", "cuda",
    "ptx",    "options",     "tuning", "cache",  "launch", "arguments"};
static_assert(names.size() == static_cast<std::size_t>(Dump::Arguments) + 1);

SINTER_DECL unsigned parse(std::string_view list) {
  unsigned selected = 0;
  while (!list.empty()) {
    const std::string_view name = list.substr(0, list.find_first_of(", "));
    list.remove_prefix(std::min(list.size(), name.size() + 1));
    if (name == "all") {
      selected = ~0U;
    } else if (const int place = indexOf(names, name); place >= 0) {
      selected |= 1U << place;
    } else if (!name.empty()) {
      fail<ArgumentError>({}, concat("SINTER_DUMP names `", name, "`, which is unknown"),
                          concat("choose among all, ", join(names, ", ")));
    }
  }
  return selected;
}

SINTER_DECL std::atomic<unsigned>& selected() {
  static std::atomic<unsigned> bits = [] {
    const char* list = std::getenv("SINTER_DUMP");
    return parse(list == nullptr ? "" : list);
  }();
  return bits;
}

}  // namespace dumps

SINTER_DECL bool dumping(Dump what) {
  return ((dumps::selected().load(std::memory_order_relaxed) >> static_cast<int>(what)) & 1U) != 0;
}

SINTER_DECL void dump(Dump what, std::string_view title, std::string_view text) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::cerr << "== " << dumps::names[static_cast<int>(what)] << ": " << title << "\n"
            << text << (text.ends_with('\n') ? "" : "\n");
}

SINTER_DECL void selectDumps(std::string_view names) { dumps::selected() = dumps::parse(names); }

}  // namespace sinter::detail
