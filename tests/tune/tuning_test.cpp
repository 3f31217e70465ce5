#include <filesystem>
#include <limits>
#include <ostream>

#include "fixtures.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tunable.hpp"
#include "sinter/tune/worker.hpp"
#include "support/streams.hpp"

namespace sinter::test::tuning {

struct Block {
  int threads;
  int unused;
};

}  // namespace sinter::test::tuning

BOOST_HANA_ADAPT_STRUCT(sinter::test::tuning::Block, threads, unused);

namespace sinter::test::tuning {

using enum CandidateReport::Fate;
using Fates = std::vector<Fate>;
constexpr DataType f32 = DataType::Float32;

/// The tuner's own kernel, and those that tests share, are then built once.
struct Cached : Tuned {
  Cached() {
    static const TemporaryFolder cache;
    options.cacheDirectory = cache.file("kernels");
  }
};

Tensor randn(const Shape& sizes, DataType type = f32) {
  return Tensor::randn(Device::preferred(), type, sizes);
}

Fusion doubling() {
  Fusion fusion;
  fusion.output(fusion.input("x", f32, {dynamic}) * 2);
  return fusion;
}

CustomScheduler inBlocks(const std::vector<Block>& candidates) {
  return {"blocks", [=](Fusion& fusion, const std::vector<ArgumentSpec>&, const Target&) {
            const Block block = chooseParams(candidates);
            if (block.threads == 7) return Verdict::decline("seven is unlucky");
            const TensorView output = fusion.outputs()[0];
            output.split(0, block.threads);
            output.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDx);
            return Verdict::accept();
          }};
}

void checkAllRight(const TuningReport& report) {
  INFO(report);
  CHECK(report.measurements > 1);
  CHECK(report.notes.empty());
  for (const KernelTuning& kernel : report.kernels) {
    for (const CandidateReport& candidate : kernel.candidates) {
      CHECK((candidate.fate <= CannotLaunch || kernel.candidates[0].fate == Skipped));
    }
  }
}

TEST_CASE("what cannot launch or repeats another is not compiled, and nothing compiles twice") {
  Tuned tuned;
  tuned.options.schedulers = {inBlocks({{32, 0}, {32, 1}, {2048, 0}, {0, 0}, {7, 0}, {64, 0}})};
  const Executable run = compile(doubling(), Device::preferred(), tuned.options);
  CHECK(harness::validate(doubling(), {randn({100})}, run));
  REQUIRE(tuned.fates() ==
          Fates{Measured, Duplicate, CannotLaunch, CannotLaunch, CannotLaunch, Measured});
  CHECK(tuned.detail(1) == "of threads=32 unused=0");
  CHECK_THAT(tuned.detail(2), has("2048"));
  CHECK(tuned.detail(4) == "seven is unlucky");
  CHECK(run.statistics().compilations == 3);  // with the kernel that fills and compares
  CHECK(run.statistics().launches == 1);
}

TEST_CASE("several calls of chooseParams have every combination tried") {
  Tuned tuned;
  std::vector<std::string> scheduled;
  std::vector<int> steps = {2, 32};
  const auto schedule = [&](Fusion& fusion, const std::vector<ArgumentSpec>&, const Target&) {
    const int threads = chooseParams<int>({32, 2});
    const int each = chooseParams(steps);
    scheduled.push_back(detail::concat(threads, "; ", each));
    fusion.outputs()[0].split(0, each).split(0, threads).parallelize(1, ParallelType::TIDx);
    return Verdict::accept();
  };
  tuned.options.schedulers = {{"pairs", schedule}};
  const TuningReport report = tune(doubling(), Device::preferred(), {}, tuned.options);
  std::vector<std::string> reported;
  for (const CandidateReport& candidate : report.kernels.at(0).candidates) {
    reported.push_back(candidate.parameters);
  }
  CHECK(reported == std::vector<std::string>{"32; 2", "32; 32", "2; 2", "2; 32"});
  scheduled.resize(reported.size());
  CHECK(scheduled == reported);
  CHECK(report.measurements == 4);

  steps.assign(5001, 2);
  CHECK_THROWS_AS(tune(doubling(), Device::preferred(), {}, tuned.options), LimitError);
}

TEST_CASE("with one candidate left, nothing is measured") {
  Cached tuned;
  tuned.options.schedulers = {inBlocks({{32, 0}, {32, 1}, {2048, 0}})};
  const TuningReport report = tune(doubling(), Device::preferred(), {}, tuned.options);
  CHECK(tuned.fates() == Fates{Skipped, Duplicate, CannotLaunch});
  CHECK(report.compilations + report.measurements + report.workers == 0);
}

TEST_CASE("finds its winners stored", "[.]") {
  Tuned tuned;
  tuned.options.tuningOptions.file.reset();
  tuned.options.cacheDirectory = detail::host::variable("TEST_CACHE");
  const Executable run = compile(doubling(), Device::preferred(), tuned.options);
  CHECK(harness::validate(doubling(), {randn({4000})}, run));
  CHECK(tuned.last().kernels.at(0).stored);
  CHECK(tuned.last().measurements + tuned.last().workers == 0);
}

