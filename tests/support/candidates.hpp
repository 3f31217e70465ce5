// Tests under the parameters that tuning may choose.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "sinter/schedulers/trial.hpp"
#include "sinter/sinter.hpp"
#include "support/test.hpp"

namespace sinter::test {

/// The emulator takes a second to build a kernel, so it meets a sample of the cases unless
/// SINTER_THOROUGH is set.
inline bool isThorough() {
  return !Device::preferred().isEmulator() || std::getenv("SINTER_THOROUGH") != nullptr;
}

/// From one candidate that a test takes to the next, in a list of `count`.
inline int candidateStep(int count) { return isThorough() ? 1 : 1 + count / 3; }

/// `body` must compile anew each time.
template <class Body>
void underEachCandidate(Body body) {
  int count = 1;
  for (int place = 0; place < count; place += candidateStep(count)) {
    INFO("candidate " << place);
    const detail::Trial trial(place);
    body();
    count = std::max(count, trial.listed());
  }
  CHECK(count > 1);
}

}  // namespace sinter::test
