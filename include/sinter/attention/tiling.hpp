#pragma once

#include <string>
#include <vector>

#include "sinter/templates/problem.hpp"

namespace sinter::detail {

enum class AttentionPass : std::uint8_t { Forward, QueryGradient, KeyGradients };

/// The sizes of one pass. See texts.hpp for its rows, its columns and its two rings.
struct AttentionShape {
  AttentionShape(const TemplateProblem& problem, AttentionPass pass);

  AttentionPass pass;
  Expr batches, keyHeads, groupSize, rows, columns;
  int firstDepth, secondDepth;    // of queries and keys, and of values
  int firstWidth, secondWidth;    // of their tiles, in whole panels
  int firstTotals, secondTotals;  // of the accumulators for each result
  int slices = 1;                 // of the gradients' depth
  bool isModified;                // by a score function

  bool isForward() const { return pass == AttentionPass::Forward; }
  bool isByKey() const { return pass == AttentionPass::KeyGradients; }
};

struct AttentionParams {
  bool wgmma = false;   // with TMA; otherwise mma.sync with cp.async
  int consumers = 1;    // warpgroups, of 64 rows each
  int columns = 64;     // of a step
  int stages = 2;       // of each ring
  int ownStages = 1;    // 2 loads the next tile of rows early
  bool turns = false;   // whether consumers take turns to start their products
  int resident = 1;     // blocks on each SM
  int waves = 1;        // of blocks, that splitting the keys aims for
  int sectionMiB = 16;  // of the columns that blocks work on at one time

  bool operator==(const AttentionParams&) const = default;
};

std::string toString(const AttentionParams& params);
int sharedBytesOf(const AttentionShape& shape, const AttentionParams& params);
/// The parameters that fit the target, the likely best first. Throws LimitError if there are none.
std::vector<AttentionParams> listAttention(const TemplateProblem& problem,
                                           const AttentionShape& shape);

}  // namespace sinter::detail
