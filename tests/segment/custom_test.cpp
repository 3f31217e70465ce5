// Users' own kernels among a fusion's other work.
#include <random>

#include "exec/fixtures.hpp"
#include "support/streams.hpp"

namespace sinter::test::custom {

CustomKernel over(const Scalar& count, const std::string& name, const std::string& source) {
  return {name, source, {ceilDiv(count, 32), 1, 1}, {32, 1, 1}};
}

/// y + a * x, for tensors of `count` elements.
TensorView axpy(const TensorView& x, const TensorView& y, const Scalar& a, const Scalar& count) {
  const std::string source = R"(
    __global__ void axpy(const float* __restrict__ x, float* __restrict__ y, double a, long long n) {
      const long long i = blockIdx.x * 32LL + threadIdx.x;
      if (i < n) y[i] += float(a) * x[i];
    })";
  return call(over(count, "axpy", source), {x}, {y}, {a, count}).at(0);
}

/// Four elements that are read, and four that are mutated.
struct Pair {
  Fusion fusion;
  TensorView x = fusion.input("x", f32, {dynamic});
  TensorView y = fusion.input("y", f32, {dynamic});
  Tensor xs = tensorOf({4}, {1, 2, 3, 4});
  Tensor ys = tensorOf({4}, {10, 20, 30, 40});
  std::int64_t launches = 0;

  TensorView add(const TensorView& from, const TensorView& to) const {
    return axpy(from, to, 1.0, x.size(0));
  }
  std::vector<Values> run() {
    const Executable executable = compiled(fusion);
    std::vector<Values> results;
    for (const Tensor& output : executable({xs, ys})) results.push_back(valuesOf(output));
    launches = executable.statistics().launches;
    return results;
  }
};

TEST_CASE_METHOD(Pair, "a custom kernel mutates a dense input where it lies") {
  const TensorView once = add(x, y);
  SECTION("once") {
    fusion.update(y, once);  // Says nothing new.
    CHECK(run().empty());
    CHECK(valuesOf(ys) == Values{11, 22, 33, 44});
    CHECK(launches == 1);
  }
  SECTION("and again") {
    add(reshape(x, {2, -1}), once);
    run();
    CHECK(valuesOf(ys) == Values{12, 24, 36, 48});
    CHECK(launches == 2);
  }
  const Plan plan = makePlan(fusion, {xs.spec(), ys.spec()}, Target::h100());
  CHECK(plan.intermediateBytes == 0);
  CHECK(plan.kernels.at(0).scheduler == "custom");
  CHECK(plan.kernels.at(0).block[0] == 32);
}

TEST_CASE_METHOD(Pair, "readers of a mutated tensor see the value that they name") {
  const TensorView after = add(x, y);
  SECTION("apart") {
    fusion.output(after * 2);
    fusion.output(y);
    CHECK(run() == std::vector<Values>{{22, 44, 66, 88}, {10, 20, 30, 40}});
    CHECK(launches == 3);
  }
  SECTION("together") {
    fusion.output(after - flip(y, 0));
    CHECK(run().at(0) == Values{-29, -8, 13, 34});
  }
  SECTION("in a later custom kernel") {
    fusion.output(add(y, copy(after)));
    CHECK(run().at(0) == Values{21, 42, 63, 84});
  }
  SECTION("while the input that it reads is updated") {
    fusion.update(x, y * 3);
    run();
    CHECK(valuesOf(xs) == Values{30, 60, 90, 120});
  }
  CHECK(valuesOf(ys) == Values{11, 22, 33, 44});
}

TEST_CASE_METHOD(Pair, "a mutated intermediate keeps its old value for others") {
  const TensorView start = y + 1;
  const TensorView first = add(x, start);
  const TensorView second = add(first, first);
  for (const TensorView& result : {start, first, second, add(x * 2, start)}) fusion.output(result);
  CHECK(run() == std::vector<Values>{
                     {11, 21, 31, 41}, {12, 23, 34, 45}, {24, 46, 68, 90}, {13, 25, 37, 49}});
  CHECK(valuesOf(ys) == Values{10, 20, 30, 40});
}

