// Gradient buckets: programs over many tensors whose sizes are all `dynamic`.
#include "exec/fixtures.hpp"

namespace sinter::test::many_pieces {

using Lengths = std::vector<std::int64_t>;

// More than a running total, a broadcast extent or a launch's blocks are spelled out for.
constexpr int pieceCount = 70;

std::vector<TensorView> addInputs(Fusion& fusion, int count, const Shape& sizes) {
  std::vector<TensorView> inputs;
  for (int k = 0; k < count; ++k)
    inputs.push_back(fusion.input("x" + std::to_string(k), f32, sizes));
  return inputs;
}

Fusion joined(int count) {
  Fusion fusion;
  fusion.output(cat(addInputs(fusion, count, {dynamic}), 0));
  return fusion;
}

void subtractSlices(Fusion& fusion, const std::vector<TensorView>& pieces, const TensorView& flat) {
  Scalar offset = 0;
  for (const TensorView& piece : pieces) {
    fusion.update(piece, piece - slice(flat, 0, offset, offset + piece.size(0)));
    offset = offset + piece.size(0);
  }
}

Fusion unflattened(int count) {
  Fusion fusion;
  const std::vector<TensorView> pieces = addInputs(fusion, count, {dynamic});
  subtractSlices(fusion, pieces, fusion.input("flat", f32, {dynamic}));
  return fusion;
}

/// The pieces' lengths in several calls. The second may reuse the first one's variant. In the
/// third, one early length misaligns all later pieces; the fourth has lengths of 0 and 1.
std::vector<Lengths> lengthsOfCalls() {
  std::vector<Lengths> calls(4);
  for (std::int64_t k = 0; k < pieceCount; ++k) {
    calls[0].push_back(8 + 4 * k);
    calls[1].push_back(12 + 4 * k);
    calls[2].push_back(k == 3 ? 21 : 8 + 4 * k);
    calls[3].push_back(k == 40 ? 1500 : k % 7);
  }
  return calls;
}

std::int64_t totalOf(const Lengths& lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0});
}

/// Tensors that together hold 0, 1, 2...
std::vector<Tensor> countingPieces(const Lengths& lengths) {
  std::vector<Tensor> pieces;
  double next = 0;
  for (const std::int64_t length : lengths) {
    Values values(length);
    for (double& value : values) value = next++;
    pieces.push_back(tensorOf({length}, values));
  }
  return pieces;
}

Values valuesOfAll(const std::vector<Tensor>& pieces) {
  Values all;
  for (const Tensor& piece : pieces) {
    const Values values = valuesOf(piece);
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

Values multiplesOf(double step, std::int64_t count) {
  Values values;
  for (std::int64_t k = 0; k < count; ++k) values.push_back(step * static_cast<double>(k));
  return values;
}

TEST_CASE("each of many dynamic pieces lands in its place in a cat") {
  const Executable run = compiled(joined(pieceCount));
  for (const Lengths& lengths : lengthsOfCalls()) {
    const std::vector<Tensor> pieces = countingPieces(lengths);
    const Tensor out = run(std::vector<Argument>(pieces.begin(), pieces.end())).at(0);
    CHECK(valuesOf(out) == multiplesOf(1, totalOf(lengths)));
  }
}

TEST_CASE("each of many dynamic pieces gets its own slice of a flat buffer") {
  const Executable run = compiled(unflattened(pieceCount));
  for (const Lengths& lengths : lengthsOfCalls()) {
    const std::vector<Tensor> pieces = countingPieces(lengths);
    const std::int64_t total = totalOf(lengths);
    std::vector<Argument> arguments(pieces.begin(), pieces.end());
    arguments.emplace_back(tensorOf({total}, multiplesOf(3, total)));
    run(arguments);
    CHECK(valuesOfAll(pieces) == multiplesOf(-2, total));
    arguments.back() = counting({total - 10});
    CHECK_THROWS_AS(run(arguments), ArgumentError);
  }
}

TEST_CASE("many dynamic pieces are joined, flipped and taken apart again") {
  Fusion fusion;
  const std::vector<TensorView> inputs = addInputs(fusion, pieceCount, {dynamic});
  subtractSlices(fusion, inputs, -flip(cat(inputs, 0), 0));
  const Lengths lengths = lengthsOfCalls().back();
  const std::vector<Tensor> pieces = countingPieces(lengths);
  compiled(fusion)(std::vector<Argument>(pieces.begin(), pieces.end()));
  const std::int64_t total = totalOf(lengths);
  CHECK(valuesOfAll(pieces) == Values(total, static_cast<double>(total - 1)));
}

TEST_CASE("any of many dynamic addends may broadcast, and none may differ") {
  Fusion fusion;
  const std::vector<TensorView> inputs = addInputs(fusion, pieceCount, {dynamic});
  fusion.output(std::accumulate(inputs.begin() + 1, inputs.end(), inputs[0]));
  const Executable run = compiled(fusion);
  for (const int whole : {2, pieceCount - 1}) {
    std::vector<Argument> arguments(pieceCount, filled({1}, 1));
    arguments[whole] = counting({3});
    CHECK(valuesOf(run(arguments).at(0)) == Values{pieceCount - 1, pieceCount, pieceCount + 1});
    arguments[40] = counting({4});
    CHECK_THROWS_AS(run(arguments), ArgumentError);
  }
}

TEST_CASE("small pieces need 64-bit indices once their total does") {
  const auto widestIndex = [](std::int64_t length) {
    const std::vector<ArgumentSpec> specs(pieceCount, TensorSpec{f32, {length}});
    const Plan plan = makePlan(joined(pieceCount), specs, Target::h100());
    return std::ranges::max(plan.kernels, {}, &KernelPlan::indexBits).indexBits;
  };
  CHECK(widestIndex(1 << 24) == 32);
  CHECK(widestIndex(1 << 25) == 64);
}

TEST_CASE("the code for a piece does not grow with the pieces before it") {
  constexpr int count = 400;
  const bool joins = GENERATE(true, false);
  std::vector<ArgumentSpec> specs;
  for (int k = 0; k < count; ++k) specs.emplace_back(TensorSpec{f32, {64 + 8 * k}});
  if (!joins) specs.emplace_back(TensorSpec{f32, {1 << 20}});
  const Plan plan = makePlan(joins ? joined(count) : unflattened(count), specs, Target::h100());
  std::size_t bytes = 0;
  for (const KernelPlan& kernel : plan.kernels) bytes += kernel.source.size();
  CHECK(bytes / count < 2000);
  CHECK(plan.kernels.size() <= 5);
  CHECK(plan.intermediateBytes == 0);
}

}  // namespace sinter::test::many_pieces
