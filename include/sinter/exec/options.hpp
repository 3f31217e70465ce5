#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sinter/dsl/fusion.hpp"
#include "sinter/kernel/target.hpp"
#include "sinter/runtime/argument.hpp"
#include "sinter/schedulers/edits.hpp"
#include "sinter/tune/options.hpp"

namespace sinter {

/// A scheduler's answer to a fusion.
struct Verdict {
  bool accepted = true;
  std::string reason = {};  // for declining

  static Verdict accept() { return {}; }
  static Verdict decline(std::string reason) { return {false, std::move(reason)}; }
};

/// A scheduler of the user's own.
///
/// `schedule` gets a clone of an unscheduled fusion. If it accepts, the clone becomes one kernel,
/// exactly as it left it. It is asked again for each new set of sizes, strides and alignments, so
/// it may rely on them; an Executable asks from one thread at a time.
struct CustomScheduler {
  std::string name;
  std::function<Verdict(Fusion&, const std::vector<ArgumentSpec>&, const Target&)> schedule;
};

enum class Tuning { Off, On };

struct CompileOptions {
  /// Whether kernels' parameters are searched by measurement, or taken from an earlier search.
  Tuning tuning = Tuning::Off;
  /// Of the disk cache. By default SINTER_CACHE_DIR, else the XDG cache. Empty for no cache.
  std::optional<std::string> cacheDirectory = {};
  /// Tried in order before the automatic path. A fusion scheduled by hand is not offered to them.
  std::vector<CustomScheduler> schedulers = {};
  TuningOptions tuningOptions = {};
  ParamsEdits edits = {};
};

}  // namespace sinter