TEST_CASE_METHOD(Pair, "what a custom kernel reads never shares memory with what it mutates") {
  const std::string source = R"(extern "C" __global__ void reverse(const float* x, float* y) {
    if (threadIdx.x == 0) for (int i = 0; i < 4; ++i) y[i] = x[3 - i];
  })";
  const int way = GENERATE(0, 1, 2);
  const Tensor memory = counting({8});
  ys = memory.asStrided({4}, {1});
  xs = memory.asStrided({4}, {way == 2 ? 2 : 1});
  call(over(1, "reverse", source), {way == 0 ? y : x}, {y});
  run();
  CHECK(valuesOf(ys) == (way == 2 ? Values{6, 4, 2, 0} : Values{3, 2, 1, 0}));
}

TEST_CASE("tensors that are not dense or not aligned reach a custom kernel as copies") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {2, 3});
  const TensorView y = fusion.input("y", f32, {2, 3});
  axpy(x, y, fusion.scalarInput("a", f32), 6);
  const TensorView row = expand(slice(x, 0, 0, 1), {2, 3});
  fusion.output(axpy(row, row, 2.0, 6));
  const Executable executable = compiled(fusion);

  const Tensor memory = counting({8});
  std::vector<Tensor> out =
      executable({counting({6}).asStrided({2, 3}, {1, 2}), memory.asStrided({2, 3}, {4, 1}), 10.0});
  CHECK(valuesOf(memory) == Values{0, 21, 42, 3, 14, 35, 56, 7});
  CHECK(valuesOf(out[0]) == Values{0, 6, 12, 0, 6, 12});

  const Tensor shifted = counting({7}).asStrided({2, 3}, {3, 1}, 1);
  out = executable({filled({1}, 5).asStrided({2, 3}, {0, 0}), shifted, -1.0});
  CHECK(valuesOf(shifted) == Values{-4, -3, -2, -1, 0, 1});
  CHECK(valuesOf(out[0]) == Values(6, 15));
}

TEST_CASE_METHOD(Pair, "a custom kernel writes straight into its slice of a cat") {
  fusion.output(cat({x * 2, add(x, y + 1)}, 0));
  CHECK(run().at(0) == Values{2, 4, 6, 8, 12, 23, 34, 45});
  CHECK(makePlan(fusion, {xs.spec(), ys.spec()}, Target::h100()).intermediateBytes == 0);
  xs = tensorOf({3}, {1, 2, 3});
  ys = filled({3}, 0);
  CHECK(run().at(0) == Values{2, 4, 6, 2, 3, 4});
}

TEST_CASE_METHOD(Pair, "a given output that overlaps what a custom kernel reads is written last") {
  fusion.output(add(x, y * 2));
  compiled(fusion).runInto({xs, ys}, {xs});
  CHECK(valuesOf(xs) == Values{21, 42, 63, 84});
}

/// Two fusions from the same draws: `mixed` calls kernels where `plain` adds.
struct Twins {
  static constexpr int inputs = 3;
  Fusion mixed, plain;
  std::vector<std::pair<TensorView, TensorView>> values;
  std::array<int, inputs> latest = {0, 1, 2};  // by input: the value that its memory is left with
  std::vector<int> owners = {0, 1, 2};         // by value: the input that it stands for, or -1

