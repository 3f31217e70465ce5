// What the device library and CUDA's built-in functions compute. The same expectations hold on the
// emulator and on a GPU, which is what shows each twin to be true.
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "emulator/kernels.hpp"
#include "sinter/codegen/source_text.hpp"
#include "sinter/emulator/twins.hpp"
#include "sinter/support/text.hpp"

namespace {

using namespace sinter;
using namespace sinter::detail;
using test::Buffer;
using test::has;

/// Each row is an expression of `t`, the thread's index of 64, and its value in thread `thread`.
struct Row {
  std::string expression;
  double expected;
  double tolerance = 0;  // relative
  int thread = 0;
};

void checkRows(const std::vector<Row>& rows) {
  constexpr int threads = 64;
  // The operands pass through memory, so that no compiler folds them.
  std::string code = R"(
extern "C" __global__ void kernel(const float* one, double* out) {
  const int t = threadIdx.x;
  const float f = *one, inf = f / (f - 1), nan = inf - inf;
  const int i = f;
)";
  for (const Row& row : rows) {
    code += concat("  out[t] = ", row.expression, ";\n  out += ", threads, ";\n");
  }
  code += "}\n";
  const Device device = Device::preferred();
  const Buffer out = Buffer::unwritten(device, "out", std::ssize(rows) * threads * 8);
  test::runKernel(code, {.block = {threads, 1, 1}},
                  {Buffer::of(device, "one", std::vector{1.0F}), out});
  const auto values = out.read<double>();
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const double value = values[r * threads + rows[r].thread];
    const double expected = rows[r].expected;
    INFO(rows[r].expression << " gives " << value << ", not " << expected);
    CHECK((value == expected || (std::isnan(value) && std::isnan(expected)) ||
           (rows[r].tolerance > 0 && std::abs(value / expected - 1) <= rows[r].tolerance)));
  }
  test::requireNvrtcAccepts(code);
}

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

/// Runs a kernel from `x`, 256 words that count up from 0, to `y`, as many.
std::vector<unsigned> runOnWords(const std::string& code, const LaunchConfig& launch, int oldest) {
  const Device device = Device::preferred();
  std::vector<unsigned> ramp(256);
  std::iota(ramp.begin(), ramp.end(), 0);
  const Buffer y = Buffer::of(device, "y", std::vector<unsigned>(ramp.size()));
  test::runKernel(code, launch, {Buffer::of(device, "x", ramp, false), y});
  test::requireNvrtcAccepts(code, oldest);
  return y.read<unsigned>();
}

std::vector<unsigned> wordsFrom(unsigned (*word)(unsigned)) {
  std::vector<unsigned> words(256);
  for (unsigned i = 0; i < words.size(); ++i) words[i] = word(i);
  return words;
}

}  // namespace

TEST_CASE("the approximations and conversions of PTX") {
  checkRows({
      {"exp2Approx(f * 2.5f)", std::exp2(2.5), 1e-6},
      {"exp2Approx(f * -130)", 0},
      {"exp2Approx(-inf)", 0},
      {"log2Approx(f * 10)", std::log2(10), 1e-6},
      {"log2Approx(f * 1e-40f)", -infinity},
      {"reciprocalApprox(f * 3)", 1.0 / 3, 1e-6},
      {"reciprocalApprox(f * 3e38f)", 0},
      {"rsqrtApprox(f * 5)", 1 / std::sqrt(5), 1e-6},
      {"rsqrtApprox(f * 1e-40f)", infinity},
      {"tanhApprox(f * 0.5f)", std::tanh(0.5), 0x1p-11},
      {"maxNan(f, 2)", 2},
      {"minNan(f, 2)", 1},
      {"maxNan(nan, 2)", notANumber},
      {"minNan(2, nan)", notANumber},
      {"1 / maxNan(f - 1, -0.0f)", infinity},
      {"1 / minNan(f - 1, -0.0f)", -infinity},
      {"f16BitsToFloat(0xc500 * i)", -5},
      {"f16BitsToFloat(i)", 0x1p-24},
      {"f16BitsToFloat(0x7c00 * i)", infinity},
      {"f16BitsToFloat(0x7c01 * i)", notANumber},
      {"floatToF16Bits(f + 0x1p-11f)", 0x3c00},
      {"floatToF16Bits(f + 0x3p-11f)", 0x3c02},
      {"floatToF16Bits(f * 65519)", 0x7bff},
      {"floatToF16Bits(f * -65520)", 0xfc00},
      {"floatToF16Bits(f * 0x1p-25f)", 0},
      {"floatToF16Bits(f * 0x3p-25f)", 2},
      {"floatToF16Bits(f * 0x1.fffp-15f)", 0x400},
      {"floatToF16Bits(nan)", 0x7fff},
      {"floatToBf16Bits(f + 0x1p-8f)", 0x3f80},
      {"floatToBf16Bits(f + 0x3p-8f)", 0x3f82},
      {"floatToBf16Bits(f * 3.4e38f)", 0x7f80},
      {"floatToBf16Bits(nan)", 0x7fff},
      {"packF16(f, -2)", 0xc0003c00},
      {"packBf16(f, -2)", 0xc0003f80},
  });
}

