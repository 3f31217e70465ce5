// What the operations that become template kernels share.
#pragma once

#include <string>
#include <vector>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/kernel_template.hpp"

namespace sinter::detail {

/// The operands of its operation are the inputs, the modifications and the values, in that order.
struct UserTemplate {
  KernelTemplate pattern;
  std::vector<std::string> operands = {}, results = {};
  std::vector<std::vector<DataType>> valueTypes = {};  // by input and modification
  std::array<Expr, 3> grid = {};
  std::array<int, 3> block = {};
  Expr sharedBytes = {}, workBytes = {}, counterCount = {};
};

/// `tensor` as an operand that is paired along no axis.
Operand unpairedOperand(Definer& definer, const TensorView& tensor);

/// The value number `place` of a modification. If `meaning` is not null, it is what the reference
/// evaluator takes that value to be.
TensorView hookArgument(Definer& definer, int place, DataType type, const std::vector<Expr>& sizes,
                        const TensorView* meaning = nullptr);
/// The Int64 index along `axis` of `sizes`, with size 1 along the others. It is never stored.
TensorView hookIndex(Definer& definer, const std::vector<Expr>& sizes, int axis);
/// Calls `define`, and broadcasts its result to `sizes`. All that it derives from hook arguments
/// and indices is computed in hooks. Throws DefinitionError if it uses an argument other than
/// elementwise.
TensorView defineInHook(Definer& definer, const std::vector<Expr>& sizes,
                        const std::function<TensorView()>& define);
/// Throws DefinitionError if `tensor` follows from a hook argument other than `own`. A kernel would
/// put its own value in that place.
void refuseForeignValues(const Definer& definer, const TensorView& tensor,
                         const std::vector<TensorView>& own = {});

}  // namespace sinter::detail