TEST_CASE("a winner serves its size class, in other processes and in plans") {
  Cached tuned;
  tuned.options.tuningOptions.file.reset();
  const Fusion fusion = doubling();
  const Device device = Device::preferred();
  const Tensor x = randn({4096});
  const Executable run = compile(fusion, device, tuned.options);
  CHECK(harness::validate(fusion, {x}, run));
  checkAllRight(tuned.last());
  CHECK(tuned.last().kernels.at(0).sizeClass == "4096");
  run({randn({3000})});
  CHECK(tuned.reports.size() == 1);
  const ScopedVariable cache("TEST_CACHE", tuned.options.cacheDirectory->c_str());
  CHECK(waitFor(startTest("finds its winners stored")) == 0);

  // The file can be edited, to pin any candidate.
  const std::string path = *tuned.options.cacheDirectory + "/tuning.txt";
  const std::string pinned = tuned.last().kernels[0].candidates.back().parameters;
  std::string text = contentsOf(path);
  rewrite(path, text.replace(text.find(tuned.chosen()), tuned.chosen().size(), pinned));
  CHECK(makePlan(fusion, {x}, device.target(), tuned.options).kernels.at(0).parameters == pinned);
  CHECK(makePlan(fusion, {x}, device.target()).kernels.at(0).parameters != pinned);

  // With no time, another size class gets the heuristic's choice.
  tuned.options.tuningOptions.budgetSeconds = 0;
  const Executable hasty = compile(fusion, device, tuned.options);
  CHECK(harness::validate(fusion, {x}, hasty));
  CHECK(tuned.chosen() == pinned);
  CHECK(harness::validate(fusion, {randn({4100})}, hasty));
  CHECK(tuned.last().kernels.at(0).sizeClass == "8192");
  CHECK_FALSE(tuned.last().kernels[0].stored);
  CHECK(tuned.last().measurements == 0);
}

TEST_CASE("another release's winner serves only where nothing may be measured") {
  Tuned tuned;
  tuned.options.schedulers = {inBlocks({{32, 0}, {64, 0}})};
  const Device device = Device::preferred();
  tune(doubling(), device, {}, tuned.options);
  const std::string fresh = contentsOf(tuned.file());
  const auto edited = [&](const std::string& from, const std::string& to) {
    std::string text = fresh;
    rewrite(tuned.file(), text.replace(text.find(from), from.size(), to));
    return tune(doubling(), device, {}, tuned.options);
  };
  const std::string release = detail::tuning::releaseText();
  const std::string winner = tuned.chosen();
  CHECK_FALSE(edited(release, "0.0.1").kernels.at(0).stored);
  tuned.options.tuningOptions.budgetSeconds = 0;
  CHECK(edited(release, "0.0.1").kernels.at(0).stored);
  CHECK_THAT(edited(winner, "treads=64").notes.at(0), has("`treads=64` is no candidate"));
}

TEST_CASE("a damaged tuning file stops a call only if the user has named it") {
  Tuned tuned;
  tuned.options.cacheDirectory = tuned.folder.file("cache");
  tuned.options.schedulers = {inBlocks({{32, 0}, {64, 0}})};
  tuned.options.tuningOptions.file.reset();
  const Device device = Device::preferred();
  tune(doubling(), device, {}, tuned.options);
  const std::string path = *tuned.options.cacheDirectory + "/tuning.txt";
  rewrite(path, "sinter tuning 2\n");
  CHECK(harness::validate(doubling(), {randn({100})}, compile(doubling(), device, tuned.options)));
  CHECK_THAT(tuned.last().notes.at(0), has("has format 2"));
  CHECK(contentsOf(path) == "sinter tuning 2\n");
  tuned.options.tuningOptions.file = path;
  CHECK_THROWS_AS(tune(doubling(), device, {}, tuned.options), FileError);
}

TEST_CASE("tuning leaves an updated input as one call would") {
  Cached tuned;
  tuned.options.tuningOptions.inProcess = GENERATE(false, true);
  Fusion fusion;
  const TensorView input = fusion.input("x", f32, {dynamic});
  fusion.update(input, input * 0.5 + 1);
  const Device device = Device::preferred();
  const Tensor x = Tensor::fromHost(device, f32, {1000}, std::vector<double>(1000, 3));
  const Executable run = compile(fusion, device, tuned.options);
  run({x});
  checkAllRight(tuned.last());
  CHECK(x.toHost<float>() == std::vector<float>(1000, 2.5));
  run({x});
  CHECK(x.toHost<float>() == std::vector<float>(1000, 2.25));
}

