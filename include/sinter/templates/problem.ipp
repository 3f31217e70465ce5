#pragma once

#include <algorithm>

#include "sinter/templates/problem.hpp"

namespace sinter::detail {

SINTER_DECL int HookCode::operations() const {
  return static_cast<int>(std::ranges::count_if(
      trace, [](const TraceNode& node) { return node.kind != TraceNode::Kind::Load; }));
}

SINTER_DECL std::optional<Layout> TemplateResult::layoutOf(int store) const {
  const HookCode::Result& stored = code.results[store];
  const Linear form(stored.offset, length(sizes));
  if (!form.isExact()) return std::nullopt;
  return Layout{stored.memory.buffer, form.strides, form.offset, stored.memory.address};
}

SINTER_DECL bool TemplateResult::isPlain() const {
  return code.trace.size() == 1 && code.trace[0].condition == 1 && code.results.size() == 1 &&
         code.results[0].memory.dtype == dtype && layoutOf(0);
}

SINTER_DECL bool isPacked(Facts& facts, const Layout& layout, const std::vector<Expr>& sizes,
                          DataType dtype, int axis) {
  constexpr int alignment = 16;
  constexpr std::int64_t strideLimit = std::int64_t{1} << 40;
  const int bytes = sizeOf(dtype);
  if (sizes[axis] != 1 && !sameValue(facts, layout.strides[axis], 1)) return false;
  for (int other = 0; other < length(sizes); ++other) {
    const Expr stride = layout.strides[other] * bytes;
    if (other == axis) continue;
    if (!facts.holds(allOf({lessEqual(0, stride), less(stride, strideLimit)}))) return false;
    if (!facts.divides(alignment, stride)) return false;
  }
  return facts.divides(alignment, layout.address + layout.offset * bytes);
}

SINTER_DECL bool isPacked(Facts& facts, const TemplateOperand& operand, int axis) {
  return operand.layout && isPacked(facts, *operand.layout, operand.sizes, operand.dtype, axis);
}

}  // namespace sinter::detail
