#pragma once

#include <algorithm>
#include <limits>

#include "sinter/analysis/linear.hpp"
#include "sinter/cuda/cublas_lt.hpp"
#include "sinter/cuda/driver.hpp"
#include "sinter/emulator/program.hpp"
#include "sinter/matmul/library.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace library_calls {

/// A tensor as the library sees it.
struct Matrix {
  Layout layout;
  DataType dtype;
  bool lastIsInner;  // whether its last axis has stride 1, and not the one before
  Expr leading, batchStride;
};

/// The one stride that steps through all the batch axes.
SINTER_DECL std::optional<Expr> batchStrideOf(const Product& product, const Layout& layout) {
  std::optional<Expr> stride;
  Expr inner = 1;
  for (int axis = length(product.batch) - 1; axis >= 0; --axis) {
    if (product.batch[axis] == 1) continue;
    if (!stride) stride = layout.strides[axis];
    if (!sameValue(product.facts, layout.strides[axis], *stride * inner)) return std::nullopt;
    inner = inner * product.batch[axis];
  }
  if (stride && !product.facts.holds(lessEqual(0, *stride))) return std::nullopt;
  return stride.value_or(0);
}

SINTER_DECL std::optional<Matrix> matrixOf(const Product& product,
                                           const std::optional<Layout>& layout,
                                           const std::vector<Expr>& sizes, DataType dtype) {
  if (!layout) return std::nullopt;
  const std::optional<Expr> batchStride = batchStrideOf(product, *layout);
  if (!batchStride) return std::nullopt;
  const int last = length(sizes) - 1;
  for (const int inner : {last, last - 1}) {
    const int outer = 2 * last - 1 - inner;
    if (sizes[inner] != 1 && !sameValue(product.facts, layout->strides[inner], 1)) continue;
    const Expr leading = sizes[outer] == 1 ? roundUp(sizes[inner], 16) : layout->strides[outer];
    if (product.facts.holds(allOf({lessEqual(sizes[inner], leading),
                                   lessEqual(leading, std::numeric_limits<int>::max())}))) {
      return Matrix{*layout, dtype, inner == last, leading, *batchStride};
    }
  }
  return std::nullopt;
}

SINTER_DECL std::optional<Matrix> factorOf(const Product& product, int place) {
  const TemplateOperand& operand = product.operand(place);
  return matrixOf(product, operand.layout, operand.sizes, operand.dtype);
}

SINTER_DECL bool takesResult(const Product& product) {
  return product.pairs == 1 && product.result().isPlain();
}

SINTER_DECL std::optional<Matrix> resultOf(const Product& product) {
  const TemplateResult& result = product.result();
  return matrixOf(product, result.layoutOf(0), result.sizes, result.dtype);
}

SINTER_DECL bool suitsFloat8(const Product& product) {
  Facts& facts = product.facts;
  const TemplateResult& result = product.result();
  const int last = product.depthAxis();
  return product.problem.target.computeCapability >= 89 && sizeOf(result.dtype) > 1 &&
         (product.operand(0).dtype == DataType::Float8E4M3 ||
          product.operand(1).dtype == DataType::Float8E4M3) &&
         isPacked(facts, product.operand(0), last) && isPacked(facts, product.operand(1), last) &&
         facts.divides(16, product.depth) && facts.divides(16, product.columns) &&
         (!takesResult(product) ||
          isPacked(facts, *result.layoutOf(0), result.sizes, result.dtype, last));
}

/// An epilogue is no cause, since it can be cut off.
SINTER_DECL std::optional<std::string> refusal(const Product& product) {
  if (product.window) return "the library has no convolutions";
  const DataType type = product.operand(0).dtype;
  const DataType sums = product.result().dtype;
  if (sizeOf(type) == 1 && !suitsFloat8(product)) {
    return "for Float8 the library needs sm_89, a Float8E4M3 factor, a wider result, and N and K "
           "that are multiples of 16";
  }
  if (sizeOf(type) > 1 && sums != type && sums != computeType(type)) {
    return concat("the library makes no ", toString(sums), " result of ", toString(type));
  }
  for (const Expr& size : {product.batches, product.rows, product.columns, product.depth}) {
    if (!product.facts.holds(lessEqual(size, std::numeric_limits<int>::max()))) {
      return "the library's sizes are below 2^31";
    }
  }
  bool fits = !takesResult(product) || resultOf(product);
  for (int place = 0; place <= product.pairs; ++place) fits = fits && factorOf(product, place);
  if (fits) return std::nullopt;
  return "the library needs matrices with a stride of 1, whose batches have a single stride";
}

}  // namespace library_calls

SINTER_DECL bool isLibraryCandidate(const Product& product) {
  return product.problem.target != emulator::target() && !cuda::gpuAbsent() &&
         !library_calls::refusal(product) && !cuda::cublasLtAbsence();
}

SINTER_DECL TemplateKernel libraryKernel(const Product& product, const MatmulParams& params) {
  using namespace library_calls;
  if (const std::optional<std::string> cause = refusal(product)) product.refuse(params, *cause);
  if (product.problem.target == emulator::target()) {
    product.refuse(params, "the emulator cannot run the library");
  }
  if (!takesResult(product)) {
    throw NeedsPlainResult{};  // NOLINT(hicpp-exception-baseclass): it is no error
  }
  Signature signature;
  signature.entry = libraryEntry;
  signature.workBytes = cuda::libraryWorkBytes;
  signature.indexBits = 64;
  const auto addNumber = [&](std::string name, const Expr& value) {
    signature.parameters.push_back(
        {.name = std::move(name), .type = DataType::Int64, .value = value});
  };
  const auto addMatrix = [&](const std::string& name, const Matrix& matrix, bool written) {
    signature.parameters.push_back({Parameter::Kind::Buffer, name, matrix.dtype,
                                    matrix.layout.buffer, written,
                                    matrix.layout.offset * sizeOf(matrix.dtype)});
    addNumber(name + "Type", static_cast<int>(matrix.dtype));
    addNumber(name + "AlongDepth", !written && matrix.lastIsInner ? 1 : 0);
    addNumber(name + "Leading", matrix.leading);
    addNumber(name + "BatchStride", matrix.batchStride);
  };
  const Matrix result = *resultOf(product);
  addMatrix("inner", *factorOf(product, result.lastIsInner ? 1 : 0), false);
  addMatrix("outer", *factorOf(product, result.lastIsInner ? 0 : 1), false);
  addMatrix("result", result, true);
  addNumber("innerSize", result.lastIsInner ? product.columns : product.rows);
  addNumber("outerSize", result.lastIsInner ? product.rows : product.columns);
  addNumber("depth", product.depth);
  addNumber("batches", product.batches);
  addNumber("allowTf32", product.tf32 ? 1 : 0);
  signature.parameters.push_back(
      {Parameter::Kind::Work, "work", DataType::UInt8, 0, true, 0, signature.workBytes});
  // With a text of its own, the launch is cached, saved and profiled as any other is.
  const std::string source = concat("// cuBLASLt is called in place of this kernel.\n",
                                    "extern \"C\" __global__ void ", libraryEntry, "() {}\n");
  return {std::move(signature), source, source, "cuBLASLt", toString(params)};
}

}  // namespace sinter::detail
