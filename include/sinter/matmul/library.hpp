// A matmul as a call of cuBLASLt.
#pragma once

#include <string_view>

#include "sinter/matmul/product.hpp"

namespace sinter::detail {

/// The entry of such a launch. Its parameters are the members of a cuda::LibraryProduct.
inline constexpr std::string_view libraryEntry = "cublasLtMatmul";

/// Whether the library is installed, there is a GPU to run it, and it can take the product.
bool isLibraryCandidate(const Product& product);
/// Throws ScheduleError for a product that the library cannot take.
TemplateKernel libraryKernel(const Product& product, const MatmulParams& params);

}  // namespace sinter::detail
