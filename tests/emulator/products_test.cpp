// The tensor cores. The same expectations hold on the emulator and on a GPU.
#include "emulator/kernels.hpp"
#include "sinter/scalar/number.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace {

using namespace sinter;
using namespace sinter::detail;
using test::Buffer;
using test::has;

/// A matrix of small integers, which every type holds and sums exactly.
struct Operand {
  DataType type;
  int rows, depth, seed;
  bool transposed = false;

  int at(int row, int k) const {
    return (row * row * 7 + k * k * 3 + row * k + seed * k) % 13 % 7 - 3;
  }

  Buffer on(Device device, const std::string& name) const {
    std::vector<std::uint8_t> bytes(rows * depth * sizeOf(type));
    for (int i = 0; i < rows * depth; ++i) {
      storeNumber(&bytes[i * sizeOf(type)], type,
                  transposed ? at(i % rows, i / rows) : at(i / depth, i % depth));
    }
    return Buffer::of(device, name, bytes, false);
  }
};

std::vector<float> productOf(const Operand& a, const Operand& b, float start = 0) {
  std::vector<float> product(a.rows * b.rows, start);
  for (int i = 0; i < a.rows * b.rows; ++i) {
    for (int k = 0; k < a.depth; ++k) product[i] += a.at(i / b.rows, k) * b.at(i % b.rows, k);
  }
  return product;
}

/// An operand with 128 bytes along K, which tile loads lay out for four wgmmas.
struct Staged {
  TensorMapLayout layout;
  std::vector<int> numbers;  // as the kernel's struct Staging has them

  Staged(const Operand& operand, const Buffer& buffer, int swizzle) {
    const int size = sizeOf(operand.type);
    const int width = std::max(swizzle, 16);
    const int inner = operand.transposed ? operand.rows : operand.depth;
    const int outer = operand.transposed ? operand.depth : operand.rows;
    layout = {buffer.bytes.data(),
              {inner, outer},
              {inner * size},
              {static_cast<std::int16_t>(width / size), static_cast<std::int16_t>(outer)},
              2,
              static_cast<std::uint8_t>(swizzle),
              operand.type};
    const int boxBytes = outer * width;
    const bool swapped = operand.transposed && swizzle == 0;
    numbers = {inner * size / width,           width / size, boxBytes, swapped ? 128 : boxBytes,
               swapped ? boxBytes : 8 * width, swizzle};
    for (int step = 0; step < 4; ++step) {
      numbers.push_back(operand.transposed ? step * 16 * width
                                           : step * 32 / width * boxBytes + step * 32 % width);
    }
  }
};

struct WgmmaCase {
  std::string name = "Bf16";
  DataType typeA = DataType::BFloat16, typeB = DataType::BFloat16;
  int columns = 64;
  bool transposeA = false, transposeB = false, inRegisters = false;
  std::string beforeWait = {};
  Device device = Device::preferred();

  std::string code() const {
    return concat("constexpr int N = ", columns, ";", R"(
struct Staging { int boxes, boxWidth, boxBytes, leading, stride, swizzle, steps[4]; };
__device__ void stage(unsigned char* to, const TensorMap* map, void* full, const Staging& s) {
  for (int i = 0; i < s.boxes; ++i) loadTile(to + i * s.boxBytes, map, full, i * s.boxWidth, 0);
}
extern "C" __global__ void __launch_bounds__(128) kernel(
    const unsigned* a, const void* b, float* y, const Staging* s,
    const __grid_constant__ TensorMap aMap, const __grid_constant__ TensorMap bMap) {
  extern __shared__ __align__(1024) unsigned char shared[];
  unsigned char *aTile = shared + 1024, *bTile = aTile + 64 * 128;
  const int t = threadIdx.x, row = t / 32 * 16 + t % 32 / 4;
  if (t == 0) initMbarrier(shared, 1);
  __syncthreads();
  if (t == 0) {
    arriveExpectingBytes(shared, (64 + N) * 128);
    stage(aTile, &aMap, shared, s[0]);
    stage(bTile, &bMap, shared, s[1]);
  }
  unsigned fragments[4][4];
  for (int i = 0; i < 16; ++i) {
    fragments[i / 4][i % 4] = a[(row + i % 2 * 8) * 32 + i / 2 * 4 + t % 4];
  }
  const auto aStart = matrixDescriptor(aTile, s[0].leading, s[0].stride, s[0].swizzle);
  const auto bStart = matrixDescriptor(bTile, s[1].leading, s[1].stride, s[1].swizzle);
  float d[N / 2];
  for (int i = 0; i < N / 2; ++i) d[i] = 1000;
  waitForMbarrier(shared, 0);
  fenceRegisters<N / 2>(d);
  fenceWgmma();
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    wgmma)",
                  name, 'N', columns, '<', int{transposeA}, ", ", int{transposeB}, ">(d, ",
                  inRegisters ? "fragments[k]" : "aStart + s[0].steps[k] / 16",
                  R"(, bStart + s[1].steps[k] / 16, k > 0);
    commitWgmma();
    waitWgmma<2>();
  })",
                  beforeWait, R"(
  waitWgmma<0>();
  fenceRegisters<N / 2>(d);
  for (int i = 0; i < N / 2; ++i) y[(row + i / 2 % 2 * 8) * N + i / 4 * 8 + t % 4 * 2 + i % 2] = d[i];
})");
  }

  void check(int swizzleA, int swizzleB) const {
    INFO(name << " N" << columns << " transposed " << transposeA << transposeB << " swizzles "
              << swizzleA << ' ' << swizzleB << (inRegisters ? " from registers" : ""));
    const Operand a = {typeA, 64, 128 / sizeOf(typeA), 1, transposeA};
    const Operand b = {typeB, columns, a.depth, 5, transposeB};
    const Buffer aBuffer = a.on(device, "a");
    const Buffer bBuffer = b.on(device, "b");
    const Buffer y = Buffer::unwritten(device, "y", 64 * columns * 4);
    Staged first(a, aBuffer, swizzleA);
    const Staged second(b, bBuffer, swizzleB);
    first.numbers.insert(first.numbers.end(), second.numbers.begin(), second.numbers.end());
    test::runKernel(code(), {.block = {128, 1, 1}, .sharedBytes = 1024 + (64 + columns) * 128},
                    {aBuffer, bBuffer, y, Buffer::of(device, "s", first.numbers)}, {},
                    {first.layout, second.layout});
    const bool right = y.read<float>() == productOf(a, b);
    CHECK(right);
  }
};

