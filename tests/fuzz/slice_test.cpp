// The first few seeds of each mode. sinter_fuzz runs the long ranges.
#include "sinter/harness/random_case.hpp"
#include "support/test.hpp"

using namespace sinter;
using namespace sinter::harness;

namespace {

int acceptedAmong(RandomMode mode, std::uint64_t count) {
  const Device device = Device::preferred();
  int accepted = 0;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    const RandomCase drawn = randomCase(mode, seed);
    const Judgement judgement = judge(drawn, device);
    if (judgement.kind == Judgement::Kind::Accepted) ++accepted;
    if (judgement.kind != Judgement::Kind::Failed) continue;
    FAIL_CHECK(judgement.message << "\n" << toTest(shrink(drawn, device)));
  }
  return accepted;
}

}  // namespace

TEST_CASE("random hand schedules are right or refused", "[fuzz]") {
  CHECK(acceptedAmong(RandomMode::Scheduled, 60) >= 36);
}

TEST_CASE("random fusions are scheduled automatically and right", "[fuzz]") {
  CHECK(acceptedAmong(RandomMode::Pointwise, 20) == 20);
  CHECK(acceptedAmong(RandomMode::Reductions, 15) == 15);
  CHECK(acceptedAmong(RandomMode::Programs, 3) == 3);
  CHECK(acceptedAmong(RandomMode::Products, 8) >= 6);
  CHECK(acceptedAmong(RandomMode::Attention, 3) == 3);
}
