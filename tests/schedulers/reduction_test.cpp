#include "schedulers/reduction_cases.hpp"

namespace sinter::test::reductions {
namespace {

using namespace harness;

Fusion sumAlong(DataType type, const Shape& sizes, const Axes& axes) {
  return fusionOf(type, sizes, [&](const TensorView& x) { return Outputs{sum(x, axes)}; });
}

TEST_CASE("any axes of any shape are reduced by one kernel") {
  const auto [sizes, axes] = GENERATE(table<Shape, Axes>({{{37, 1000}, {1}},
                                                          {{2, 70001}, {1}},
                                                          {{3000, 3}, {1}},
                                                          {{500, 32}, {1}},
                                                          {{1000, 36}, {0}},
                                                          {{30001, 3}, {0}},
                                                          {{3, 5000}, {0}},
                                                          {{100003}, {0}},
                                                          {{9, 5, 44}, {0, 2}},
                                                          {{6, 70, 12}, {1}},
                                                          {{3, 4, 5, 8}, {0, 2}}}));
  CAPTURE(sizes, axes);
  const Fusion fusion = sumAlong(f32, std::vector(sizes.size(), dynamic), axes);
  const Tensor x = noise(f32, sizes);
  CHECK(schedulersOf(planOf(fusion, {x})) == "reduction");
  CHECK_THAT(fusion, MatchesReference({x}));
}

TEST_CASE("producers, large outputs, consumers and other reductions share the kernel") {
  const int axis = GENERATE(0, 1);
  Fusion fusion;
  const TensorView x = fusion.input("x", bf16, {dynamic, dynamic});
  const TensorView columns = fusion.input("columns", f32, {dynamic});
  const TensorView rows = fusion.input("rows", f32, {dynamic, 1});
  const TensorView y = x * columns + rows;
  fusion.output(cast(y, bf16));
  fusion.output(sum(y, {axis}, true) * (axis == 0 ? columns : rows) + max(y, {axis}, true));
  fusion.output(argmin(x, axis));
  const Shape sizes = axis == 0 ? Shape{2100, 24} : Shape{5, 2056};
  const std::vector<Argument> arguments = {noise(bf16, sizes), noise(f32, {sizes[1]}),
                                           noise(f32, {sizes[0], 1})};
  CHECK(schedulersOf(planOf(fusion, {arguments.begin(), arguments.end()})) == "reduction");
  CHECK_THAT(fusion, MatchesReference(arguments));
}

TEST_CASE("reductions are right for awkward sizes and layouts") {
  const int axis = GENERATE(0, 1);
  const auto define = [&](DataType type) {
    return fusionOf(type, {dynamic, dynamic},
                    [&](const TensorView& x) { return Outputs{sum(x * x, {axis}) + 1}; });
  };
  CHECK(sweep(define, {.cases = 8}));
}

TEST_CASE("large reductions load whole vectors and fill the GPU") {
  const auto [sizes, axis] = GENERATE(table<Shape, int>({{{16384, 8192}, 1},
                                                         {{131072, 1024}, 0},
                                                         {{1, (1 << 27) + 1}, 1},
                                                         {{8, 1 << 24}, 1},
                                                         {{1 << 24, 8}, 0},
                                                         {{1 << 24, 8}, 1}}));
  CAPTURE(sizes, axis);
  const Inspection code =
      inspect(sumAlong(f32, {dynamic, dynamic}, {axis}), {TensorSpec{f32, sizes}}, Target::h100());
  const auto isVector = [](const TensorUse& use) { return use.vectorBytes == 16; };
  CHECK(std::ranges::any_of(code.kernels.at(0).accesses, isVector));
  const KernelPlan& kernel = code.plan.kernels.at(0);
  CHECK(kernel.grid[0] * kernel.grid[1] >= Target::h100().smCount);
  CHECK_FALSE(kernel.cooperative);
}

TEST_CASE("every candidate is right, also for other sizes") {
  const int axis = GENERATE(0, 1);
  const Fusion fusion = fusionOf(f32, {dynamic, dynamic}, [&](const TensorView& x) {
    const TensorView y = x + 1;
    return Outputs{y, mean(y, {axis}), argmax(x, axis)};
  });
  const TensorSpec large = {f32, axis == 0 ? Shape{50000, 64} : Shape{4, 500000}};
  const std::vector<ReductionParams> all = reductionCandidates(fusion, {large}, Target::h100());
  REQUIRE(all.size() > 3);
  CHECK(all[0] == reductionParams(fusion, {large}, Target::h100()));
  for (ReductionParams params : {all[0], all[1], all.back()}) {
    params.blocks = std::min(params.blocks, 3);
    params.keptUnroll = 2;
    CAPTURE(params);
    Fusion scheduled = fusion.clone();
    scheduleReduction(scheduled, {large}, Target::h100(), params);
    CHECK_THAT(scheduled, MatchesReference({noise(f32, {131, 77})}));
  }
}

TEST_CASE("a stencil's threads march along its outermost axis") {
  const Axes axes = GENERATE(Axes{0, 1, 2}, Axes{1, 2});
  const bool isStored = GENERATE(false, true);
  const Fusion fusion = fusionOf(f32, {dynamic, dynamic, dynamic}, [&](const TensorView& x) {
    const TensorView y = pad(x, axes[0], 1, -1) + pad(x, axes[0], -1, 1) + pad(x, 2, 1, -1) - x;
    return isStored ? Outputs{y, sum(x * y, axes), max(y, axes)} : Outputs{sum(x * y, axes)};
  });
  const bool isSmall = Device::preferred().isEmulator();
  const Shape sizes = axes[0] == 0 ? Shape{isSmall ? 35 : 203, isSmall ? 27 : 301, 260}
                                   : Shape{2, isSmall ? 35 : 1003, 8204};
  const Tensor values = noise(f32, sizes);
  const Plan plan = makePlan(fusion, {values.spec()}, Device::preferred().target());
  REQUIRE(plan.kernels.size() == 1);
  CHECK(plan.kernels[0].scheduler == "reduction");
  CHECK_FALSE(plan.kernels[0].parameters.ends_with("march=1"));
  CHECK_THAT(fusion, MatchesReference({values}));
}

TEST_CASE("marching is right for any sizes") {
  const Axes axes = GENERATE(Axes{0, 1, 2}, Axes{1, 2});
  Fusion fusion = fusionOf(f32, {dynamic, dynamic, dynamic},
                           [&](const TensorView& x) { return Outputs{sum(x * (x + 1), axes)}; });
  const TensorSpec large = {f32, {64, 384, 512}};
  CHECK(reductionParams(fusion, {large}, Target::h100()).march == 1);
  scheduleReduction(fusion, {large}, Target::h100(),
                    {.vectorWidth = 4,
                     .reducedThreads = 32,
                     .reducedUnroll = GENERATE(1, 2),
                     .blocks = 3,
                     .march = 3});
  CHECK_THAT(fusion, MatchesReference({noise(f32, {7, 13, 132})}));
  CHECK_THAT(fusion, MatchesReference({noise(f32, {1, 1, 4})}));
}

TEST_CASE("wide partial results cross threads and blocks again and again") {
  const bool needsResultEverywhere = GENERATE(false, true);
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {3, 70, 24});
  const TensorView total = sum(x, {1}, needsResultEverywhere);
  fusion.output(needsResultEverywhere ? x - total : total + 1);
  const TensorView reduction = needsResultEverywhere ? total.producers()[0] : total;
  reduction.split(2, 8).split(1, 24);
  propagateTransforms(reduction);
  reduction.parallelize(1, ParallelType::BIDx).parallelize(2, ParallelType::TIDy);
  parallelizeAllLike(reduction.parallelize(3, ParallelType::TIDx));
  inlineAllAt(reduction, 1);
  const Tensor values = noise(f32, {3, 70, 24});
  CHECK_THAT(planOf(fusion, {values}).kernels.at(0).source, has("<CellReducer<"));
  CHECK_THAT(fusion, MatchesReference({values}));
}

TEST_CASE("the reduction scheduler says why it declines") {
  const std::vector<ArgumentSpec> arguments = {TensorSpec{f32, {64, 128}}};
  const auto reason = [&](const Body& body) {
    Fusion fusion = fusionOf(f32, {64, 128}, body);
    return messageOf<ScheduleError>([&] { scheduleReduction(fusion, arguments, Target::h100()); });
  };
  CHECK_THAT(reason([](const TensorView& x) { return Outputs{x + 1}; }), has("no reduction"));
  CHECK_THAT(reason([](const TensorView& x) { return Outputs{x - sum(x, {1}, true)}; }),
             has("needed again"));
  CHECK_THAT(reason([](const TensorView& x) { return Outputs{sum(x, {0}), sum(x, {1})}; }),
             has("different axes"));
  CHECK_THAT(reason([](const TensorView& x) { return Outputs{logsumexp(x, {1})}; }),
             has("result of another"));

  Fusion fusion = sumAlong(f32, {64, 128}, {1});
  for (const ReductionParams& params :
       {ReductionParams{.vectorWidth = 3}, ReductionParams{.keptThreads = 9},
        ReductionParams{.reducedUnroll = 0}, ReductionParams{.keptUnroll = 64},
        ReductionParams{.blocks = 65536}, ReductionParams{.march = 2}}) {
    CHECK_THAT(messageOf<ScheduleError>(
                   [&] { scheduleReduction(fusion, arguments, Target::h100(), params); }),
               has("illegal"));
  }
  CHECK_THAT(toString(ReductionParams{}), has("reducedThreads=128 keptThreads=1"));
}

TEST_CASE("an empty tensor is reduced along both axes") {
  const Executable executable =
      compile(fusionOf(bf16, {dynamic, dynamic},
                       [](const TensorView& x) {
                         return Outputs{sum(2 * x, {1}), sum(2 * x, {0}), mean(x, {1})};
                       }),
              Device::preferred());
  const auto text = [&](const Tensor& x) {
    return detail::join(executable({x}), "|",
                        [](const Tensor& y) { return shown(y.toHost<double>()); });
  };
  CHECK(text(Tensor::wrap(Device::preferred(), nullptr, {bf16, {7, 0}})) ==
        "0 0 0 0 0 0 0||nan nan nan nan nan nan nan");
  CHECK(text(filled(bf16, {7, 3}, [](auto) { return 1; })) ==
        "6 6 6 6 6 6 6|14 14 14|1 1 1 1 1 1 1");
}

TEST_CASE("no unbounded extent lies along the short axes of the grid") {
  const Fusion fusion =
      fusionOf(f32, {dynamic, 3, 5}, [](const TensorView& x) { return Outputs{max(x, {1})}; });
  for (const std::int64_t count : {65536, 2100000, 100000000}) {
    const KernelPlan kernel = planOf(fusion, {TensorSpec{f32, {count, 3, 5}}}).kernels.at(0);
    CHECK(kernel.grid[1] * kernel.grid[2] == 1);
  }
  const Tensor x = filled(f32, {65537, 3, 5}, [](std::int64_t k) { return k / 15 + k % 15; });
  const Tensor expected =
      filled(f32, {65537, 5}, [](std::int64_t k) { return k / 5 + 10 + k % 5; });
  CHECK((results(fusion, {x})[0] == expected.toHost<double>()));
}

TEST_CASE("a first call with one element does not decide the later ones") {
  Fusion fusion;
  const TensorView table = fusion.input("table", f32, {5});
  fusion.output(sum(gather(table, 0, fusion.input("places", DataType::Int64, {dynamic}))));
  const Executable executable = compile(fusion, Device::preferred());
  const Tensor primes = Tensor::fromHost(Device::preferred(), f32, {5}, {3, 5, 7, 11, 13});
  std::vector<double> totals;
  for (const std::int64_t count : {1, 2, 4, 1}) {
    const Tensor places = filled(DataType::Int64, {count}, [](std::int64_t k) { return k; });
    totals.push_back(executable({primes, places})[0].toHost<double>()[0]);
  }
  CHECK(shown(totals) == "3 8 26 3");
}

TEST_CASE("NaN wins at every stage, and of equal extremes the first") {
  const std::int64_t width = GENERATE(5000, 80000);
  const Fusion fusion = fusionOf(f32, {dynamic, dynamic}, [](const TensorView& x) {
    return Outputs{max(x, {1}), min(x, {1}), argmax(x, 1), argmin(x, 1)};
  });
  const auto values = results(
      fusion, {filled(f32, {5, width}, [&](std::int64_t k) {
        const std::int64_t row = k / width, column = k % width;
        if (row == 4) return -infinity;
        if (row < 3 && column >= row * (width - 1) / 2 && column % 7 == row * (width - 1) / 2 % 7) {
          return notANumber;
        }
        return static_cast<double>((column + 1) % 2500);
      })});
  const std::string places = detail::concat("0 ", (width - 1) / 2, " ", width - 1);
  CHECK(shown(values[0]) == "nan nan nan 2499 -inf");
  CHECK(shown(values[1]) == "nan nan nan 0 -inf");
  CHECK(shown(values[2]) == places + " 2498 0");
  CHECK(shown(values[3]) == places + " 2499 0");
}

TEST_CASE("narrow floats are counted in Float32") {
  const auto one = [](auto) { return 1; };
  const Fusion fusion = fusionOf(DataType::Float16, {dynamic}, [](const TensorView& x) {
    return Outputs{mean(x), sum(cast(cast(x == max(x), DataType::Float16), f32))};
  });
  const auto values = results(fusion, {filled(DataType::Float16, {80000}, one)});
  CHECK(values[0][0] == 1);
  CHECK(values[1][0] == 80000);
  CHECK(results(sumAlong(bf16, {dynamic}, {0}), {filled(bf16, {4096}, one)})[0][0] == 4096);
}

TEST_CASE("a padded sum keeps its padding") {
  const std::int64_t width = GENERATE(400, 400000);
  const Fusion fusion = fusionOf(DataType::Bool, {1, dynamic}, [](const TensorView& x) {
    return Outputs{pad(sum(cast(x, DataType::Int32), {1}), 0, 1, 0)};
  });
  CHECK(results(fusion, {filled(DataType::Bool, {1, width}, [](auto) { return 1; })})[0] ==
        std::vector<double>{0, static_cast<double>(width)});
}

TEST_CASE("a long sum is accurate, and has the same bits every time") {
  const std::int64_t count = Device::preferred().isEmulator() ? 1 << 18 : 1 << 27;
  const Tensor x =
      filled(f32, {count}, [](std::int64_t k) { return 0.1 + k * 7919 % 1000 * 1e-3; });
  long double exact = 0;
  for (const float value : x.toHost<float>()) exact += value;
  const Executable executable = compile(sumAlong(f32, {dynamic}, {0}), Device::preferred());
  const float total = executable({x})[0].toHost<float>()[0];
  CHECK(std::abs(total - exact) <= exact * std::numeric_limits<float>::epsilon());
  for (int run = 0; run < 3; ++run) CHECK(executable({x})[0].toHost<float>()[0] == total);
}

TEST_CASE("a variance survives a large mean") {
  const Fusion fusion = fusionOf(f32, {dynamic, dynamic}, [](const TensorView& x) {
    return Outputs{mean(x, {1}), variance(x, {1}, 0)};
  });
  const std::int64_t width = GENERATE(16, 160000);
  const auto values = results(fusion, {filled(f32, {2, width}, [&](std::int64_t k) {
                                return k < width ? 3000 + static_cast<double>(k % 16) / 8 : 3000;
                              })});
  CHECK(std::abs(values[0][0] - 3000.9375) < 2e-3);
  CHECK(std::abs(values[1][0] - 0.33203125) < 2e-4);
  CHECK(values[1][1] == 0);
}

}  // namespace
}  // namespace sinter::test::reductions
