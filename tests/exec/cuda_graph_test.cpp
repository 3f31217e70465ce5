#include <optional>

#include "exec/fixtures.hpp"
#include "support/streams.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

/// Adds the sum of its input to each element, in place.
Executable addingTheSum(Device device) {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  fusion.update(x, x + sum(x));
  return compile(fusion, device);
}

}  // namespace

TEST_CASE("a graph does its work once in each launch, and not when it is made") {
  const Device device = Device::preferred();
  const Executable grow = addingTheSum(device);
  const Tensor x = Tensor::fromHost(device, f32, {2}, {1, 2});
  const CudaGraph twice(device, [&](Stream stream) {
    for (int call = 0; call < 2; ++call) grow.runInto({x}, {}, stream);
  });
  CHECK(x.toHost<float>() == std::vector<float>{1, 2});
  twice();
  CHECK(x.toHost<float>() == std::vector<float>{13, 14});
  const OwnedStream stream(device);
  delay(device, stream);
  CudaGraph{twice}(stream);
  CHECK(x.toHost<float>() == std::vector<float>{121, 122});
}

TEST_CASE("an error in a graph's work passes on, and spoils nothing") {
  const Device device = Device::preferred();
  const Executable grow = addingTheSum(device);
  const auto withoutArguments = [&](Stream stream) { grow.runInto({}, {}, stream); };
  CHECK_THROWS_AS(CudaGraph(device, withoutArguments)(), ArgumentError);
  CHECK_THAT(messageOf<ArgumentError>([&] { CudaGraph(device, {})(); }), has("empty function"));

  const Tensor x = Tensor::fromHost(device, f32, {2}, {1, 2});
  CudaGraph(device, [&](Stream stream) { grow.runInto({x}, {}, stream); })();
  CHECK(x.toHost<float>() == std::vector<float>{4, 5});
}

TEST_CASE("a graph may be dropped during another capture") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  const Executable grow = addingTheSum(device);
  const Tensor x = Tensor::fromHost(device, f32, {2}, {1, 2});
  const auto work = [&](Stream stream) { grow.runInto({x}, {}, stream); };
  std::optional<CudaGraph> dropped(std::in_place, device, work);
  const OwnedStream stream(device);
  const Graph graph(device, stream, [&] {
    dropped.reset();
    work(stream);
  });
  graph.launch(stream);
  CHECK(x.toHost<float>() == std::vector<float>{4, 5});
}
