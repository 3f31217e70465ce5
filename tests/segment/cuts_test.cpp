// Where programs are cut, what is stored between kernels, and what needs no kernel at all.
#include <limits>
#include <set>

#include "support/fusion_case.hpp"

namespace sinter::test::cuts {

using namespace harness;

/// Too much work to do again at each use.
TensorView costly(TensorView x) {
  for (int step = 0; step < 15; ++step) x = sin(x) + 0.25 * step;
  return x;
}

TEST_CASE("outputs that follow from each other share a kernel, and keep their vectors") {
  const std::string scheduler = GENERATE("pointwise", "reduction", "innerPersistent", "innerOuter");
  FusionCase c;
  const TensorView x = c.random("x", {9, 256});
  const TensorView shared = sin(scheduler.starts_with("inner") ? x - mean(x, {1}, true) : x);
  const TensorView first = shared + 1;
  const TensorView second = first * 3;
  TensorView third = second * shared;
  if (scheduler == "reduction") third = sum(third, {1});
  if (scheduler == "innerOuter") third = sum(third, {0});
  for (const TensorView& output : {first, second.setName("second"), third}) c.fusion.output(output);
  const Plan plan = c.plan();
  REQUIRE_THAT(plan, HasKernelCount(1));
  CHECK(plan.kernels[0].scheduler == scheduler);
  CHECK(widestAccess(c.code(), "second") == 16);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("chains of views cost no kernel of their own") {
  FusionCase c;
  const TensorView x = c.random("x", {4, 6, 10});
  TensorView y = reshape(permute(exp(x), {1, 0, 2}), {15, 16});
  y = pad(flip(slice(y, 1, 1, 16, 2), 0), 1, 2, 1, -1) + 1;
  y = indexSelect(cat({y, y * 2}, 0), 0, c.indices("rows", {29, 0, 14, 15}));
  c.fusion.output(y - expand(reshape(slice(reshape(x, {-1}), 0, 7, 8), {1, 1}), {4, 11}));
  CHECK_THAT(c.plan(), HasKernelCount(1));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("an output that is a view of an input launches nothing") {
  FusionCase c;
  const TensorView x = c.random("x", {4, 6});
  c.fusion.output(x);
  c.fusion.output(flip(slice(transpose(x, 0, 1), 0, 1, 6, 2), 1));
  c.fusion.output(expand(reshape(x, {2, 1, 12}), {2, 3, 12}));
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(0));
  CHECK(plan.outputs[1].strides == Shape{2, -6});
  CHECK(plan.outputs[2].strides == Shape{12, 0, 1});
  CHECK_THAT(c.fusion, c.matchesReference());
  c.fusion.output(copy(x));
  CHECK_THAT(c.plan(), HasKernelCount(1));
}

TEST_CASE("outputs keep the order of their inputs' axes") {
  FusionCase c;
  const TensorView x = c.add("x", strided({2, 3, 4, 5}, {60, 1, 15, 3}));
  const TensorView y = x * c.random("scale", {3, 1, 1});
  c.fusion.output(y);
  c.fusion.output(cat({y, x}, 1));
  c.fusion.output(contiguous(y));
  c.fusion.output(expand(unsqueeze(y, 0), {7, -1, -1, -1, -1}));
  const Plan plan = c.plan();
  CHECK(plan.outputs[0].strides == Shape{60, 1, 15, 3});
  CHECK(plan.outputs[1].strides == Shape{120, 1, 30, 6});
  CHECK(plan.outputs[2].strides == Shape{60, 20, 5, 1});
  CHECK(plan.outputs[3].strides == Shape{0, 60, 1, 15, 3});
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("the pieces of a cat write their slices side by side") {
  FusionCase c;
  const TensorView a = relu(c.random("a", {9, 32}, bf16));
  const TensorView b = sigmoid(c.random("b", {9, 64}, bf16));
  const TensorView inner = cat({a, c.random("none", {9, 0}, bf16), b}, 1);
  c.fusion.output(cat({inner, c.random("c", {5, 96})}, 0));
  c.fusion.output(cat({b, a}, 1));
  c.fusion.output(b);
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(1));
  CHECK(plan.intermediateBytes == 0);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("the slices of one tensor take turns, and the last round may be short") {
  Fusion fusion;
  const TensorView a = fusion.input("a", f32, {dynamic, 256});
  const TensorView b = fusion.input("b", f32, {dynamic, 768});
  fusion.output(cat({exp(a), b * 2}, 1));
  const Device device = Device::preferred();
  for (const std::int64_t rows : {1, 2, 7, 20}) {
    const std::vector<Argument> arguments = {Tensor::randn(device, f32, {rows, 256}, 1),
                                             Tensor::randn(device, f32, {rows, 768}, 2)};
    CHECK_THAT(fusion, MatchesReference(arguments));
  }
  CHECK_THAT(
      loopNest(fusion, {TensorSpec{f32, {7, 256}}, TensorSpec{f32, {7, 768}}}, Target::h100()),
      has("blockIdx.x % 4"));
}

TEST_CASE("reductions write straight into a cat") {
  FusionCase c;
  const TensorView a = sum(c.random("a", {3, 50}), {1});
  c.fusion.output(cat({a, max(c.random("b", {40, 5}), {0})}, 0));
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(2));
  CHECK(plan.intermediateBytes == 0);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a cat of normalizations needs no copy and no intermediate") {
  FusionCase c;
  const TensorView weight = c.random("weight", {64}, bf16);
  const TensorView a = rmsNorm(c.random("a", {6, 64}, bf16), weight);
  const TensorView b = softmax(c.random("b", {6, 32}, bf16), 1);
  c.fusion.output(cat({a, b, layerNorm(c.random("c", {6, 64}, bf16), weight, weight)}, 1));
  c.fusion.output(b);
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(3));
  CHECK(plan.intermediateBytes == 0);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("narrow pieces of a large cat are gathered, and the plan says why") {
  Fusion fusion;
  const TensorView a = fusion.input("a", DataType::Float32, {dynamic, 4});
  fusion.output(cat({softmax(a, 1), exp(a)}, 1).setName("both"));
  const auto planFor = [&](std::int64_t rows) {
    return makePlan(fusion, {TensorSpec{DataType::Float32, {rows, 4}}}, Target::h100());
  };
  CHECK(planFor(100).notes.empty());
  CHECK_THAT(toString(planFor(40000)), has("gathers the pieces of `both`") && has("32 bytes"));
  CHECK_THAT(fusion,
             MatchesReference({Tensor::randn(Device::preferred(), DataType::Float32, {40000, 4})}));
}

TEST_CASE("reshapes around a normalization cause no cut") {
  FusionCase c;
  const TensorView x = c.random("x", {3, 12, 4, 8});
  const TensorView weight = c.random("weight", {12});
  SECTION("groupNorm") { c.fusion.output(silu(groupNorm(x, 4, weight, weight))); }
  SECTION("by hand") {
    const TensorView rows = softmax(reshape(x, {x.size(0), 4, -1}), 2);
    c.fusion.output(reshape(rows, x.sizes()) * broadcast(weight, {1, 2}));
  }
  CHECK_THAT(c.plan(), HasKernelCount(1));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a reduction joins a consumer with which it shares no load") {
  FusionCase c;
  const TensorView total = sum(abs(c.random("x", {5, 64})), {1}, true);
  c.fusion.output(c.random("z", {5, 64}) / total);
  CHECK_THAT(c.plan(), HasKernelCount(1));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a reduction is repeated along an axis that its operand only expands") {
  FusionCase c;
  c.fusion.output(sum(c.add("x", strided({2, 3, 4}, {3, 1, 0})), {1}));
  c.fusion.output(
      welford(c.add("y", Tensor::fromHost(Device::preferred(), f32, {2, 1},
                                          {1, std::numeric_limits<double>::infinity()})),
              {1})
          .m2);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("layers that differ only in their names share one text") {
  FusionCase c;
  TensorView x = c.declare("x", {f32, {1024}});
  for (int layer = 0; layer < 6; ++layer) {
    x = costly(x + flip(x, 0) * c.declare("weight" + std::to_string(layer), {f32, {1024}}));
  }
  c.fusion.output(x);
  std::set<std::string> sources;
  for (const KernelPlan& kernel : c.plan().kernels) sources.insert(kernel.source);
  CHECK(sources.size() == 1);
}

TEST_CASE("a cheap value is computed again, and a costly one is stored") {
  const bool isCostly = GENERATE(false, true);
  FusionCase c;
  const TensorView x = c.random("x", {8, 8});
  const TensorView h = (isCostly ? costly(x) : sin(x)).setName("h");
  c.fusion.output(h + flip(h, 0));
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(isCostly ? 2 : 1));
  CHECK(plan.intermediateBytes == (isCostly ? 256 : 0));
  if (isCostly) CHECK_THAT(plan.kernels[1].reason, has("`h` is read at other places"));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a cut adds no rounding, and is narrow where that loses nothing") {
  const bool rounds = GENERATE(false, true);
  FusionCase c;
  const std::vector<double> values = {256, 1, 256, 3};
  const TensorView x = c.add("x", Tensor::fromHost(Device::preferred(), bf16, {2, 2}, values));
  const TensorView total = rounds ? cast(sum(cast(x, f32), {1}), bf16) : sum(x, {1});
  TensorView kept = total;
  for (int step = 0; step < 30; ++step) kept = -kept;
  c.fusion.output(kept - flip(kept, 0));
  CHECK(c.plan().intermediateBytes == (rounds ? 4 : 8));
  const double difference = rounds ? 260 - 256 : 259 - 257;
  CHECK(c.run()[0].toHost<double>() == std::vector<double>{-difference, difference});
}

TEST_CASE("intermediates that are not live together share memory") {
  FusionCase c;
  TensorView x = c.declare("x", {f32, {1024}});
  for (int layer = 0; layer < 8; ++layer) x = costly(x + flip(x, 0));
  c.fusion.output(x);
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(8));
  CHECK(plan.intermediateBytes == 2 * 4096);
}

TEST_CASE("equal and unused operations cost nothing") {
  FusionCase c;
  const TensorView x = c.declare("x", {f32, {64, 64}});
  max(x, {0});
  c.fusion.output(sum(exp(x), {1}) * sum(exp(x), {1}));
  const Plan plan = c.plan();
  CHECK_THAT(plan, HasKernelCount(1));
  CHECK(plan.intermediateBytes == 0);
}

TEST_CASE("sizes of 0 and 1 are found when the call is made") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  const TensorView y = x * fusion.input("w", f32, {dynamic, dynamic});
  for (const TensorView& result : {sum(y, {1}), prod(y, {0}), pad(y, 1, 1, 2, 3.0)}) {
    fusion.output(result);
  }
  const Executable executable = compile(fusion, Device::preferred());
  const auto random = [](const Shape& sizes) {
    return Tensor::randn(Device::preferred(), f32, sizes);
  };
  for (const auto& [first, second] :
       std::vector<std::pair<Shape, Shape>>{{{7, 0}, {7, 1}}, {{1, 1}, {1, 1}}, {{1, 3}, {7, 1}}}) {
    CAPTURE(first, second);
    CHECK(validate(fusion, {random(first), random(second)}, executable).message.empty());
  }
}