TEST_CASE("each kernel is tuned, with real indices, and a user's kernel runs once") {
  Cached tuned;
  Fusion fusion;
  const TensorView table = fusion.input("table", DataType::BFloat16, {dynamic, 64});
  const TensorView rows = fusion.input("rows", DataType::Int64, {dynamic});
  const TensorView total = fusion.input("total", DataType::Int64, {1});
  const CustomKernel check = {"check",
                              R"(
      __global__ void check(const long long* rows, long long* total) {
        total[rows[0] - 4] += 1000;  // It is in bounds only with the caller's indices.
      })",
                              {1, 1, 1},
                              {1, 1, 1}};
  call(check, {rows}, {total});
  fusion.output(sum(indexSelect(table, 0, rows), {0}));
  fusion.output(table + 1);

  const Device device = Device::preferred();
  const Tensor indices = Tensor::fromHost(device, DataType::Int64, {3}, {4, 0, 2});
  const Tensor count = Tensor::zeros(device, DataType::Int64, {1});
  compile(fusion, device, tuned.options)({randn({5, 64}, DataType::BFloat16), indices, count});
  checkAllRight(tuned.last());
  CHECK(tuned.last().kernels.size() == 2);
  CHECK(count.toHost<int>() == std::vector{1000});
}

TEST_CASE("an output that shares an input's memory is tuned so") {
  Cached tuned;
  tuned.options.schedulers = {inBlocks({{32, 0}, {64, 0}})};
  const Device device = Device::preferred();
  const Tensor memory = Tensor::fromHost(device, f32, {5}, {1, 2, 3, 4, 5});
  const Tensor backwards = memory.asStrided({4}, {-1}, 4);
  compile(doubling(), device, tuned.options).runInto({backwards}, {backwards});
  checkAllRight(tuned.last());
  CHECK(memory.toHost<float>() == std::vector<float>{1, 4, 6, 8, 10});
}

TEST_CASE("a first call may tune while its stream is being captured") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  Cached tuned;
  tuned.options.tuningOptions.inProcess = GENERATE(false, true);
  tuned.options.schedulers = {inBlocks({{32, 0}, {64, 0}})};
  const Tensor x = Tensor::fromHost(device, f32, {3}, {1, 2, 3});
  const Executable run = compile(doubling(), device, tuned.options);
  const OwnedStream stream(device);
  const Graph graph(device, stream, [&] { run.runInto({x}, {x}, stream); });
  checkAllRight(tuned.last());
  CHECK(graph.nodes() == 1);
  graph.launch(stream);
  device.synchronize(stream);
  CHECK(x.toHost<float>() == std::vector<float>{2, 4, 6});
}

TEST_CASE("sizes come from hints, from the fusion, or else from the fallback") {
  Cached tuned;
  tuned.options.tuningOptions.budgetSeconds = 0;
  std::vector<Shape> seen;
  const auto spy = [&](Fusion&, const std::vector<ArgumentSpec>& arguments, const Target&) {
    seen = {arguments[0].tensor()->sizes, arguments[1].tensor()->sizes};
    return Verdict::decline("it only looks");
  };
  tuned.options.schedulers = {{"spy", spy}};
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic, 8});
  fusion.output(x + fusion.input("bias", f32, {dynamic, dynamic}));
  const auto tuneWith = [&](const std::vector<SizeHint>& hints) {
    tune(fusion, Device::preferred(), hints, tuned.options);
    return seen;
  };
  CHECK(tuneWith({}) == std::vector<Shape>{{1024, 1024, 8}, {1024, 8}});
  CHECK(tuneWith({{"bias", {48, dynamic}}}) == std::vector<Shape>{{1024, 48, 8}, {48, 8}});
  CHECK(tuneWith({{"x", {2, 3, dynamic}}}) == std::vector<Shape>{{2, 3, 8}, {3, 8}});
  CHECK_THAT(messageOf<ArgumentError>([&] { tuneWith({{"y", {1}}}); }), has("`y`, which is no"));
  CHECK_THAT(messageOf<ArgumentError>([&] { tuneWith({{"x", {1}}}); }), has("needs 3"));
  CHECK_THROWS_AS(tuneWith({{"x", {2, 3, 9}}}), ArgumentError);
}

TEST_CASE("what is tuned ahead of time serves a later call") {
  Cached tuned;
  tuned.options.schedulers = {inBlocks({{32, 0}, {64, 0}})};
  CHECK(tune(doubling(), Device::preferred(), {{"x", {100}}}, tuned.options).measurements == 2);
  compile(doubling(), Device::preferred(), tuned.options)({randn({120})});
  CHECK(tuned.last().kernels.at(0).stored);
}

TEST_CASE("limits that make no sense are refused") {
  for (const auto limit :
       {&TuningOptions::budgetSeconds, &TuningOptions::startSeconds,
        &TuningOptions::candidateSeconds, &TuningOptions::stopSeconds, &TuningOptions::margin}) {
    CompileOptions options = {.tuning = Tuning::On};
    options.tuningOptions.*limit = GENERATE(-1.0, std::numeric_limits<double>::quiet_NaN());
    CHECK_THROWS_AS(compile(doubling(), Device::emulator(), options), ArgumentError);
  }
  CHECK_THROWS_AS(chooseParams<int>({}), ArgumentError);
  CHECK(chooseParams<int>({3, 4}) == 3);
}

}  // namespace sinter::test::tuning
