#include "latency.hpp"

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <set>

#include "sinter/cuda/driver.hpp"
#include "sinter/cuda/nvrtc.hpp"
#include "sinter/emulator/host_compiler.hpp"
#include "sinter/runtime/scope.hpp"
#include "sinter/support/text.hpp"
#include "timer.hpp"
#include "workloads.hpp"

namespace benchmarks {
namespace {

using namespace sinter;
using detail::concat;

constexpr const char* biasGelu = "bias_gelu:16384x8192:bf16";

template <class Action>
double milliseconds(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

std::string line(const std::string& name, double value, const char* unit) {
  return concat(name, "\t", value, "\t", unit, "\n");
}

std::vector<Argument> zeros(Device device, const Workload& workload) {
  std::vector<Argument> arguments;
  arguments.reserve(workload.inputs.size());
  for (const TensorSpec& input : workload.inputs) {
    arguments.emplace_back(Tensor::zeros(device, input.dtype, input.sizes));
  }
  return arguments;
}

std::string firstResult() {
  const Device device = Device::cuda();
  const Workload workload = makeWorkload(biasGelu);
  const std::vector<Argument> arguments = zeros(device, workload);
  const double time = milliseconds([&] {
    const std::vector<Tensor> outputs =
        compile(workload.fusion, device, {.cacheDirectory = ""})(arguments);
    device.synchronize();
  });
  return line("first_result", time, "ms");
}

/// For a program that has a context and its own memory, and has not yet used sinter.
double millisecondsFromContext(const std::string& cache) {
  using namespace detail::cuda;
  CUcontext context = nullptr;
  check(driver().devicePrimaryCtxRetain(&context, 0), "make a context");
  check(driver().ctxSetCurrent(context), "enter a context");
  const Workload workload = makeWorkload(biasGelu);
  const std::array<TensorSpec, 3> specs = {workload.inputs[0], workload.inputs[1],
                                           workload.inputs[0]};
  const PFN_cuMemAlloc_v3020 allocate = DriverSymbol("cuMemAlloc");
  std::array<void*, 3> memory = {};
  for (std::size_t place = 0; place < specs.size(); ++place) {
    const std::int64_t bytes =
        detail::elementCount(specs[place].sizes) * sizeOf(specs[place].dtype);
    check(allocate(reinterpret_cast<CUdeviceptr*>(&memory[place]), bytes), "allocate memory");
  }
  return milliseconds([&] {
    const Device device = Device::cuda();
    const auto tensor = [&](int place) {
      return Tensor::wrap(device, memory[place], specs[place]);
    };
    compile(workload.fusion, device, {.cacheDirectory = cache})
        .runInto({tensor(0), tensor(1)}, {tensor(2)});
    device.synchronize();
  });
}

/// Another process fills the cache. It is forked before this one has used CUDA.
std::string warmCache() {
  const detail::host::TemporaryFolder folder;
  const std::string cache = folder.file("cache");
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      millisecondsFromContext(cache);
    } catch (const Error&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  if (child < 0 || ::waitpid(child, &status, 0) != child || status != 0) {
    throw Error("the process that fills the cache failed");
  }
  const double result = millisecondsFromContext(cache);
  const double pool = milliseconds([] { Tensor::empty(Device::cuda(), DataType::Float32, {1}); });
  return line("warm_cache_first_result", result, "ms") + line("first_pool_allocation", pool, "ms");
}

/// makePlan does all that a first call does, short of NVRTC and the driver.
std::string ownShare() {
  const Workload workload = makeWorkload(biasGelu);
  const double time =
      milliseconds([&] { makePlan(workload.fusion, workload.specs(), Target::h100()); });
  return line("first_result_own_share", time, "ms");
}

/// From 1 to 16,384.
std::int64_t rowCount(int step) { return 1 + step + (16384 - 100) * step * step / (99 * 99); }

std::string kernelsForRowCounts() {
  Workload workload = makeWorkload(biasGelu);
  std::set<std::string> sources;
  for (int step = 0; step < 100; ++step) {
    workload.inputs[0].sizes[0] = rowCount(step);
    const Plan plan = makePlan(workload.fusion, workload.specs(), Target::h100());
    for (const KernelPlan& kernel : plan.kernels) sources.insert(kernel.source);
  }
  return line("kernels_for_100_row_counts", static_cast<double>(sources.size()), "count");
}

std::string variantsForRowCounts() {
  const Device device = Device::cuda();
  const Workload workload = makeWorkload(biasGelu);
  const std::vector<Argument> whole = zeros(device, workload);
  const Tensor& x = *whole[0].tensor();
  const Executable executable = compile(workload.fusion, device, {.cacheDirectory = ""});
  for (int step = 0; step < 100; ++step) {
    executable({x.asStrided({rowCount(step), x.sizes()[1]}, x.strides()), whole[1]});
  }
  device.synchronize();
  const Statistics statistics = executable.statistics();
  return line("variants_for_100_row_counts", static_cast<double>(statistics.variants), "count") +
         line("compilations_for_100_row_counts", static_cast<double>(statistics.compilations),
              "count");
}

struct Contender {
  std::string name;
  std::function<void()> call;
  std::vector<double> samples = {};
};

/// They take turns, so that a drift of the host's speed hits all alike. Batches stay well short of
/// the depth of the launch queue, which would make the host wait.
std::string microsecondsPerCall(Device device, std::vector<Contender> contenders) {
  constexpr int batch = 200;
  for (int round = 0; round < 101; ++round) {
    for (Contender& contender : contenders) {
      const double time = milliseconds([&] {
        for (int count = 0; count < batch; ++count) contender.call();
      });
      contender.samples.push_back(time * 1e3 / batch);
      device.synchronize();
    }
  }
  return detail::join(contenders, "", [](const Contender& contender) {
    return line(contender.name, median(contender.samples), "us");
  });
}

std::function<void()> bareLaunch(const Gpu& gpu) {
  using namespace detail::cuda;
  const std::string cubin =
      compileCubin("extern \"C\" __global__ void idle(void*, void*, void*) {}",
                   gpu.device().target().computeCapability);
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(driver().moduleLoadData(&module, cubin.data()), "load a kernel");
  check(driver().moduleGetFunction(&function, module, "idle"), "load a kernel");
  const PFN_cuLaunchKernel_v4000 launch = DriverSymbol("cuLaunchKernel");
  return [launch, function, stream = gpu.stream().handle()] {
    void* pointer = nullptr;
    std::array<void*, 3> arguments = {&pointer, &pointer, &pointer};
    check(launch(function, 1, 1, 1, 128, 1, 1, 0, stream, arguments.data(), nullptr),
          "launch a kernel");
  };
}

std::string hostTime() {
  const Gpu& gpu = Gpu::get();
  const Device device = gpu.device();
  const detail::DeviceScope scope(device);
  const Workload workload = makeWorkload("bias_gelu:4x1024:bf16");
  const Executable executable = compile(workload.fusion, device);
  const std::vector<Argument> owned = zeros(device, workload);
  const std::vector<Tensor> outputs = executable(owned, gpu.stream());
  const auto borrow = [&](const Tensor& tensor) {
    return Tensor::wrap(device, tensor.data(), tensor.spec());
  };
  const std::vector<Argument> borrowed = {borrow(*owned[0].tensor()), borrow(*owned[1].tensor())};
  const std::vector<Tensor> borrowedOutputs = {borrow(outputs[0])};

  const BoundCall bound = executable.bind(borrowed, borrowedOutputs);
  const std::vector<const void*> addresses = {owned[0].tensor()->data(), owned[1].tensor()->data(),
                                              outputs[0].data()};
  const Stream stream = gpu.stream();
  return microsecondsPerCall(
      device,
      {{"bare_launch", bareLaunch(gpu)},
       {"bound_call", [&] { bound(stream); }},
       {"bound_call_at_addresses", [&] { bound.runAt(addresses, stream); }},
       {"run_into_borrowed", [&] { executable.runInto(borrowed, borrowedOutputs, stream); }},
       {"run_into", [&] { executable.runInto(owned, outputs, stream); }},
       {"run_into_default_stream", [&] { executable.runInto(owned, outputs); }},
       {"allocating_call", [&] { executable(owned, stream); }}});
}

/// Allocating calls of changing sizes that need a workspace, with no wait for the whole device.
std::string millionCalls() {
  const Gpu& gpu = Gpu::get();
  const Device device = gpu.device();
  const detail::DeviceScope scope(device);
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, 64});
  fusion.output(sum(x, {0}));
  fusion.output(x + 1);
  const Executable executable = compile(fusion, device);
  const Tensor memory = Tensor::zeros(device, DataType::Float32, {4096, 64});
  const PFN_cuMemGetInfo_v3020 memoryInfo = detail::cuda::DriverSymbol("cuMemGetInfo");
  const auto bytesAfter = [&](int calls) {
    for (int call = 0; call < calls; ++call) {
      executable({memory.asStrided({4096 - call % 100, 64}, {64, 1})}, gpu.stream());
    }
    device.synchronize(gpu.stream());
    std::size_t free = 0;
    std::size_t total = 0;
    detail::cuda::check(memoryInfo(&free, &total), "query the GPU");
    const struct mallinfo2 heap = ::mallinfo2();
    return std::pair(static_cast<double>(heap.uordblks + heap.hblkhd),
                     static_cast<double>(total - free));
  };
  const auto warm = bytesAfter(20'000);
  const auto later = bytesAfter(1'000'000);
  return line("million_calls_heap_growth", later.first - warm.first, "bytes") +
         line("million_calls_device_growth", later.second - warm.second, "bytes");
}

std::string chains() {
  std::string text;
  for (const int operations : {1000, 10000}) {
    Fusion fusion;
    TensorView value = fusion.input("x", DataType::Float32, {dynamic});
    for (int step = 0; step < operations; ++step) value = step % 2 == 0 ? sin(value) : value + 1;
    fusion.output(value);
    const double time = milliseconds([&] {
      value.split(0, 128).parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDx);
      propagateTransforms(value);
      inlineMost(fusion);
      makePlan(fusion, {TensorSpec{DataType::Float32, {100000}}}, Target::h100());
    });
    text += line(concat("propagate_inline_lower_", operations), time, "ms");
  }
  return text;
}

/// Each layer is ten operations, with one reduction along each axis.
std::string planning() {
  std::string text;
  for (const int operations : {500, 5000}) {
    Fusion fusion;
    TensorView value = fusion.input("x", DataType::Float32, {dynamic, 1024});
    for (int layer = 0; layer < operations / 10; ++layer) {
      const TensorView centred = value - broadcast(sum(value, {1}), {1}) * 0.001;
      value = tanh(centred + broadcast(sum(centred * centred, {0}), {0})) * 2;
    }
    fusion.output(value);
    const double time = milliseconds(
        [&] { makePlan(fusion, {TensorSpec{DataType::Float32, {4096, 1024}}}, Target::h100()); });
    text += line(concat("plan_", operations), time, "ms");
  }
  return text;
}

}  // namespace

std::string measureLatency(const std::string& group) {
  static const std::map<std::string, std::string (*)()> groups = {
      {"first_result", firstResult},
      {"warm_cache", warmCache},
      {"own_share", ownShare},
      {"kernels", kernelsForRowCounts},
      {"variants", variantsForRowCounts},
      {"host_time", hostTime},
      {"million_calls", millionCalls},
      {"chains", chains},
      {"planning", planning}};
  return groups.at(group)();
}

}  // namespace benchmarks
