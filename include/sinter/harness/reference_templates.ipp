#pragma once

#include "sinter/harness/reference_templates.hpp"

namespace sinter::detail::reference {

SINTER_DECL TemplateRule ruleOf(std::string_view family) {
  if (family == "matmul") return multiplyMatrices;
  if (family == "conv2d") return convolve;
  if (family.starts_with("attention")) return attend;
  return nullptr;
}

}  // namespace sinter::detail::reference
