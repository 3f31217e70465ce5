// Ranks as processes that share one GPU. NCCL takes them for hosts that talk over loopback.
#include <unistd.h>

#include <sstream>
#include <thread>

#include "distributed/ranks.hpp"
#include "sinter/cuda/nccl.hpp"
#include "support/processes.hpp"
#include "support/streams.hpp"

namespace sinter::test::sharded {
namespace {

using namespace std::chrono_literals;

/// Runs the hidden test `name` in `size` processes, and returns their exit statuses. NCCL reads its
/// environment once, so this process is none of the ranks, and only introduces them.
std::vector<int> runRanks(const std::string& name, int size) {
  const ScopedVariable loopback("NCCL_SOCKET_IFNAME", "lo");
  const ScopedVariable noInfiniBand("NCCL_IB_DISABLE", "1");
  const Communicator::Id id = Communicator::makeId();
  const ScopedVariable bytes("TEST_ID", detail::join(id, " ", [](char c) { return +c; }).c_str());
  std::vector<pid_t> children;
  for (int rank = 0; rank < size; ++rank) {
    const ScopedVariable host("NCCL_HOSTID", concat("rank", rank).c_str());
    const ScopedVariable number("TEST_RANK", concat(rank).c_str());
    children.push_back(startTest(name));
  }
  std::vector<int> statuses;
  for (const pid_t child : children) statuses.push_back(waitFor(child));
  return statuses;
}

Communicator::Id givenId() {
  ::alarm(300);  // A rank that hangs ends itself.
  REQUIRE(std::getenv("TEST_ID") != nullptr);
  std::istringstream text(std::getenv("TEST_ID"));
  Communicator::Id id{};
  for (char& byte : id) {
    int value = 0;
    text >> value;
    byte = static_cast<char>(value);
  }
  return id;
}

Communicator join(int size, Communicator::Timeout timeout = 120s) {
  const Communicator::Id id = givenId();
  return Communicator::join(Device::preferred(), id, std::stoi(std::getenv("TEST_RANK")), size,
                            timeout);
}

bool hasNccl() {
  try {
    detail::cuda::nccl();
    return !Device::preferred().isEmulator();
  } catch (const DeviceError&) {
    return false;
  }
}

ShardedCase softmaxOfColumns() {
  ShardedCase test({{"x", 2}});
  const TensorView x = test.input(f32, {64, 512});
  test.fusion.output(softmax(x, 1));
  test.fusion.update(x, x * 2);
  test.sharding.split(x, 1, "x");
  return test;
}

}  // namespace

TEST_CASE("rank: values", "[.]") {
  const Communicator communicator = join(2);
  const Mesh mesh = {{"x", 2}};
  CHECK(faultsOfRank(everyCollective(mesh), communicator) == "");
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const auto mode =
        seed % 2 == 0 ? harness::RandomMode::Reductions : harness::RandomMode::Products;
    if (const auto test = randomShardedCase(mesh, mode, seed)) {
      CAPTURE(seed);
      CHECK(faultsOfRank(*test, communicator) == "");
    }
  }
}

TEST_CASE("rank: sizes", "[.]") {
  const Communicator communicator = join(2);
  ShardedCase test({{"x", 2}});
  test.sizesAreDynamic = true;
  const TensorView x = test.input(f32, {8});
  test.fusion.output(mean(x));
  test.sharding.split(x, 0, "x");
  const ShardedExecutable run(test.fusion, test.sharding, communicator);
  const Tensor unequal = Tensor::zeros(communicator.device(), f32, {4 - communicator.rank()});
  CHECK_THAT(messageOf<ArgumentError>([&] { run({unequal}); }), has("3 on rank 1, but 4 on"));
  CHECK(faultsOfRank(test, communicator) == "");
}

TEST_CASE("rank: mesh", "[.]") {
  CHECK(faultsOfRank(everyCollective({{"y", 2}, {"x", 2}}), join(4)) == "");
}

