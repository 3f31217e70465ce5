#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinter/matmul/product.hpp"

namespace sinter::detail {

/// How one set of parameters divides a product among the Mma, Fma or Rows kernel's blocks and
/// warps. Its rows and columns are the kernel's: with `swap`, the result's columns and rows.
struct PortableTiling {
  static constexpr int fewRows = 16;

  struct Factor {
    int operand;
    int laneAxis;       // along which it is read in vectors
    bool alongDepth;    // whether that axis is summed
    bool isContiguous;  // whether its memory runs along that axis
    bool isDirect;      // whether it is copied to shared memory as it is
    int alignedLanes;   // that one load takes from the memory that it mostly comes from
    int mainLoad;       // the node that reads that memory, or -1
  };

  /// For parameters that portableMisfit lets in.
  PortableTiling(const Product& product, const MatmulParams& params);

  bool streams;  // from memory to registers, with the warps taking turns along the depth
  bool usesTensorCores;
  DataType element;  // as it is multiplied
  DataType sum;
  std::vector<Factor> factors;  // that of the rows, then one for each product
  bool allDirect;
  int lanes;                // the elements of a factor that a thread loads at once
  int rowAxis, columnAxis;  // of the result; a convolution's rows are along its last
  bool storesAlongRows;

  Expr rows, columns;
  /// A convolution's run over the filter's taps, and within each over `paddedChannels`.
  Expr terms;
  std::int64_t paddedChannels = 0;

  int tileRows, tileColumns, tileDepth, stages;
  int warpRows, warpColumns;
  int residentBlocks;           // that should share an SM's registers
  int stagedPitch, stagedSums;  // of a tile in shared memory, on its way to the result
  int sharedBytes;

  Expr rowTiles, columnTiles, tiles;
  Expr steps, stepsPerBlock;  // of `tileDepth` terms
  Expr splits;                // the blocks that share a tile

 private:
  void describeFactors(const Product& product, bool swap);
  void shapeStreams(const Product& product, const MatmulParams& params);
  void shapeTiles(const Product& product, const MatmulParams& params);
  void countSharedBytes(int products);
};

bool suitsTensorCores(const Product& product);

/// Why `params` do not suit the product; nothing if they do.
std::optional<std::string> portableMisfit(const Product& product, const MatmulParams& params);

}  // namespace sinter::detail
