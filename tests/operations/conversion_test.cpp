// Values that meet a narrower type: in casts, as factors, and as integer bounds and fills.
#include <cmath>
#include <limits>

#include "support/fusion_case.hpp"

namespace sinter::test::conversions {

using Values = std::vector<double>;
constexpr DataType f16 = DataType::Float16;

Tensor tensorOf(DataType type, const Shape& sizes, const Values& values) {
  return Tensor::fromHost(Device::preferred(), type, sizes, values);
}

/// How often the kernel rounds to a narrow float, when `x` goes through `types` and is then
/// doubled.
int roundings(DataType first, const std::vector<DataType>& types) {
  FusionCase c;
  TensorView x = c.add("x", tensorOf(first, {5}, {1.00390625, 1.01171875, 257, 3e-6, -70000}));
  for (const DataType type : types) x = cast(x, type);
  c.fusion.output(cast(x, f32) * 2);
  CHECK_THAT(c.fusion, c.matchesReference());
  const std::string source = c.plan().kernels.at(0).source;
  int count = 0;
  for (const char* name : {"toBFloat16(", "toFloat16(", "toFloat8E5M2("}) {
    std::size_t at = source.rfind("__global__");
    while ((at = source.find(name, at + 1)) != std::string::npos) ++count;
  }
  return count;
}

TEST_CASE("a chain of casts rounds only where a value could change") {
  CHECK(roundings(bf16, {f32, bf16, f32, bf16, DataType::Float64, bf16}) == 0);
  CHECK(roundings(DataType::Float8E5M2, {f16, f32, bf16, DataType::Float8E5M2}) == 0);
  CHECK(roundings(f32, {bf16, f32, bf16, f32, bf16}) == 1);
  CHECK(roundings(bf16, {f32, f16}) == 1);
  CHECK(roundings(f16, {f32, bf16, f16}) == 2);
}

TEST_CASE("a cast rounds a narrow intermediate that has stayed in Float32") {
  FusionCase c;
  const TensorView x = c.add("x", tensorOf(bf16, {1}, {256}));
  c.fusion.output(cast(cast(cast(x + 1, f32), bf16), f32));
  CHECK(c.run()[0].toHost<double>() == Values{256});
}

TEST_CASE("a factor without axes is not rounded to a narrow tensor's type") {
  FusionCase c;
  const TensorView x = c.add("x", tensorOf(f16, {1}, {1024}));
  const TensorView scale = c.add("scale", tensorOf(f32, {}, {65536}));
  c.fusion.output(x / scale);
  c.fusion.output(c.add("tiny", tensorOf(f32, {}, {0x1p-27})) * x);
  c.fusion.output(x / c.add("count", tensorOf(DataType::Int64, {}, {131072})));
  const std::vector<Tensor> outputs = c.run();
  CHECK(outputs[0].dtype() == f16);
  CHECK(outputs[0].toHost<double>() == Values{0x1p-6});
  CHECK(outputs[1].toHost<double>() == Values{0x1p-17});
  CHECK(outputs[2].toHost<double>() == Values{0x1p-7});
}

TEST_CASE("an integer bound or fill that does not fit its type is refused, and does not wrap") {
  FusionCase c;
  const TensorView x = c.add("x", tensorOf(DataType::Int8, {2}, {-3, 100}));
  CHECK_THAT(messageOf<DefinitionError>([&] { clamp(x, 0, 255); }),
             has("255 does not fit in Int8"));
  CHECK_THROWS_AS(maximum(x, -129), DefinitionError);
  CHECK_THROWS_AS(where(x > 0, x, 128), DefinitionError);
  CHECK_THROWS_AS(pad(x, 0, 1, 1, 200), DefinitionError);
  CHECK_THROWS_AS(full(c.fusion, {2}, -1, DataType::UInt8), DefinitionError);
  CHECK_THROWS_AS(full(c.fusion, {2}, -1.0, DataType::UInt8), DefinitionError);
  CHECK_THROWS_AS(pad(x, 0, 1, 1, -std::numeric_limits<double>::infinity()), DefinitionError);
  CHECK_THROWS_AS(shiftRight(x, 256), DefinitionError);
  CHECK_THROWS_AS(pow(x, 256), DefinitionError);
  CHECK_THROWS_AS(remainder(x, 256), DefinitionError);

  c.fusion.output(clamp(x, -128, c.fusion.scalarInput("high", DataType::Int64)));
  const Executable run = compile(c.fusion, Device::preferred());
  CHECK(run({c.arguments[0], 127})[0].toHost<double>() == Values{-3, 100});
  CHECK_THAT(messageOf<ArgumentError>([&] { run({c.arguments[0], 128}); }),
             has("128 does not fit in Int8"));
  CHECK(run({c.arguments[0], 5})[0].toHost<double>() == Values{-3, 5});
  CHECK(run.statistics().variants == 1);
}

TEST_CASE("integers compare exactly with values outside their type") {
  FusionCase c;
  const TensorView x = c.add("x", tensorOf(DataType::UInt8, {2}, {0, 200}));
  const TensorView lone = c.add("lone", tensorOf(DataType::Int64, {}, {256}));
  const TensorView table = c.random("table", {256});
  for (const TensorView& each : {x<table.size(0), x> - 1, x != 456, x < lone}) {
    c.fusion.output(each);
  }
  for (const Tensor& output : c.run()) CHECK(output.toHost<double>() == Values{1, 1});
}

TEST_CASE("a floating scalar input is checked where it is a probability or an integer fill") {
  FusionCase c;
  const TensorView x = c.add("x", tensorOf(f32, {1}, {3}));
  c.fusion.output(dropout(x, c.fusion.scalarInput("rate", DataType::Float64), 1));
  c.fusion.output(full(c.fusion, {1}, c.fusion.scalarInput("fill", f32), DataType::Int8));
  const Executable run = compile(c.fusion, Device::preferred());
  CHECK(run({c.arguments[0], 0.0, 1.0})[0].toHost<double>() == Values{3});
  for (const double rate : {-0.5, 1.5, std::numeric_limits<double>::quiet_NaN()}) {
    CHECK_THAT(messageOf<ArgumentError>([&] { run({c.arguments[0], rate, 1.0}); }),
               has("the probability is"));
  }
  CHECK_THROWS_AS(run({c.arguments[0], 0.0, 300.0}), ArgumentError);
  CHECK(run({c.arguments[0], 1.0, -7.5})[1].toHost<double>() == Values{-7});
  CHECK(run.statistics().variants == 1);
}

TEST_CASE("a scaled row of huge equal values has an even softmax") {
  const DataType type = GENERATE(f32, bf16);
  const std::int64_t width = GENERATE(128, 16384);
  FusionCase c;
  Values rows;
  for (const double fill : {-1e10, -1e12, -1e30, -3.38e38}) rows.resize(rows.size() + width, fill);
  const TensorView scaled = c.add("x", tensorOf(type, {4, width}, rows)) * 0.3;
  const bool isSinglePass = GENERATE(false, true);
  c.fusion.output(isSinglePass ? 1 / maxSumExp(scaled, {1}).sum : softmax(scaled, 1));
  // Only a GPU would fuse the product with the subtraction.
  CHECK_THAT(c.plan().kernels.at(0).source, has("__fsub_rn"));
  const Values shares = c.run()[0].toHost<double>();
  CHECK(shares == Values(shares.size(), 1.0 / static_cast<double>(width)));
}

}  // namespace sinter::test::conversions
