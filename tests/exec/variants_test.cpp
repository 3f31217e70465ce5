#include <cstdlib>
#include <iostream>
#include <new>
#include <sstream>

#include "exec/fixtures.hpp"
#include "sinter/exec/variant_cache.hpp"
#include "sinter/harness/catch2.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/support/dump.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

thread_local std::int64_t allocations = 0;

Verdict takeSmall(Fusion& fusion, const std::vector<ArgumentSpec>& arguments, const Target&) {
  if (arguments[0].tensor()->sizes[0] > 500) return Verdict::decline("it is too long");
  scheduleFlat(fusion);
  return Verdict::accept();
}

template <class Action>
std::string dumpOf(const char* names, Action action) {
  struct Redirect {
    std::ostringstream text;
    std::streambuf* original = std::cerr.rdbuf(text.rdbuf());
    ~Redirect() {
      std::cerr.rdbuf(original);
      detail::selectDumps("");
    }
  } redirect;
  detail::selectDumps(names);
  action();
  return redirect.text.str();
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes == 0 ? 1 : bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  return std::malloc(bytes == 0 ? 1 : bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

TEST_CASE("a hundred row counts need at most three variants") {
  constexpr std::int64_t columns = 256;
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::BFloat16, {dynamic, columns});
  fusion.output(geluTanh(x + fusion.input("bias", DataType::BFloat16, {columns})));
  const Executable run = compiled(fusion);
  const Tensor whole = Tensor::randn(run.device(), DataType::BFloat16, {100, columns}, 1);
  const Tensor bias = Tensor::randn(run.device(), DataType::BFloat16, {columns}, 2);
  for (std::int64_t rows = 1; rows <= 100; ++rows) {
    const Tensor part = whole.asStrided({rows, columns}, whole.strides());
    if (rows % 33 == 1) {
      CHECK(harness::validate(fusion, {part, bias}, run));
    } else {
      run({part, bias});
    }
  }
  CHECK(run.statistics().variants <= 3);
  CHECK(run.statistics().compilations <= 3);
  CHECK(run.statistics().launches == 100);
}

TEST_CASE("one executable takes empty, size-1, transposed, expanded and misaligned inputs") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  fusion.output(x * fusion.input("row", f32, {dynamic}) + 1);
  if (GENERATE(false, true)) scheduleFlat(fusion);
  const Executable run = compiled(fusion);
  const Tensor memory = Tensor::randn(run.device(), f32, {2000});
  const std::vector<Tensor> inputs = {
      memory.asStrided({12, 40}, {40, 1}),    memory.asStrided({0, 40}, {40, 1}),
      memory.asStrided({12, 0}, {1, 1}),      memory.asStrided({1, 1}, {7, 9}),
      memory.asStrided({12, 40}, {1, 12}),    memory.asStrided({12, 40}, {0, 1}),
      memory.asStrided({12, 40}, {40, 1}, 1), memory.asStrided({12, 40}, {41, 1}),
      memory.asStrided({12, 40}, {40, 1})};
  for (const Tensor& input : inputs) {
    CAPTURE(input.sizes(), input.strides());
    CHECK(harness::validate(fusion, {input, memory.asStrided({input.sizes()[1]}, {1}, 1000)}, run));
  }
}

TEST_CASE("an executable does not see later changes to its fusion") {
  Fusion fusion = affine({dynamic});
  const Executable run = compiled(fusion);
  fusion.output(fusion.inputs()[0] * 3);
  fusion.outputs()[0].split(0, 4);
  const std::vector<Tensor> outputs = run({counting({3})});
  REQUIRE(outputs.size() == 1);
  CHECK(valuesOf(outputs[0]) == Values{1, 3, 5});
}

TEST_CASE("an output that is a view shares its input's memory, and runInto copies it") {
  Fusion fusion;
  fusion.output(transpose(slice(fusion.input("x", f32, {dynamic, dynamic}), 1, 1, 3), 0, 1));
  const Executable run = compiled(fusion);
  const Tensor x = counting({2, 4});
  const Tensor view = run({x})[0];
  CHECK(view.data() == static_cast<float*>(x.data()) + 1);
  CHECK(valuesOf(view) == Values{1, 5, 2, 6});
  CHECK(run.statistics().launches == 0);
  const Tensor output = filled({2, 2}, notANumber);
  run.runInto({x}, {output});
  CHECK(valuesOf(output) == Values{1, 5, 2, 6});
}