  explicit Twins(unsigned seed) {
    std::mt19937 random(seed);
    const auto below = [&](std::size_t count) { return static_cast<int>(random() % count); };
    for (const char* name : {"a", "b", "c"}) {
      values.emplace_back(mixed.input(name, f32, {4, 4}), plain.input(name, f32, {4, 4}));
    }
    for (int step = 0; step < 8; ++step) {
      const int x = below(values.size());
      const int y = below(values.size());
      const int kind = below(8);
      const bool stale = owners[y] >= 0 && latest[owners[y]] != y;
      if (kind >= 4 && !stale) {
        values.emplace_back(axpy(values[x].first, values[y].first, 1.0, 16),
                            values[x].second + values[y].second);
        if (owners[y] >= 0) latest[owners[y]] = static_cast<int>(owners.size());
        owners.push_back(owners[y]);
      } else {
        values.emplace_back(combine(kind % 4, values[x].first, values[y].first),
                            combine(kind % 4, values[x].second, values[y].second));
        owners.push_back(-1);
      }
    }
    for (const int output : {below(values.size()), static_cast<int>(values.size()) - 1}) {
      mixed.output(values[output].first);
      plain.output(values[output].second);
    }
    for (int input = 0; input < inputs; ++input) {
      const bool mutated = latest[input] != input;
      const int value = mutated ? latest[input] : below(values.size());
      if (!mutated) mixed.update(values[input].first, values[value].first);
      plain.update(values[input].second, values[value].second);
    }
  }

  static TensorView combine(int kind, const TensorView& x, const TensorView& y) {
    if (kind == 0) return transpose(x, 0, 1);
    if (kind == 1) return expand(max(x, {1}, true), {4, 4});
    return kind == 2 ? x - y : cat({slice(x, 0, 0, 1), slice(y, 0, 1, 4)}, 0);
  }
};

/// The outputs, then what the inputs are left with.
std::vector<Values> effectsOf(const Fusion& fusion) {
  std::vector<Tensor> tensors = {counting({4, 4}), counting({20}).asStrided({4, 4}, {4, 1}, 4),
                                 counting({16}).asStrided({4, 4}, {1, 4})};
  for (const Tensor& output : compiled(fusion)({tensors[0], tensors[1], tensors[2]})) {
    tensors.insert(tensors.begin(), output);
  }
  std::vector<Values> effects;
  effects.reserve(tensors.size());
  for (const Tensor& tensor : tensors) effects.push_back(valuesOf(tensor));
  return effects;
}

TEST_CASE("random programs do the same with a custom kernel as with an addition") {
  const unsigned seed = GENERATE(range(0U, 12U));
  const Twins twins(seed);
  INFO(mathText(twins.mixed));
  CHECK(effectsOf(twins.mixed) == effectsOf(twins.plain));
}

TEST_CASE("a custom kernel gets narrow floats as they are, and null for an empty tensor") {
  const std::string source = R"(
    __global__ void inspect(const unsigned short* halves, const void* nothing, char* none,
                            int* bits, long long* flags, long long flag) {
      bits[threadIdx.x] = halves[threadIdx.x];
      if (threadIdx.x == 0) *flags = flag + (nothing == nullptr) + (none == nullptr);
    })";
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float16, {2});
  const TensorView empty = slice(x, 0, 0, 0);
  for (const TensorView& result :
       call({"inspect", source, {1, 1, 1}, {2, 1, 1}}, {x * 2, empty},
            {cast(empty, DataType::Int8), full(fusion, {2}, 0, DataType::Int32),
             full(fusion, {}, 0, DataType::Int64)},
            {std::int64_t{1} << 40})) {
    fusion.output(result);
  }
  const std::vector<Tensor> out = compiled(fusion)({tensorOf({2}, {0.5, -1}, DataType::Float16)});
  CHECK(out[0].numel() == 0);
  CHECK(valuesOf(out[1]) == Values{0x3c00, 0xc000});
  CHECK(valuesOf(out[2]) == Values{0x1p40 + 2});
  CHECK_THAT(mathText(fusion), has("inspect<<<(1, 1, 1), (2, 1, 1)>>>("));
}

TEST_CASE_METHOD(Pair, "an empty grid launches nothing, and an oversized one is refused") {
  const Scalar count = fusion.scalarInput("count", DataType::Int64);
  axpy(x, y, 1.0, count);
  const Executable executable = compiled(fusion);
  executable({xs, ys, 0});
  CHECK(executable.statistics().launches == 0);
  executable({xs, ys, 2});
  executable({xs, ys, 0});
  CHECK(executable.statistics().launches == 1);
  CHECK(valuesOf(ys) == Values{11, 22, 30, 40});
  CHECK_THAT(messageOf<ArgumentError>([&] { executable({xs, ys, std::int64_t{1} << 40}); }),
             has("the kernel `axpy` cannot be launched"));
  CHECK_THAT(messageOf<ArgumentError>([&] { executable({xs, ys, -100}); }), has("negative"));
}

