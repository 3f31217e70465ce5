#pragma once

#include <string>

#include "sinter/emulator/host_compiler.hpp"
#include "sinter/support/files.hpp"
#include "support/test.hpp"

namespace sinter::test {

using detail::host::TemporaryFolder;

inline std::string contentsOf(const std::string& path) {
  std::string bytes;
  REQUIRE_FALSE(detail::readFile(path, bytes, bytes.max_size()));
  return bytes;
}

inline void rewrite(const std::string& path, const std::string& bytes) {
  REQUIRE_FALSE(detail::writeAtomically(path, bytes));
}

}  // namespace sinter::test
