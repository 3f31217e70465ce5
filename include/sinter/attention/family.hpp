#pragma once

#include "sinter/templates/problem.hpp"

namespace sinter::detail {

// The families of ir/attention_call.hpp.

TemplateFamily attentionFamily();
TemplateFamily queryGradientFamily();
TemplateFamily keyGradientsFamily();
TemplateFamily blockBoundsFamily();

}  // namespace sinter::detail
