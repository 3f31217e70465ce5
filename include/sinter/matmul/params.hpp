#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/dsl/fusion.hpp"
#include "sinter/kernel/target.hpp"
#include "sinter/runtime/argument.hpp"

namespace sinter {

enum class MatmulKernel {
  Wgmma,     // sm_90a: tile copies and warpgroup instructions
  Mma,       // mma.sync, with cp.async or load hooks
  Fma,       // no tensor cores
  Rows,      // a few rows against a large matrix, at the speed of memory
  CublasLt,  // the library's, if it is installed; an epilogue becomes a second kernel
};
std::string toString(MatmulKernel kernel);

/// How a matmul or a convolution is divided. A kernel ignores the fields that it has no use for.
struct MatmulParams {
  MatmulKernel kernel = MatmulKernel::Mma;
  int tileRows = 128, tileColumns = 128;  // of the result, for each block
  int tileDepth = 0;                      // terms in each stage; 0 leaves it to the kernel
  int stages = 0;                         // of operand tiles in shared memory; 0 for all that fit
  int cluster = 1;        // blocks, one above the other, that load their common operand once
  int band = 16;          // tiles are taken column by column, in bands so many tiles high
  bool pingPong = false;  // whether two tiles take turns, so that each hides the other's epilogue
  bool swap = false;      // whether it computes the transpose, which suits few rows
  int splitK = 1;         // into how many parts, at most, the terms of a tile are divided
  /// Whether the terms of the last wave's tiles are spread evenly over all blocks.
  bool streamK = false;

  bool operator==(const MatmulParams&) const = default;
};
std::string toString(const MatmulParams& params);
std::ostream& operator<<(std::ostream& out, const MatmulParams& params);

/// The parameters that the fusion's first matmul or convolution gets for such arguments.
MatmulParams matmulParams(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                          const Target& target, Location where = Location::current());
/// Those, then others that are worth timing.
std::vector<MatmulParams> matmulCandidates(const Fusion& fusion,
                                           const std::vector<ArgumentSpec>& arguments,
                                           const Target& target,
                                           Location where = Location::current());

/// Makes every matmul and convolution that `result` depends on take `params`. The rest of the
/// fusion is still planned automatically. A call that they do not suit is a ScheduleError.
void scheduleMatmul(const TensorView& result, const MatmulParams& params,
                    Location where = Location::current());

}  // namespace sinter
