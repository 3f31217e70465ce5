// The collectives, on whichever device is preferred.
#include <array>
#include <map>

#include "emulator/kernels.hpp"
#include "sinter/codegen/collective_text.hpp"
#include "sinter/support/text.hpp"

namespace {

using namespace sinter;
using namespace sinter::detail;
using test::Buffer;
using Extents = std::array<std::int64_t, 3>;

/// Affine maps compose associatively, and no other order of merging gives the same one.
struct Partial {
  unsigned scale = 1, shift = 0;
  long long count = 0;

  void merge(const Partial& later) {
    scale *= later.scale;
    shift = shift * later.scale + later.shift;
    count += later.count;
  }
  bool operator==(const Partial&) const = default;
};

struct Case {
  CollectiveForm form = CollectiveForm::Block;
  std::string threads = {}, blocks = {};  // the letters of the reduced dimensions
  Extents block = {1, 1, 1}, grid = {1, 1, 1};
  int rounds = 1;
  bool dynamic = false;  // whether the code must not depend on the dimensions
};

std::int64_t volume(const Extents& extents) { return extents[0] * extents[1] * extents[2]; }

std::array<bool, 3> marksOf(const std::string& letters) {
  const auto holds = [&](char letter) { return letters.find(letter) != std::string::npos; };
  return {holds('x'), holds('y'), holds('z')};
}

Collective collectiveOf(const Case& c) {
  Collective collective = {c.form, marksOf(c.threads), marksOf(c.blocks), sizeof(Partial),
                           c.rounds > 1};
  for (int d = 0; d < 3; ++d) {
    collective.blockDim[d] = c.dynamic ? argumentSymbol(SymbolKind::Size, 0, d) : Expr(c.block[d]);
    collective.gridDim[d] = c.dynamic ? argumentSymbol(SymbolKind::Size, 1, d) : Expr(c.grid[d]);
  }
  return collective;
}

std::int64_t valueOf(const Expr& expr, const Case& c) {
  Rewriter bind([&](const Expr& node) {
    if (node.kind() != ExprKind::Symbol) return node;
    return Expr((node->symbol.number == 0 ? c.block : c.grid)[node->symbol.axis]);
  });
  return bind(expr).constant().value_or(-1);
}

std::string codeOf(const Case& c) {
  const std::string call = collectiveCall(
      collectiveOf(c), {"value", "Partial{1, 0, 0}", "shared", "workspace", "counters", "round"});
  return concat(
      R"(
struct Partial {
  unsigned scale, shift;
  long long count;
  __device__ void merge(const Partial& later) {
    scale *= later.scale;
    shift = shift * later.scale + later.shift;
    count += later.count;
  }
};
extern "C" __global__ void __launch_bounds__(1024) kernel(Partial* values, char* workspace,
                                                          unsigned* counters) {
  extern __shared__ __align__(128) unsigned char shared[];
  using Threads = ThreadGroups<7, 0, 0, 0>;
  using Blocks = BlockGroups<7>;
  for (int round = 0; round < )",
      c.rounds, R"(; ++round) {
    Partial& mine = values[(round * Blocks::size() + Blocks::rank()) * Threads::size() + Threads::rank()];
    Partial value = mine;
)",
      c.form == CollectiveForm::LastBlock ? concat("if (!", call, ") value.count = 0") : call,
      ";\n    mine = value;\n  }\n}\n");
}

/// `number` with its reduced coordinates set to zero.
std::int64_t groupOf(std::int64_t number, const Extents& extents, const std::string& letters) {
  const auto reduced = marksOf(letters);
  std::int64_t group = 0;
  for (std::int64_t d = 0, step = 1; d < 3; step *= extents[d++]) {
    if (!reduced[d]) group += number / step % extents[d] * step;
  }
  return group;
}

void requireRight(const Case& c, const std::vector<Partial>& inputs,
                  const std::vector<Partial>& outputs) {
  const std::int64_t threads = volume(c.block);
  const std::int64_t blocks = volume(c.grid);
  const auto keyOf = [&](std::int64_t i) {
    return std::array{i / threads / blocks, groupOf(i / threads % blocks, c.grid, c.blocks),
                      groupOf(i % threads, c.block, c.threads)};
  };
  std::map<Extents, Partial> expected;
  for (std::int64_t i = 0; i < std::ssize(inputs); ++i) expected[keyOf(i)].merge(inputs[i]);
  std::map<Extents, std::int64_t> receivers;
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < std::ssize(outputs); ++i) {
    if (outputs[i].count == 0) continue;
    ++receivers[keyOf(i)];
    if (outputs[i] != expected[keyOf(i)]) ++wrong;
  }
  REQUIRE(wrong == 0);
  std::int64_t oneBlock = 1;
  for (int d = 0; d < 3; ++d) oneBlock *= marksOf(c.threads)[d] ? c.block[d] : 1;
  for (const auto& [key, result] : expected) {
    if (receivers[key] != (c.form == CollectiveForm::LastBlock ? oneBlock : result.count)) ++wrong;
  }
  REQUIRE(wrong == 0);
}