TEST_CASE("index arithmetic") {
  checkRows({
      {"fromSmallInteger(-32768 * i)", -32768},
      {"1 / fromSmallInteger(i - 1)", infinity},
      {"floorDiv(-7 * i, 2)", -4},
      {"floorDiv(-8ll * i, 2)", -4},
      {"floorMod(-7 * i, 3ll)", 2},
      {"floorMod(7 * i, 3)", 1},
      {"ceilDiv(2147483647 * i, 2)", 0x1p30},
      {"ceilDiv(-7 * i, 2)", -3},
      {"minIndex(i, 1ll << 40)", 1},
      {"maxIndex(i, 1ll << 40)", 0x1p40},
      {"fastDiv(2147483647 * i, 613566757u, 3)", 306783378},
      {"fastDiv(41 * i, 1u, 0)", 41},
  });
}

TEST_CASE("CUDA's mathematics and intrinsics") {
  checkRows({
      {"expf(f) + exp(f) + exp(1.0 * f)", 3 * std::exp(1), 1e-6},
      {"powf(-2 * f, 3) + pow(2.0 * f, 2)", -4},
      {"erff(f)", std::erf(1), 1e-6},
      {"erfinv(0.5 * f)", 0.4769362762044699, 1e-14},
      {"rsqrtf(4 * f)", 0.5, 1e-6},
      {"normcdf(1.0 * f)", 0.8413447460685429, 1e-14},
      {"cospif(f) + sinpif(f)", -1},
      {"fmaxf(nan, f) + max(nan, f) + min(i, 2u)", 3},
      {"isnan(nan) + isinf(inf) + isfinite(f) + abs(-i)", 4},
      {"__fmul_rn(f + 0x1p-12f, f + 0x1p-12f) - 1", 0x1p-11},
      {"fmaf(f + 0x1p-12f, f + 0x1p-12f, -1)", 0x1p-11 + 0x1p-24},
      {"__float2int_rz(f * 1e20f)", 2147483647},
      {"__float2int_rn(f * 2.5f) + __float2int_rd(-f / 2) + __float2int_rz(nan)", 1},
      {"__float2uint_rz(-f)", 0},
      {"__double2ll_rz(-inf)", -0x1p63},
      {"__int2float_ru(16777217 * i)", 16777218},
      {"__double2float_rz(f * -1.00000011)", -1},
      {"__float_as_uint(f)", 0x3f800000},
      {"__popc(255 * i) + __clz(i) + __ffs(8 * i)", 43},
      {"__brev(3 * i)", 0xc0000000},
      {"__byte_perm(0x03020100 * i, 0x07060504, 0x1357)", 0x01030507},
      {"__umul64hi(1ull << 63, 8 * i)", 4},
  });
}

