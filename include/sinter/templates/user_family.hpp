#pragma once

#include "sinter/templates/problem.hpp"

namespace sinter::detail {

/// The family "template": a KernelTemplate that the user calls.
TemplateFamily userTemplateFamily();

}  // namespace sinter::detail
