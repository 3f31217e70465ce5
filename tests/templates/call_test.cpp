// Each template here means something that the DSL can say too, which gives the expected values.
#include <functional>
#include <string>
#include <vector>

#include "support/fusion_case.hpp"

namespace sinter::test::template_calls {

using Tensors = std::vector<TensorView>;
using Operation = std::function<TensorView(const TensorView&)>;

TemplateArguments overElements(const TensorView& x) {
  return {.inputs = {{"x", x}},
          .outputs = {{"y", x.dtype(), {x.size(0), x.size(1)}}},
          .values = {{"columns", x.size(1)}},
          .grid = {x.size(0), 1, 1},
          .block = {32, 1, 1}};
}

/// x + flip(x), with one hook used twice. Its names are those that generated code likes to use.
TensorView mirrored(const TensorView& x) {
  return call(KernelTemplate("mirror", R"(@signature {
    for (Index at0 = threadIdx.x; at0 < columns; at0 += 32) {
      const Index t0 = blockIdx.x, in = columns - 1 - at0, given = 0;
      @store(y, @load(x, t0, at0) + @load(x, t0, in + given), t0, at0);
    }
  })"),
              overElements(x))[0];
}

TensorView mirroredByVectors(const TensorView& x) {
  return call(KernelTemplate("mirror", R"(@signature {
    for (Index at = threadIdx.x * 4; at < columns; at += 128) {
      __align__(16) float near[4], far[4];
      @load<4>(x, near, blockIdx.x, at);
      @load<4, 1>(x, far, blockIdx.x, columns - 4 - at);
      for (int k = 0; k < 4; ++k) near[k] += far[3 - k];
      @store<4>(y, near, blockIdx.x, at);
    }
  })"),
              overElements(x))[0];
}

TensorView mirroredInDsl(const TensorView& x) { return x + flip(x, 1); }

Tensor wholeNumbers(const Shape& sizes, int seed) {
  std::vector<double> values(detail::elementCount(sizes));
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = (k * 7 + seed * k * k) % 23 - 11.0;
  return Tensor::fromHost(Device::preferred(), f32, sizes, values);
}

/// Compares outputs and inputs afterwards, which are small whole numbers. Returns the first's plan.
Plan checkSame(const std::function<void(FusionCase&, bool withTemplate)>& define) {
  std::array<FusionCase, 2> cases;
  std::array<std::vector<std::vector<double>>, 2> values;
  for (const int side : {0, 1}) {
    define(cases[side], side == 0);
    for (const Tensor& output : cases[side].run()) values[side].push_back(output.toHost<double>());
    for (const Argument& input : cases[side].arguments) {
      values[side].push_back(input.tensor()->toHost<double>());
    }
  }
  CHECK(values[0] == values[1]);
  return cases[0].plan();
}

Plan checkAround(const Operation& own,
                 const std::function<void(FusionCase&, const Operation&)>& define) {
  return checkSame(
      [&](FusionCase& c, bool withTemplate) { define(c, withTemplate ? own : mirroredInDsl); });
}

TEST_CASE("views, look-ups and arithmetic on both sides of a template join its kernel") {
  const Operation own = GENERATE(Operation(mirrored), Operation(mirroredByVectors));
  const Plan plan = checkAround(own, [](FusionCase& c, const Operation& mirror) {
    const TensorView table = c.add("in", wholeNumbers({6, 130}, 1));
    const TensorView rows = indexSelect(table, 0, c.indices("t0", {5, 0, 0, 3}));
    const TensorView x =
        cat({pad(rows, 1, 1, 2, 4), transpose(c.add("at0", wholeNumbers({3, 4}, 2)), 0, 1)}, 1);
    const TensorView y = mirror(x * iotaLike(x, 1));
    c.fusion.output(relu(y) * c.add("bias\n*/", wholeNumbers({136}, 3)));
    c.fusion.output(
        contiguous(permute(reshape(cast(y, DataType::Int32), {2, 2, 17, 8}), {2, 0, 3, 1})));
    c.fusion.output(y);
  });
  INFO(plan);
  CHECK(plan.kernels.size() == 1);
  CHECK(plan.kernels[0].scheduler == "template");
}

