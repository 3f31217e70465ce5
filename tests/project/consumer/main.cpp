#include <sinter/sinter.hpp>
// The first header is enough for this file. The second must be as quiet, and as free of clashes.
#include <sinter/harness.hpp>

static_assert(SINTER_VERSION >= 100);

int main() {
  using namespace sinter;
  Fusion fusion;
  fusion.output(fusion.input("x", DataType::Float32, {dynamic}) * 2 + 1);

  const Device device = Device::preferred();
  const Tensor x = Tensor::fromHost(device, DataType::Float32, {3}, {1, 2, 3});
  const std::vector<Tensor> outputs = compile(fusion, device)({x});
  return outputs.at(0).toHost<int>() == std::vector<int>{3, 5, 7} ? 0 : 1;
}
