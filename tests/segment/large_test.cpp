// Programs with more than 2^31 elements, 65,535 blocks or 4,096 bytes of parameters. Each is
// planned everywhere, runs in a small form everywhere, and runs whole on a GPU. The tag [huge]
// marks those that take gigabytes.
#include <cstring>

#include "exec/fixtures.hpp"
#include "support/streams.hpp"

namespace sinter::test::large {

using Counts = std::vector<std::int64_t>;

constexpr DataType i8 = DataType::Int8;
constexpr DataType f16 = DataType::Float16;
constexpr std::int64_t width = 1024;
constexpr std::int64_t period = 101;  // An index that wraps at a power of two finds another value.

bool hasGpuWith(std::size_t gibibytes) {
  const Device device = Device::preferred();
  std::size_t available = 0;
  if (!device.isEmulator()) {
    const detail::DeviceScope scope(device);
    const PFN_cuMemGetInfo_v3020 memoryInfo = detail::cuda::DriverSymbol("cuMemGetInfo");
    std::size_t total = 0;
    detail::cuda::check(memoryInfo(&available, &total), "query the free memory");
  }
  if (available >> 30U >= gibibytes) return true;
  WARN("only the small form runs: the whole needs a GPU with " << gibibytes << " GiB free");
  return false;
}

/// A few rows, then enough for over 2^31 elements, then for over 2^32.
Counts rowCounts() { return hasGpuWith(24) ? Counts{3, (1 << 21) + 3, (1 << 22) + 3} : Counts{3}; }

std::int64_t valueAt(std::int64_t row, std::int64_t column) {
  return (row * width + column) % period;
}

Tensor pattern(std::int64_t rows) {
  static const auto* const make = [] {
    Fusion fusion;
    const Scalar count = fusion.scalarInput("count", DataType::Int64);
    fusion.output(cast(remainder(iota(fusion, count), period), i8));
    return new Executable(compiled(fusion));
  }();
  return (*make)({rows * width}).at(0).asStrided({rows, width}, {width, 1});
}

/// The last elements of a row-major tensor.
Counts tail(const Tensor& tensor, std::int64_t count) {
  return tensor.asStrided({count}, {1}, tensor.numel() - count).toHost<std::int64_t>();
}

Counts rowOf(std::int64_t row, std::int64_t added = 0) {
  Counts values;
  for (std::int64_t column = 0; column < width; ++column) {
    values.push_back(valueAt(row, column) + added);
  }
  return values;
}

Plan planFor(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments) {
  return makePlan(fusion, arguments, Target::h100());
}

TEST_CASE("pointwise work reaches the last of over 2^32 elements", "[huge]") {
  Fusion fusion;
  fusion.output(fusion.input("x", i8, {dynamic, width}) + 1);
  CHECK(planFor(fusion, {TensorSpec{i8, {1 << 20, width}}}).kernels.at(0).indexBits == 32);
  CHECK(planFor(fusion, {TensorSpec{i8, {(1 << 21) + 1, width}}}).kernels.at(0).indexBits == 64);
  const Executable run = compiled(fusion);
  for (const std::int64_t rows : rowCounts()) {
    CAPTURE(rows);
    CHECK(tail(run({pattern(rows)}).at(0), width) == rowOf(rows - 1, 1));
  }
}

TEST_CASE("reductions reach the last of over 2^32 elements", "[huge]") {
  const Axes axes = GENERATE(Axes{1}, Axes{0}, Axes{0, 1});
  Fusion fusion;
  fusion.output(sum(fusion.input("x", i8, {dynamic, width}), axes));
  CHECK(planFor(fusion, {TensorSpec{i8, {(1 << 21) + 1, width}}}).kernels.at(0).indexBits == 64);
  const Executable run = compiled(fusion);
  for (const std::int64_t rows : rowCounts()) {
    // The last result sums `count` elements `step` apart, of which any `period` hold each value.
    const std::int64_t step = axes == Axes{0} ? width : 1;
    const std::int64_t count = axes == Axes{1} ? width : rows * width / step;
    std::int64_t total = count / period * (period * (period - 1) / 2);
    for (std::int64_t k = 0; k < count % period; ++k)
      total += (rows * width - 1 - k * step) % period;
    CAPTURE(axes, rows);
    CHECK(tail(run({pattern(rows)}).at(0), 1) == Counts{total});
  }
}

TEST_CASE("a small piece lands at the end of a cat of over 2^32 elements", "[huge]") {
  const int axis = GENERATE(0, 1);
  Fusion fusion;
  const TensorView x = fusion.input("x", i8, {dynamic, width});
  fusion.output(cat({x + 1, slice(x, axis, 0, axis == 0 ? 1 : 32) + 2}, axis));
  const Executable run = compiled(fusion);
  for (const std::int64_t rows : rowCounts()) {
    Counts expected = rowOf(rows - 1, 1);
    const Counts piece = rowOf(axis == 0 ? 0 : rows - 1, 2);
    expected.insert(expected.end(), piece.begin(), piece.begin() + (axis == 0 ? width : 32));
    CAPTURE(axis, rows);
    CHECK(tail(run({pattern(rows)}).at(0), std::ssize(expected)) == expected);
  }
}

TEST_CASE("one column is read of a custom kernel's over 2^32 elements", "[huge]") {
  const std::string source = R"(__global__ void pattern(signed char* x, long long period) {
    const long long first = blockIdx.x * 1024LL;
    for (int k = threadIdx.x; k < 1024; k += 128) x[first + k] = (first + k) % period;
  })";
  Fusion fusion;
  const Scalar count = fusion.scalarInput("rows", DataType::Int64);
  const TensorView written = call({"pattern", source, {count, 1, 1}, {128, 1, 1}}, {},
                                  {full(fusion, {count, width}, 0, i8)}, {period})
                                 .at(0);
  fusion.output(slice(written, 1, width - 1, width) + 1);
  CHECK(planFor(fusion, {1000}).kernels.back().indexBits == 32);
  CHECK(planFor(fusion, {(1 << 21) + 1}).kernels.back().indexBits == 64);
  const Executable run = compiled(fusion);
  for (const std::int64_t rows : rowCounts()) {
    CAPTURE(rows);
    CHECK(tail(run({rows}).at(0), 2) ==
          Counts{valueAt(rows - 2, width - 1) + 1, valueAt(rows - 1, width - 1) + 1});
  }
}