TEST_CASE("a template writes its slice of a cat, and like kernels have one text") {
  const Plan plan = checkAround(mirroredByVectors, [](FusionCase& c, const Operation& mirror) {
    const TensorView first = mirror(c.add("first", wholeNumbers({3, 8}, 1)));
    c.fusion.output(cat({first, mirror(c.add("second", wholeNumbers({3, 4}, 2)))}, 1));
  });
  CHECK(plan.kernels.size() == 2);
  CHECK(plan.intermediateBytes == 0);
  const Plan layers = checkAround(mirrored, [](FusionCase& c, const Operation& mirror) {
    TensorView x = c.add("x", wholeNumbers({3, 5}, 1));
    for (const char* name : {"a", "b", "c", "d"}) x = mirror(x).setName(name);
    c.fusion.output(x);
  });
  REQUIRE(layers.kernels.size() == 4);
  CHECK(layers.kernels[1].source == layers.kernels[2].source);
}

TEST_CASE("a template updates in place only what it reads where it writes") {
  const bool ofOperand = GENERATE(false, true);
  const Plan plan = checkAround(mirrored, [&](FusionCase& c, const Operation& mirror) {
    const TensorView state = c.add("state", wholeNumbers({2, 70}, 1));
    c.fusion.update(state,
                    state + mirror(ofOperand ? state : c.add("x", wholeNumbers({2, 70}, 2))));
  });
  CHECK(plan.kernels.size() == (ofOperand ? 2 : 1));
}

TEST_CASE("what is not elementwise follows a template in a kernel of its own") {
  const Plan plan = checkAround(mirrored, [](FusionCase& c, const Operation& mirror) {
    const TensorView x = c.add("x", wholeNumbers({5, 5}, 1));
    const TensorView y = mirror(x - max(x, {1}, true) * x);
    c.fusion.output(y - transpose(y, 0, 1));
    c.fusion.output(sum(y, {0}));
  });
  CHECK(plan.kernels.size() >= 3);
}

TEST_CASE("a template takes empty tensors") {
  const Shape sizes = GENERATE(Shape{0, 4}, Shape{3, 0}, Shape{1, 1});
  checkAround(mirrored, [&](FusionCase& c, const Operation& mirror) {
    c.fusion.output(mirror(c.add("x", wholeNumbers(sizes, 1)) + 1));
  });
}

TEST_CASE("a modification may stand after a store, and be used twice") {
  const KernelTemplate pattern("twice", R"(@signature {
    const int row = blockIdx.x, column = threadIdx.x;
    if (column >= columns) return;
    const float value = @load(x, row, column);
    @store(y, value, row, column);
    const float once = @modify(change, value, 2, row, column);
    @store(changed, @modify(change, once, 3, row, column), column, row);
  })");
  const Plan plan = checkSame([&](FusionCase& c, bool withTemplate) {
    const TensorView x = c.add("x", wholeNumbers({3, 7}, 1));
    const TensorView shifts = c.add("shifts", wholeNumbers({3}, 2));
    const auto change = [&](const Tensors& values, const Tensors& at) {
      return where(at[1] >= at[0], values[0] * values[1], values[0] + unsqueeze(shifts, 1));
    };
    Tensors results;
    if (withTemplate) {
      TemplateArguments arguments = overElements(x);
      arguments.outputs.push_back({"changed", f32, {x.size(1), x.size(0)}});
      arguments.modifications = {
          {"change", {f32, DataType::Int32}, {x.size(0), x.size(1)}, change}};
      results = call(pattern, arguments);
    } else {
      const Tensors at = {iotaLike(x, 0), iotaLike(x, 1)};
      results = {x, transpose(change({change({x, fullLike(x, 2)}, at), fullLike(x, 3)}, at), 0, 1)};
    }
    c.fusion.output(results[0] + 1);
    c.fusion.output(results[1]);
  });
  CHECK(plan.kernels.size() == 1);
}

TEST_CASE("a template has the work memory and the counters that it declares") {
  const KernelTemplate pattern("total", R"(@signature {
    float* const parts = reinterpret_cast<float*>(work);
    parts[blockIdx.x] = @load(x, blockIdx.x);
    __threadfence();
    if (atomicInc(counters, gridDim.x - 1) != gridDim.x - 1) return;
    __threadfence();
    float sum = 0;
    for (int k = 0; k < gridDim.x; ++k) sum += static_cast<volatile float*>(parts)[k];
    @store(y, sum);
  })");
  const Plan plan = checkSame([&](FusionCase& c, bool withTemplate) {
    const TensorView x = abs(c.add("x", wholeNumbers({50}, 1)));
    const TemplateArguments arguments = {.inputs = {{"x", x}},
                                         .outputs = {{"y", f32, {}}},
                                         .grid = {x.size(0), 1, 1},
                                         .workBytes = x.size(0) * 4,
                                         .counterCount = 1};
    c.fusion.output(-(withTemplate ? call(pattern, arguments)[0] : sum(x)));
    c.run();
  });
  CHECK(plan.kernels.at(0).workBytes == 50 * 4 + 4);
  CHECK(plan.kernels.at(0).zeroedBytes == 4);
  CHECK_THAT(toString(plan), has("204 work bytes (4 zeroed)"));
}

