// Views that fusion compilers get wrong, and one executable through calls that differ in them.
#include <cmath>

#include "support/candidates.hpp"
#include "support/fusion_case.hpp"

namespace sinter::test::hard_inputs {

using Values = std::vector<double>;

Tensor tensorOf(const Shape& sizes, const Values& values, DataType type = f32) {
  return Tensor::fromHost(Device::preferred(), type, sizes, values);
}

template <class Rule>
Values tabulate(int count, Rule valueAt) {
  Values values(count);
  for (int place = 0; place < count; ++place) values[place] = valueAt(place);
  return values;
}

Executable compiled(const Fusion& fusion) { return compile(fusion, Device::preferred()); }

/// Runs into dense outputs of `shapes` that are full of NaN, so that a missed write shows.
std::vector<Values> results(const Executable& run, const std::vector<Argument>& arguments,
                            const std::vector<Shape>& shapes) {
  std::vector<Tensor> outputs;
  for (const Shape& sizes : shapes) {
    outputs.push_back(tensorOf(sizes, Values(detail::elementCount(sizes), std::nan(""))));
  }
  run.runInto(arguments, outputs);
  std::vector<Values> values;
  for (const Tensor& output : outputs) values.push_back(output.toHost<double>());
  return values;
}

void checkInTurn(const Fusion& fusion, const std::vector<std::vector<Argument>>& calls) {
  const Executable run = compiled(fusion);
  for (std::size_t call = 0; call < calls.size(); ++call) {
    const harness::Report report = harness::validate(fusion, calls[call], run);
    CAPTURE(call, report.message);
    CHECK(report.ok);
  }
}

TEST_CASE("one tensor is sliced at two offsets") {
  const bool swapped = GENERATE(false, true);
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const TensorView aligned = slice(x, 0, 4, 4100);
  const TensorView shifted = slice(x, 0, 1, 4097);
  fusion.output(swapped ? shifted + aligned : aligned + shifted);
  underEachCandidate([&] {
    const Executable run = compiled(fusion);
    for (const int offset : {0, 1}) {
      const Tensor memory = tensorOf({4105}, tabulate(4105, [&](int i) { return i - offset; }));
      CHECK(results(run, {memory.asStrided({4104}, {1}, offset)}, {{4096}})[0] ==
            tabulate(4096, [](int i) { return 2 * i + 5; }));
    }
  });
}

TEST_CASE("operands and outputs have different innermost axes") {
  Fusion fusion;
  const TensorView a = fusion.input("a", f32, {dynamic, dynamic});
  const TensorView b = fusion.input("b", f32, {dynamic, dynamic, dynamic});
  const TensorView q = contiguous(unsqueeze(a, 0));
  fusion.output(q);
  fusion.output(expand(q, {8, 256, 64}) * b);
  constexpr int plane = 256 * 64;
  const Values columns = tabulate(plane, [](int k) { return 64 * (k % 256) + k / 256; });
  const Values heads = tabulate(8 * plane, [](int k) { return k / 64 % 8 + 1; });
  underEachCandidate([&] {
    const std::vector<Tensor> outputs =
        compiled(fusion)({tensorOf({plane}, columns).asStrided({256, 64}, {1, 256}),
                          tensorOf({8 * plane}, heads).asStrided({8, 256, 64}, {64, 512, 1})});
    CHECK(outputs[0].sizes() == Shape{1, 256, 64});
    CHECK(outputs[0].strides()[1] == 64);
    CHECK(outputs[1].sizes() == Shape{8, 256, 64});
    // In parentheses, so that Catch2 does not print them.
    CHECK((outputs[0].toHost<double>() == tabulate(plane, [](int k) { return k; })));
    CHECK((outputs[1].toHost<double>() ==
           tabulate(8 * plane, [&](int k) { return (k / plane + 1) * (k % plane); })));
  });
}

TEST_CASE("an axis of size 1 is both padded and broadcast") {
  const std::int64_t one = GENERATE(std::int64_t{1}, std::int64_t{dynamic});
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {one});
  fusion.output(pad(x, 0, 2, 1, -1));
  fusion.output(x + fusion.input("w", f32, {dynamic}));
  fusion.output(pad(pad(fusion.input("u", f32, {one, one}), 0, 1, 1), 1, 1, 1));
  CHECK(results(compiled(fusion),
                {tensorOf({1}, {7}), tensorOf({3}, {1, 2, 3}), tensorOf({1, 1}, {7})},
                {{4}, {3}, {3, 3}}) ==
        std::vector<Values>{{-1, -1, 7, -1}, {8, 9, 10}, {0, 0, 0, 0, 7, 0, 0, 0, 0}});
}

TEST_CASE("a reshape mixes an expanded axis with real ones") {
  const std::int64_t two = GENERATE(std::int64_t{2}, std::int64_t{dynamic});
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {two, two});
  const TensorView y = reshape(expand(unsqueeze(x, 2), {2, 2, 3}), {3, 4});
  fusion.output(y);
  fusion.output(sum(y, {1}));
  fusion.output(sum(y, {0}));
  underEachCandidate([&] {
    CHECK(results(compiled(fusion), {tensorOf({2, 2}, {1, 2, 3, 4})}, {{3, 4}, {3}, {4}}) ==
          std::vector<Values>{{1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4}, {5, 10, 15}, {6, 7, 8, 9}});
  });
}

