// The file readers under libFuzzer. docs/interop.md has the command.
#include <cstdlib>

#include "interop/read_bytes.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  if (sinter::test::readBytes({bytes, size}) > static_cast<std::int64_t>(size)) std::abort();
  return 0;
}
