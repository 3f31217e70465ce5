// Each of the emulator's checks, with a planted fault and with the fault repaired.
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <thread>

#include "emulator/kernels.hpp"
#include "sinter/emulator/program.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace {

using namespace sinter;
using detail::concat;
using detail::LaunchConfig;
using test::Buffer;
using test::has;

constexpr int count = 64;
constexpr LaunchConfig oneBlock = {.block = {count, 1, 1}, .sharedBytes = 1024};
constexpr LaunchConfig twoBlocks = {.grid = {2, 1, 1}, .block = {count, 1, 1}, .sharedBytes = 1024};
constexpr LaunchConfig cooperative = {
    .grid = {2, 1, 1}, .block = {count, 1, 1}, .sharedBytes = 1024, .cooperative = true};
constexpr LaunchConfig cluster = {
    .grid = {2, 1, 1}, .block = {count, 1, 1}, .sharedBytes = 1024, .clusterSize = 2};

/// x holds 0 to 63 and is read-only, y is unwritten, and the flags are zero.
std::vector<float> run(const std::string& body, const LaunchConfig& launch = oneBlock) {
  const Device device = Device::emulator();
  std::vector<float> ramp(count);
  for (int i = 0; i < count; ++i) ramp[i] = static_cast<float>(i);
  const Buffer y = Buffer::unwritten(device, "y", count * sizeof(float));
  test::runKernel(concat(R"(
struct Narrow { unsigned short bits; };
__device__ float widen(Narrow n) { return n.bits; }
__device__ Narrow narrow(float f) { return {(unsigned short)f}; }
extern "C" __global__ void __launch_bounds__(128) kernel(const float* __restrict__ x, float* y,
                                                         unsigned* flags) {
  extern __shared__ __align__(128) unsigned char shared[];
  float* tile = (float*)shared;
  void* mbarrier = shared + 512;
  const int t = threadIdx.x, b = blockIdx.x;
)",
                         body, "\n}\n"),
                  launch,
                  {Buffer::of(device, "x", ramp, false), y,
                   Buffer::of(device, "flags", std::vector<unsigned>(4))},
                  {{"tile", 0, count * sizeof(float)}, {"mbarrier", 512, 8}});
  return y.read<float>();
}

std::string faultOf(const std::string& body, const LaunchConfig& launch = oneBlock) {
  INFO(body);
  return test::messageOf<DeviceError>([&] { run(body, launch); });
}

/// `needed` is the one statement that makes the kernel right.
void requireNeeds(const std::string& before, const std::string& needed, const std::string& after,
                  const std::string& fault, float expected, const LaunchConfig& launch = oneBlock) {
  CHECK_THAT(faultOf(before + after, launch), has(fault));
  CHECK(run(before + needed + after, launch)[0] == expected);
}

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace

TEST_CASE("an access out of bounds names the buffer, the thread and the block") {
  CHECK_THAT(faultOf("if (b == 1) y[t + 1] = 0;", twoBlocks),
             has("thread (63, 0, 0) of block (1, 0, 0): out-of-bounds write of 4 bytes at byte 256 "
                 "of y (256 bytes of global memory)"));
  CHECK_THAT(faultOf("y[t] = x[t - 1];"), has("out-of-bounds read of 4 bytes at byte -4 of x"));
  CHECK_THAT(faultOf("y[t] = x[t + (1ll << 40)];"), has("out-of-bounds read"));
  CHECK_THAT(faultOf("float* none = nullptr; y[t] = none[t];"), has("null pointer"));
  CHECK_THAT(faultOf("tile[t + 1] = 0;"), has("byte 256 of tile (256 bytes of shared memory)"));
  CHECK_THAT(faultOf("__shared__ float a[64], c[64]; float* p = a; c[t] = 0; p[t + 1] = 0;"),
             has("byte 256 of a "));
  CHECK_THAT(faultOf("((float*)x)[t] = 0;"), has("write to a read-only buffer, at byte 0 of x"));
}

TEST_CASE("structs that go straight into and out of calls are checked") {
  CHECK_THAT(faultOf("y[t] = widen(((const Narrow*)x)[t + 65]);"), has("byte 256 of x"));
  CHECK_THAT(faultOf("((Narrow*)y)[t + 65] = narrow(1);"), has("byte 256 of y"));
  CHECK_THAT(faultOf("((float4*)y)[t] = make_float4(1, 2, 3, 4);"), has("byte 256 of y"));
}

