#pragma once

#include <optional>

#include "sinter/segment/storage.hpp"

namespace sinter::detail {

/// `value` as a view of an input, if it is made of nothing but views, strides can describe it, and
/// the call leaves that input's memory alone. The graph's inputs must have layouts.
std::optional<ProgramOutput> asViewOfInput(const Graph& graph, TensorId value,
                                           const Storages& storages, Facts& facts);

}  // namespace sinter::detail