TEST_CASE("a template gets 64-bit indices where its hooks need them") {
  for (const std::int64_t rows : {4, 1 << 22}) {
    FusionCase c;
    c.fusion.output(mirrored(c.declare("x", {f32, {rows, 1024}})));
    CHECK(c.plan().kernels.at(0).indexBits == (rows == 4 ? 32 : 64));
  }
}

TEST_CASE("hooks that do not fit the arguments are refused") {
  Fusion fusion;
  const TemplateArguments arguments = overElements(fusion.input("x", f32, {4, 4}));
  const std::pair<const char*, const char*> cases[] = {
      {"@store(y, @load(z, 0, 0), 0, 0)", "load(z) in line 1 of `k` names none of the inputs"},
      {"@store(x, 1, 0, 0)", "names none of the outputs"},
      {"@store(y, @modify(x, 0, 0), 0, 0)", "names none of the modifications"},
      {"@store(y, 1, 0)", "then 2 indices"},
      {"@store<2, 2>(y, p, 0, 0)", "along axis 2 of 2"},
      {"@load(x, 0, 0)", "never stores its output `y`"},
  };
  for (const auto& one : cases) {
    const KernelTemplate pattern("k", std::string("@signature ") + one.first);
    CHECK_THAT(messageOf<DefinitionError>([&] { call(pattern, arguments); }), has(one.second));
  }
}

TEST_CASE("the value of a modification is used only elementwise, and only there") {
  const KernelTemplate pattern("k", "@signature { @store(y, @modify(m, 1.0f, 0), 0, 0); }");
  FusionCase c;
  TemplateArguments arguments = overElements(c.declare("x", {f32, {1, 1}}));
  TensorView leaked;
  const auto define = [&](const Operation& change) {
    arguments.modifications = {{"m", {f32}, {4}, [&](const Tensors& values, const Tensors&) {
                                  return leaked = change(values[0]);
                                }}};
    return call(pattern, arguments)[0];
  };
  CHECK_THAT(
      messageOf<DefinitionError>([&] { define([](const TensorView& v) { return flip(v, 0); }); }),
      has("`flip` cannot work on"));
  CHECK_THAT(
      messageOf<DefinitionError>([&] { define([](const TensorView& v) { return v - sum(v); }); }),
      has("`sum` cannot work on"));
  c.fusion.output(define([](const TensorView& v) { return v + 1; }));
  const TensorView kept = leaked;
  CHECK_THAT(
      messageOf<DefinitionError>([&] { define([&](const TensorView& v) { return v + kept; }); }),
      has("handed to another function"));
  c.fusion.output(kept);
  CHECK_THAT(messageOf<DefinitionError>([&] { c.plan(); }), has("is used outside it"));
}

TEST_CASE("a template may declare the names that its hooks' code uses") {
  // The hooks call the library's `logistic` and CUDA's `expf`, in a kernel named `k_neg`.
  const KernelTemplate pattern("k", R"(
  __device__ float logistic(float x) { return x + 1; }
  __device__ float k_neg(float x) { return 2 * x; }
  @signature {
    const float fabsf = 3;
    const int i = threadIdx.x;
    @store(y, k_neg(logistic(@load(x, i))) + fabsf + expf + work + counters, i);
  })");
  const Plan plan = checkSame([&](FusionCase& c, bool withTemplate) {
    const TensorView zeros = c.add("x", Tensor::zeros(Device::preferred(), f32, {8}));
    const TensorView x = sigmoid(zeros) + exp(abs(zeros));
    const TemplateArguments arguments = {.inputs = {{"x", x}},
                                         .outputs = {{"y", f32, {8}}},
                                         .values = {{"expf", 10}, {"work", 20}, {"counters", 40}},
                                         .block = {8, 1, 1}};
    c.fusion.output(-(withTemplate ? call(pattern, arguments)[0] : 2 * (x + 1) + 73));
  });
  const std::string& source = plan.kernels.at(0).source;
  CHECK_THAT(source, has("::logistic(") && has("::expf(") && has("::fabsf(") && has(") k_neg("));
}

