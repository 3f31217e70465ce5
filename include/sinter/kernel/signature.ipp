#pragma once

#include "sinter/kernel/signature.hpp"

namespace sinter::detail {

SINTER_DECL int Signature::parameterBytes() const {
  int total = 0;
  for (const Parameter& parameter : parameters) {
    const int bytes = parameter.kind == Parameter::Kind::TensorMap ? int{sizeof(EncodedTensorMap)}
                      : parameter.kind < Parameter::Kind::Value    ? 8
                                                                   : sizeOf(parameter.type);
    total = (total + bytes - 1) / bytes * bytes + bytes;
  }
  return total;
}

}  // namespace sinter::detail
