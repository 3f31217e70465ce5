// Measures what a mask reads, so that its blocks can be classified.
#pragma once

#include "sinter/attention/family.hpp"
#include "sinter/ir/attention_call.hpp"
#include "sinter/templates/builder.hpp"

namespace sinter::detail {
namespace block_bounds {

inline constexpr int warpsInBlock = 4;

/// One warp measures each block.
inline constexpr std::string_view text = R"cuda(
@signature {
  const int lane = threadIdx.x % 32;
  for (long long block = blockIdx.x * Warps + threadIdx.x / 32; block < blockCount;
       block += gridDim.x * Warps) {
    const Index j = (Index)block % blockColumns, above = (Index)block / blockColumns;
    const Index i = above % blockRows, head = above / blockRows % heads;
    const Index batch = above / blockRows / heads;
    const Index row = i * BlockLength, column = j * BlockLength;
    const int height = rows - row < BlockLength ? rows - row : BlockLength;
    const int width = columns - column < BlockLength ? columns - column : BlockLength;
    long long low = 0x7fffffffffffffff, high = ~low;
#pragma unroll 4
    for (int place = lane; place < height * Width; place += 32) {
      const long long x =
          @load(measured, batch, head, row + place / Width, column + min(place % Width, width - 1));
      low = x < low ? x : low;
      high = x > high ? x : high;
    }
    for (int distance = 1; distance < 32; distance *= 2) {
      const long long otherLow = __shfl_xor_sync(0xffffffffu, low, distance);
      const long long otherHigh = __shfl_xor_sync(0xffffffffu, high, distance);
      low = otherLow < low ? otherLow : low;
      high = otherHigh > high ? otherHigh : high;
    }
    if (lane == 0) {
      @store(least, (Value)low, batch, head, i, j);
      @store(greatest, (Value)high, batch, head, i, j);
    }
  }
}
)cuda";

SINTER_DECL TemplateKernel build(const TemplateProblem& problem) {
  const std::vector<Expr>& sizes = problem.operands[0].sizes;
  const std::vector<Expr>& blocks = problem.results[0].sizes;
  const Expr count = productOf(blocks);
  TemplateBuilder builder(problem);
  builder.type("Value", problem.operands[0].dtype);
  builder.constant("Warps", warpsInBlock);
  builder.constant("BlockLength", attention_call::blockLength);
  builder.constant("Width", sizes[3] == 1 ? 1 : attention_call::blockLength);
  builder.index("blockCount", count);
  builder.index("heads", blocks[1]);
  builder.index("blockRows", blocks[2]);
  builder.index("blockColumns", blocks[3]);
  builder.index("rows", sizes[2]);
  builder.index("columns", sizes[3]);
  builder.bindOperand("measured", 0);
  builder.bindResult("least", 0);
  builder.bindResult("greatest", 1);
  builder.signature.block[0] = 32 * warpsInBlock;
  builder.signature.grid[0] = minOf(ceilDiv(count, warpsInBlock), 16 * problem.target.smCount);
  return builder.finish(text, "mask_bounds", "");
}

}  // namespace block_bounds

SINTER_DECL TemplateFamily blockBoundsFamily() {
  return {.name = attention_call::blockBounds,
          .packings = [](const TemplateProblem&) { return std::vector<Packing>(); },
          .build = block_bounds::build};
}

}  // namespace sinter::detail
