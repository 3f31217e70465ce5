#pragma once

#include "sinter/segment/slices.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace slices {

/// The slices that one kind of kernel writes at full speed. A run of adjacent elements that is
/// shorter than a memory sector makes the hardware fetch the other pieces' bytes.
struct WriteSpeed {
  const char* kind;
  int shortestRunBytes;
  std::int64_t anyRunsUpToBytes;  // of the whole cat
};

inline constexpr int sectorBytes = 32;
inline constexpr WriteSpeed pointwise = {"pointwise", sectorBytes, 0};
// Gathering would cost a further launch, which outweighs the sectors of a small cat.
inline constexpr WriteSpeed normalization = {"normalization", sectorBytes, std::int64_t{1} << 20};
// Their results are a small part of what they move.
inline constexpr WriteSpeed reduction = {"reduction", 0, 0};
inline constexpr WriteSpeed fromTemplate = {"template", 0, 0};

SINTER_DECL const WriteSpeed& writerOf(const Graph& graph, const Survey& survey, TensorId piece,
                                       Facts& facts) {
  const TensorId reduced = survey.reduction[piece.value];
  if (!reduced) return pointwise;
  if (graph[graph[reduced].definition].call) return fromTemplate;
  Expr read = 1;
  for (const AxisId axis : graph[reduced].root) read = read * graph[axis].size();
  return facts.holds(less(productOf(graph.shape(piece)), read)) ? reduction : normalization;
}

}  // namespace slices

SINTER_DECL std::optional<std::string> whyNotWriteSlices(const Graph& graph, const Survey& survey,
                                                         TensorId cat, Facts& facts) {
  const Operation& operation = graph[graph[cat].definition];
  const std::vector<Expr> whole = graph.shape(cat);
  if (productOf({whole.begin(), whole.begin() + operation.axis}) == 1) return std::nullopt;
  const int bytes = sizeOf(graph[cat].dtype);
  const slices::WriteSpeed* slowest = &slices::pointwise;
  for (const Operand& piece : operation.operands) {
    if (!piece.tensor) continue;
    const slices::WriteSpeed& speed = slices::writerOf(graph, survey, piece.tensor, facts);
    const std::vector<Expr> sizes = graph.shape(piece.tensor);
    const Expr run = productOf({sizes.begin() + operation.axis, sizes.end()}) * bytes;
    if (facts.holds(lessEqual(speed.shortestRunBytes, run)) ||
        facts.holds(lessEqual(productOf(whole) * bytes, speed.anyRunsUpToBytes))) {
      return std::nullopt;
    }
    if (&speed != &slices::pointwise) slowest = &speed;
  }
  return concat("one kernel gathers the pieces of `", graph.nameOf(cat), "`, since a ",
                slowest->kind, " kernel writes a slice at full speed only in runs of ",
                slowest->shortestRunBytes, " bytes or more");
}

}  // namespace sinter::detail