TEST_CASE("a warm runInto allocates nothing") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  fusion.output(x - broadcast(sum(x, {0}), {0}) - broadcast(sum(x, {1}), {1}));
  const Executable run = compiled(fusion);
  // The emulator allocates for each launch, so there the call has none.
  const std::int64_t rows = run.device().isEmulator() ? 0 : 5000;
  const std::vector<Argument> arguments = {counting({rows, 64})};
  const std::vector<Tensor> outputs = {counting({rows, 64})};
  run.runInto(arguments, outputs);
  const std::int64_t before = allocations;
  for (int call = 0; call < 10; ++call) run.runInto(arguments, outputs);
  const std::int64_t made = allocations - before;
  CHECK(before > 0);
  CHECK(made == 0);
}

TEST_CASE("a user's scheduler is asked first, once for each set of sizes and strides") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  fusion.output(x + fusion.scalarInput("shift", DataType::Int64));
  int asked = 0;
  const auto never = [&](Fusion& clone, const std::vector<ArgumentSpec>&, const Target&) {
    ++asked;
    clone.outputs()[0].split(0, 7);  // The next scheduler gets another clone.
    return Verdict::decline("it never accepts");
  };
  const CompileOptions options = {.schedulers = {{"never", never}, {"small", takeSmall}}};

  const Executable run = compiled(fusion, options);
  const Tensor memory = counting({1000});
  CHECK(valuesOf(run({memory.asStrided({40}, {1}), 1})[0]).back() == 40);
  CHECK(valuesOf(run({memory.asStrided({40}, {1}), 2})[0]).back() == 41);
  CHECK(asked == 1);
  CHECK(valuesOf(run({memory.asStrided({41}, {1}), 2})[0]).back() == 42);
  CHECK(valuesOf(run({memory.asStrided({41}, {1}, 1), 2})[0]).back() == 43);
  CHECK(asked == 3);
  CHECK(run.statistics().compilations == 1);
  CHECK(valuesOf(run({memory.asStrided({41}, {2}), 2})[0]).back() == 82);
  CHECK(valuesOf(run({memory, 2})[0]).back() == 1001);
  CHECK(asked == 5);

  const Plan taken = makePlan(fusion, {TensorSpec{f32, {40}}, 1}, Target::h100(), options);
  CHECK(taken.kernels.at(0).scheduler == "small");
  CHECK(taken.kernels.at(0).block[0] == 32);
  const Plan passed = makePlan(fusion, {TensorSpec{f32, {900}}, 1}, Target::h100(), options);
  CHECK(passed.kernels.at(0).scheduler == "pointwise");
  CHECK(passed.declined ==
        std::vector<std::string>{"never: it never accepts", "small: it is too long"});
}

TEST_CASE("a call in which a dynamic axis broadcasts passes users' schedulers by") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  fusion.output(x + fusion.input("y", f32, {dynamic}));
  const Executable run = compiled(fusion, {.schedulers = {{"small", takeSmall}}});
  CHECK(valuesOf(run({counting({3}), counting({3})})[0]) == Values{0, 2, 4});
  CHECK(valuesOf(run({counting({3}), filled({1}, 5)})[0]) == Values{5, 6, 7});
}

TEST_CASE("a faulty scheduler is named") {
  const auto planWith = [](const std::function<void(Fusion&)>& action) {
    const auto schedule = [&](Fusion& fusion, const std::vector<ArgumentSpec>&, const Target&) {
      action(fusion);
      return Verdict::accept();
    };
    return messageOf<ScheduleError>([&] {
      makePlan(affine({8}), {TensorSpec{f32, {8}}}, Target::h100(),
               {.schedulers = {{"mine", schedule}}});
    });
  };
  CHECK_THAT(planWith([](Fusion& fusion) { fusion.output(-fusion.inputs()[0]); }),
             has("`mine` changed"));
  CHECK_THAT(planWith([](Fusion& fusion) {
               fusion.outputs()[0].producers()[0].parallelize(0, ParallelType::TIDx);
             }),
             has("`mine`"));
  CHECK_THROWS_AS(compiled(affine({8}), {.schedulers = {{"empty", {}}}}), ArgumentError);
}

