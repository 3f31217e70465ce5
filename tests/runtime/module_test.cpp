#include <algorithm>
#include <future>
#include <optional>
#include <set>
#include <stdexcept>

#include "sinter/cuda/nvrtc.hpp"
#include "sinter/runtime/scratch.hpp"
#include "sinter/support/error.hpp"
#include "support/streams.hpp"

namespace sinter::test::modules {

using detail::LaunchConfig;
using detail::Module;

constexpr const char* addSource = R"(
  extern "C" __global__ void add(const float* in, float* out, float amount) {
    out[threadIdx.x] = in[threadIdx.x] + amount;
  })";
constexpr int width = 64;

/// out = in + amount, on `width` floats.
void add(const Module& module, void* in, void* out, float amount, Stream stream) {
  std::array<void*, 3> arguments = {&in, &out, &amount};
  constexpr std::size_t bytes = width * sizeof(float);
  module.launch({.block = {width, 1, 1}}, arguments.data(), stream,
                {{{"in", in, bytes, false}, {"out", out, bytes, true}}, {}});
}

const Module& adder() {
  static const auto module = Module::load(Device::preferred(), addSource, "add");
  return *module;
}

/// Returns in + 3 as the executor would: in three kernels, through both kinds of scratch.
Tensor addThree(const Tensor& in, Stream stream, const Module& module = adder(),
                std::size_t workBytes = 256) {
  const detail::StreamScope scope(in.device(), stream);
  Tensor out = Tensor::empty(in.device(), in.spec(), stream);
  const detail::Scratch scratch(in.device(), stream, workBytes, 256);
  add(module, scratch.zeroed, out.data(), 0, stream);
  add(module, in.data(), scratch.work, 1, stream);
  add(module, scratch.work, out.data(), 2, stream);
  detail::noteUse(in, stream, false);
  detail::noteUse(out, stream, true);
  return out;
}

Tensor filled(float value) {
  return Tensor::fromHost(Device::preferred(), DataType::Float32, {width},
                          std::vector(width, value));
}

bool holds(const Tensor& tensor, float value) {
  const std::vector<float> values = tensor.toHost<float>();
  return std::ranges::all_of(values, [&](float found) { return found == value; });
}

/// Runs a kernel whose one parameter is an array of `count` ints, and returns that.
std::vector<int> resultOf(const Module& module, const LaunchConfig& launch, std::int64_t count) {
  const Tensor out = Tensor::zeros(Device::preferred(), DataType::Int32, {count});
  void* data = out.data();
  std::array<void*, 1> arguments = {&data};
  module.launch(launch, arguments.data(), {}, {});
  return out.toHost<int>();
}

TEST_CASE("NVRTC makes cubins without a GPU, and its errors carry the log") {
  for (const int capability : {80, 90}) {
    CHECK(detail::cuda::compileCubin(addSource, capability).starts_with("\177ELF"));
  }
  CHECK(detail::cuda::compileOptions(90).front() == "--gpu-architecture=sm_90a");
  CHECK_THAT(messageOf<CompileError>([] { detail::cuda::compileCubin("int x = mystery;", 80); }),
             has("\"mystery\" is undefined"));
  CHECK_THAT(messageOf<CompileError>([] { detail::cuda::compileCubin(addSource, 20); }),
             has("cannot compile for sm_20"));
}

TEST_CASE("a module runs, also on threads that have made no CUDA call") {
  CHECK(holds(addThree(filled(1), {}), 4));
  const OwnedStream shared(Device::preferred());
  const Stream stream = GENERATE(true, false) ? Stream(shared) : Stream();
  std::vector<std::future<bool>> threads(8);
  for (std::size_t index = 0; index < threads.size(); ++index) {
    threads[index] = std::async(std::launch::async, [stream, value = static_cast<float>(index)] {
      Tensor tensor = filled(value);
      for (int step = 0; step < 20; ++step) tensor = addThree(tensor, stream);
      return holds(tensor, value + 60);
    });
  }
  for (std::future<bool>& thread : threads) CHECK(thread.get());
}

TEST_CASE("a missing entry point is a CompileError") {
  CHECK_THROWS_AS(Module::load(Device::preferred(), addSource, "other"), CompileError);
}

