#include <array>
#include <future>
#include <optional>
#include <set>

#include "exec/fixtures.hpp"
#include "support/streams.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

Fusion total() {
  Fusion fusion;
  fusion.output(sum(fusion.input("x", f32, {dynamic})));
  return fusion;
}

}  // namespace

TEST_CASE("a compiled kernel runs from a thread that has made no CUDA call") {
  const Executable run = compiled(affine({dynamic}));
  const Tensor x = counting({1000});
  const Values expected = valuesOf(run({x})[0]);
  CHECK(expected.back() == 1999);
  CHECK(std::async(std::launch::async, [&] { return valuesOf(run({x})[0]); }).get() == expected);
  CHECK(run.statistics().compilations == 1);
}

TEST_CASE("eight threads call one fusion that is not yet compiled") {
  const Executable run = compiled(affine({dynamic}));
  const auto work = [&](int thread) {
    const OwnedStream stream(run.device());
    bool right = true;
    for (int call = 0; call < 8; ++call) {
      const std::int64_t size = 1000 + (thread + call) % 8;
      const Tensor x = filled({size}, thread);
      right = right && valuesOf(run({x}, stream)[0]) == Values(size, 2 * thread + 1);
    }
    return right;
  };
  std::array<std::future<bool>, 8> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads[thread] = std::async(std::launch::async, work, thread);
  }
  for (std::future<bool>& thread : threads) CHECK(thread.get());

  // They compiled no more than one thread would have.
  const Statistics together = run.statistics();
  CHECK(together.launches == 64);
  std::set<std::string> sources;
  for (std::int64_t size = 1000; size < 1008; ++size) {
    const Plan plan = makePlan(affine({dynamic}), {counting({size})}, run.device().target());
    sources.insert(plan.kernels.at(0).source);
  }
  CHECK(together.compilations <= std::ssize(sources));
}

TEST_CASE("reductions on two streams at once keep their work apart") {
  const Executable run = compiled(total());
  const Device device = run.device();
  const std::int64_t size = device.isEmulator() ? 100'000 : 4'000'000;
  const std::array<Tensor, 2> inputs = {filled({size}, 0), filled({size}, 0)};
  CHECK(valuesOf(run({inputs[0]})[0]) == Values{0});

  const std::array<OwnedStream, 2> streams = {OwnedStream(device), OwnedStream(device)};
  std::vector<Tensor> sums;
  for (int side = 0; side < 2; ++side) {
    delay(device, streams[side]);
    fill(inputs[side], static_cast<float>(side + 1), streams[side]);
    sums.push_back(run({inputs[side]}, streams[side])[0]);
  }
  CHECK(sums[0].toHost<std::int64_t>()[0] == size);
  CHECK(sums[1].toHost<std::int64_t>()[0] == 2 * size);
}

TEST_CASE("a captured reduction replays, and outlives its executable") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  const OwnedStream stream(device);
  const Tensor x = filled({4'000'000}, 0);
  std::vector<Tensor> outputs;
  const bool warm = GENERATE(true, false);
  std::optional<Executable> run = compiled(total());
  if (warm) (*run)({x});
  device.synchronize();
  const Graph graph(device, stream, [&] { outputs = (*run)({x}, stream); });
  run.reset();
  for (const int value : {1, 2, 3}) {
    fill(x, static_cast<float>(value), stream);
    graph.launch(stream);
    device.synchronize();
    CHECK(valuesOf(outputs[0]) == Values{4e6 * value});
  }
}

TEST_CASE("a captured runInto of several kernels adds only kernels to the graph") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  Fusion fusion;
  const TensorView input = fusion.input("x", f32, {dynamic, dynamic});
  const TensorView rows = input + broadcast(sum(input, {1}), {1});
  fusion.output(sum(rows + broadcast(sum(rows, {0}), {0}), {1}));
  const Tensor x = filled({512, 16}, 0);
  const Tensor output = filled({512}, 0);
  const Executable run = compiled(fusion);
  const OwnedStream stream(device);
  const Graph graph(device, stream, [&] { run.runInto({x}, {output}, stream); });
  CHECK(graph.nodes() == static_cast<std::size_t>(run.statistics().launches));
  for (const int value : {1, 2}) {
    fill(x, static_cast<float>(value), stream);
    graph.launch(stream);
    device.synchronize(stream);
    CHECK(valuesOf(output) == Values(512, 17.0 * 513 * 16 * value));
  }
}