TEST_CASE("a scheduler may itself run fusions") {
  const Executable inner = compiled(affine({dynamic}));
  const auto measuring = [&](Fusion& fusion, const std::vector<ArgumentSpec>&, const Target&) {
    inner({counting({5})});
    scheduleFlat(fusion);
    return Verdict::accept();
  };
  const Executable run = compiled(affine({dynamic, 2}), {.schedulers = {{"measuring", measuring}}});
  CHECK(valuesOf(run({counting({2, 2})})[0]) == Values{1, 3, 5, 7});
}

TEST_CASE("variants are bounded, and the ones in use stay") {
  const Executable run = compiled(affine({dynamic}), {.schedulers = {{"small", takeSmall}}});
  const Tensor memory = counting({500});
  const auto call = [&](std::int64_t size) {
    REQUIRE(valuesOf(run({memory.asStrided({size}, {1})})[0]).back() == 2.0 * size - 1);
    return run.statistics().variants;
  };
  constexpr std::int64_t first = 100;
  constexpr std::int64_t last = first + detail::maxVariants + 20;
  for (std::int64_t size = first; size < last; ++size) {
    call(size);
    call(99);
  }
  const std::int64_t planned = run.statistics().variants;
  CHECK(planned == last - first + 1);
  CHECK(call(99) == planned);
  CHECK(call(last - 1) == planned);
  CHECK(call(first) == planned + 1);
  CHECK(run.statistics().compilations == 1);
}

TEST_CASE("SINTER_DUMP shows the fusion, the plan, the code, the launch and its arguments") {
  Fusion fusion;
  const TensorView total = sum(fusion.input("x", f32, {dynamic}), {0}).setName("total");
  fusion.output(total);
  total.parallelize(0, ParallelType::BIDx);
  const Tensor x = counting({5});
  const std::string text =
      dumpOf("fusion,plan,cuda,launch,arguments", [&] { compiled(fusion)({x}); });
  CHECK_THAT(text, has("== fusion") && has("== plan") && has("(manual)") && has("__global__") &&
                       has("grid 5x1x1") && has("Float32[5], strides [1]") && has("bytes, zeroed"));
  CHECK(dumpOf("", [&] { makePlan(fusion, {x}, Target::h100()); }).empty());
}

TEST_CASE("SINTER_DUMP shows the loops, NVRTC's options and the PTX") {
  Fusion fusion;
  fusion.output(exp(fusion.input("x", f32, {dynamic})));
  const std::vector<ArgumentSpec> specs = {TensorSpec{f32, {5}}};
  bool compiles = false;
  const std::string text = dumpOf(
      "kernel,options,ptx", [&] { compiles = harness::CompilesWithNvrtc(specs).match(fusion); });
  CHECK(compiles);
  CHECK_THAT(text, has("== kernel") && has("== options") && has("sm_80") && has(".entry"));
}

TEST_CASE("an expanded output keeps its stride of 0 on later calls") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const TensorView y = expand(broadcast(x * 2, {0}), {3, -1});
  fusion.output(y);
  if (GENERATE(false, true)) inlineMost(fusion);
  const Executable run = compiled(fusion);
  for (const int size : {5, 5, 9, 5}) {
    const Tensor input = counting({size});
    const Tensor output = run({input})[0];
    CHECK(output.sizes() == Shape{3, size});
    CHECK(output.strides() == Shape{0, 1});
    const harness::Report report = harness::validate(fusion, {input}, run);
    CHECK(report.message == "");
  }
}

TEST_CASE("a trial makes the automatic path take another candidate, while it lasts") {
  const Fusion fusion = affine({dynamic});
  const Tensor x = counting({5000});
  const Target target = x.device().target();
  const std::vector<PointwiseParams> candidates = pointwiseCandidates(fusion, {x}, target);
  REQUIRE(candidates.size() > 2);
  {
    detail::Trial trial(2);
    CHECK(makePlan(fusion, {x}, target).kernels.at(0).parameters == toString(candidates[2]));
    CHECK(trial.listed() == std::ssize(candidates));
    CHECK(harness::validate(fusion, {x}, x.device()));
  }
  CHECK(makePlan(fusion, {x}, target).kernels.at(0).parameters == toString(candidates[0]));
}
