// Random fusions have the awkward layouts, types and values on which a right candidate might be
// taken for a wrong one.
#include "fixtures.hpp"
#include "sinter/harness/random_case.hpp"

namespace sinter::test::random_tuning {

using namespace harness;

/// Returns how many candidates were measured.
int tuneSeeds(RandomMode mode, std::uint64_t first, std::uint64_t end) {
  static const TemporaryFolder cache;
  int measured = 0;
  for (std::uint64_t seed = first; seed < end; ++seed) {
    Tuned tuned;
    tuned.options.cacheDirectory = cache.file("kernels");
    tuned.options.tuningOptions.inProcess = true;
    CAPTURE(mode, seed);
    CHECK(judge(randomCase(mode, seed), Device::preferred(), tuned.options).message == "");
    for (const TuningReport& report : tuned.reports) {
      INFO(report);
      measured += report.measurements;
      CHECK(report.notes.empty());
      for (const KernelTuning& kernel : report.kernels) {
        const auto failed = [](const CandidateReport& one) {
          return one.fate > Fate::CannotLaunch && one.fate != Fate::Skipped;
        };
        CHECK(std::ranges::none_of(kernel.candidates, failed));
      }
    }
  }
  return measured;
}

TEST_CASE("no candidate of a random fusion is rejected") {
  CHECK(tuneSeeds(RandomMode::Pointwise, 0, 2) + tuneSeeds(RandomMode::Reductions, 0, 2) > 0);
}

// 25 seeds of each mode, from FIRST_SEED. It is for a GPU.
TEST_CASE("tunes many random fusions", "[.]") {
  const std::string first = detail::host::variable("FIRST_SEED");
  const std::uint64_t start = first.empty() ? 3 : std::stoull(first);
  for (std::uint64_t seed = start; seed < start + 25; ++seed) {
    for (const RandomMode mode : {RandomMode::Pointwise, RandomMode::Reductions,
                                  RandomMode::Products, RandomMode::Attention}) {
      tuneSeeds(mode, seed, seed + 1);
    }
  }
}

}  // namespace sinter::test::random_tuning