TEST_CASE_METHOD(Pair, "a custom kernel that is wrong is a CompileError with NVRTC's log") {
  using Row = std::pair<std::string, std::string>;
  const auto [source, cause] = GENERATE(
      Row{"__global__ void k(const float*, float* y, long long) {\n y[0] = oops; }",
          "k.cu(2): error: identifier \"oops\" is undefined"},
      Row{"__global__ void other(const float*, float*, long long) {}", "\"k\" is undefined"},
      Row{"__device__ void k(const float*, float*, long long) {}", "__global__"},
      Row{"__global__ void k(const float*, float*) {}",
          "k must take (const float*, float*, long long)"},
      Row{"__global__ void k(const float*, double*, long long) {}",
          "parameter 2 of k must be float*"},
      Row{"__global__ void k(float, float*, long long) {}",
          "parameter 1 of k must be const float*"},
      Row{"__global__ void k(const float*, float*, int) {}", "parameter 3 of k must be long long"});
  call(over(1, "k", source), {x}, {y}, {7});
  const std::string message = messageOf<CompileError>([&] { run(); });
  CHECK_THAT(message, has("custom_test.cpp"));
  CHECK_THAT(message, has(cause));
}

TEST_CASE_METHOD(Pair, "an ill-formed call is refused when it is made") {
  const auto refusal = [](const CustomKernel& kernel, const std::vector<TensorView>& mutates) {
    return messageOf<DefinitionError>([&] { call(kernel, {}, mutates); });
  };
  CHECK_THAT(refusal({"k(); int a", ""}, {y}), has("not an identifier"));
  CHECK_THAT(refusal({"k", ""}, {}), has("mutates nothing"));
  CHECK_THAT(refusal({"k", "", {1.5, 1, 1}}, {y}), has("must be an integer"));
  CHECK_THAT(refusal({"k", ""}, {y, y}), has("updated twice"));
  CHECK_THAT(refusal({"k", ""}, {y, Pair().y}), has("different fusions"));
  CHECK_THROWS_AS(call({"k", ""}, std::vector(512, x), {y}), LimitError);
  add(x, y);
  CHECK_THAT(refusal({"k", ""}, {y}), has("updated twice"));
  CHECK_THROWS_AS(fusion.update(y, x), DefinitionError);
}

TEST_CASE_METHOD(Pair, "a fusion with a custom kernel has no hand schedule and no reference") {
  const TensorView before = x * 2;
  const std::string cause = "calls the custom kernel `axpy`";
  SECTION("scheduled first") {
    before.split(0, 2);
    add(before, y);
    CHECK_THAT(messageOf<ScheduleError>([&] { compiled(fusion); }), has(cause));
  }
  SECTION("scheduled afterwards") {
    add(before, y);
    CHECK_THAT(messageOf<ScheduleError>([&] { before.split(0, 2); }), has(cause));
    CHECK_THAT(messageOf<ScheduleError>(
                   [&] { schedulePointwise(fusion, {xs.spec(), ys.spec()}, Target::h100()); }),
               has(cause));
    CHECK_THAT(messageOf<DefinitionError>(
                   [&] { harness::validate(fusion, {xs, ys}, Device::preferred()); }),
               has("the reference evaluator cannot"));
  }
}

TEST_CASE_METHOD(Pair, "a custom kernel is captured with the kernels around it") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  add(x * 2, y);
  const Executable executable = compiled(fusion);
  const OwnedStream stream(device);
  const Graph graph(device, stream, [&] { executable({xs, ys}, stream); });
  for (int replay = 0; replay < 3; ++replay) graph.launch(stream);
  device.synchronize();
  CHECK(valuesOf(ys) == Values{16, 32, 48, 64});
}

}  // namespace sinter::test::custom