/// Row r holds r mod 1021.
Tensor table(std::int64_t rows, std::int64_t columns) {
  Fusion fusion;
  const TensorView column = unsqueeze(cast(remainder(iota(fusion, rows), 1021), f16), 1);
  fusion.output(expand(column, {rows, columns}));
  Tensor result = Tensor::empty(Device::preferred(), f16, {rows, columns});
  compiled(fusion).runInto({}, {result});
  return result;
}

Values repeated(const Values& values, std::int64_t times) {
  Values all;
  for (const double value : values) all.insert(all.end(), times, value);
  return all;
}

TEST_CASE("small indices and small views reach far into a large table", "[huge]") {
  Fusion rows;
  const TensorView t = rows.input("t", f16, {dynamic, dynamic});
  rows.output(indexSelect(t, 0, rows.input("at", DataType::Int32, {4})));
  Fusion view;
  view.output(view.input("v", f16, {3, 4}) + 1);
  const TensorSpec indices = {DataType::Int32, {4}};
  CHECK(planFor(rows, {TensorSpec{f16, {600000, 4096}}, indices}).kernels.at(0).indexBits == 64);
  CHECK(planFor(view, {TensorSpec{f16, {3, 4}, {1228000000, 1}}}).kernels.at(0).indexBits == 64);

  const Executable select = compiled(rows);
  const Executable increment = compiled(view);
  const auto check = [&](const Tensor& whole, const Values& at, std::int64_t stride) {
    CHECK(valuesOf(select({whole, tensorOf({4}, at, DataType::Int32)}).at(0)) ==
          repeated({0, 514, 515, 672}, whole.sizes()[1]));
    CHECK(valuesOf(increment({whole.asStrided({3, 4}, {stride, 1})}).at(0)) ==
          repeated({1, 652, 283}, 4));
  };
  check(table(1400, 8), {0, 514, 515, 672}, std::int64_t{651} * 8 + 4);
  if (hasGpuWith(8)) check(table(600000, 4096), {0, 524287, 524288, 599999}, 1228000000);
}

/// Element [b, i, j] is batch * b + row * i + column * j + constant.
struct Ramp {
  Shape sizes;
  std::int64_t batch, row, column, constant = 0;

  std::vector<float> values() const {
    std::vector<float> all(detail::elementCount(sizes));
    float* next = all.data();
    const std::int64_t batches = sizes[0], rows = sizes[1], columns = sizes[2];
    for (std::int64_t b = 0; b < batches; ++b) {
      for (std::int64_t i = 0; i < rows; ++i) {
        for (std::int64_t j = 0; j < columns; ++j) {
          *next++ = static_cast<float>(batch * b + row * i + column * j + constant);
        }
      }
    }
    return all;
  }
  Tensor tensor() const { return Tensor::fromHost(Device::preferred(), f32, sizes, values()); }
};

/// Not left to Catch2, which would print both.
bool holds(const Tensor& tensor, const std::vector<float>& values) {
  const std::vector<float> found = tensor.toHost<float>();
  return found.size() == values.size() &&
         std::memcmp(found.data(), values.data(), values.size() * sizeof(float)) == 0;
}

TEST_CASE("an outer axis may need more than 65,535 blocks") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, 3, 5});
  fusion.output(contiguous(permute(x, {0, 2, 1}) + 1));
  fusion.output(max(x, {1}));
  const Executable run = compiled(fusion);
  const bool whole = hasGpuWith(1);
  for (const std::int64_t n : {70, 65535, 65536, 65537, 2100000}) {
    CAPTURE(n);
    for (const KernelPlan& kernel : planFor(fusion, {TensorSpec{f32, {n, 3, 5}}}).kernels) {
      CHECK(std::max(kernel.grid[1], kernel.grid[2]) <= 65535);
    }
    if (n > 70 && !whole) continue;
    const std::vector<Tensor> out = run({Ramp{{n, 3, 5}, 1, 5, 1}.tensor()});
    CHECK(holds(out[0], Ramp{{n, 5, 3}, 1, 1, 5, 1}.values()));
    CHECK(holds(out[1], Ramp{{n, 1, 5}, 1, 0, 1, 10}.values()));
  }
}

