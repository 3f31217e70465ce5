// The matmul and convolution of sm_90a: tile copies, warpgroup instructions and persistent blocks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinter/matmul/product.hpp"

namespace sinter::detail {

/// Whether it would take the product, if the operands were packed.
bool hopperSuitsSizes(const Product& product);
/// Why it cannot take the product; nothing if it can.
std::optional<std::string> hopperRefusal(const Product& product);

/// How one set of parameters divides a product. The kernel multiplies a *tall* operand, which the
/// instructions take 64 rows at a time, by a *wide* one. Without `swap`, the tall one has the rows.
struct HopperTiling {
  static constexpr int rowBytes = 128;  // of a stage
  static constexpr int blockRows = 64;

  HopperTiling(const Product& product, const MatmulParams& params);

  int tall, wide;  // a tile's extents
  int consumers;   // warpgroups
  int blocks;      // of 64 rows, for each consumer
  int accumulators;
  int stageBytes, stagingBytes, stages;
  int chunk;  // the columns that one tile store moves; 0 if results are stored from registers
  Expr depthSteps, tallTiles, wideTiles;  // a cluster counts as one tile
  Expr units;                             // the clusters that are launched
  Expr wholeTiles;                        // that one unit computes alone
  Expr sharedTiles;                       // whose terms are spread evenly over `sharers` units
  Expr sharers;
};

/// Why `params` do not suit a product that hopperRefusal lets in; nothing if they do.
std::optional<std::string> hopperMisfit(const Product& product, const MatmulParams& params);
/// Whether an operand has its rows or columns adjacent in memory, rather than its terms.
bool isTransposed(const Product& product, int operand);

MatmulParams hopperChoice(const Product& product);
/// The choice, then others that are worth timing.
std::vector<MatmulParams> hopperCandidates(const Product& product);
/// Throws ScheduleError if `params` do not suit the product.
TemplateKernel hopperKernel(const Product& product, const MatmulParams& params);

}  // namespace sinter::detail
