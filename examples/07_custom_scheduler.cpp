// Lesson 7. A scheduler is a function from a fusion and its arguments to a schedule or a refusal.
// This one gives a warp to each short row of a reduction, and comes with its unit test.
#include <iostream>
#include <sinter/harness.hpp>

using namespace sinter;

namespace {

bool reduces(const TensorView& tensor) {
  for (int axis = 0; axis < tensor.nDims(); ++axis) {
    if (tensor.axis(axis).isReduction()) return true;
  }
  return false;
}

Verdict warpPerRow(Fusion& fusion, const std::vector<ArgumentSpec>& arguments, const Target&) {
  std::vector<TensorView> reductions;
  for (const TensorView& tensor : fusion.tensors()) {
    if (reduces(tensor)) reductions.push_back(tensor);
  }
  if (reductions.size() != 1) return Verdict::decline("it needs exactly one reduction");
  const TensorView total = reductions[0];
  if (total.nDims() != 2 || total.axis(0).isReduction()) {
    return Verdict::decline("it reduces only the rows of a matrix");
  }
  if (evaluate(total.axis(1).extent(), arguments) > 512) {
    return Verdict::decline("the rows are too long for one warp");
  }

  total.split(1, 32).split(0, 4);  // [rows/4, 4, r(columns/32), r32]
  const TensorView partial = total.rFactor({2});
  propagateTransforms(partial);
  partial.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDy);
  partial.parallelize(3, ParallelType::TIDx);
  parallelizeAllLike(partial);
  inlineMost(fusion);
  return Verdict::accept();
}

Fusion rowNorms(DataType type) {
  Fusion fusion;
  const TensorView x = fusion.input("x", type, {dynamic, dynamic});
  fusion.output(sqrt(sum(x * x, {1})));
  return fusion;
}

}  // namespace

int main() {
  // compile and makePlan ask this scheduler first, and fall back on their own.
  const CustomScheduler scheduler = {"warp_per_row", warpPerRow};
  const CompileOptions options = {.schedulers = {scheduler}};
  const auto planFor = [&](std::int64_t columns) {
    return makePlan(rowNorms(DataType::Float32), {TensorSpec{DataType::Float32, {1000, columns}}},
                    Target::h100(), options);
  };
  const Plan shortRows = planFor(100);
  const Plan longRows = planFor(5000);
  std::cout << shortRows << "\n" << longRows << "\n";

  // <sinter/harness/catch2.hpp> has such checks as matchers. None needs a GPU.
  bool ok = true;
  const auto expect = [&](const char* claim, const harness::Report& report) {
    std::cout << claim << ": " << report << "\n";
    ok = ok && report.ok;
  };
  expect("takes short rows", harness::isScheduledBy(shortRows, "warp_per_row"));
  expect("declines long rows", {longRows.declined.size() == 1});
  expect("makes one kernel", harness::hasKernelCount(shortRows, 1));
  expect("compiles", harness::compilesWithNvrtc(shortRows, Target::h100()));
  expect("is right on awkward inputs",
         harness::sweep(rowNorms, scheduler, {.sizes = {0, 1, 5, 33, 600}, .cases = 15}));
  return ok ? 0 : 1;
}
