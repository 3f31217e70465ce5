#include "latency.hpp"

#include <array>
#include <chrono>
#include <map>
#include <set>

#include "sinter/cuda/driver.hpp"
#include "sinter/cuda/nvrtc.hpp"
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
    const std::vector<Tensor> outputs = compile(workload.fusion, device)(arguments);
    device.synchronize();
  });
  return line("first_result", time, "ms");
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
  const Executable executable = compile(workload.fusion, device);
  for (int step = 0; step < 100; ++step) {
    executable({x.asStrided({rowCount(step), x.sizes()[1]}, x.strides()), whole[1]});
  }
  device.synchronize();
  const Statistics statistics = executable.statistics();
  return line("variants_for_100_row_counts", static_cast<double>(statistics.variants), "count") +
         line("compilations_for_100_row_counts", static_cast<double>(statistics.compilations),
              "count");
}

/// Batches stay well short of the depth of the launch queue, which would make the host wait.
template <class Call>
double microsecondsPerCall(const Gpu& gpu, Call call) {
  constexpr int batch = 200;
  std::vector<double> samples(41);
  for (double& sample : samples) {
    sample = milliseconds([&] {
               for (int count = 0; count < batch; ++count) call();
             }) *
             1e3 / batch;
    gpu.device().synchronize(gpu.stream());
  }
  return median(samples);
}

double bareLaunch(const Gpu& gpu) {
  using namespace detail::cuda;
  const std::string cubin =
      compileCubin("extern \"C\" __global__ void idle(void*, void*, void*) {}",
                   gpu.device().target().computeCapability);
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(driver().moduleLoadData(&module, cubin.data()), "load a kernel");
  check(driver().moduleGetFunction(&function, module, "idle"), "load a kernel");
  const PFN_cuLaunchKernel_v4000 launch = DriverSymbol("cuLaunchKernel");
  void* pointer = nullptr;
  std::array<void*, 3> arguments = {&pointer, &pointer, &pointer};
  return microsecondsPerCall(gpu, [&] {
    check(launch(function, 1, 1, 1, 128, 1, 1, 0, gpu.stream().handle(), arguments.data(), nullptr),
          "launch a kernel");
  });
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

  std::string text = line("bare_launch", bareLaunch(gpu), "us");
  const auto add = [&](const char* name, auto call) {
    text += line(name, microsecondsPerCall(gpu, call), "us");
  };
  add("run_into_borrowed", [&] { executable.runInto(borrowed, borrowedOutputs, gpu.stream()); });
  add("run_into", [&] { executable.runInto(owned, outputs, gpu.stream()); });
  add("allocating_call", [&] { executable(owned, gpu.stream()); });
  return text;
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
      {"own_share", ownShare},
      {"kernels", kernelsForRowCounts},
      {"variants", variantsForRowCounts},
      {"host_time", hostTime},
      {"chains", chains},
      {"planning", planning}};
  return groups.at(group)();
}

}  // namespace benchmarks