TEST_CASE("rank: adopt", "[.]") {
  const Device device = Device::preferred();
  const detail::cuda::Nccl& nccl = detail::cuda::nccl();
  const detail::DeviceScope scope(device);
  const Communicator::Id id = givenId();
  const int rank = std::stoi(std::getenv("TEST_RANK"));
  ::ncclComm* own = nullptr;
  REQUIRE(nccl.initRank(&own, 2, {id}, rank, nullptr) == detail::cuda::Nccl::Success);
  {
    const Communicator communicator = Communicator::adopt(device, own);
    CHECK(communicator.rank() == rank);
    CHECK(faultsOfRank(softmaxOfColumns(), communicator) == "");
  }
  nccl.destroy(own);
}

TEST_CASE("rank: graph", "[.]") {
  const Communicator communicator = join(2);
  const Device device = communicator.device();
  const ShardedCase test = softmaxOfColumns();
  const std::vector<Argument> wholes = test.wholes(device);
  const std::vector<Argument> shards = test.shards(wholes, communicator.rank());
  const ShardedExecutable run(test.fusion, test.sharding, communicator);
  const OwnedStream stream(device);
  const std::vector<Tensor> outputs = run(shards, stream);
  communicator.synchronize(stream);
  const Graph graph(device, stream, [&] { run.runInto(shards, outputs, stream); });
  for (const double scale : {2, 4}) {
    std::vector<double> values = test.wholes(Device::emulator())[0].tensor()->toHost<double>();
    for (double& value : values) value *= scale;
    const Tensor doubled = Tensor::fromHost(Device::emulator(), f32, {64, 512}, values);
    graph.launch(stream);
    communicator.synchronize(stream);
    CHECK(compare(outputs[0], referenceOf(test.fusion, {doubled}).outputs[0], test.sharding.mesh(),
                  {1}, communicator.rank()) == "");
  }
}

TEST_CASE("rank: alone", "[.]") {
  CHECK_THAT(messageOf<DeviceError>([] { join(2, 2s); }), has("joining the other ranks"));
}

TEST_CASE("rank: bereft", "[.]") {
  const Communicator communicator = join(2, 15s);
  const ShardedCase test = rowSums(2, {4, 8});
  const auto shards = test.shards(test.wholes(communicator.device()), communicator.rank());
  const ShardedExecutable run(test.fusion, test.sharding, communicator);
  run(shards);
  communicator.synchronize();
  if (communicator.rank() == 1) {
    std::this_thread::sleep_for(500ms);
    ::_exit(3);
  }
  CHECK_THROWS_AS((run(shards), communicator.synchronize()), DeviceError);
  CHECK_THAT(messageOf<DeviceError>([&] { run(shards); }), has("has failed before"));
}

#define NCCL_TEST(title, rankTest, ...)                      \
  TEST_CASE(title, "[nccl]") {                               \
    if (!hasNccl()) {                                        \
      WARN("skipped: this needs a GPU and NCCL");            \
      return;                                                \
    }                                                        \
    const std::vector<int> statuses = {__VA_ARGS__};         \
    CHECK(runRanks(rankTest, length(statuses)) == statuses); \
  }

NCCL_TEST("NCCL gives what one device would", "rank: values", 0, 0)
NCCL_TEST("NCCL ranks compare their sizes", "rank: sizes", 0, 0)
NCCL_TEST("NCCL serves a mesh of two axes", "rank: mesh", 0, 0, 0, 0)
NCCL_TEST("NCCL communicators are adopted", "rank: adopt", 0, 0)
NCCL_TEST("NCCL calls are captured", "rank: graph", 0, 0)
NCCL_TEST("NCCL gives up on a rank that never joins", "rank: alone", 0)
NCCL_TEST("NCCL gives up on a rank that dies", "rank: bereft", 0, 3)

}  // namespace sinter::test::sharded
