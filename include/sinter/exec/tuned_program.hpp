// A planned call, in the terms in which the tuner measures it.
#pragma once

#include <memory>
#include <string_view>

#include "sinter/exec/variant.hpp"
#include "sinter/tune/search.hpp"

namespace sinter::detail {

/// What stays the same from candidate to candidate.
struct CallToTune {
  const Graph& graph;
  const Interface& interface;
  const Bindings& bound;
  const CallForm& form;
  const Target& target;
  Location where;
};

/// Throws ArgumentError if the target would refuse one of its launches.
tuning::Prospect prospectOf(const CallToTune& call, const PlannedCall& planned);
/// Loads what a Prospect packed. It launches as a call does.
std::unique_ptr<tuning::Runnable> loadProgram(Device device, std::string_view program,
                                              tuning::Modules& loaded);

/// Stand-ins for the call's arguments. Reads its tensors of integers, once `stream` has made them.
tuning::Workload workloadOf(const CallToTune& call, const PlannedCall& planned, Device device,
                            Stream stream);

}  // namespace sinter::detail