void check(const Case& c) {
  INFO(concat("threads ", c.threads, " of ", join(c.block, "x"), ", blocks ", c.blocks, " of ",
              join(c.grid, "x"), ", rounds ", c.rounds, c.dynamic ? ", dynamic" : ""));
  const Device device = Device::preferred();
  const Collective collective = collectiveOf(c);
  std::vector<Partial> inputs(c.rounds * volume(c.grid) * volume(c.block));
  unsigned seed = 1;
  for (Partial& input : inputs) {
    seed = seed * 1664525 + 1013904223;
    input = {seed >> 7 | 1, seed, 1};
  }
  const int entries = needsEntries(collective) ? c.rounds : 1;
  const std::vector<unsigned> zeros(
      std::max<std::int64_t>(entries * valueOf(counterCount(collective), c), 1));
  const Buffer values = Buffer::of(device, "values", inputs);
  const Buffer counters = Buffer::of(device, "counters", zeros);
  const Buffer workspace = Buffer::unwritten(
      device, "workspace",
      std::max<std::int64_t>(entries * valueOf(workspaceBytes(collective), c), 1));
  const int clusterSize = c.form == CollectiveForm::Cluster ? static_cast<int>(c.grid[0]) : 1;
  test::runKernel(codeOf(c),
                  {c.grid, c.block, valueOf(sharedBytes(collective), c), clusterSize,
                   c.form == CollectiveForm::GridAll},
                  {values, workspace, counters});
  requireRight(c, inputs, values.read<Partial>());
  REQUIRE(counters.read<unsigned>() == zeros);
}

const std::array<std::string, 7> subsets = {"x", "y", "z", "xy", "xz", "yz", "xyz"};

}  // namespace

TEST_CASE("a block reduces in order when its dimensions are constants") {
  const std::vector<std::pair<std::string, Extents>> shapes = {
      {"x", {1, 5, 1}},   {"x", {8, 5, 1}},   {"x", {32, 4, 1}},   {"x", {96, 2, 1}},
      {"x", {256, 1, 1}}, {"x", {224, 3, 1}}, {"x", {1024, 1, 1}}, {"x", {45, 7, 1}},
      {"x", {3, 1, 1}},   {"y", {32, 8, 1}},  {"y", {16, 32, 1}},  {"y", {4, 8, 3}},
      {"y", {64, 3, 2}},  {"y", {3, 100, 2}}, {"y", {8, 92, 1}},   {"y", {1, 70, 2}},
      {"y", {2, 32, 3}},  {"z", {4, 2, 20}},  {"xy", {4, 4, 3}},   {"xy", {16, 6, 2}},
      {"xz", {8, 3, 4}},  {"xz", {16, 1, 4}}, {"yz", {8, 2, 6}},   {"xyz", {5, 6, 7}}};
  int rounds = 1;
  for (const auto& [threads, block] : shapes) {
    rounds = 3 - rounds;
    check({.threads = threads, .block = block, .grid = {2, 1, 1}, .rounds = rounds});
  }
}

TEST_CASE("a block of any size reduces any dimensions") {
  for (const std::string& threads : subsets) {
    for (const Extents block : {Extents{1, 1, 1},
                                {31, 2, 1},
                                {33, 3, 2},
                                {160, 2, 1},
                                {2, 67, 3},
                                {7, 5, 19},
                                {1, 1, 64}}) {
      check({.threads = threads, .block = block, .rounds = 2, .dynamic = true});
    }
  }
}

