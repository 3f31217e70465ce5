// A transformer's MLP with its weights split across ranks: first with the tokens replicated, which
// takes one all-reduce, and then with a sequence-parallel norm, which takes one all-gather and one
// reduce-scatter.
#include "ranks.hpp"

using namespace sinter;

namespace {

bool runMlp(const Communicator& communicator, bool sequenceParallel) {
  const Device device = communicator.device();
  const std::int64_t tokens = (device.isEmulator() ? 8 : 512) * communicator.size();
  const std::int64_t width = device.isEmulator() ? 32 : 1024;
  const std::int64_t hidden = 2 * width * communicator.size();
  constexpr DataType type = DataType::BFloat16;

  Fusion fusion;
  Sharding sharding({{"tensor", communicator.size()}});
  const TensorView x = fusion.input("x", type, {dynamic, width});
  const TensorView gain = fusion.input("gain", type, {width});
  const TensorView up = fusion.input("up", type, {hidden, width});
  const TensorView down = fusion.input("down", type, {width, hidden});
  const TensorView normed = rmsNorm(x, gain).setName("normed");
  const TensorView update = linear(gelu(linear(normed, up)), down).setName("update");
  const TensorView y = x + update / std::sqrt(static_cast<double>(width * hidden));
  fusion.output(y);

  sharding.split(up, 0, "tensor").split(down, 1, "tensor").replicate(normed, "tensor");
  if (sequenceParallel) sharding.split(x, 0, "tensor").split(y, 0, "tensor");

  const std::vector<Tensor> wholes = {Tensor::randn(device, type, {tokens, width}, 1),
                                      Tensor::randn(device, type, {width}, 2),
                                      Tensor::randn(device, type, {hidden, width}, 3),
                                      Tensor::randn(device, type, {width, hidden}, 4)};
  const ShardedPlan plan =
      makeShardedPlan(fusion, sharding, {wholes.begin(), wholes.end()}, device.target());
  if (communicator.rank() == 0) std::cout << plan;
  const std::size_t expected = communicator.size() == 1 ? 0 : sequenceParallel ? 2 : 1;
  // Two steps of BFloat16.
  return ranks::matchesOneDevice(fusion, sharding, wholes, communicator, 1.0 / 64) &&
         plan.collectives().size() == expected;
}

}  // namespace

int main() {
  return ranks::run([](const Communicator& communicator) {
    const bool replicated = runMlp(communicator, false);
    return runMlp(communicator, true) && replicated;
  });
}
