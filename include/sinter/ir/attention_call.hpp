#pragma once

#include <string_view>

/// The Template operations that attention is made of. Sizes are [batch, heads, length, depth].
namespace sinter::detail::attention_call {

/// Gives the output and the log-sum-exp.
inline constexpr std::string_view forward = "attention";
/// Gives the gradient of the queries, and the Overlap.
inline constexpr std::string_view queryGradient = "attention_dq";
/// Gives the gradients of the keys and of the values.
inline constexpr std::string_view keyGradients = "attention_dkv";
/// Gives the scaled scores. It tells the reference evaluator what a score function is handed, and
/// is never launched.
inline constexpr std::string_view scores = "attention_scores";
/// Gives the least and the greatest element in each block of its one operand's last two axes.
inline constexpr std::string_view blockBounds = "attention_bounds";

/// The queries, and the keys, of the blocks in which a mask is classified.
inline constexpr int blockLength = 64;
inline constexpr int maxDepth = 256;

/// The operands of all but `blockBounds`. One that does not apply is a scalar.
enum Place : int {
  Query,
  Key,
  Value,
  Scale,   // a Float32 scalar, which is positive unless there is a Score
  Score,   // the score function of HookArgument 0, which is the scaled score
  Mask,    // true where a key is visible
  Blocks,  // for each block of the Mask: 1 if it may show a key, plus 2 if it may hide one
  // Of the gradients only.
  Slope,      // the derivative of Score
  Gradient,   // of the output
  LogSumExp,  // [batch, heads, queries]
  Output,     // of the forward pass; for the queries only
  Overlap,    // the sum along the depth of Output times Gradient; for the keys and values only
};

}  // namespace sinter::detail::attention_call