TEST_CASE("local arrays have bounds and start poisoned") {
  CHECK_THAT(faultOf("__align__(16) float own[8];\nown[t] = 0;"),
             has("out-of-bounds index 8") && has("own[t] = 0;"));
  CHECK_THAT(faultOf("float own[8]; own[t - 1] = 0;"), has("out-of-bounds index -1"));
  CHECK_THAT(faultOf("__align__(16) float own[7]; copyVector<16>(&own[4], x);"),
             has("write of 16 bytes at byte 16 of the local array own, which has 28"));
  CHECK_THAT(faultOf("__align__(16) float own[4]; copyVector<16>(y, &own[4]);"),
             has("local array own"));
  CHECK(std::isnan(run("__align__(16) float own[2]; y[t] = own[1];")[0]));
  CHECK_FALSE(std::abs(run("float own; y[t] = own;")[0]) < 1e30);  // huge, or a NaN
  CHECK(std::isnan(run(R"(for (int i = 0; i < 2; ++i) {
    __align__(16) float own[1];
    if (i == 0) own[0] = 1; else y[t] = own[0];
  })")[0]));
}

TEST_CASE("a misaligned vector access is reported") {
  CHECK_THAT(faultOf("__align__(16) float own[4]; copyVector<16>(own, x + 2);"),
             has("misaligned access at byte 8 of x"));
  CHECK_THAT(faultOf("__align__(16) float own[8]; copyVector<8>(&own[1], x);"),
             has("misaligned access at byte 4 of the local array own"));
  CHECK_THAT(faultOf("const float4 v = *(const float4*)(x + 2); y[t] = v.x;"),
             has("misaligned access at byte 8 of x"));
}

TEST_CASE("a read of memory never written is reported") {
  requireNeeds("", "y[t] = 1;", "y[t] += 1;", "never written, at byte 0 of y", 2);
  requireNeeds("((short*)tile)[2 * t] = 0;", "((short*)tile)[2 * t + 1] = 0;", "y[t] = tile[t];",
               "never written, at byte 0 of tile", 0);
  CHECK_THAT(faultOf("if (b == 0) tile[t] = 1; else y[t] = tile[t];", twoBlocks),
             has("block (1, 0, 0): read of memory never written"));
}

TEST_CASE("races in shared memory need a barrier") {
  requireNeeds(
      "tile[t] = x[t] + 1;", "__syncthreads();", "y[t] = tile[t / 2];",
      "race at byte 0 of tile (256 bytes of shared memory): nothing orders this read after "
      "the write by thread (0, 0, 0) of block (0, 0, 0)",
      1);
  requireNeeds("tile[t] = x[t]; __syncthreads(); y[t] = tile[63];", "__syncthreads();",
               "tile[t] = 0;", "race at byte 252 of tile", 63);
  requireNeeds("tile[t] = x[t];", "__syncwarp();", "y[t] = tile[t & 32];", "race", 0);
  CHECK_THAT(faultOf("tile[t] = 0; __syncwarp(); y[t] = tile[t % 32];"), has("race"));
  CHECK(run("((char*)tile)[t] = t; __syncthreads(); y[t] = ((char*)tile)[63 - t];")[0] == 63);
}

TEST_CASE("races between blocks need a release and an acquire") {
  CHECK_THAT(faultOf("y[t] = b;", twoBlocks), has("race at byte 0 of y"));
  const std::string put = "if (t == 0) { y[b + 1] = b + 1;";
  requireNeeds(put, "__threadfence();", "if (atomicAdd(flags, 1) == 1) y[0] = y[1] + y[2]; }",
               "race at byte 4 of y", 3, twoBlocks);
  const auto handOver = [](const std::string& signal) {
    return concat("if (b == 1) y[t] = 5; __syncthreads(); if (b == 1 && t == 0) ", signal,
                  "; if (b == 0) { while (loadAcquire(flags) == 0) {} y[t] += 1; }");
  };
  CHECK(run(handOver("storeRelease(flags, 1)"), cooperative)[9] == 6);
  CHECK_THAT(faultOf(handOver("countRelaxed(flags, 9)"), cooperative), has("race"));
  CHECK_THAT(faultOf(handOver("storeRelease(flags, 1)"), twoBlocks),
             has("deadlock") && has("cooperative launch"));
  CHECK_THAT(faultOf("if (b == 0) atomicAdd(flags, 1); else y[t] = flags[0];", twoBlocks),
             has("race at byte 0 of flags"));
}

TEST_CASE("barriers that not all reach and deadlocks are reported") {
  CHECK_THAT(faultOf("if (t < 32) __syncthreads();"), has("not all threads reach"));
  CHECK_THAT(faultOf("if (t >= 32) __syncthreads();"), has("not all threads reach"));
  CHECK_THAT(faultOf("if (t < 32) __syncthreads();\nelse __syncthreads();"), has("others wait"));
  CHECK_THAT(faultOf("if (t == 0) __syncwarp(); __syncthreads();"), has("deadlock"));
  CHECK_THAT(faultOf("__syncwarp(1);"), has("leaves out the calling lane"));
  CHECK_THAT(faultOf("while (*(volatile unsigned*)flags == 0) {}", cooperative), has("deadlock"));
  CHECK_THAT(faultOf("if (b == 0) { arriveInCluster(); waitForCluster(); }", cluster),
             has("deadlock"));
}

TEST_CASE("an asynchronous copy lands only when it is waited for") {
  requireNeeds("copyAsync<4>(tile + t, x + 63 - t); commitAsyncCopies(); waitAsyncCopies<1>();",
               "waitAsyncCopies<0>();", "y[t] = tile[t];", "has not been waited for", 63);
  requireNeeds("copyAsync<4>(tile + t, x + t);", "commitAsyncCopies();",
               "waitAsyncCopies<0>(); y[t] = tile[t];", "has not been waited for", 0);
  CHECK_THAT(faultOf("copyAsync<4>(y + t, x + t);"), has("needs shared memory"));
  const std::string ready = "if (t == 0) initMbarrier(mbarrier, 1); __syncthreads();";
  const std::string copy =
      ready +
      "if (t == 0) { arriveExpectingBytes(mbarrier, 256); copyBulk(tile, x, 256, mbarrier); }";
  requireNeeds(copy + "if (t == 63) waitForMbarrier(mbarrier, 0);", "waitForMbarrier(mbarrier, 0);",
               "y[t] = tile[63 - t];", "asynchronous copy", 63);
  CHECK_THAT(faultOf(ready + "if (t == 0) arriveExpectingBytes(mbarrier, 16);"
                             "waitForMbarrier(mbarrier, 0);"),
             has("deadlock"));
  CHECK_THAT(faultOf(ready + "if (t == 0) copyBulk(tile, x + 1, 16, mbarrier);"),
             has("misaligned"));
  CHECK_THAT(faultOf("waitForMbarrier(mbarrier, 0);"), has("is not initialised"));
}

TEST_CASE("a store to another block needs that block to be alive") {
  const std::string meet = "arriveInCluster(); waitForCluster();";
  const std::string store = "storeToPeer(tile + t, 1 - b, __float_as_uint(b + 1));";
  const std::string use = "if (b == 0) y[t] = tile[t];";
  requireNeeds("", meet, store + meet + use, "may not have started", 2, cluster);
  CHECK_THAT(faultOf(meet + store, cluster), has("ended"));
  CHECK_THAT(faultOf(meet + store + "arriveInClusterRelaxed(); waitForCluster();" + use, cluster),
             has("race"));
}

TEST_CASE("integer arithmetic never ends the process") {
  CHECK_THAT(faultOf("y[t] = 7 / t;"), has("integer division by zero"));
  CHECK_THAT(faultOf("y[t] = 7ull % t;"), has("integer division by zero"));
  CHECK_THAT(faultOf("y[t] = (-2147483647 - 1 + t) / (t - 1);"), has("division overflows"));
  CHECK(run("const int big = 2147483647 - t; y[t] = big + 1 < big;")[0] == 1);
}

TEST_CASE("a launch that the target would refuse is refused") {
  CHECK_THAT(faultOf("", {.block = {256, 1, 1}}), has("launch bounds allow 128"));
  CHECK_THAT(faultOf("", {.grid = {1, 65536, 1}}), has("65535"));
  CHECK_THAT(faultOf("", {.sharedBytes = 1 << 20}), has("shared memory"));
  CHECK_THAT(faultOf("", {.grid = {100000, 1, 1}, .cooperative = true}), has("resident"));
  CHECK_THAT(faultOf("__shared__ float more[4096]; more[t] = 0;", {.sharedBytes = 220 << 10}),
             has("with more, a block needs"));
}

TEST_CASE("building reports its failures and leaves no files") {
  const auto complaint = [](const std::string& source, const std::string& entry = "k") {
    return test::messageOf<CompileError>([&] { detail::emulator::Program(source, entry); });
  };
  std::string folder = (std::filesystem::temp_directory_path() / "odd $(name) 'XXXXXX").string();
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  {
    const ScopedVariable temporary("TMPDIR", folder);
    CHECK(run("y[t] = 41;")[0] == 41);
    CHECK_THAT(complaint("\nextern \"C\" __global__ void k() { missing(); }"),
               has("k.cu:2") && has("missing"));
    CHECK_THAT(complaint("void absent(); extern \"C\" __global__ void k() { absent(); }"),
               has("absent"));
    CHECK_THAT(complaint("", "k); evil("), has("not an identifier"));
    const ScopedVariable compiler("SINTER_HOST_CXX", "no-such-compiler");
    CHECK_THAT(complaint("extern \"C\" __global__ void k() {}"), has("SINTER_HOST_CXX"));
  }
  CHECK(std::filesystem::is_empty(folder));
  std::filesystem::remove_all(folder);
}

TEST_CASE("host threads build and launch at once") {
  std::array<float, 4> results = {};
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      threads.emplace_back([&results, i] {
        const std::string body =
            concat("tile[t] = x[t] + ", i / 2, "; __syncthreads(); y[t] = tile[63];");
        for (int repeat = 0; repeat < 20; ++repeat) results[i] += run(body)[0];
      });
    }
  }
  CHECK(results == std::array<float, 4>{1260, 1260, 1280, 1280});
}