TEST_CASE("a transpose is written back to its source") {
  const bool twoArguments = GENERATE(false, true);
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, 7, 7});
  const TensorView destination = twoArguments ? fusion.input("y", f32, {dynamic, 7, 7}) : x;
  fusion.update(destination, permute(x, {0, 2, 1}) * 1);
  const Executable run = compiled(fusion);
  const bool whole = hasGpuWith(1);
  const Shape sizes = {whole ? 90000 : 30, 7, 7};
  const std::vector<float> fresh = Ramp{sizes, 49, 7, 1}.values();
  const std::vector<float> expected = Ramp{sizes, 49, 1, 7}.values();
  for (int round = 0; round < (whole ? 20 : 1); ++round) {
    const Tensor memory = Tensor::fromHost(Device::preferred(), f32, sizes, fresh);
    run(std::vector<Argument>(twoArguments ? 2 : 1, memory));
    CHECK(holds(memory, expected));
  }
}

Fusion sumAndCat(int count) {
  Fusion fusion;
  std::vector<TensorView> pieces;
  TensorView total;
  for (int k = 0; k < count; ++k) {
    pieces.push_back(fusion.input("x" + std::to_string(k), f16, {2, 3, 4, 5}));
    total = k == 0 ? pieces[0] : total + pieces.back();
  }
  fusion.output(total);
  fusion.output(cat(pieces, 0));
  return fusion;
}

TEST_CASE("600 strided tensors are summed and joined") {
  const Shape sizes = {2, 3, 4, 5};
  const Shape strides = {1000, 170, 30, 2};
  const std::vector<ArgumentSpec> specs(600, TensorSpec{f16, sizes, strides});
  CHECK(planFor(sumAndCat(600), specs).kernels.size() > 1);
  const int count = hasGpuWith(1) ? 600 : 12;
  std::vector<Argument> arguments;
  Values slabs;
  for (int k = 0; k < count; ++k) {
    arguments.emplace_back(filled({1500}, k % 4, f16).asStrided(sizes, strides));
    slabs.push_back(k % 4);
  }
  const std::vector<Tensor> out = compiled(sumAndCat(count))(arguments);
  CHECK(valuesOf(out[0]) == Values(120, 1.5 * count));
  CHECK(valuesOf(out[1]) == repeated(slabs, 120));
}

TEST_CASE("a hand schedule with too many tensors for one launch is refused") {
  Fusion fusion;
  TensorView total = fusion.input("first", f32, {8});
  for (int k = 0; k < 512; ++k) total = total + fusion.input("x" + std::to_string(k), f32, {8});
  fusion.output(total.parallelize(0, ParallelType::TIDx));
  const std::vector<ArgumentSpec> specs(513, TensorSpec{f32, {8}});
  CHECK_THAT(messageOf<LimitError>([&] { planFor(fusion, specs); }), has("bytes of parameters"));
}

TEST_CASE("an optimizer step over 148 tensors takes at most 4 launches") {
  Fusion fusion;
  const Scalar rate = fusion.scalarInput("rate", f32);
  std::vector<ArgumentSpec> specs = {0.01};
  for (std::int64_t k = 0; k < 148; ++k) {
    const Shape sizes = k % 3 == 0 ? Shape{768, 768 * (1 + k % 4)} : Shape{768 * (1 + k % 4)};
    const auto input = [&](const std::string& name) {
      specs.emplace_back(TensorSpec{f32, sizes});
      return fusion.input(name + std::to_string(k), f32, Counts(sizes.size(), dynamic));
    };
    const TensorView p = input("p");
    const TensorView g = input("g");
    const TensorView m = input("m");
    const TensorView v = input("v");
    const TensorView nextM = 0.9 * m + 0.1 * g;
    const TensorView nextV = 0.999 * v + 0.001 * g * g;
    fusion.update(p, p * (1 - rate * 0.1) - rate * nextM / (sqrt(nextV) + 1e-8));
    fusion.update(m, nextM);
    fusion.update(v, nextV);
  }
  const Plan plan = planFor(fusion, specs);
  CHECK(plan.kernels.size() <= 4);
  CHECK(plan.intermediateBytes == 0);
}

TEST_CASE("the repeated layers of a program are compiled once") {
  Fusion fusion;
  const TensorView first = fusion.input("first", f32, {6, 6});
  TensorView x = first;
  // The flip reads each maximum at another row than its own, which cuts every layer off.
  for (int layer = 0; layer < 8; ++layer) x = flip(max(x + first, {1}, true), 0);
  fusion.output(x);
  const Executable run = compiled(fusion);
  CHECK(valuesOf(run({counting({6, 6})}).at(0)) == Values{165, 171, 177, 183, 189, 195});
  CHECK(run.statistics().launches >= 8);
  CHECK(run.statistics().compilations <= 4);
}

}  // namespace sinter::test::large
