// A cross entropy over a vocabulary that is split across ranks. The logits stay where they are: the
// ranks exchange three numbers for each token.
#include "ranks.hpp"

using namespace sinter;

namespace {

bool runCrossEntropy(const Communicator& communicator) {
  const Device device = communicator.device();
  const std::int64_t tokens = device.isEmulator() ? 12 : 512;
  const std::int64_t words = (device.isEmulator() ? 100 : 8000) * communicator.size();

  Fusion fusion;
  const TensorView logits = fusion.input("logits", DataType::Float32, {dynamic, words});
  const TensorView targets = fusion.input("targets", DataType::Int64, {dynamic});
  fusion.output(crossEntropy(logits, targets, LossReduction::None).setName("loss"));

  Sharding sharding({{"vocabulary", communicator.size()}});
  sharding.split(logits, 1, "vocabulary");

  std::vector<std::int64_t> classes;
  for (std::int64_t token = 0; token < tokens; ++token) {
    classes.push_back(token % 7 == 6 ? -100 : token * 7919 % words);  // -100 is ignored
  }
  const std::vector<Tensor> wholes = {Tensor::randn(device, DataType::Float32, {tokens, words}),
                                      Tensor::fromHost(device, DataType::Int64, {tokens}, classes)};
  const ShardedPlan plan =
      makeShardedPlan(fusion, sharding, {wholes.begin(), wholes.end()}, device.target());
  if (communicator.rank() == 0) std::cout << plan;
  const auto isSmall = [&](const PlannedCollective& each) { return each.bytes == 4 * tokens; };
  return ranks::matchesOneDevice(fusion, sharding, wholes, communicator, 1e-6) &&
         std::ranges::all_of(plan.collectives(), isSmall);
}

}  // namespace

int main() { return ranks::run(runCrossEntropy); }