TEST_CASE("warp operations and votes") {
  checkRows({
      {"__shfl_sync(~0u, t, 37)", 37, 0, 40},
      {"__shfl_sync(~0u, t + 0.5, 1, 8)", 9.5, 0, 13},
      {"__shfl_up_sync(~0u, t, 2)", 3, 0, 5},
      {"__shfl_up_sync(~0u, t, 2, 4)", 5, 0, 5},
      {"__shfl_down_sync(~0u, t * f, 2)", 7, 0, 5},
      {"__shfl_down_sync(~0u, t, 2)", 31, 0, 31},
      {"__shfl_xor_sync(~0u, 1ll * t << 33, 3)", 6 * 0x1p33, 0, 5},
      {"t % 2 ? __shfl_xor_sync(0xaaaaaaaa, t, 2) : __shfl_xor_sync(0x55555555, t, 4)", 7, 0, 5},
      {"__ballot_sync(~0u, t % 16 == 1)", 0x20002},
      {"__any_sync(~0u, t == 3) + 2 * __all_sync(~0u, t < 40)", 3},
      {"__any_sync(~0u, t == 3) + 2 * __all_sync(~0u, t < 40)", 0, 0, 32},
      {"__syncthreads_count(t % 4 == 0)", 16},
      {"!!__syncthreads_or(t == 63) + 2 * !!__syncthreads_and(t < 63)", 1},
  });
}

TEST_CASE("a hand-written kernel with static shared memory and atomics") {
  const auto y = runOnWords(R"(
__device__ unsigned arrived = 0;
__constant__ unsigned weights[2] = {1, 2};
__shared__ bool last;
template <int Bins>
__device__ unsigned* bins() {
  static __shared__ unsigned counts[Bins];
  return counts;
}
extern "C" __global__ void kernel(const uint4* x, unsigned* y) {
  const unsigned t = threadIdx.x;
  if (t < 4) bins<4>()[t] = 0;
  __syncthreads();
  const uint4 four = x[blockIdx.x * 16 + t];
  atomicAdd(&bins<4>()[t % 4], four.y - four.x + weights[1]);
  atomicMax(y + 4, four.w);
  __syncthreads();
  if (t < 4) atomicAdd(y + t, bins<4>()[t]);
  __threadfence();
  __syncthreads();
  if (t == 0) last = atomicInc(&arrived, gridDim.x) == gridDim.x - 1;
  __syncthreads();
  if (last && t == 0) atomicCAS(y + 5, 0u, ((volatile unsigned*)y)[0] + 1);
})",
                            {.grid = {4, 1, 1}, .block = {16, 1, 1}}, 80);
  CHECK(std::vector(y.begin(), y.begin() + 6) == std::vector<unsigned>{48, 48, 48, 48, 255, 49});
}

TEST_CASE("vector and asynchronous copies") {
  const auto y = runOnWords(R"(
extern "C" __global__ void kernel(const unsigned* __restrict__ x, unsigned* y) {
  extern __shared__ __align__(128) unsigned tile[];
  const unsigned t = threadIdx.x;
  if (t == 0) initMbarrier(tile + 256, 32);
  __syncthreads();
  copyAsync<16>(tile + 8 * t, x + 8 * t);
  commitAsyncCopies();
  copyAsync<8>(tile + 8 * t + 4, x + 8 * t + 4);
  copyAsync<4>(tile + 8 * t + 6, x + 8 * t + 6);
  commitAsyncCopies();
  copyVector<4>(tile + 8 * t + 7, x + 8 * t + 7);
  __align__(16) unsigned own[8];
  waitAsyncCopies<1>();
  copyVector<16>(own, tile + 8 * t);
  waitAsyncCopies<0>();
  arriveAtMbarrier(tile + 256);
  waitForMbarrier(tile + 256, 0);
  copyVector<8>(own + 4, tile + 8 * (t ^ 1) + 4);
  own[6] = own[7] = 0;
  for (int i = 6; i < 8; ++i) copyVector<2>(own + i, tile + 8 * (t ^ 1) + i);
  for (int i = 0; i < 8; i += 4) copyVector<16>(y + 8 * t + i, own + i);
})",
                            {.block = {32, 1, 1}, .sharedBytes = 1032}, 80);
  CHECK(y == wordsFrom([](unsigned i) { return i % 8 < 4 ? i : i ^ 8; }));
}