TEST_CASE("zeroed scratch is zero when new, when grown and after a failure") {
  const Device device = Device::preferred();
  const OwnedStream stream(device);
  const auto startsZero = [&](std::int64_t floats) {
    const Tensor out = filled(9);
    {
      const detail::Scratch scratch(device, stream, 1, floats * sizeof(float));
      CHECK(reinterpret_cast<std::uintptr_t>(scratch.work) % 256 == 0);
      CHECK(reinterpret_cast<std::uintptr_t>(scratch.zeroed) % 256 == 0);
      add(adder(), scratch.zeroed + (floats - width) * sizeof(float), out.data(), 0, stream);
      detail::noteUse(out, stream, true);
    }
    return holds(out, 0);
  };
  CHECK(startsZero(width));
  CHECK(startsZero(100000));
  const Tensor ones = filled(1);
  const auto failMidway = [&] {
    const detail::Scratch scratch(device, stream, 0, 256);
    add(adder(), ones.data(), scratch.zeroed, 0, stream);
    throw std::runtime_error("the second launch failed");
  };
  CHECK_THROWS(failMidway());
  CHECK(startsZero(width));
}

TEST_CASE("a fault is reported once, by the next wait") {
  const Device device = Device::preferred();
  const auto module = Module::load(
      device, R"(extern "C" __global__ void flag(unsigned* word) { *word = 1; })", "flag");
  const auto raise = [&] {
    void* word = detail::faultWord(device);
    std::array<void*, 1> arguments = {&word};
    module->launch({}, arguments.data(), {}, {{{"fault", word, sizeof(unsigned), true}}, {}});
  };
  raise();
  CHECK_THAT(messageOf<ArgumentError>([&] { device.synchronize(); }), has("out of range"));
  CHECK_NOTHROW(device.synchronize());
  const Tensor tensor = filled(1);
  raise();
  CHECK_THROWS_AS(tensor.toHost<float>(), ArgumentError);
  CHECK(holds(tensor, 1));
}

TEST_CASE("toHost waits for a write on a stream that is gone") {
  const Device device = Device::preferred();
  const Tensor owned = filled(0);
  const Tensor borrowed = Tensor::wrap(device, owned.data(), owned.spec());
  float value = 0;
  for (const Tensor& written : {owned, borrowed}) {
    for (const Tensor& read : {owned, borrowed}) {
      {
        const OwnedStream stream(device);
        delay(device, stream);
        fill(written, ++value, stream);
      }
      CHECK(holds(read, value));
    }
  }
}

TEST_CASE("memory is not reused while another stream reads it") {
  const Device device = Device::preferred();
  const OwnedStream first(device);
  const OwnedStream second(device);
  const TensorSpec spec = {DataType::Float32, {width}};
  std::optional<Tensor> in = Tensor::empty(device, spec, first);
  fill(*in, 1, first);
  device.synchronize(first);
  const Module& module = adder();
  delay(device, second);
  const Tensor out = addThree(*in, second, module);
  in.reset();
  for (int count = 0; count < 4; ++count) fill(Tensor::empty(device, spec, first), 100, first);
  CHECK(holds(out, 4));
}

TEST_CASE("streams have their own scratch, and dead ones keep little") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  const auto workOf = [&](Stream stream) { return detail::Scratch(device, stream, 256, 0).work; };
  const OwnedStream first(device);
  const OwnedStream second(device);
  CHECK(workOf(first) == workOf(first));
  CHECK(std::set{workOf(first), workOf(second), workOf({})}.size() == 3);

  // Kept for ever, this would be 500 GiB.
  Tensor tensor = filled(0);
  for (int count = 0; count < 2000; ++count) {
    const OwnedStream stream(device);
    tensor = addThree(tensor, stream, adder(), 256 << 20);
    device.synchronize(stream);
  }
  CHECK(holds(tensor, 6000));
}

TEST_CASE("more busy streams than lanes stay correct") {
  const Device device = Device::preferred();
  const Tensor in = filled(1);
  std::vector<Tensor> results;
  for (int count = 0; count < 80; ++count) {
    const OwnedStream stream(device);
    if (count % 20 == 0) delay(device, stream);
    results.push_back(addThree(in, stream));
  }
  for (const Tensor& result : results) CHECK(holds(result, 4));
}

