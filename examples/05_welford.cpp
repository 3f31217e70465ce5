// Lesson 5. Propagation follows a spanning tree. A selector prunes it, but never between siblings,
// the results of one operation, which must keep the same loops.
#include <iostream>
#include <sinter/harness.hpp>

using namespace sinter;

int main() {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, dynamic});
  const TensorView scaled = (x * 2).setName("scaled");
  const WelfordResult moments = welford(scaled, {1});
  moments.mean.setName("mean");
  moments.m2.setName("m2");
  moments.count.setName("count");
  fusion.output((moments.mean / sqrt(moments.m2 / moments.count)).setName("ratio"));

  moments.mean.split(1, 64);  // [rows, r(columns/64), r64]

  // This selector admits no other tensor, so the split reaches only `m2` and `count`.
  MaxRootDomainInfoSpanningTree siblings(moments.mean, SetSelector({moments.mean}));
  std::cout << "With the selector:\n";
  siblings.traverse(SpanningTreePrinter(std::cout));
  siblings.traverse(TransformPropagator(moments.mean));
  const bool pruned = moments.m2.nDims() == 3 && moments.count.nDims() == 3 && scaled.nDims() == 2;

  // Siblings are factored together: the second stage merges the threads' (mean, m2, count).
  const TensorView partial = moments.mean.rFactor({1}).setName("partial_mean");
  MaxRootDomainInfoSpanningTree whole(partial);
  std::cout << "\nWithout it, after rFactor:\n";
  whole.traverse(SpanningTreePrinter(std::cout));
  whole.traverse(TransformPropagator(partial));

  partial.parallelize(0, ParallelType::BIDx).parallelize(2, ParallelType::TIDx);
  parallelizeAllLike(partial);
  inlineMost(fusion);

  const Device device = Device::preferred();
  const harness::Report report =
      harness::validate(fusion, {Tensor::randn(device, DataType::Float32, {6, 333})}, device);
  std::cout << "\non " << device.name() << ": " << report << "\n";
  return report && pruned ? 0 : 1;
}