TEST_CASE("a value cannot take a name that already means something in the template") {
  const std::string name = GENERATE("work", "counters", "Index", "int", "threadIdx", "__x");
  FusionCase c;
  TemplateArguments arguments = overElements(c.declare("x", {f32, {1, 1}}));
  arguments.values = {{name, 1}};
  arguments.workBytes = arguments.counterCount = 4;
  const KernelTemplate pattern("k", "@signature { @store(y, " + name + ", 0, 0); }");
  c.fusion.output(call(pattern, arguments)[0]);
  CHECK_THAT(messageOf<DefinitionError>([&] { c.plan(); }),
             has("`" + name + "` cannot name a value of `k`") && has("call_test.cpp"));
}

TEST_CASE("a launch past the limits names the template's kernel") {
  FusionCase c;
  TemplateArguments arguments = overElements(c.declare("x", {f32, {1, 1}}));
  arguments.grid[1] = 65536;
  c.fusion.output(call(KernelTemplate("k", "@signature { @store(y, 1, 0, 0); }"), arguments)[0]);
  CHECK_THAT(messageOf<ArgumentError>([&] { c.plan(); }),
             has("the kernel `k_kernel` cannot be launched") && has("BIDy needs 65536"));
}

TEST_CASE("a template whose own tensors overflow its parameters is a LimitError") {
  const TensorSpec spread{f32, {2, 2, 2, 2, 2, 2, 2, 2}, {3, 7, 19, 99, 299, 999, 2999, 1LL << 32}};
  FusionCase c;
  TemplateArguments arguments{.outputs = {{"y", f32, {1}}}};
  std::string total = "0";
  for (int place = 0; place < 60; ++place) {
    const std::string name = "x" + std::to_string(place);
    arguments.inputs.push_back({name, c.declare(name, spread)});
    total += " + @load(" + name + ", 1, 1, 1, 1, 1, 1, 1, 1)";
  }
  const KernelTemplate pattern("k", "@signature { @store(y, " + total + ", 0); }");
  c.fusion.output(call(pattern, arguments)[0]);
  CHECK_THAT(messageOf<LimitError>([&] { c.plan(); }),
             has("`k` cannot be launched") && has("4096 bytes of parameters"));
}

TEST_CASE("a mistake in a template's text is a CompileError with the log") {
  FusionCase c;
  const KernelTemplate pattern("k", "@signature { @store(y, undeclared, 0, 0); }");
  c.fusion.output(call(pattern, overElements(c.random("x", {1, 1})))[0]);
  CHECK_THAT(messageOf<CompileError>([&] { c.run(); }), has("undeclared"));
}

TEST_CASE("lanes are loaded only into the input's own type") {
  const DataType type = GENERATE(DataType::BFloat16, DataType::Int32, DataType::Float64);
  Fusion fusion;
  const KernelTemplate pattern(
      "k", "@signature { __align__(16) float v[4]; @load<4>(x, v, 0); @store<4>(y, v, 0); }");
  fusion.output(call(pattern, {.inputs = {{"x", fusion.input("x", type, {4})}},
                               .outputs = {{"y", DataType::Float32, {4}}}})[0]);
  const Device device = Device::preferred();
  CHECK_THROWS_AS(compile(fusion, device)({Tensor::zeros(device, type, {4})}), CompileError);
}

TEST_CASE("the emulator names a template that does not leave its counters zero") {
  const Device device = Device::emulator();
  const auto run = [&](const std::string& ending) {
    Fusion fusion;
    const KernelTemplate pattern(
        "counting", "@signature { @store(y, @load(x, 0) + atomicAdd(counters, 1u), 0);" + ending);
    fusion.output(call(pattern, {.inputs = {{"x", fusion.input("x", DataType::Float32, {1})}},
                                 .outputs = {{"y", DataType::Float32, {1}}},
                                 .counterCount = 1})[0]);
    const Tensor x = Tensor::zeros(device, DataType::Float32, {1});
    return compile(fusion, device)({x})[0].toHost<double>()[0];
  };
  CHECK_THAT(messageOf<DeviceError>([&] { run("}"); }), has("counting") && has("counters"));
  CHECK(run("*counters = 0; }") == 0);
}

}  // namespace sinter::test::template_calls