TEST_CASE("one block hands data to another through a flag") {
  const auto y = runOnWords(R"(
extern "C" __global__ void kernel(const unsigned* x, unsigned* y) {
  const unsigned t = threadIdx.x;
  if (blockIdx.x == 1 && t > 0) y[t] = x[t];
  __syncthreads();
  if (blockIdx.x == 1 && t == 0) storeRelease(y, 1);
  if (blockIdx.x == 1 || t == 0) return;
  while (loadAcquire(y) == 0) {}
  y[t] = loadFromL2(y + t) + 1;
})",
                            {.grid = {2, 1, 1}, .block = {256, 1, 1}, .cooperative = true}, 80);
  CHECK(y == wordsFrom([](unsigned i) { return i + 1; }));
}

TEST_CASE("bulk copies and distributed shared memory") {
  if (!test::hasClusters(Device::preferred())) return;
  const auto y = runOnWords(R"(
extern "C" __global__ void kernel(const unsigned* x, unsigned* y) {
  __shared__ __align__(16) unsigned tile[32], received[32];
  __shared__ unsigned long long mbarrier;
  const unsigned t = threadIdx.x;
  if (t == 0) initMbarrier(&mbarrier, 1);
  for (unsigned half = 0; half < 2; ++half) {
    const unsigned first = blockIdx.x * 64 + half * 32;
    fenceAsyncProxy();
    arriveInCluster();
    waitForCluster();
    if (t == 0) {
      arriveExpectingBytes(&mbarrier, sizeof tile);
      copyBulk(tile, x + first, sizeof tile, &mbarrier);
    }
    waitForMbarrier(&mbarrier, half);
    storeToPeer(received + t, blocksInCluster() - 1 - rankInCluster(), tile[t]);
    arriveInCluster();
    waitForCluster();
    y[first + t] = received[t];
  }
})",
                            {.grid = {4, 1, 1}, .block = {32, 1, 1}, .clusterSize = 2}, 90);
  CHECK(y == wordsFrom([](unsigned i) { return i ^ 64; }));
}

TEST_CASE("every twin builds, and has a name that tensors cannot take") {
  std::string names;
  for (const emulator::Twin& twin : emulator::twins()) {
    INFO(twin.name);
    if (!isReservedName(twin.name)) FAIL_CHECK("not reserved");
    names += concat(' ', twin.name);
  }
  for (const auto library : {mathLibrary(), accessLibrary(), collectiveLibrary()}) {
    for (const DeviceDefinition& definition : library) names += concat(' ', definition.name);
  }
  const Buffer y = Buffer::unwritten(Device::emulator(), "y", 4);
  test::runKernel(concat("#if 0\n", names, "\n#endif\n",
                         R"(extern "C" __global__ void kernel(int* y) { *y = warpSize; })"),
                  {}, {y});
  CHECK(y.read<int>()[0] == 32);
  for (const auto library : {ptxLibrary(), tileLibrary(), mmaLibrary()}) {
    for (const DeviceDefinition& definition : library) {
      INFO(definition.name);
      // Another block's shared memory has no address on the host.
      if (definition.name == "peerAddress") continue;
      CHECK(std::ranges::count(emulator::twins(), definition.name, &emulator::Twin::name) == 1);
    }
  }
}

TEST_CASE("a kernel gets only the definitions that it names") {
  const std::string plain =
      "// floorDiv\n/* ceilDiv */ auto s = \"\\\"minIndex\"; int fastDivs, x1e5 = 1'000;";
  CHECK(withDeviceLibrary(plain) == plain);
  const std::string text =
      withDeviceLibrary("copyAsync<4>(a, b); copyAsync<8>(a, floorMod(b, 2));");
  CHECK(text.starts_with("#ifndef SINTER_EMULATED\n"));
  CHECK(text.find("unsigned sharedAddress(") < text.find("void copyAsync("));
  CHECK(text.find("void copyAsync(") == text.rfind("void copyAsync("));
  CHECK(text.find("#endif") < text.find("auto floorMod("));
  CHECK_THAT(text, !has("floorDiv"));
  for (const char* name :
       {"int", "threadIdx", "expf", "float4", "__x", "_X", "floorDiv", "cudaSuccess"}) {
    CHECK(isReservedName(name));
  }
  for (const char* name : {"x", "bias", "mean", "_x", "cuda", "float5"})
    CHECK(!isReservedName(name));
}
