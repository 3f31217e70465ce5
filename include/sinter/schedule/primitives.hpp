// The calls that change one tensor's loops or storage. TensorView documents them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "sinter/schedule/call.hpp"

namespace sinter::detail {

void splitAxis(const ScheduleCall& call, TensorId tensor, int axis, const Expr& factor,
               SplitSide side);
void mergeAxes(const ScheduleCall& call, TensorId tensor, int outer, int inner);
void reorderAxes(const ScheduleCall& call, TensorId tensor,
                 const std::vector<std::pair<int, int>>& oldToNew);
void swizzleAxes(const ScheduleCall& call, TensorId tensor, SwizzleType type, int x, int y,
                 SwizzleMode mode);

/// Why `axis` cannot have `type`; empty if it can.
std::string obstacleToBinding(const Axis& axis, ParallelType type);
void parallelizeAxis(const ScheduleCall& call, TensorId tensor, int axis, ParallelType type);
void clusterAxis(const ScheduleCall& call, TensorId tensor, int axis);

void setMemoryType(const ScheduleCall& call, TensorId tensor, MemoryType type);
void setVectorMode(const ScheduleCall& call, TensorId tensor, VectorMode mode);
void setCopyMode(const ScheduleCall& call, TensorId tensor, CopyMode mode);
void circularBuffer(const ScheduleCall& call, TensorId tensor, int stages);

}  // namespace sinter::detail
