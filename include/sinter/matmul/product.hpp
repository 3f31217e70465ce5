#pragma once

#include <array>
#include <optional>
#include <vector>

#include "sinter/matmul/params.hpp"
#include "sinter/templates/builder.hpp"

namespace sinter::detail {

/// A matmul or a convolution as `rows` by `columns` sums of `depth` terms, for each of a batch. A
/// convolution's rows are its output pixels, and its columns its output channels.
///
/// Operand 0 has the rows. Each further one has the columns of one of `pairs` products.
struct Product {
  /// Along the height, then along the width.
  struct Window {
    std::array<Expr, 2> image, filter, output;
    std::array<int, 2> stride, padding, dilation;
    Expr channels;
  };

  explicit Product(const TemplateProblem& posed);

  const TemplateProblem& problem;
  Facts& facts;
  std::vector<Expr> batch;
  Expr batches, rows, columns, depth;
  int pairs;
  bool tf32;
  std::optional<Window> window;
  const MatmulParams* forced;

  const TemplateOperand& operand(int place) const { return problem.operands[place]; }
  const TemplateResult& result() const { return problem.results[0]; }
  /// Of an operand: its last axis, or a convolution's channels.
  int depthAxis() const { return window ? 1 : length(batch) + 1; }
  /// Of the result.
  int columnAxis() const { return depthAxis(); }

  /// Throws ScheduleError, which says that the product cannot take `params` because of `cause`.
  [[noreturn]] void refuse(const MatmulParams& params, std::string_view cause) const;
};

/// Gives a template:
/// - the Index values `batches`, `rows`, `columns` and `depth`, and the constant and flag `paired`;
/// - the operands `a`, `b` and, if paired, `b2`, and the result `out`;
/// - `$batch`, which is "b0, b1, " for the variable `batch`, and `$batchN` for one such index;
/// - `$at`, the result's indices for the variables `batch`, `row` and `column`, and `$columnAxis`;
/// - the flag `convolves`, and then `channels` and the height and width of the `image`, `filter`
///   and `output`, as in `imageHeight`, with the constants `strideY`, `strideX`, `paddingY`,
///   `paddingX`, `dilationY` and `dilationX`.
void bindProduct(TemplateBuilder& builder, const Product& product);

}  // namespace sinter::detail