TEST_CASE("a wgmma reads what tile loads lay out, in each swizzle and either way round") {
  if (!test::hasClusters(Device::preferred())) return;
  for (const bool transposeA : {false, true}) {
    const WgmmaCase wgmma = {.columns = 128, .transposeA = transposeA, .transposeB = !transposeA};
    for (const int swizzle : {0, 32, 64, 128}) wgmma.check(swizzle, swizzle);
  }
}

TEST_CASE("a wgmma takes each type, any width, and A from registers") {
  if (!test::hasClusters(Device::preferred())) return;
  using enum DataType;
  for (const WgmmaCase& wgmma : {
           WgmmaCase{"F16", Float16, Float16, 256, true, true},
           WgmmaCase{"F16", Float16, Float16, 64, false, true, true},
           WgmmaCase{"Bf16", BFloat16, BFloat16, 8, false, false, true},
           WgmmaCase{"Tf32", Float32, Float32, 24},
           WgmmaCase{"Tf32", Float32, Float32, 16, false, false, true},
           WgmmaCase{"E4m3E4m3", Float8E4M3, Float8E4M3, 40},
           WgmmaCase{"E4m3E5m2", Float8E4M3, Float8E5M2, 8, false, false, true},
           WgmmaCase{"E5m2E4m3", Float8E5M2, Float8E4M3, 8},
           WgmmaCase{"E5m2E5m2", Float8E5M2, Float8E5M2, 8},
       }) {
    wgmma.check(128, 128);
    test::requireNvrtcAccepts(wgmma.code(), 90);
  }
  CHECK(isReservedName("wgmmaBf16N256"));
  for (const char* name : {"wgmmaBf16N264", "wgmmaBf16N12", "wgmmaBf16N08", "wgmmaBf16N"}) {
    CHECK(!isReservedName(name));
  }
}

TEST_CASE("the emulator holds a wgmma's operands and sums until it is waited for") {
  const auto faultOf = [](const std::string& beforeWait) {
    const WgmmaCase wgmma = {.beforeWait = beforeWait, .device = Device::emulator()};
    return test::messageOf<DeviceError>([&] { wgmma.check(128, 128); });
  };
  CHECK_THAT(faultOf("__syncthreads(); if (t == 0) bTile[127] = 0;"),
             has("after the read by a wgmma"));
  CHECK_THAT(faultOf("d[3] = 0;"), has("sum 3 of a wgmma was changed"));
  CHECK_THAT(faultOf("if (d[0] != d[0]) return;"), has("has not waited for"));
  CHECK_THAT(faultOf("if (t < 64) wgmmaBf16N64(d, aStart, bStart, true); commitWgmma();"),
             has("deadlock"));
  WgmmaCase{.beforeWait = "waitWgmma<0>(); if (t == 0) bTile[127] = 0;",
            .device = Device::emulator()}
      .check(128, 128);
}

