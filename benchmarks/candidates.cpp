#include "candidates.hpp"

#include <map>

namespace benchmarks {
namespace {

using namespace sinter;
using Specs = std::vector<ArgumentSpec>;

template <auto list, class Params,
          void (*schedule)(Fusion&, const Specs&, const Target&, const Params&, Location)>
std::vector<Candidate> candidatesOf(const Workload& workload, const Target& target) {
  std::vector<Candidate> candidates;
  for (const Params& params : list(workload.fusion, workload.specs(), target, {})) {
    const auto force = [params](Fusion& fusion, const Specs& specs, const Target& chosen) {
      schedule(fusion, specs, chosen, params, {});
      return Verdict::accept();
    };
    candidates.push_back({toString(params), {.schedulers = {{"forced", force}}}});
  }
  return candidates;
}

}  // namespace

std::vector<Candidate> listCandidates(const std::string& scheduler, const Workload& workload,
                                      const Target& target) {
  static const std::map<std::string, std::vector<Candidate> (*)(const Workload&, const Target&)>
      table = {
          {"pointwise", candidatesOf<pointwiseCandidates, PointwiseParams, schedulePointwise>},
          {"transpose", candidatesOf<transposeCandidates, TransposeParams, scheduleTranspose>},
      };
  const auto found = table.find(scheduler);
  if (found == table.end()) throw ScheduleError("`" + scheduler + "` lists no candidates");
  return found->second(workload, target);
}

}  // namespace benchmarks
