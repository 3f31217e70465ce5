// The tensor memory accelerator. The same expectations hold on the emulator and on a GPU.
#include <array>
#include <numeric>

#include "emulator/kernels.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace {

using namespace sinter;
using namespace sinter::detail;
using test::Buffer;
using test::has;

constexpr int boxLimit = 4096;  // floats

std::vector<float> countFromOne(std::int64_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 1.0F);
  return values;
}

/// For a contiguous tensor of floats.
TensorMapLayout layoutOf(const std::vector<int>& sizes, const std::vector<int>& box,
                         int swizzle = 0) {
  TensorMapLayout layout = {.rank = static_cast<std::uint8_t>(sizes.size()),
                            .swizzleBytes = static_cast<std::uint8_t>(swizzle),
                            .type = DataType::Float32};
  std::ranges::copy(sizes, layout.sizes.begin());
  std::ranges::copy(box, layout.box.begin());
  std::int64_t stride = sizeof(float);
  for (std::size_t axis = 0; axis + 1 < sizes.size(); ++axis) {
    layout.strideBytes[axis] = stride *= sizes[axis];
  }
  return layout;
}

/// Runs `body` in 128 threads of each block of one cluster. `x` holds 1, 2, 3..., and `map`
/// describes it. Returns x, followed by each block's first `count` floats of `tile`.
struct TileRun {
  TensorMapLayout layout;
  int count = 0;
  int blocks = 1;
  std::vector<int> at = {0};
  Device device = Device::preferred();

  std::pair<std::vector<float>, std::vector<float>> operator()(const std::string& body) {
    const Buffer x = Buffer::of(device, "x", countFromOne(boxLimit));
    const Buffer y = Buffer::of(device, "y", std::vector<float>(blocks * count + 1));
    layout.address = x.bytes.data();
    const std::string code = concat(R"(
extern "C" __global__ void kernel(float* x, float* y, const int* at, const int* sizes,
                                  const __grid_constant__ TensorMap map) {
  extern __shared__ __align__(1024) unsigned char shared[];
  float* tile = (float*)shared;
  void* full = shared + 16384;
  void* other = shared + 16392;
  const int t = threadIdx.x, count = sizes[0];
  if (t == 0) {
    prefetchTensorMap(&map);
    initMbarrier(full, 1);
    initMbarrier(other, 2);
    fenceMbarrierInit();
  }
  arriveInCluster();
  waitForCluster();
)",
                                    body, R"(
  for (int i = t; i < count; i += 128) y[blockIdx.x * count + i] = tile[i];
  arriveInCluster();
  waitForCluster();
})");
    test::runKernel(
        code,
        {.grid = {blocks, 1, 1}, .block = {128, 1, 1}, .sharedBytes = 16400, .clusterSize = blocks},
        {x, y, Buffer::of(device, "at", at), Buffer::of(device, "sizes", std::vector{count})}, {},
        {layout});
    std::vector<float> tiles = y.read<float>();
    tiles.pop_back();
    return {x.read<float>(), tiles};
  }

  std::vector<float> load(const std::string& calls) {
    return (*this)(concat("if (t == 0) { arriveExpectingBytes(full, count * 4); ", calls,
                          " } waitForMbarrier(full, 0);"))
        .second;
  }
  std::string faultOf(const std::string& body) {
    device = Device::emulator();
    return test::messageOf<DeviceError>([&] { (*this)(body); });
  }
};

/// The float of a tile that holds column `column` of row `row`. Rows trade their 16-byte pieces.
int swizzledPlace(int row, int column, int width, int swizzle) {
  const int turn = swizzle == 0 ? 0 : row / (128 / swizzle) % (swizzle / 16);
  return row * width + (column / 4 ^ turn) * 4 + column % 4;
}

TEST_CASE("a tile arrives swizzled, with zeros for what the tensor lacks") {
  if (!test::hasClusters(Device::preferred())) return;
  for (const int swizzle : {0, 32, 64, 128}) {
    const int width = swizzle == 0 ? 12 : swizzle / 4;
    for (const auto& [left, top] : {std::pair(4, 1), {-4, -3}, {16, 9}, {64, 0}}) {
      INFO("swizzle " << swizzle << " at " << left << ", " << top);
      std::vector<float> expected(width * 24);
      for (int i = 0; i < width * 24; ++i) {
        const int row = top + i / width;
        const int column = left + i % width;
        if (row < 0 || row >= 19 || column < 0 || column >= 27) continue;
        expected[swizzledPlace(i / width, i % width, width, swizzle)] = row * 28 + column + 1;
      }
      TileRun run = {layoutOf({28, 19}, {width, 24}, swizzle), width * 24, 1, {left, top}};
      run.layout.sizes[0] = 27;
      CHECK(run.load("loadTile<Eviction::First>(tile, &map, full, at[0], at[1]);") == expected);
    }
  }
}