TEST_CASE("a warp multiplies the matrices that it loads") {
  const Device device = Device::preferred();
  using enum DataType;
  for (const auto& [name, type, transposed] : {std::tuple("mmaBf16", BFloat16, false),
                                               {"mmaF16", Float16, true},
                                               {"mmaTf32", Float32, false}}) {
    const Operand a = {type, 16, 32 / sizeOf(type), 2, transposed};
    const Operand b = {type, 8, a.depth, 3, transposed};
    const std::string code = concat("constexpr bool T = ", int{transposed}, ";", R"(
extern "C" __global__ void kernel(const char* a, const char* b, float* y) {
  __shared__ __align__(16) char tile[1024];
  __shared__ unsigned long long full;
  const int t = threadIdx.x;
  if (t == 0) initMbarrier(&full, 32);
  __syncthreads();
  copyAsync<16>(tile + 16 * t, a + 16 * t);
  copyAsyncOrZero<16>(tile + 512 + 16 * t, b + 16 * t, t < 16);
  arriveAfterAsyncCopies(&full);
  waitForMbarrier(&full, 0);
  unsigned left[4], right[2], zero;
  loadMatrices<4, T>(left, tile + (T ? (t / 16 * 8 + t % 8) * 32 + t / 8 % 2 * 16
                                     : t % 16 * 32 + t / 16 * 16));
  loadMatrices<2, T>(right, tile + 512 + (T ? t % 16 * 16 : t % 8 * 32 + t / 8 % 2 * 16));
  loadMatrices<1, T>(&zero, tile + 768 + t % 8 * 16);
  const float start = zero + (roundToTf32(1 + 0x1p-11f) == 0x3f802000);
  float d[4] = {start, start, start, start};
  )",
                                    name, R"((d, left, right);
  for (int i = 0; i < 4; ++i) y[(t / 4 + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = d[i];
})");
    const Buffer y = Buffer::unwritten(device, "y", 16 * 8 * 4);
    test::runKernel(code, {.block = {32, 1, 1}}, {a.on(device, "a"), b.on(device, "b"), y});
    CHECK(y.read<float>() == productOf(a, b, 1));
    test::requireNvrtcAccepts(code);
  }
}

TEST_CASE("a warp multiplies doubles without cutting them") {
  const Device device = Device::preferred();
  const Operand a = {DataType::Float64, 16, 4, 2};
  const Operand b = {DataType::Float64, 8, 4, 3};
  const std::string code = R"(
extern "C" __global__ void kernel(const double* a, const double* b, float* y) {
  const int t = threadIdx.x;
  const double left[2] = {a[t] + 0x1p40, a[32 + t] + 0x1p40}, less[2] = {-0x1p40, -0x1p40};
  double d[4] = {1, 1, 1, 1};
  mmaF64(d, left, b + t);
  mmaF64(d, less, b + t);
  for (int i = 0; i < 4; ++i) y[(t / 4 + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = d[i];
})";
  const Buffer y = Buffer::unwritten(device, "y", 16 * 8 * 4);
  test::runKernel(code, {.block = {32, 1, 1}}, {a.on(device, "a"), b.on(device, "b"), y});
  CHECK(y.read<float>() == productOf(a, b, 1));
  test::requireNvrtcAccepts(code);
}

TEST_CASE("warps with different roles store matrices and meet at named barriers") {
  const Device device = Device::preferred();
  if (!test::hasClusters(device)) return;
  const auto codeWith = [](int registers, const std::string& arrival) {
    return concat(R"(
extern "C" __global__ void __launch_bounds__(384, 1) kernel(unsigned* y) {
  __shared__ __align__(16) unsigned tile[256];
  const int t = threadIdx.x;
  waitForEarlierKernel();
  allowNextKernel();
  if (t < 128) {
    shrinkRegisters<40>();
    if (t >= 32) return;
    unsigned words[4];
    loadVectorFromL2(words, y + 4 * t);
    storeMatrices<4>(tile + 4 * t, words);
    storeMatrices<2, true>(tile + 128 + 4 * t, words);
    storeMatrices<2>(tile + 192 + 4 * (t % 16), words + 2);
    )",
                  arrival, "\n  } else {\n    growRegisters<", registers, R"(>();
    syncBarrier(3, 288);
    y[t - 128] = tile[t - 128];
  }
})");
  };
  // Each half of each word holds its own number: 8 * lane + 2 * matrix + half.
  std::vector<std::uint16_t> halves(512);
  std::vector<std::uint16_t> expected(512);
  for (int i = 0; i < 512; ++i) {
    halves[i] = i;
    const int matrix = i / 64 < 4 ? i / 64 : i / 64 - 4;
    const bool transposed = i / 128 == 2;
    const int row = transposed ? i % 8 : i % 64 / 8;
    const int column = transposed ? i % 64 / 8 : i % 8;
    expected[i] = 8 * (4 * row + column / 2) + 2 * matrix + column % 2;
  }
  const auto run = [&](Device on, const std::string& code) {
    const Buffer y = Buffer::of(on, "y", halves);
    test::runKernel(code, {.block = {384, 1, 1}}, {y});
    return y.read<std::uint16_t>();
  };
  const std::string arrive = "arriveAtBarrier(3, 288);";
  CHECK(run(device, codeWith(232, arrive)) == expected);
  test::requireNvrtcAccepts(codeWith(232, arrive), 90);
  const auto faultOf = [&](const std::string& code) {
    return test::messageOf<DeviceError>([&] { run(Device::emulator(), code); });
  };
  CHECK_THAT(faultOf(codeWith(240, arrive)), has("waits for registers"));
  CHECK_THAT(faultOf(codeWith(232, "")), has("named barrier that too few threads reach"));
  CHECK_THAT(faultOf(codeWith(232, arrive + "tile[t] = 0;")), has("race"));
}

}  // namespace
