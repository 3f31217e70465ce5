#pragma once

#include <optional>
#include <vector>

#include "sinter/dsl/attention.hpp"
#include "sinter/dsl/definer.hpp"

// What attention derives from the user's score and mask functions.

namespace sinter::detail {

/// Whether each element of `tensor` comes from the same place in each of its definition's operands.
bool isElementwise(const Graph& graph, TensorId tensor);

/// The derivative of `result` by `argument`, from which it follows elementwise. Nothing if it is 0.
std::optional<TensorView> derivative(const TensorView& result, const TensorView& argument);

/// The operand attention_call::Blocks of `mask`, which has four axes and broadcasts to `sizes`.
TensorView classifyBlocks(const TensorView& mask, const ScorePosition& position,
                          const std::vector<Expr>& sizes, Location where);

/// Rewrites those of `tensors`, which come producers first, that are sums of multiples of positions
/// or are looked up at such sums. The indices of the latter are checked at each call instead.
/// Where no step can magnify the error, division by a number becomes multiplication.
void foldHooks(Definer& definer, const std::vector<TensorId>& tensors);

/// Adds a Template operation, with a Global result for each of `types` and `shapes`.
std::vector<TensorView> defineAttentionCall(Definer& definer, std::string_view family,
                                            std::vector<Operand> operands,
                                            const std::vector<DataType>& types,
                                            const std::vector<std::vector<Expr>>& shapes);

}  // namespace sinter::detail