TEST_CASE("tiles have one to five axes, and may repeat along one") {
  if (!test::hasClusters(Device::preferred())) return;
  CHECK(TileRun{layoutOf({10}, {8}), 8}.load("loadTile(tile, &map, full, 4);") ==
        std::vector<float>{5, 6, 7, 8, 9, 10, 0, 0});
  TileRun repeated = {layoutOf({4, 2, 3}, {4, 1, 2}), 8};
  repeated.layout.strideBytes[1] = 0;
  CHECK(repeated.load("loadTile<Eviction::Last>(tile, &map, full, 0, 1, 1);") ==
        std::vector<float>{5, 6, 7, 8, 5, 6, 7, 8});
  CHECK(TileRun{layoutOf({4, 2, 3, 2, 2}, {4, 1, 2, 1, 2}), 16}.load(
            "loadTile(tile, &map, full, 0, 1, 2, 1, 0);") ==
        std::vector<float>{45, 46, 47, 48, 0, 0, 0, 0, 93, 94, 95, 96, 0, 0, 0, 0});
}

TEST_CASE("each block of a cluster multicasts half of a tile") {
  if (!test::hasClusters(Device::preferred())) return;
  std::vector<float> expected(2 * 512);
  for (int i = 0; i < 2 * 512; ++i) {
    expected[i / 512 * 512 + swizzledPlace(i % 512 / 32, i % 32, 32, 128)] = 512 + i % 512 + 1;
  }
  // The second round may overwrite the first only once both blocks have read it.
  const std::string first = R"(
  const int rank = rankInCluster();
  for (int round = 0; round < 2; ++round) {
    if (t < 32 && electOne()) {)";
  const std::string rest = R"(
      arriveExpectingBytes(full, 2048);
      loadTileMulticast(tile + 256 * rank, &map, full, 3, 0, 16 * round + 8 * rank);
    }
    waitForMbarrier(full, round);
    if (tile[t] + tile[256 + t] < 0) __trap();
    __syncthreads();
    if (t < 2 && round == 0) arriveAtPeerMbarrier(other, t);
  })";
  TileRun run = {layoutOf({32, 32}, {32, 8}, 128), 512, 2};
  CHECK(run(first + "if (round == 1) waitForMbarrier(other, 0);" + rest).second == expected);
  CHECK_THAT(run.faultOf(first + rest), has("asynchronous copy") || has("race"));
}

struct Filter {
  std::array<int, 2> size, stride, padding, dilation;  // along the width, then the height
};

TEST_CASE("im2col gathers one tap of a convolution") {
  if (!test::hasClusters(Device::preferred())) return;
  constexpr int channels = 12, width = 7, height = 6, images = 3, pixels = 32;
  for (const Filter& filter :
       {Filter{{3, 3}, {1, 1}, {1, 1}, {1, 1}}, Filter{{3, 2}, {2, 1}, {2, 0}, {1, 2}},
        Filter{{2, 3}, {3, 2}, {0, 3}, {2, 1}}}) {
    TensorMapLayout layout = layoutOf({channels, width, height, images}, {8, pixels}, 32);
    Im2col& im2col = layout.im2col.emplace();
    std::array<int, 2> outputs{};
    std::array<int, 2> tap{};
    for (int axis = 0; axis < 2; ++axis) {
      const int reach = (filter.size[axis] - 1) * filter.dilation[axis];
      im2col.lower[axis] = -filter.padding[axis];
      im2col.upper[axis] = filter.padding[axis] - reach;
      im2col.strides[axis] = filter.stride[axis];
      outputs[axis] =
          (layout.sizes[axis + 1] + 2 * filter.padding[axis] - reach - 1) / filter.stride[axis] + 1;
      tap[axis] = axis == 0 ? reach : filter.dilation[axis];
    }
    const auto cornerOf = [&](int pixel) {
      return std::array{pixel % outputs[0] * filter.stride[0] - filter.padding[0],
                        pixel / outputs[0] % outputs[1] * filter.stride[1] - filter.padding[1],
                        pixel / outputs[0] / outputs[1]};
    };
    for (const auto& [first, channel] :
         {std::pair(0, 0), {images * outputs[0] * outputs[1] - 23, 8}}) {
      INFO("strides " << join(filter.stride, "x") << " from pixel " << first);
      std::vector<float> expected(2 * pixels * 8);
      for (int i = 0; i < pixels * 8; ++i) {
        const auto [left, top, n] = cornerOf(first + i / 8);
        const int w = left + tap[0], h = top + tap[1], c = channel + i % 8;
        if (w < 0 || w >= width || h < 0 || h >= height || n >= images || c >= channels) continue;
        const int place = swizzledPlace(i / 8, i % 8, 8, 32);
        expected[place] = expected[pixels * 8 + place] =
            ((n * height + h) * width + w) * channels + c + 1;
      }
      const auto [w, h, n] = cornerOf(first);
      TileRun run = {layout, pixels * 8, 2, {channel, w, h, n, tap[0], tap[1]}};
      const std::string at = "at[0], at[1], at[2], at[3], at[4], at[5]);";
      CHECK(run.load("loadIm2col(tile, &map, full, " + at) == expected);
      CHECK(run.load("if (blockIdx.x == 1) loadIm2colMulticast(tile, &map, full, 3, " + at) ==
            expected);
    }
  }
}

