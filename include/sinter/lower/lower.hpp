#pragma once

#include <string>
#include <vector>

#include "sinter/ir/graph.hpp"
#include "sinter/kernel/kernel.hpp"
#include "sinter/kernel/target.hpp"
#include "sinter/scalar/facts.hpp"

namespace sinter::detail {

/// Throws ScheduleError if `lower` would, whatever the arguments. Needs no layouts.
void checkSchedule(const Graph& graph);

/// Turns scheduled graphs into one kernel, for the class of calls that it records in `facts`.
///
/// Every input that is read and every member of `outputs` needs a layout; `updates` is ignored,
/// since an update is an output laid over an input's buffer. Paired axes must have equal extents.
/// Several parts run side by side, each in its own range of blocks. Their blocks may then
/// communicate only in reductions that the last block finishes, along a BIDy of constant extent,
/// and parts that reduce must agree in the shape of a block. `symbolName` names the parameters.
///
/// Throws ScheduleError for an illegal schedule, and ArgumentError if the arguments break a Strict
/// vector. Launch limits are the caller's to check.
Kernel lower(std::vector<Graph> graphs, Facts& facts, const Target& target, std::string entry,
             const SymbolNamer& symbolName = {});

}  // namespace sinter::detail
