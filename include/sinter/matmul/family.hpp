#pragma once

#include "sinter/templates/problem.hpp"

namespace sinter::detail {

TemplateFamily matmulFamily();
TemplateFamily convolutionFamily();

}  // namespace sinter::detail
