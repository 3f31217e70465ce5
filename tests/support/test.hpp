// The one header through which tests reach Catch2, version 3 or 2.13.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <algorithm>
#include <string>

namespace sinter::test {

/// Matches a string that holds `part`.
inline auto has(const std::string& part) {
#if __has_include(<catch2/catch_test_macros.hpp>)
  return Catch::Matchers::ContainsSubstring(part);
#else
  return Catch::Matchers::Contains(part);
#endif
}

/// The message of the `Kind` that `action` throws. Any other exception passes on.
template <class Kind, class Action>
std::string messageOf(Action action) {
  try {
    action();
  } catch (const Kind& error) {
    return error.what();
  }
  FAIL("nothing was thrown");
  return {};
}

}  // namespace sinter::test
