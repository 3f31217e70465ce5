#include <sinter/sinter.hpp>
// The first header is enough for this file. The second is here for the linker to check.
#include <sinter/harness.hpp>

sinter::Fusion twicePlusOne();

int main() {
  using namespace sinter;
  const Device device = Device::preferred();
  const Tensor x = Tensor::fromHost(device, DataType::Float32, {3}, {1, 2, 3});
  const std::vector<Tensor> outputs = compile(twicePlusOne(), device)({x});
  return outputs.at(0).toHost<float>() == std::vector<float>{3, 5, 7} ? 0 : 1;
}
