#pragma once

#include <array>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/mma.hpp"
#include "sinter/dsl/reductions.hpp"
#include "sinter/dsl/schedule_access.hpp"
#include "sinter/schedule/primitives.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::mma_tiles {

SINTER_DECL void requireTile(const ScheduleCall& call, TensorId tensor) {
  constexpr std::array extents = {16, 8, 16};
  constexpr std::array roles = {"the 16 rows", "the 8 columns", "the 16 reduced steps"};
  constexpr std::string_view fix =
      "split 16 off an M axis, 8 off an N axis and 16 off a K axis, and reorder those to the end";
  const std::vector<AxisId>& loop = call.graph[tensor].loop;
  const int first = length(loop) - length(extents);
  if (first < 0) call.refuse({tensor}, concat(call.quoted(tensor), " has under three axes"), fix);
  call.requireUnfrozen(tensor, first);
  for (int k = 0; k < length(extents); ++k) {
    const Axis& axis = call.graph[loop[first + k]];
    const std::string name = call.axisName(tensor, first + k);
    if (axis.isBroadcast()) {
      call.refuse({tensor}, concat(name, " is a broadcast, and cannot be ", roles[k]),
                  "declare an extent of 1 as dynamic");
    }
    if (axis.extent != extents[k] || axis.isReduction() != (k == 2)) {
      call.refuse({tensor}, concat(name, " is not ", roles[k], " of the instruction's tile"), fix);
    }
    if (axis.parallel != ParallelType::Serial) {
      call.refuse({tensor}, concat(name, " is bound to ", toString(axis.parallel)),
                  "leave the last three axes Serial");
    }
  }
}

}  // namespace detail::mma_tiles

SINTER_DECL TensorView mma(const TensorView& a, const TensorView& b, const Axes& axes,
                           Location where) {
  using namespace detail;
  Definer definer("mma", where);
  const DataType type = a.dtype(where);
  if (type != b.dtype(where) || (type != DataType::Float16 && type != DataType::BFloat16)) {
    definer.refuse(concat("its operands are ", toString(type), " and ", toString(b.dtype())),
                   "cast both to Float16, or both to BFloat16");
  }
  constexpr DataType wide = DataType::Float32;
  return sum(pointwise(definer, Op::Mul, {a, b}, {wide, wide}, wide), axes, false, where);
}

SINTER_DECL void scheduleMmaTile(const TensorView& tensor, Location where) {
  using namespace detail;
  const ScheduleCall call = scheduleCall(tensor, "scheduleMmaTile", where);
  const TensorId id = Access::id(tensor);
  mma_tiles::requireTile(call, id);
  reorderAxes(call, id, {{-1, -3}});
  splitAxis(call, id, -2, 8, SplitSide::Inner);
  splitAxis(call, id, -1, 2, SplitSide::Inner);  // [r16, 2, 8 rows, 4, 2 columns]
  mergeAxes(call, id, -3, -2);
  reorderAxes(call, id, {{-2, -3}});
  for (const int axis : {-4, -2, -1}) parallelizeAxis(call, id, axis, ParallelType::Mma);
  parallelizeAxis(call, id, -3, ParallelType::TIDx);
}

}  // namespace sinter
