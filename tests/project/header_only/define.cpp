// Both source files hold every definition, so one that lacks SINTER_DECL fails to link.
#include <sinter/harness.hpp>

sinter::Fusion twicePlusOne() {
  sinter::Fusion fusion;
  const sinter::TensorView x = fusion.input("x", sinter::DataType::Float32, {sinter::dynamic});
  fusion.output(x * 2 + 1);
  return fusion;
}
