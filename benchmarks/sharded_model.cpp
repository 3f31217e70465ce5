// A model of the time of sharded fusions on 8 and 64 GPUs. One rank's kernels are measured on one
// GPU; its collectives are not run, but priced from their planned bytes.
#include <cstdio>
#include <iostream>

#include "sinter/distributed.hpp"
#include "sinter/distributed/stages.hpp"
#include "sinter/dsl/access.hpp"
#include "timer.hpp"

namespace {

using namespace sinter;
using benchmarks::Gpu;
namespace sharded = detail::sharded;

constexpr DataType bf16 = DataType::BFloat16;
constexpr std::int64_t tokens = 8192, width = 8192, hidden = 28672, words = 131072;

/// Assumed, not measured: NVLink within a host of 8, and a 400 Gb/s link for each GPU beyond it.
struct Network {
  double bytesPerMicrosecond, latency;
};
Network networkOf(int ranks) { return ranks <= 8 ? Network{360e3, 20} : Network{300e3, 80}; }

struct Workload {
  const char* name;
  Sharding sharding;
  Fusion fusion = {};
  std::vector<ArgumentSpec> wholes = {};

  TensorView input(const char* title, DataType type, const Shape& sizes) {
    wholes.emplace_back(TensorSpec{type, sizes});
    return fusion.input(title, type, sizes);
  }
};

Workload mlp(int ranks) {
  Workload work = {"MLP", Sharding({{"tensor", ranks}})};
  const TensorView x = work.input("x", bf16, {tokens, width});
  const TensorView normed = rmsNorm(x, work.input("gain", bf16, {width}));
  const TensorView up = work.input("up", bf16, {hidden, width});
  const TensorView down = work.input("down", bf16, {width, hidden});
  const TensorView y = x + linear(gelu(linear(normed, up)), down);
  work.fusion.output(y);
  work.sharding.split(up, 0, "tensor").split(down, 1, "tensor").replicate(normed, "tensor");
  work.sharding.split(x, 0, "tensor").split(y, 0, "tensor").sumProductsNarrow();
  return work;
}

Workload loss(int ranks) {
  Workload work = {"cross entropy", Sharding({{"vocabulary", ranks}})};
  const TensorView logits = work.input("logits", bf16, {tokens, words});
  work.fusion.output(crossEntropy(logits, work.input("targets", DataType::Int64, {tokens})));
  work.sharding.split(logits, 1, "vocabulary");
  return work;
}

double kernelMicroseconds(const sharded::Stage& stage) {
  if (!stage.fusion) return 0;
  Gpu& gpu = Gpu::get();
  std::vector<Argument> arguments;
  for (const sharded::Place& read : stage.reads)
    arguments.emplace_back(gpu.random(read.spec, words));
  arguments.emplace_back(0);  // the rank
  const Executable run = compile(*stage.fusion, gpu.device());
  const std::vector<Tensor> outputs = run(arguments, gpu.stream());
  return gpu.microseconds(2, [&](int) { run.runInto(arguments, outputs, gpu.stream()); });
}

void report(const Workload& work) {
  const int ranks = work.sharding.mesh().size();
  const detail::Graph& graph = detail::Access::graph(work.fusion);
  const sharded::RankProgram program = sharded::cutIntoStages(
      sharded::partition({graph, detail::bindSpecs(detail::Interface(graph), work.wholes, {})},
                         sharded::ShardingAccess::marks(work.sharding, work.fusion, {}), {}));
  const auto [speed, latency] = networkOf(ranks);
  double kernels = 0;
  double links = 0;
  double bytes = 0;
  for (const sharded::Stage& stage : program.stages) {
    kernels += kernelMicroseconds(stage);
    if (!stage.collectives.empty()) links += latency;
    for (const auto& [collective, from, to] : stage.collectives) {
      const double size = std::max(sharded::bytesOf(from.spec), sharded::bytesOf(to.spec));
      const int passes = collective.kind == CollectiveKind::AllReduce ? 2 : 1;
      bytes += size;
      links += passes * size * (ranks - 1) / ranks / speed;
    }
  }
  std::printf("%-14s %5d %14.0f %14.0f %16.0f %12.0f\n", work.name, ranks, bytes, kernels, links,
              kernels + links);
  std::fflush(stdout);
}

}  // namespace

int main() try {
  std::cout
      << Gpu::get().device().name() << "\n"
      << "workload       ranks  planned bytes  measured, us  modelled links, us    total, us\n";
  for (const int ranks : {1, 8, 64}) report(mlp(ranks));
  for (const int ranks : {1, 8, 64}) report(loss(ranks));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
