#pragma once

#include "sinter/matmul/product.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace product_binding {

SINTER_DECL std::string bindBatch(TemplateBuilder& builder, const std::vector<Expr>& batch) {
  std::string indices;
  for (int axis = 0; axis < length(batch); ++axis) {
    const Expr inner = productOf({batch.begin() + axis + 1, batch.end()});
    builder.index(concat("batchSize", axis), batch[axis]);
    builder.index(concat("batchStep", axis), inner);
    const bool wraps = productOf({batch.begin(), batch.begin() + axis}) != 1;
    const std::string index = batch[axis] == 1
                                  ? concat(0)
                                  : concat("batch", inner == 1 ? "" : concat(" / batchStep", axis),
                                           wraps ? concat(" % batchSize", axis) : "");
    builder.substitute(concat("batch", axis), index);
    indices += index + ", ";
  }
  return indices;
}

SINTER_DECL void bindWindow(TemplateBuilder& builder, const Product::Window& window) {
  builder.index("channels", window.channels);
  for (const int axis : {0, 1}) {
    const char* const side = axis == 0 ? "Height" : "Width";
    const char direction = axis == 0 ? 'Y' : 'X';
    builder.index(concat("image", side), window.image[axis]);
    builder.index(concat("filter", side), window.filter[axis]);
    builder.index(concat("output", side), window.output[axis]);
    builder.constant(concat("stride", direction), window.stride[axis]);
    builder.constant(concat("padding", direction), window.padding[axis]);
    builder.constant(concat("dilation", direction), window.dilation[axis]);
  }
}

}  // namespace product_binding

SINTER_DECL Product::Product(const TemplateProblem& posed)
    : problem(posed),
      facts(posed.facts),
      pairs(posed.operationCount),
      tf32(posed.call.settings[0] != 0),
      forced(static_cast<const MatmulParams*>(posed.call.parameters.get())) {
  const std::vector<Expr>& left = operand(0).sizes;
  const std::vector<Expr>& right = operand(1).sizes;
  const std::vector<Expr>& sizes = result().sizes;
  if (posed.call.family == "conv2d") {
    const auto setting = [&](int first) {
      const std::vector<std::int64_t>& all = posed.call.settings;
      return std::array{static_cast<int>(all[first]), static_cast<int>(all[first + 1])};
    };
    window = {{left[2], left[3]},
              {right[2], right[3]},
              {sizes[2], sizes[3]},
              setting(1),
              setting(3),
              setting(5),
              left[1]};
    rows = sizes[0] * sizes[2] * sizes[3];
    depth = left[1] * right[2] * right[3];
  } else {
    batch.assign(sizes.begin(), sizes.end() - 2);
    rows = sizes[batch.size()];
    depth = left.back();
  }
  columns = sizes[columnAxis()];
  batches = productOf(batch);
}

SINTER_DECL void Product::refuse(const MatmulParams& params, std::string_view cause) const {
  fail<ScheduleError>(problem.call.where,
                      concat(problem.call.family, " cannot take ", toString(params), ": ", cause),
                      "choose among matmulCandidates for these arguments");
}

SINTER_DECL void bindProduct(TemplateBuilder& builder, const Product& product) {
  builder.index("batches", product.batches);
  builder.index("rows", product.rows);
  builder.index("columns", product.columns);
  builder.index("depth", product.depth);
  builder.constant("paired", product.pairs - 1);
  builder.flag("paired", product.pairs > 1);
  builder.flag("convolves", product.window.has_value());
  builder.bindOperand("a", 0);
  builder.bindOperand("b", 1);
  if (product.pairs > 1) builder.bindOperand("b2", 2);
  builder.bindResult("out", 0);
  const std::string batch = product_binding::bindBatch(builder, product.batch);
  builder.substitute("batch", batch);
  builder.substitute("columnAxis", concat(product.columnAxis()));
  builder.substitute("at", product.window ? "row / outputWidth / outputHeight, column, "
                                            "row / outputWidth % outputHeight, row % outputWidth"
                                          : batch + "row, column");
  if (product.window) product_binding::bindWindow(builder, *product.window);
}

}  // namespace sinter::detail
