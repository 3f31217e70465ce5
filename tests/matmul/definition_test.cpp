#include <sstream>

#include "matmul/cases.hpp"

namespace sinter::test {
namespace {

/// Inputs of constant sizes.
struct Inputs {
  TensorView operator()(const Shape& sizes, DataType type = f32) {
    return fusion.input(std::string(1, name++), type, sizes);
  }

  Fusion fusion;
  char name = 'a';
};

Shape shapeOf(const TensorView& tensor) {
  Shape sizes;
  for (const Scalar& size : tensor.sizes()) sizes.push_back(*detail::Access::expr(size).constant());
  return sizes;
}

template <class Define>
std::string refusal(const Shape& left, const Shape& right, Define define) {
  Inputs input;
  const TensorView a = input(left);
  const TensorView b = input(right);
  return messageOf<DefinitionError>([&] { define(a, b); });
}

TEST_CASE("matmul shapes its result as PyTorch does") {
  const std::vector<std::array<Shape, 3>> cases = {{{{3}, {3}, {}}},
                                                   {{{2, 3}, {3}, {2}}},
                                                   {{{3}, {3, 4}, {4}}},
                                                   {{{2, 3}, {3, 4}, {2, 4}}},
                                                   {{{1, 3}, {3, 1}, {1, 1}}},
                                                   {{{5, 2, 3}, {3}, {5, 2}}},
                                                   {{{3}, {5, 3, 4}, {5, 4}}},
                                                   {{{6, 5, 2, 3}, {3, 4}, {6, 5, 2, 4}}},
                                                   {{{2, 3}, {5, 3, 4}, {5, 2, 4}}},
                                                   {{{6, 1, 2, 3}, {5, 3, 4}, {6, 5, 2, 4}}},
                                                   {{{0, 2, 3}, {3, 4}, {0, 2, 4}}},
                                                   {{{5, 2, 0}, {0, 4}, {5, 2, 4}}}};
  for (const auto& [left, right, result] : cases) {
    Inputs input;
    const TensorView a = input(left);
    CHECK(shapeOf(matmul(a, input(right))) == result);
  }
}

TEST_CASE("a product has its factors' type unless another is asked for") {
  Inputs input;
  const TensorView a = input({2, 3}, bf16);
  const TensorView w = input({4, 3}, bf16);
  CHECK(linear(a, w).dtype() == bf16);
  CHECK(linear(a, w, input({4})).dtype() == bf16);
  CHECK(linear(a, w, {.resultType = f32}).dtype() == f32);
  CHECK(linear(a, w, {.resultType = DataType::Float64}).dtype() == DataType::Float64);
  const TensorView quantized = input({2, 3}, e4m3);
  const TensorView other = input({3, 4}, DataType::Float8E5M2);
  CHECK(matmul(quantized, other).dtype() == bf16);
  CHECK(scaledMatmul(quantized, other, 2, input({4}), {.resultType = e4m3}).dtype() == e4m3);
}

TEST_CASE("conv2d shapes its result as PyTorch does") {
  Inputs input;
  const TensorView x = input({2, 3, 11, 16});
  const TensorView w = input({5, 3, 3, 2});
  CHECK(shapeOf(conv2d(x, w)) == Shape{2, 5, 9, 15});
  CHECK(shapeOf(conv2d(x, w, 2, 1)) == Shape{2, 5, 6, 9});
  CHECK(shapeOf(conv2d(x, w, {.stride = {1, 3}, .padding = {2, 0}, .dilation = 2})) ==
        Shape{2, 5, 11, 5});
  CHECK(shapeOf(conv2d(input({3, 3, 2}), w, input({5}))) == Shape{5, 1, 1});
}

TEST_CASE("factors that do not fit are refused with both shapes and the line") {
  const std::string inner = refusal({2, 3}, {4, 5}, [](X a, X b) { matmul(a, b); });
  CHECK_THAT(inner, has("definition_test.cpp:" + std::to_string(__LINE__ - 1)));
  CHECK_THAT(inner, has("matmul: `a` [2, 3] and `b` [4, 5] differ along the summed axis"));
  CHECK_THAT(refusal({2, 2, 3}, {5, 3, 4}, [](X a, X b) { matmul(a, b); }),
             has("`a` [2, 2, 3] and `b` [5, 3, 4] do not broadcast along axis -3"));
  CHECK_THAT(refusal({}, {3}, [](X a, X b) { matmul(a, b); }), has("must each have an axis"));
  CHECK_THAT(refusal({3}, {3}, [](X a, X b) { matmul(a, cast(b, bf16)); }), has("is Float32, but"));
  CHECK_THAT(refusal({3}, {3}, [](X a, X b) { matmul(a, cast(b, DataType::Int8)); }),
             has("is Int8, not floating"));
  CHECK_THAT(refusal({3}, {3}, [](X a, X b) { matmul(a, b, {.resultType = DataType::Int32}); }),
             has("Int32, is not floating"));
  CHECK_THAT(refusal({2, 3}, {3, 4}, [](X a, X b) { linear(a, b); }), has("linear: `a` [2, 3]"));
  CHECK_THAT(refusal({2, 3}, {1, 4, 3}, [](X a, X b) { linear(a, b); }), has("must be a matrix"));
  CHECK_THAT(refusal({3}, {4, 3}, [](X a, X b) { linear(a, b, a); }),
             has("`a` [3] must have the shape [4] to go with `b` [4, 3]"));
  CHECK_THAT(refusal({3, 3}, {3}, [](X a, X b) { scaledMatmul(a, a, b, 1); }),
             has("`b` [3] must broadcast to [3, 1] to scale `a` [3, 3]"));
  CHECK_THAT(refusal({3, 3}, {3, 1}, [](X a, X b) { scaledMatmul(a, a, 1, b); }),
             has("must broadcast to [1, 3]"));
}

TEST_CASE("a convolution that cannot be is refused") {
  const Shape image = {1, 3, 4, 4};
  CHECK_THAT(refusal(image, {5, 2, 3, 3}, [](X x, X w) { conv2d(x, w); }),
             has("`a` [1, 3, 4, 4] has 3 channels, but `b` [5, 2, 3, 3] takes 2"));
  CHECK_THAT(refusal(image, {5, 3, 3}, [](X x, X w) { conv2d(x, w); }), has("have 4 axes"));
  CHECK_THAT(refusal(image, {5, 3, 0, 3}, [](X x, X w) { conv2d(x, w); }), has("has no taps"));
  const Shape filter = {5, 3, 3, 3};
  CHECK_THAT(refusal(image, filter, [](X x, X w) { conv2d(x, w, {.dilation = {1, 2}}); }),
             has("spans 5 columns, but `a` [1, 3, 4, 4] has 4"));
  CHECK_THAT(refusal(image, filter, [](X x, X w) { conv2d(x, w, 0); }), has("the stride is 0"));
  CHECK_THAT(refusal(image, filter, [](X x, X w) { conv2d(x, w, 1, -1); }), has("padding is -1"));
  Inputs input;
  CHECK_THROWS_AS(conv2d(input(image), input(filter), 1, 1 << 30), LimitError);
}

TEST_CASE("dynamic sizes that do not fit are refused at the call") {
  FusionCase product;
  const TensorView a = product.declare("a", {f32, {2, 3}});
  product.fusion.output(matmul(a, product.declare("b", {f32, {4, 5}})));
  CHECK_THAT(messageOf<ArgumentError>([&] { product.plan(); }),
             has("`a` [2, 3] and `b` [4, 5] differ along the summed axis: 3 and 4"));
}

TEST_CASE("a product is printed and drawn, and cannot be scheduled by hand") {
  Inputs input;
  const TensorView x = input({2, 3, 8, 8});
  const TensorView y =
      conv2d(x, input({5, 3, 3, 3}), {.stride = 2, .allowTf32 = true}).setName("y");
  const TensorView z = linear(y, input({7, 3})).setName("z");
  input.fusion.output(z);
  std::ostringstream text;
  text << input.fusion;
  CHECK_THAT(text.str(), has("y = conv2d(a, b, stride 2x2, padding 0x0, dilation 1x1, TF32) as "
                             "Float32 [2, 5, 3, 3]"));
  CHECK_THAT(text.str(), has(", c transposed) as Float32 [30, 7]"));
  CHECK_THAT(toGraphviz(input.fusion), has("[label=\"conv2d\"]"));
  CHECK_THAT(messageOf<ScheduleError>([&] { z.split(0, 2); }),
             has("`conv2d`, whose kernel is a template"));
}

}  // namespace
}  // namespace sinter::test
