// Lesson 11. A hand schedule has numbers in it that only a measurement can choose. Put them in a
// struct, list the candidates, and let the tuner time each one.
#include <iostream>
#include <sinter/harness.hpp>
#include <sinter/tunable.hpp>

using namespace sinter;

struct RowTile {
  int threads;  // that share a row
  int rows;     // in a block
};
BOOST_HANA_ADAPT_STRUCT(RowTile, threads, rows);  // So it prints as "threads=32 rows=4".

namespace {

Verdict rowTiles(Fusion& fusion, const std::vector<ArgumentSpec>&, const Target&) {
  // The first is used without tuning, and the others must give its results. The last needs more
  // threads than a block can have, so it is dropped before anything is compiled.
  const auto tile = chooseParams<RowTile>({{32, 4}, {128, 1}, {8, 16}, {512, 4}});

  const TensorView total = fusion.outputs()[0];
  total.split(1, tile.threads).split(0, tile.rows);
  const TensorView partial = total.rFactor({2});
  propagateTransforms(partial);
  partial.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDy);
  partial.parallelize(3, ParallelType::TIDx);
  parallelizeAllLike(partial);
  inlineMost(fusion);
  return Verdict::accept();
}

}  // namespace

int main() {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, dynamic});
  fusion.output(sum(x * x, {1}));

  TuningReport report;
  const CompileOptions options = {
      .tuning = Tuning::On,
      .schedulers = {{"row_tiles", rowTiles}},
      // Name a file here, and later runs take the winner from it.
      .tuningOptions = {.file = "", .onReport = [&](const TuningReport& made) { report = made; }}};

  const Device device = Device::preferred();
  const Tensor input =
      Tensor::randn(device, DataType::Float32, {device.isEmulator() ? 16 : 65536, 200});
  const Executable squares = compile(fusion, device, options);
  const harness::Report check = harness::validate(fusion, {input}, squares);  // Its call tunes.
  std::cout << report << check << "\n";
  return check.ok && report.measurements == 3 ? 0 : 1;
}
