// Tests neither fill nor read the user's cache. One that needs a cache names a folder of its own.
#include <cstdlib>

namespace {

[[maybe_unused]] const int done = ::setenv("SINTER_CACHE_DIR", "off", 1);

}  // namespace
