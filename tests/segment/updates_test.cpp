// Updates, and outputs that the caller supplies: every read must see the old contents.
#include "support/fusion_case.hpp"

namespace sinter::test::updates {

using namespace harness;

void scheduleFlat(const TensorView& result) {
  result.merge(0).split(0, 32);
  result.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDx);
  propagateTransforms(result);
  inlineAllAt(result, -1, true);
}

TEST_CASE("an optimizer step over many tensors is one launch with no temporary") {
  FusionCase c;
  for (const Shape& sizes : {Shape{7, 9}, Shape{300}, Shape{2, 3, 4}, Shape{}}) {
    const std::string number = std::to_string(sizes.size());
    const TensorView p = c.random("p" + number, sizes);
    const TensorView m = c.random("m" + number, sizes);
    const TensorView moment = 0.9 * m + 0.1 * c.random("g" + number, sizes);
    c.fusion.update(m, moment);
    c.fusion.update(p, p - 0.01 * moment);
  }
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(1));
  CHECK(plan.intermediateBytes == 0);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a residual and its norm are both updated in place") {
  FusionCase c;
  const Shape sizes = {5, GENERATE(64, 37, 1001, 20000)};
  const TensorView x = c.random("x", sizes, bf16);
  const TensorView residual = c.random("residual", sizes, bf16);
  const TensorView total = x + residual;
  c.fusion.update(residual, total);
  c.fusion.update(x, rmsNorm(total, c.random("weight", {sizes[1]}, bf16)));
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(1));
  CHECK(plan.intermediateBytes == 0);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("an update waits for a normalization that loads its input again") {
  FusionCase c;
  const TensorView x = c.random("x", {4, 32});
  const TensorView moved = x - c.random("step", {4, 32});
  const TensorView normed = rmsNorm(minimum(moved, c.random("cap", {4, 32})), c.random("w", {32}));
  c.fusion.update(x, moved);
  c.fusion.output(normed * moved);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("an update is staged unless each element is read by its writer alone") {
  const bool byHand = GENERATE(false, true);
  FusionCase c;
  const TensorView x = c.random("x", {13, 13});
  TensorView value;
  bool staged = true;
  SECTION("elementwise") {
    value = x * 2;
    staged = false;
  }
  SECTION("transposed") { value = transpose(x, 0, 1) * 2; }
  SECTION("flipped") { value = flip(x, 1) * 2; }
  SECTION("broadcast") { value = x + slice(x, 0, 0, 1); }
  c.fusion.update(x, value);
  if (byHand && value.operation() != "add") scheduleFlat(value);
  CHECK((c.plan().intermediateBytes > 0) == staged);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("inputs can be swapped, and returned as they were") {
  FusionCase c;
  const TensorView a = c.random("a", {40});
  const TensorView b = c.random("b", {40});
  c.fusion.update(a, b);
  c.fusion.update(b, a);
  c.fusion.output(a);
  c.fusion.output(flip(b, 0));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("an update waits for the kernels that read the old contents") {
  FusionCase c;
  const TensorView x = c.random("x", {6, 10});
  c.fusion.update(x, x + 1);
  c.fusion.output(slice(x, 1, 0, 7) * 2);
  const Plan plan = c.plan();
  CHECK(plan.intermediateBytes == 0);
  CHECK_THAT(plan.kernels.at(1).reason, has("overwrites an input"));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a reduction overwrites what it reads in one pass") {
  const Shape sizes = GENERATE(Shape{3, 70}, Shape{300, 5}, Shape{9, 4099});
  const Axes axes = GENERATE(Axes{0}, Axes{1}, Axes{0, 1});
  FusionCase c;
  const TensorView x = c.random("x", sizes);
  const TensorView y = c.random("y", sizes);
  c.fusion.update(x, x + y);
  c.fusion.update(y, x - y);
  c.fusion.output(sum(x * y, axes));
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(1));
  CHECK(plan.intermediateBytes == 0);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a solver's step keeps its vectors and its scalar in place") {
  const std::int64_t count = GENERATE(1, 50, 1 << 27);
  FusionCase c;
  const bool runs = count < 100;
  const auto field = [&](const std::string& name, const Shape& sizes) {
    return runs ? c.random(name, sizes, DataType::Float64)
                : c.declare(name, {DataType::Float64, sizes});
  };
  const TensorView x = field("x", {count});
  const TensorView r = field("r", {count});
  const TensorView p = field("p", {count});
  const TensorView norm = field("norm", {});
  const TensorView q = 3 * p - pad(p, 0, 1, -1) - pad(p, 0, -1, 1);
  const TensorView alpha = norm / sum(p * q);
  const TensorView nextR = r - alpha * q;
  const TensorView nextNorm = sum(nextR * nextR);
  c.fusion.update(x, x + alpha * p);
  c.fusion.update(r, nextR);
  c.fusion.update(p, nextR + nextNorm / norm * p);
  c.fusion.update(norm, nextNorm);
  if (runs) {
    CHECK_THAT(c.fusion, c.matchesReference());
  } else {
    CHECK_THAT(c.plan(), HasKernelCount(3));
    CHECK(c.plan().intermediateBytes < 1024);
  }
}

TEST_CASE("a cache write touches only its rows, and the last of equal indices wins") {
  const int count = GENERATE(1, 5, 40);
  std::vector<std::int64_t> places;
  for (int k = 0; k < count; ++k) places.push_back((3 + k * k) % 7);
  FusionCase c;
  const TensorView cache = c.random("cache", {2, 9, 8});
  const TensorView at = c.indices("at", places);
  const TensorView written = indexCopy(cache, 1, at, c.random("rows", {2, count, 8}) * 2);
  SECTION("in place") {
    c.fusion.update(cache, written);
    if (count < 40) CHECK_THAT(c.plan(), HasKernelCount(1));
    c.fusion.output(written + 1);
    CHECK(c.plan().intermediateBytes <= count);
  }
  SECTION("as a copy") { c.fusion.output(written); }
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("rows may come from the tensor that they are written to") {
  FusionCase c;
  const TensorView x = c.random("x", {4, 6});
  const TensorView once = indexCopy(x, 0, c.indices("i", {1, 0}), slice(x, 0, 0, 2));
  c.fusion.update(x, indexCopy(once, 1, c.indices("j", {5}), slice(x, 1, 0, 1)));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("rows that are looked up in their destination are all read before any is written") {
  const int axis = GENERATE(0, 1);
  const int count = GENERATE(1, 4);
  const bool sameIndices = GENERATE(false, true);
  std::vector<std::int64_t> to = {1, 0, 3, 3}, from = {0, 1, 2, 3};
  to.resize(count);
  from.resize(count);
  FusionCase c;
  const TensorView x = c.random("x", {40, 64});
  const TensorView at = c.indices("to", to);
  const TensorView rows = indexSelect(x, axis, sameIndices ? at : c.indices("from", from));
  c.fusion.update(x, indexCopy(x, axis, at, sameIndices ? rows + 1 : rows));
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(count == 1 ? 1 : 2));
  CHECK(plan.intermediateBytes <= count * 64 * 4);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a given output may overlap an input") {
  const bool byHand = GENERATE(false, true);
  const std::int64_t shift = GENERATE(0, 1);
  Fusion fusion;
  const TensorView y = fusion.input("x", f32, {dynamic, dynamic}) + 100;
  fusion.output(y);
  if (byHand) scheduleFlat(y);
  std::vector<float> values(201);
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = static_cast<float>(k);
  const Tensor memory = Tensor::fromHost(Device::preferred(), f32, {201}, values);
  const Tensor output = memory.asStrided({2, 100}, {100, 1}, shift);
  const Executable executable = compile(fusion, Device::preferred());
  executable.runInto({memory.asStrided({2, 100}, {100, 1})}, {output});
  values.pop_back();
  for (float& value : values) value += 100;
  CHECK(output.toHost<float>() == values);
  CHECK(executable.statistics().launches == 1 + shift);
}

TEST_CASE("given outputs are written whole, even if they are views or repeated") {
  const bool byHand = GENERATE(false, true);
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {1, 3});
  const TensorView y = expand(x * 2, {2, 3});
  for (const TensorView& result : {y, y, x}) fusion.output(result);
  if (byHand) y.parallelize(1, ParallelType::TIDx);
  const Device device = Device::preferred();
  const std::vector<Tensor> outputs = {Tensor::empty(device, f32, {2, 3}), strided({2, 3}, {1, 2}),
                                       Tensor::empty(device, f32, {1, 3})};
  compile(fusion, device).runInto({Tensor::fromHost(device, f32, {1, 3}, {1, 2, 3})}, outputs);
  CHECK(outputs[0].toHost<float>() == std::vector<float>{2, 4, 6, 2, 4, 6});
  CHECK(outputs[1].toHost<float>() == outputs[0].toHost<float>());
  CHECK(outputs[2].toHost<float>() == std::vector<float>{1, 2, 3});
}

TEST_CASE("a misaligned update has its head peeled off, and the rest moves in vectors") {
  FusionCase c;
  const TensorView x = c.add("x", strided({20001}, {1}, 1));
  c.fusion.update(x, x + cast(iotaLike(x, 0), f32));
  const Inspection code = c.code();
  CHECK_THAT(code.plan, HasKernelCount(1));
  CHECK(widestAccess(code, "x") == 16);
  CHECK_THAT(c.fusion, c.matchesReference());
}

}  // namespace sinter::test::updates