TEST_CASE("a grid reduces in order, and leaves its counters at zero") {
  for (const auto form : {CollectiveForm::LastBlock, CollectiveForm::GridAll}) {
    for (const std::string& blocks : subsets) {
      check({form, "x", blocks, {40, 2, 1}, {3, 2, 2}, 3, true});
    }
    check({form, "", "x", {20, 1, 1}, {9, 2, 1}, 2});
    check({form, "x", "x", {64, 1, 1}, {200, 1, 1}});
    check({form, "x", "x", {8, 4, 1}, {1, 3, 1}, 3});
    check({form, "y", "y", {16, 16, 1}, {2, 19, 1}, 2});
  }
}

TEST_CASE("a cluster reduces in order") {
  if (!test::hasClusters(Device::preferred())) return;
  const auto form = CollectiveForm::Cluster;
  check({form, "x", "x", {256, 1, 1}, {4, 3, 1}});
  check({form, "x", "x", {2, 5, 1}, {8, 2, 1}, 3});
  check({form, "", "x", {33, 1, 1}, {2, 1, 2}, 2});
  check({form, "y", "x", {16, 16, 1}, {3, 2, 1}, 3});
  check({form, "x", "x", {70, 2, 1}, {16, 1, 1}, 2, true});
}

TEST_CASE("the grid barrier orders blocks, again and again") {
  constexpr int blocks = 100;
  constexpr int threads = 16;
  const std::string code = R"(
extern "C" __global__ void kernel(int* ring, unsigned* counters) {
  const int place = (blockIdx.y * gridDim.x + blockIdx.x) * 16 + threadIdx.x;
  int value = place;
  for (int step = 0; step < 3; ++step) {
    ring[place] = value;
    gridBarrier(counters);
    value = ring[(place + 17) % 1600];
    gridBarrier(counters);
  }
  ring[place] = value;
})";
  const Device device = Device::preferred();
  const Buffer ring = Buffer::unwritten(device, "ring", sizeof(int) * blocks * threads);
  const std::vector<unsigned> zeros(gridBarrierCounters);
  const Buffer counters = Buffer::of(device, "counters", zeros);
  test::runKernel(code, {.grid = {blocks / 4, 4, 1}, .block = {threads, 1, 1}, .cooperative = true},
                  {ring, counters});
  std::vector<int> expected(std::size_t{blocks} * threads);
  for (int i = 0; i < blocks * threads; ++i) expected[i] = (i + 3 * 17) % (blocks * threads);
  CHECK(ring.read<int>() == expected);
  CHECK(counters.read<unsigned>() == zeros);
  test::requireNvrtcAccepts(code);
}

TEST_CASE("the usual reductions take the fewest barriers") {
  const auto barriers = [](const std::string& threads, Extents block, int rounds = 1) {
    return barrierCount(collectiveOf({.threads = threads, .block = block, .rounds = rounds}));
  };
  CHECK(barriers("x", {16, 8, 1}, 2) == 0);
  CHECK(sharedBytes(collectiveOf({.threads = "x", .block = {16, 8, 1}})) == Expr(0));
  CHECK(barriers("x", {512, 1, 1}) == 1);
  CHECK(barriers("x", {512, 1, 1}, 2) == 2);
  CHECK(barriers("y", {16, 8, 1}) == 1);
}

TEST_CASE("NVRTC accepts each collective") {
  test::requireNvrtcAccepts(codeOf({.threads = "x", .block = {8, 5, 1}}));
  test::requireNvrtcAccepts(codeOf({CollectiveForm::LastBlock, "y", "y", {16, 32, 1}, {2, 9, 1}}));
  test::requireNvrtcAccepts(codeOf({.form = CollectiveForm::GridAll,
                                    .threads = "x",
                                    .blocks = "x",
                                    .rounds = 2,
                                    .dynamic = true}));
  test::requireNvrtcAccepts(codeOf({CollectiveForm::Cluster, "x", "x", {256, 1, 1}, {4, 1, 1}, 2}),
                            90);
}