TEST_CASE("a capture needs no warm-up, and its graph holds only kernels and outlives the rest") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  const auto mode = GENERATE(CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                             CU_STREAM_CAPTURE_MODE_RELAXED);
  const auto flags = GENERATE(CU_STREAM_NON_BLOCKING, CU_STREAM_DEFAULT);
  CAPTURE(mode, flags);
  const OwnedStream stream(device, flags);
  const Tensor in = filled(0);
  std::vector<Tensor> dropped = {addThree(in, {})};
  Tensor out = in;
  const auto work = [&] {
    dropped.clear();
    const auto module =
        std::async(std::launch::async, Module::load, device, addSource, "add").get();
    const Tensor middle = addThree(in, stream, *module);
    out = addThree(middle, stream, *Module::load(device, addSource, "add"), 1 << 20);
  };
  const Graph graph(device, stream, work, mode);
  CHECK(graph.nodes() == 6);
  device.synchronize();  // This frees and unloads whatever the graph does not hold.

  const OwnedStream other(device);
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    const Tensor bystander = filled(50);
    fill(in, value, other);
    graph.launch(other);
    CHECK(holds(out, value + 6));
    CHECK(holds(bystander, 50));
  }
}

TEST_CASE("a graph shares no scratch with eager calls or other graphs") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  const OwnedStream stream(device);
  std::set<std::byte*> seen;
  const auto work = [&] {
    const detail::Scratch scratch(device, stream, 256, 256);
    add(adder(), scratch.zeroed, scratch.work, 0, stream);
    seen.insert({scratch.work, scratch.zeroed});
  };
  work();
  const Graph first(device, stream, work);
  const Graph second(device, stream, work);
  work();
  CHECK(seen.size() == 6);
}

TEST_CASE("a call leaves the current context as it was") {
  SKIP_WITHOUT_GPU(Device::preferred());
  const auto contextAfterACall = [] {
    holds(addThree(filled(1), {}), 4);
    CUcontext context = nullptr;
    detail::cuda::check(detail::cuda::driver().ctxGetCurrent(&context), "read the context");
    return context;
  };
  CHECK(std::async(std::launch::async, contextAfterACall).get() == nullptr);
}

TEST_CASE("a launch may use all the shared memory of a block") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  const int bytes = device.target().sharedBytesPerBlock;
  const auto module =
      Module::load(device, "constexpr int last = " + std::to_string(bytes - 1) + R"(;
    extern "C" __global__ void far(int* out) {
      extern __shared__ char shared[];
      if (threadIdx.x == 1) shared[last] = 7;
      __syncthreads();
      if (threadIdx.x == 0) *out = shared[last];
    })",
                   "far");
  const LaunchConfig launch = {.block = {2, 1, 1}, .sharedBytes = bytes};
  CHECK(module->residentBlocks(launch) == device.target().smCount);
  CHECK(resultOf(*module, launch, 1) == std::vector{7});
  CHECK(module->registers() > 0);
  CHECK(module->localBytes() == 0);
  CHECK_THAT(messageOf<DeviceError>([&] { resultOf(*module, {.sharedBytes = bytes + 1}, 1); }),
             has("cannot launch far"));
}

TEST_CASE("a cooperative launch takes as many blocks as are resident") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  const auto module = Module::load(device, R"(
    extern "C" __global__ void meet(int* arrived) {
      if (threadIdx.x == 0) {
        atomicAdd(arrived, 1);
        while (atomicAdd(arrived, 0) < gridDim.x) {}
      }
      __syncthreads();
    })",
                                   "meet");
  LaunchConfig launch = {.block = {512, 1, 1}, .cooperative = true};
  launch.grid[0] = module->residentBlocks(launch);
  CHECK(launch.grid[0] >= device.target().smCount);
  CHECK(resultOf(*module, launch, 1).front() == launch.grid[0]);
  ++launch.grid[0];
  CHECK_THROWS_AS(resultOf(*module, launch, 1), DeviceError);
}

TEST_CASE("clusters launch, beyond the portable size too") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  if (device.target().computeCapability != 90) {
    WARN("skipped: this needs sm_90");
    return;
  }
  const auto module = Module::load(device, R"(
    extern "C" __global__ void size(int* out) {
      int blocks;
      asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
      out[blockIdx.x] = blocks;
    })",
                                   "size");
  for (const int blocks : {2, 8, 16}) {
    const LaunchConfig launch = {.grid = {32, 1, 1}, .clusterSize = blocks};
    CHECK(module->residentBlocks(launch) >= blocks);
    CHECK(resultOf(*module, launch, 32) == std::vector(32, blocks));
  }
}

}  // namespace sinter::test::modules
