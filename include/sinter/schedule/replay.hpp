#pragma once

#include "sinter/analysis/axis_map.hpp"
#include "sinter/schedule/call.hpp"

namespace sinter::detail {

/// Rebuilds the loop domain of `edge.to` to match `edge.from` up to `position`, and returns the
/// target's position. The target keeps each transform of its own that the source leaves room for.
///
///     from [M/4, 4, N] at 1,  to [M, N/8, 8]   ->   to [M/4, 4, N/8, 8] at 1
///
/// Neither parallel types nor swizzles are copied, except swizzles between siblings. Refused if it
/// would undo a reshape or an rFactor, merge a reduction with another kind, or change a frozen
/// axis.
int replay(const ScheduleCall& call, ScheduleJournal& journal, Edge edge, int position);

}  // namespace sinter::detail
