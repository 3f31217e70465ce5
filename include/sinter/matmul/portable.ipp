#pragma once

#include "sinter/codegen/operation_text.hpp"
#include "sinter/matmul/portable.hpp"

namespace sinter::detail {
namespace portable_matmul {

inline constexpr std::string_view text = R"cuda(
template <class T>
__device__ __forceinline__ Sum rounded(T x) { return $rounded; }

@signature {
  const Index element = Index(blockIdx.x) * 256 + threadIdx.x;
  if (element >= batches * rows * columns) return;
  const Index column = element % columns, row = element / columns % rows;
  const Index batch = element / columns / rows;
  Sum sums[2] = {};
  for (Index k = 0; k < depth; ++k) {
@if convolves
    const Index tapX = k % filterWidth, tapY = k / filterWidth % filterHeight;
    const Index channel = k / filterWidth / filterHeight;
    const Index x = row % outputWidth * strideX - paddingX + tapX * dilationX;
    const Index y = row / outputWidth % outputHeight * strideY - paddingY + tapY * dilationY;
    const bool inside = x >= 0 && x < imageWidth && y >= 0 && y < imageHeight;
    const Sum left = inside ? rounded(@load(a, row / outputWidth / outputHeight, channel, y, x)) : 0;
    sums[0] += left * rounded(@load(b, column, channel, tapY, tapX));
@else
    const Sum left = rounded(@load(a, $batch row, k));
    sums[0] += left * rounded(@load(b, $batch column, k));
@endif
@if paired
    sums[1] += left * rounded(@load(b2, $batch column, k));
@endif
  }
@if paired
  @store(out, sums[0], sums[1], $at);
@else
  @store(out, sums[0], $at);
@endif
})cuda";

}  // namespace portable_matmul

SINTER_DECL std::vector<MatmulParams> portableCandidates(const Product& /*product*/) {
  return {{.kernel = MatmulKernel::Fma}};
}

SINTER_DECL TemplateKernel portableKernel(const Product& product, const MatmulParams& params) {
  if (params.kernel != MatmulKernel::Fma) product.refuse(params, "there is no such kernel");
  constexpr int threads = 256;
  TemplateBuilder builder(product.problem);
  bindProduct(builder, product);
  const DataType type = product.operand(0).dtype;
  builder.type("Sum", computeType(type));
  builder.substitute("rounded", sizeOf(type) == 2 ? castText(type, type, "x") : "x");
  const Expr elements = product.batches * product.rows * product.columns;
  builder.reaches(elements + threads);
  builder.signature.grid[0] = ceilDiv(elements, threads);
  builder.signature.block[0] = threads;
  return builder.finish(portable_matmul::text, "matmul", toString(params));
}

}  // namespace sinter::detail
