#pragma once

#include "sinter/kernel/signature.hpp"

namespace sinter::detail {

struct Kernel {
  Signature signature;
};

}  // namespace sinter::detail