TEST_CASE("an index that a pad hides is not reported") {
  FusionCase c;
  const TensorView table = c.random("table", {5});
  const TensorView rows = c.indices("rows", {4, 0}) - 1;
  c.fusion.output(pad(indexSelect(table, 0, slice(rows, 0, 0, 1)), 0, 3, 3, 1.0));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("too many tensors for one kernel are split over several") {
  FusionCase c;
  std::vector<TensorView> pieces;
  for (int k = 0; k < 150; ++k) {
    pieces.push_back(c.declare("x" + std::to_string(k), {f32, {2, 3, 4, 5}, {1000, 170, 30, 2}}));
  }
  TensorView total = pieces[0];
  for (std::size_t k = 1; k < pieces.size(); ++k) total = total + pieces[k];
  c.fusion.output(total);
  c.fusion.output(cat(pieces, 0));
  const Plan plan = c.plan();
  CHECK(plan.kernels.size() > 1);
  CHECK(plan.kernels.size() <= 8);
}

TEST_CASE("the source of a chain in which each value is used twice grows linearly") {
  const auto sourceBytes = [](int steps) {
    FusionCase c;
    TensorView a = c.declare("a", {f32, {13}});
    for (int step = 0; step < steps; ++step) a = sin(a) + cos(a);
    c.fusion.output(a);
    std::size_t bytes = 0;
    for (const KernelPlan& kernel : c.plan().kernels) bytes += kernel.source.size();
    return bytes;
  };
  CHECK(sourceBytes(400) < 12 * sourceBytes(40));
}

TEST_CASE("a chain of stencils is cut before its recomputation blows up") {
  FusionCase c;
  TensorView a = c.random("a", {50});
  for (int step = 0; step < 12; ++step) a = 0.5 * (pad(a, 0, 1, -1) + pad(a, 0, -1, 1));
  c.fusion.output(a);
  CHECK(c.plan().kernels.size() <= 6);
  CHECK_THAT(c.fusion, c.matchesReference());
}

}  // namespace sinter::test::cuts
