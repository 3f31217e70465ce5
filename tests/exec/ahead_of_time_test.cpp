#include <filesystem>

#include "exec/files.hpp"
#include "exec/fixtures.hpp"
#include "sinter/cuda/driver.hpp"
#include "sinter/exec/saved_executable.hpp"
#include "sinter/support/record.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

constexpr const char* sample = "tests/exec/samples/version1.sinter";
constexpr const char* matmulSample = "tests/exec/samples/version1-matmul.sinter";

/// Several kernels, an intermediate, a reduction across blocks, a scalar and a view.
Fusion centring() {
  Fusion fusion;
  const TensorView x = fusion.input("x \"quoted\"\n*/", f32, {dynamic, dynamic});
  const Scalar scale = fusion.scalarInput("scale", f32);
  const TensorView rows = x + broadcast(sum(x, {1}), {1});
  fusion.output((sum(rows + broadcast(sum(rows, {0}), {0}), {1}) * (scale / 2)).setName("y"));
  fusion.output(permute(x, {1, 0}));
  return fusion;
}

void checkCentring(const Executable& run, std::int64_t rows) {
  const Tensor x = Tensor::fromHost(run.device(), f32, {rows, 16}, Values(rows * 16, 1));
  const std::vector<Tensor> outputs = run({x, 4});
  CHECK(valuesOf(outputs[0]) == Values(rows, 17.0 * static_cast<double>(rows + 1) * 16 * 2));
  CHECK(outputs[1].data() == x.data());
  CHECK(outputs[1].strides() == Shape{1, 16});
}

/// On sm_90 it has tensor maps.
void saveMatmul(const std::string& path, const Target& target) {
  constexpr DataType bf16 = DataType::BFloat16;
  Fusion fusion;
  const TensorView a = fusion.input("a", bf16, {dynamic, 64});
  fusion.output(relu(matmul(a, fusion.input("b", bf16, {64, 128}))));
  compileToFile(path, fusion, {{TensorSpec{bf16, {256, 64}}, TensorSpec{bf16, {64, 128}}}}, target);
}

// This stops compiling when a launch gains a member, which exec/variant_record.ipp must then save.
[[maybe_unused]] void countMembers(const detail::Variant::Launch& launch) {
  [[maybe_unused]] const auto& [entry, values, grid, block, sharedBytes, workBytes, zeroedBytes,
                                clusterSize, cooperative, dependent, module, customAt, parameters,
                                parameterBytes, sharedRanges] = launch;
}

std::string refusalOf(const std::string& path) {
  return messageOf<FileError>([&] { loadExecutable(path, Device::emulator()); });
}

}  // namespace

TEST_CASE("a file made for a target runs calls and runInto, for a range of sizes") {
  const Device device = Device::preferred();
  const TemporaryFolder root;
  const std::string path = root.file("it's \"saved\"\n.sinter");
  compileToFile(path, affine({dynamic, 64}), {{TensorSpec{f32, {100, 64}}}}, device.target());
  const Executable run = loadExecutable(path, device);
  for (const std::int64_t rows : {100, 101}) {
    const Tensor x = filled({rows, 64}, 3);
    CHECK(valuesOf(run({x})[0]) == Values(rows * 64, 7));
    const Tensor y = filled({rows, 64}, 0);
    run.runInto({x}, {y});
    CHECK(valuesOf(y) == Values(rows * 64, 7));
  }
  CHECK(run.statistics().variants == 0);
  if (!device.isEmulator()) CHECK(run.statistics().compilations == 0);

  const Tensor transposed = filled({64, 100}, 3).asStrided({100, 64}, {1, 100});
  CHECK_THAT(messageOf<ArgumentError>([&] { run({transposed}); }),
             has("serves call(Float32[100, 64] with strides [1, 100])") &&
                 has("planned for call(Float32[100, 64])"));
  CHECK_THAT(messageOf<ArgumentError>([&] { run({filled({2, 3}, 0)}); }), has("input `x`"));
  run.save(root.file("again"));
  CHECK(contentsOf(root.file("again")) == contentsOf(path));
}

TEST_CASE("a saved plan of a user's scheduler serves better alignment than its spec's") {
  const Device device = Device::preferred();
  const TemporaryFolder root;
  CompileOptions options;
  options.schedulers.push_back({"flat", [](Fusion& fusion, const auto&, const Target&) {
                                  scheduleFlat(fusion);
                                  return Verdict::accept();
                                }});
  compileToFile(root.file("saved"), affine({dynamic}),
                {{TensorSpec{f32, {3}}, TensorSpec{f32, {3}, {2}}}}, device.target(), options);
  const Tensor y = filled({6}, 0);
  loadExecutable(root.file("saved"), device).runInto({counting({3})}, {y.asStrided({3}, {2})});
  CHECK(valuesOf(y) == Values{1, 0, 3, 0, 5, 0});
}

