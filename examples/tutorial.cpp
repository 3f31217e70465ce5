// The steps of docs/tutorial.md. Given a folder, it writes that page's drawings there.
#include <fstream>
#include <iostream>
#include <sinter/harness.hpp>

using namespace sinter;

int main(int argc, char** argv) {
  bool drawn = true;
  const auto draw = [&](const std::string& name, const std::string& drawing) {
    if (argc < 2) return;
    const std::string path = std::string(argv[1]) + "/tutorial-" + name + ".dot";
    if (std::ofstream(path) << drawing << std::flush) return;
    std::cerr << "cannot write " << path << "\n";
    drawn = false;
  };

  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, 1024});
  const TensorView total = sum(x, {1}).setName("total");
  const TensorView y = (x / broadcast(total, {1}).setName("spread")).setName("y");
  fusion.output(y);
  draw("fusion", toGraphviz(fusion));

  const TensorView row = x.cacheAfter().setName("row");
  y.cacheBefore().setName("ratio");

  y.split(1, 4).split(1, 128);
  std::cout << y << "\n\n";
  draw("axes", transformsToGraphviz(fusion));

  const MaxRootDomainInfoSpanningTree tree(y);
  tree.traverse(TransformPropagator(y));  // or: propagateTransforms(y)
  draw("propagation", toGraphviz(tree));

  const TensorView partial = total.rFactor({1, 3}).setName("partial");
  std::cout << partial << "\n" << total << "\n\n";

  y.parallelize(0, ParallelType::BIDx).parallelize(2, ParallelType::TIDx);
  parallelizeAllLike(y);
  row.parallelize(3, ParallelType::Vectorize);
  y.parallelize(3, ParallelType::Vectorize);

  inlineMost(fusion);
  draw("inlined", toGraphviz(fusion));

  const Device device = Device::preferred();
  const Tensor input = Tensor::randn(device, DataType::Float32, {5, 1024});
  const harness::Report report = harness::validate(fusion, {input}, device);
  std::cout << loopNest(fusion, {input}, Target::h100()) << report << "\n";
  return report && drawn ? 0 : 1;
}
