#include <map>
#include <optional>

#include "exec/fixtures.hpp"
#include "support/streams.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

Fusion twoKernels() {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  fusion.output(x - broadcast(sum(x, {0}), {0}) - broadcast(sum(x, {1}), {1}));
  return fusion;
}

/// Cuts blocks from one tensor, and never reuses one.
class Arena {
 public:
  explicit Arena(Device device) : memory_(Tensor::empty(device, DataType::UInt8, {1 << 22})) {
    const auto allocate = [this](std::size_t bytes, Stream) -> void* {
      if (full) return nullptr;
      void* const block = static_cast<std::byte*>(memory_.data()) + used_ + skew;
      used_ += (bytes + 511) / 256 * 256;
      REQUIRE(std::cmp_less(used_, memory_.numel()));
      live[block] = bytes;
      return block;
    };
    setAllocator(device, {allocate, [this](void* block, std::size_t bytes, Stream) {
                            CHECK(live[block] == bytes);
                            live.erase(block);
                          }});
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() {
    setAllocator(memory_.device(), {});
    CHECK(live.empty());
  }

  std::map<void*, std::size_t> live;
  bool full = false;
  std::size_t skew = 0;

 private:
  Tensor memory_;
  std::size_t used_ = 0;
};

}  // namespace

TEST_CASE("a bound call runs on its own tensors, which it keeps, or on other addresses") {
  const Tensor y = filled({64}, 0);
  const BoundCall bound = compiled(affine({dynamic})).bind({filled({64}, 1)}, {y});
  CHECK(valuesOf(y) == Values(64, 0));
  const OwnedStream stream(y.device());
  bound(stream);
  CHECK(valuesOf(y) == Values(64, 3));

  const Tensor memory = filled({200}, 2);
  const auto at = [&](int offset) { return static_cast<float*>(memory.data()) + offset; };
  bound.runAt({at(0), y.data()});
  CHECK(valuesOf(y) == Values(64, 5));
  bound.runAt({at(1), at(2)});  // misaligned, and overlapping
  Values expected(200, 2);
  std::fill_n(expected.begin() + 2, 64, 5);
  CHECK(valuesOf(memory) == expected);

  CHECK_THAT(messageOf<ArgumentError>([&] { bound.runAt({at(0)}); }), has("2 tensors"));
  CHECK_THAT(messageOf<ArgumentError>([&] { bound.runAt({nullptr, at(0)}); }), has("null"));
  CHECK_THROWS_AS(compiled(affine({dynamic})).bind({counting({3})}, {y}), ArgumentError);
}

TEST_CASE("a call with the last one's shapes still sees its own addresses and scalars") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const Scalar count = fusion.scalarInput("count", DataType::Int64);
  fusion.output(x * (fusion.scalarInput("factor", f32) / 2) + (count * 3 + 1));
  const Executable run = compiled(fusion);
  const Tensor memory = counting({80});
  for (const int step : {0, 4, 8, 1, 2, 4, 4, 0}) {
    const Values y = valuesOf(run({memory.asStrided({64}, {1}, step), step, 2 * step + 2})[0]);
    CHECK(y.back() == (63 + step) * (step + 1) + step * 3 + 1);
  }
}

TEST_CASE("tensors and workspaces come from the caller's allocator, and all go back") {
  const Executable run = compiled(twoKernels());
  const OwnedStream stream(run.device());
  Arena arena(run.device());
  const Tensor x = filled({300, 40}, 1);
  arena.full = true;
  CHECK_THAT(messageOf<DeviceError>([&] { run({x}, stream); }),
             has("allocator") && has("out of memory"));
  arena.full = false;
  arena.skew = 16;
  CHECK_THAT(messageOf<ArgumentError>([&] { run({x}, stream); }), has("aligned"));
  arena.skew = 0;
  const Tensor y = run({x}, stream)[0];
  CHECK(valuesOf(y) == Values(300 * 40, 1 - 300 - 40));
  releaseMemory(run.device());
  CHECK(arena.live == std::map<void*, std::size_t>{{x.data(), 48000}, {y.data(), 48000}});
  CHECK_THROWS_AS(setAllocator(run.device(), {[](std::size_t, Stream) { return nullptr; }, {}}),
                  ArgumentError);
}

TEST_CASE("running out of device memory is a clear error that the executable survives",
          "[exhausts]") {
  Fusion fusion;
  fusion.output(broadcast(fusion.input("a", f32, {dynamic}), {1}) +
                fusion.input("b", f32, {dynamic}));
  const Executable run = compiled(fusion);
  // Sanitizers end the program at a host allocation of this size.
  SKIP_WITHOUT_GPU(run.device());
  const Tensor large = Tensor::empty(run.device(), f32, {1 << 20});
  CHECK_THAT(messageOf<DeviceError>([&] { run({large, large}); }), has("out of memory"));
  CHECK(valuesOf(run({counting({2}), counting({2})})[0]) == Values{0, 1, 1, 2});
}

TEST_CASE("a profile makes the call once, and gives each kernel's cost") {
  const Executable run = compiled(twoKernels());
  const Tensor x = filled({300, 40}, 1);
  const Profile profile = run.profile({x});
  const Plan plan = makePlan(twoKernels(), {x}, run.device().target());
  CHECK(valuesOf(profile.outputs.at(0)) == Values(300 * 40, 1 - 300 - 40));
  REQUIRE(profile.kernels.size() == plan.kernels.size());
  CHECK(run.statistics().launches == std::ssize(plan.kernels));
  for (std::size_t place = 0; place < plan.kernels.size(); ++place) {
    const KernelProfile& kernel = profile.kernels[place];
    CHECK(kernel.name == plan.kernels[place].name);
    CHECK(kernel.grid == plan.kernels[place].grid);
    CHECK((kernel.microseconds > 0 && kernel.microseconds <= profile.microseconds));
    CHECK((kernel.registers > 0) == !run.device().isEmulator());
    CHECK((kernel.shareOfPeak > 0) == !run.device().isEmulator());
    CHECK_THAT(toString(profile), has(kernel.name));
  }
  // An expanded input is read once.
  const Profile expanded =
      compiled(affine({dynamic, 40})).profile({x.asStrided({300, 40}, {0, 1})});
  CHECK(std::cmp_equal(expanded.kernels.at(0).bytes,
                       160 + detail::byteRange(expanded.outputs[0]).bytes));
}

TEST_CASE("a dependent launch sees all that the kernel before it wrote") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  if (device.target().computeCapability < 90) return;
  const auto module = detail::Module::load(device, R"(
    extern "C" __global__ void step(float* count) {
      asm volatile("griddepcontrol.launch_dependents;");
      asm volatile("griddepcontrol.wait;" ::: "memory");
      const float before = *count;
      for (const long long start = clock64(); clock64() - start < 20000;) {}
      *count = before + 1;
    })",
                                           "step");
  const Tensor count = filled({}, 0);
  const OwnedStream stream(device);
  const auto steps = [&] {
    void* data = count.data();
    void* parameter = &data;
    for (int step = 0; step < 50; ++step)
      module->launch({.dependent = true}, &parameter, stream, {});
  };
  steps();
  Graph(device, stream, steps).launch(stream);
  device.synchronize();
  CHECK(valuesOf(count) == Values{100});
}