TEST_CASE("an executable saves the variants that it has run, custom kernels and updates included") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {3});
  const CustomKernel twice = {
      "twice", "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }", {1, 1, 1}, {3, 1, 1}};
  fusion.output(call(twice, {}, {x})[0] + 1);
  const TemporaryFolder root;
  const Executable first = compiled(fusion);
  CHECK_THAT(messageOf<ArgumentError>([&] { first.save(root.file("saved")); }), has("no variant"));
  first({counting({3})});
  CHECK_THAT(messageOf<FileError>([&] { first.save(root.file("no/folder")); }),
             has("No such file"));
  first.save(root.file("saved"));

  const Tensor input = counting({3});
  CHECK(valuesOf(loadExecutable(root.file("saved"), first.device())({input})[0]) ==
        Values{1, 3, 5});
  CHECK(valuesOf(input) == Values{0, 2, 4});
}

TEST_CASE("a saved matmul keeps its tensor maps") {
  const Device device = Device::preferred();
  const TemporaryFolder root;
  saveMatmul(root.file("saved"), device.target());
  CHECK((contentsOf(root.file("saved")).find("parameter 9:tensorMap") != std::string::npos) ==
        (device.target().computeCapability == 90));
  const Executable run = loadExecutable(root.file("saved"), device);
  const Tensor a = filled({256, 64}, 2, DataType::BFloat16);
  CHECK(valuesOf(run({a, filled({64, 128}, 3, DataType::BFloat16)})[0]) == Values(256 * 128, 384));
}

TEST_CASE("the committed executable of format 1 runs") {
  checkCentring(loadExecutable(sample, Device::emulator()), 512);
  const Device device = Device::preferred();
  if (device.isEmulator() || device.target().computeCapability != 90 ||
      detail::cuda::driver().release < 13000) {
    return;
  }
  const Executable run = loadExecutable(sample, device);
  checkCentring(run, 512);
  CHECK(run.statistics().compilations == 0);
}

// Each version of the format gets a sample once, which then never changes.
TEST_CASE("write the missing samples", "[.]") {
  if (!std::filesystem::exists(matmulSample)) saveMatmul(matmulSample, Target::h100());
  if (std::filesystem::exists(sample)) return;
  const Executable run = compile(centring(), Device::emulator());
  checkCentring(run, 512);
  run.save(sample);
}

TEST_CASE("a file that is damaged, foreign or from a later release is refused with the cause") {
  const TemporaryFolder root;
  const std::string path = root.file("saved");
  const std::string good = contentsOf(sample);
  const auto refusal = [&](const std::string& bytes) {
    rewrite(path, bytes);
    return refusalOf(path);
  };
  CHECK_THAT(refusalOf(path), has(path) && has("No such file"));
  CHECK_THAT(refusalOf(root.file("")), has("directory"));
  CHECK_THAT(refusal(""), has("empty"));
  CHECK_THAT(refusal("\x93NUMPY"), has("not a sinter executable"));
  CHECK_THAT(refusal(good.substr(0, good.size() / 2)), has("cut short"));
  CHECK_THAT(refusal(std::string(good).replace(good.size() / 2, 1, "~")), has("checksum"));
  CHECK_THAT(refusal(std::string(good).replace(good.find(" 1 "), 3, " 99 ")), has("version 99"));
}

TEST_CASE("every index in a file is checked") {
  const TemporaryFolder root;
  const std::string good = contentsOf(sample);
  const std::string fields = good.substr(good.find('\n') + 1);
  const std::size_t plans = fields.rfind("\nvariants ");
  const auto refusal = [&](const std::string& name, const std::string& value) {
    const std::size_t at = fields.find("\n" + name + " ", plans);
    REQUIRE(at != std::string::npos);
    const std::size_t begin = at + name.size() + 2;
    std::string changed = fields;
    changed.replace(begin, changed.find_first_of(" \n", begin) - begin, value);
    rewrite(root.file("saved"), detail::sealRecord({"executable", 1}, changed));
    return refusalOf(root.file("saved"));
  };
  for (const std::string name :
       {"argument",    "axis",       "to",     "a",           "b",         "c",
        "guards",      "arenaBytes", "offset", "bytes",       "sizes",     "strides",
        "viewOf",      "grid",       "block",  "sharedBytes", "workBytes", "zeroedBytes",
        "clusterSize", "value",      "buffer", "kernel"}) {
    for (const std::string value : {"-2", "1000000", "99999999999999999999"}) {
      CHECK_THAT(refusal(name, value), has("`" + name + "`"));
    }
  }
  for (const std::string name : {"variants", "symbols", "steps", "launches", "parameters"}) {
    CHECK_THAT(refusal(name, "2000000000"), has("is missing"));
  }
  CHECK_THAT(refusal("buffer", "1"), has("names a scalar"));
  CHECK_THAT(refusal("step", "4:cube"), has("does not know"));
}

TEST_CASE("what reads a saved executable writes it back the same") {
  const TemporaryFolder root;
  const std::string path = GENERATE(sample, matmulSample);
  const auto read = detail::readSaved(path, Device::emulator(), {});
  detail::Saved<const detail::Variant> saved = {read.target, read.nvrtcRelease, read.interface, {}};
  for (const auto& entry : read.entries) saved.entries.push_back({entry.variant, entry.cubins});
  detail::writeSaved(root.file("saved"), saved, {});
  CHECK((contentsOf(root.file("saved")) == contentsOf(path)));
}