TEST_CASE("padding applies at its own place among the operations") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  fusion.output(pad(x + 1, 0, 1, 1));
  fusion.output(pad(x, 0, 1, 1) + 1);
  CHECK(results(compiled(fusion), {tensorOf({2}, {1, 2})}, {{4}, {4}}) ==
        std::vector<Values>{{0, 2, 3, 0}, {1, 2, 3, 1}});
}

TEST_CASE("the bounds of a slice change between calls") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  const Scalar start = fusion.scalarInput("start", DataType::Int64);
  const TensorView part = slice(x, 1, start, fusion.scalarInput("stop", DataType::Int64));
  fusion.output(part * 2);
  fusion.output(part);
  const Tensor t = strided({3, 64}, {64, 1});
  checkInTurn(fusion, {{t, 0, 32}, {t, 4, 36}, {t, 1, 33}, {t, -8, 100}, {t, 5, 6}, {t, 9, 3}});
}

TEST_CASE("the amounts and the value of a pad change between calls") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  const Scalar before = fusion.scalarInput("before", DataType::Int64);
  const Scalar after = fusion.scalarInput("after", DataType::Int64);
  fusion.output(pad(exp(x), 1, before, after, fusion.scalarInput("value", f32)));
  const Tensor t = strided({3, 16}, {16, 1});
  checkInTurn(fusion, {{t, 0, 0, 1}, {t, 4, 4, 2}, {t, -4, 4, 3}, {t, 1, 3, -1}, {t, -16, 1, 5}});
}

TEST_CASE("an index out of range reads zero or writes nothing, and is reported") {
  // The last would be in range if it were cut to 32 bits.
  const double outside = GENERATE(-1.0, 3.0, 4294967298.0);
  Fusion fusion;
  const TensorView table = fusion.input("table", f32, {dynamic});
  const TensorView at = fusion.input("at", DataType::Int64, {2});
  const Tensor memory = tensorOf({5}, {9, 1, 2, 3, 9});
  const bool writes = GENERATE(false, true);
  if (writes) {
    fusion.update(table, indexCopy(table, 0, at, full(fusion, {2}, 7, f32)));
  } else {
    fusion.output(indexSelect(table + 1, 0, at));
  }
  const std::vector<Tensor> outputs = compiled(fusion)(
      {memory.asStrided({3}, {1}, 1), tensorOf({2}, {1, outside}, DataType::Int64)});
  CHECK_THROWS_AS(memory.device().synchronize(), ArgumentError);
  CHECK(memory.toHost<double>() == Values{9, 1, writes ? 7.0 : 2.0, 3, 9});
  if (!writes) CHECK(outputs[0].toHost<double>() == Values{3, 0});
}

TEST_CASE("an index into an empty table reads as zero, and is reported") {
  Fusion fusion;
  const TensorView table = fusion.input("table", bf16, {dynamic, dynamic});
  const TensorView at = fusion.input("at", DataType::Int32, {dynamic, dynamic});
  Shape sizes = {2, 3};
  SECTION("gather") { fusion.output(gather(table, 0, at) + 1); }
  SECTION("indexSelect") {
    fusion.output(indexSelect(table, 0, at) + 1);
    sizes.push_back(3);
  }
  const Executable run = compiled(fusion);
  const Tensor result =
      run({tensorOf({0, 3}, {}, bf16), tensorOf({2, 3}, Values(6, 0), DataType::Int32)})[0];
  CHECK_THROWS_AS(run.device().synchronize(), ArgumentError);
  CHECK(result.sizes() == sizes);
  CHECK(result.toHost<double>() == Values(result.numel(), 1));
}

TEST_CASE("a seed in a tensor draws as that number does, and may advance in the same call") {
  Fusion byNumber;
  const TensorView source = byNumber.input("x", f32, {dynamic});
  byNumber.output(dropout(source, 0.5, byNumber.scalarInput("seed", DataType::Int64)));
  Fusion byTensor;
  const TensorView x = byTensor.input("x", f32, {dynamic});
  const TensorView seed = byTensor.input("seed", DataType::Int64, {1});
  byTensor.output(dropout(x, 0.5, seed));
  byTensor.update(seed, seed + 1);

  const Executable model = compiled(byNumber);
  const Executable run = compiled(byTensor);
  const Tensor ones = tensorOf({3000}, Values(3000, 1));
  const Tensor state = tensorOf({1}, {7}, DataType::Int64);
  const Values first = run({ones, state})[0].toHost<double>();
  const Values second = run({ones, state})[0].toHost<double>();
  CHECK((first == model({ones, 7})[0].toHost<double>()));
  CHECK((second == model({ones, 8})[0].toHost<double>()));
  CHECK((first != second));
}

TEST_CASE("running statistics are updated, in either order of axes") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic, dynamic, dynamic});
  const TensorView weight = fusion.input("weight", f32, {dynamic});
  const TensorView mean = fusion.input("mean", f32, {dynamic});
  const TensorView variance = fusion.input("variance", f32, {dynamic});
  const BatchNormResult norm = batchNormTraining(x, weight, weight, mean, variance);
  fusion.output(relu(norm.output));
  fusion.update(mean, norm.runningMean);
  fusion.update(variance, norm.runningVariance);
  const auto call = [](const Shape& strides) {
    return std::vector<Argument>{strided({2, 8, 4, 4}, strides), strided({8}, {1}),
                                 strided({8}, {1}, 1), strided({8}, {2})};
  };
  underEachCandidate([&] { checkInTurn(fusion, {call({128, 16, 4, 1}), call({128, 1, 32, 8})}); });
}

}  // namespace sinter::test::hard_inputs
