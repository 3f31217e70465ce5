// Layers of a language model, in which templates, reductions, views and updates all meet.
#include <cmath>
#include <set>
#include <string>

#include "support/fusion_case.hpp"

namespace sinter::test::decoder {

struct Sizes {
  std::int64_t tokens, heads, keyHeads, depth, hidden, capacity;
};

class Model {
 public:
  Model(const Sizes& sizes, int layers, bool withValues) : sizes_(sizes), withValues_(withValues) {
    std::vector<std::int64_t> places;
    for (int token = 0; token < sizes.tokens; ++token) places.push_back(5 + token);
    positions_ = test.indices("positions", places);
    angles_ = input("angles", {sizes.tokens, sizes.depth});
    TensorView x = input("x", {sizes.tokens, sizes.heads * sizes.depth});
    for (int layer = 0; layer < layers; ++layer) {
      x = x + attend(normalized(x));
      const TensorView h = normalized(x);
      x = x + project(silu(project(h, sizes.hidden)) * project(h, sizes.hidden), width());
    }
    test.fusion.output(x);
  }

  FusionCase test;

 private:
  std::int64_t width() const { return sizes_.heads * sizes_.depth; }

  TensorView input(const std::string& name, const Shape& sizes, double spread = 1) {
    test.specs.emplace_back(TensorSpec{bf16, sizes});
    if (withValues_) {
      const Device device = Device::preferred();
      std::vector<double> values =
          Tensor::randn(device, f32, sizes, test.specs.size()).toHost<double>();
      for (double& value : values) value *= spread;
      test.arguments.emplace_back(Tensor::fromHost(device, bf16, sizes, values));
    }
    return test.fusion.input(name + std::to_string(test.specs.size()), bf16, sizes);
  }

  TensorView normalized(const TensorView& x) { return rmsNorm(x, input("gain", {width()})); }

  TensorView project(const TensorView& x, std::int64_t features) {
    const std::int64_t terms = evaluate(x.size(1), test.specs);
    return linear(x, input("weight", {features, terms}, 0.5 / std::sqrt(terms)));
  }

  TensorView headsOf(const TensorView& x, std::int64_t heads) {
    const TensorView all = project(x, heads * sizes_.depth);
    return transpose(reshape(all, {1, sizes_.tokens, heads, sizes_.depth}), 1, 2);
  }

  TensorView rotated(const TensorView& x) const {
    const std::vector<TensorView> halves = chunk(x, 2, -1);
    return x * cos(angles_) + cat({-halves[1], halves[0]}, -1) * sin(angles_);
  }

  TensorView cached(const TensorView& rows) {
    const TensorView old = input("cache", {1, sizes_.keyHeads, sizes_.capacity, sizes_.depth});
    const TensorView cache = indexCopy(old, 2, positions_, rows);
    test.fusion.update(old, cache);
    return cache;
  }

  TensorView attend(const TensorView& x) {
    const TensorView q = rotated(headsOf(x, sizes_.heads));
    const TensorView k = cached(rotated(headsOf(x, sizes_.keyHeads)));
    const TensorView v = cached(headsOf(x, sizes_.keyHeads));
    const auto isPast = [&](const ScorePosition& p) {
      return p.key <= indexSelect(positions_, 0, p.query);
    };
    const TensorView mixed = attention(q, k, v, {.mask = isPast});
    return project(reshape(transpose(mixed, 1, 2), {sizes_.tokens, width()}), width());
  }

  Sizes sizes_;
  bool withValues_;
  TensorView positions_, angles_;
};

TEST_CASE("a decoder layer is right, and writes its cache in place") {
  const Model model({GENERATE(1, 3), 2, 1, 16, 40, 12}, 1, true);
  CHECK_THAT(model.test.fusion, model.test.matchesReference());
}

TEST_CASE("the layers of a large decoder share their kernels, and copy no cache") {
  constexpr int layers = 16;
  const Model model({1, 32, 8, 128, 14336, 8192}, layers, false);
  const Plan plan = model.test.plan();
  INFO(plan);
  std::set<std::string> texts;
  for (const KernelPlan& kernel : plan.kernels) texts.insert(kernel.source);
  CHECK(plan.kernels.size() <= 10 * layers);
  CHECK(texts.size() <= 20);
  CHECK(plan.intermediateBytes < 1 << 20);
}

}  // namespace sinter::test::decoder