const std::string fill = "for (int i = t; i < 512; i += 128) tile[i] = 10000 + i;";
const std::string publish = "fenceAsyncProxy(); __syncthreads();";

TEST_CASE("tiles are stored and added in whole 16 bytes, within the tensor's rows") {
  if (!test::hasClusters(Device::preferred())) return;
  std::vector<float> expected = countFromOne(boxLimit);
  for (int row = 0; row < 16; ++row) {
    for (int column = 0; column < 32; ++column) {
      const auto value = static_cast<float>(10000 + swizzledPlace(row, column, 32, 128));
      if (row + 30 < 40 && column + 8 < 36) expected[(row + 30) * 36 + column + 8] = value;
      expected[row * 36 + column] += value;
    }
  }
  for (int i = 0; i < 8; ++i) {
    expected[2000 + i] = static_cast<float>(10004 + i);
    expected[3000 + i] += static_cast<float>(10000 + i);
  }
  TileRun run = {layoutOf({36, 40}, {32, 16}, 128)};
  run.layout.sizes[0] = 35;
  CHECK(run(fill + publish + R"(
  if (t == 0) {
    storeTile(&map, tile, 8, 30);
    addTile(&map, tile, 0, 0);
    commitTileStores();
    storeBulk(x + 2000, tile + 4, 32);
    addBulk(x + 3000, tile, 32);
    commitTileStores();
    waitTileStores<1>();
    fenceAsyncProxyGlobal();
    if (x[0] != 10001) __trap();
    waitTileStoresRead<0>();
  })")
            .first == expected);
}

TEST_CASE("the emulator reports a misused tile") {
  TileRun run = {layoutOf({32, 32}, {32, 16}, 128)};
  const std::string store = "if (t == 0) { storeTile(&map, tile, 0, 0); commitTileStores(); }";
  CHECK_THAT(run.faultOf(fill + "__syncthreads();" + store), has("no fenceAsyncProxy"));
  CHECK_THAT(run.faultOf(fill + "fenceAsyncProxy();" + store), has("never written") || has("race"));
  CHECK_THAT(run.faultOf(fill + publish + store + "__syncthreads();" + fill),
             has("after the read by a tile store"));
  CHECK_THAT(run.faultOf(fill + publish + store), has("may still read shared memory"));
  const auto faultOfLoad = [&](const std::string& arguments) {
    return run.faultOf("if (t == 0) loadTile(" + arguments + "); __syncthreads(); *y = *tile;");
  };
  CHECK_THAT(faultOfLoad("tile, &map, full, 0, 0"), has("has not been waited for"));
  CHECK_THAT(faultOfLoad("tile + 4, &map, full, 0, 0"), has("misaligned"));
  CHECK_THAT(faultOfLoad("tile, &map, full, 1, 0"), has("no multiple of 16 bytes"));
  CHECK_THAT(faultOfLoad("tile, &map, full, 0"), has("1 coordinates"));
  CHECK_THAT(faultOfLoad("tile + 3840, &map, full, 0, 0"), has("out-of-bounds write"));
  run.layout.strideBytes[0] = 2048;
  CHECK_THAT(faultOfLoad("tile, &map, full, 0, 0"), has("out-of-bounds read"));
  run.layout.strideBytes[0] = 24;
  CHECK_THAT(run.faultOf(""), has("a stride is no multiple of 16"));
}

}  // namespace
