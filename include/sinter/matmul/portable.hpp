// The kernels that take any product on any target.
#pragma once

#include <vector>

#include "sinter/matmul/product.hpp"

namespace sinter::detail {

MatmulParams portableChoice(const Product& product);
/// The choice, then others that are worth timing.
std::vector<MatmulParams> portableCandidates(const Product& product);
/// Throws ScheduleError if `params` do not suit the product.
TemplateKernel portableKernel(const Product& product, const MatmulParams& params);

}  // namespace sinter::detail
