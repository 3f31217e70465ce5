// The C functions that library.py calls. Each returns 0 or 1, and leaves its answer or its error
// for sinterText.
#include <cstdint>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>

#include "latency.hpp"
#include "measure.hpp"
#include "sinter/harness.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/support/text.hpp"
#include "tuning.hpp"
#include "workloads.hpp"

namespace benchmarks {
namespace {

using namespace sinter;
using detail::concat;
using detail::join;

thread_local std::string answer;

template <class Action>
int guarded(Action action) {
  try {
    answer = action();
    return 0;
  } catch (const std::exception& error) {
    answer = error.what();
    return 1;
  }
}

Target targetOf(Device device) { return device.isEmulator() ? Target::h100() : device.target(); }

std::string json(const std::vector<TensorSpec>& tensors) {
  const auto one = [](const TensorSpec& spec) {
    return concat("[\"", toString(spec.dtype), "\", ", toString(spec.sizes), ", ",
                  toString(spec.strides), "]");
  };
  return concat("[", join(tensors, ", ", one), "]");
}

/// A workload that runs on its caller's memory.
struct Session {
  std::vector<TensorSpec> inputs, outputs;
  Executable executable;
};

Tensor laidOut(const Tensor& rowMajor, const TensorSpec& dense) {
  return dense.strides.empty() ? rowMajor : rowMajor.asStrided(dense.sizes, dense.strides);
}

/// Builds the session's kernels, by a call on zeros.
void warm(const Session& session) {
  const Device device = session.executable.device();
  std::vector<Argument> inputs;
  std::vector<Tensor> outputs;
  for (const TensorSpec& spec : session.inputs) {
    inputs.emplace_back(laidOut(Tensor::zeros(device, spec.dtype, spec.sizes), spec));
  }
  for (const TensorSpec& spec : session.outputs) outputs.push_back(Tensor::empty(device, spec));
  session.executable.runInto(inputs, outputs);
  device.synchronize();
}

std::vector<Argument> smallInputs(const Workload& workload, Device device) {
  std::vector<Argument> arguments;
  for (const TensorSpec& input : workload.inputs) {
    if (input.dtype != DataType::Int64) {
      arguments.emplace_back(
          laidOut(Tensor::randn(device, input.dtype, input.sizes, arguments.size()), input));
      continue;
    }
    std::vector<std::int64_t> labels(bytesOf({input}) / sizeOf(input.dtype));
    for (std::int64_t row = 0; row < std::ssize(labels); ++row) {
      labels[row] = row * 37 % workload.classes;
    }
    arguments.emplace_back(Tensor::fromHost(device, input.dtype, input.sizes, labels));
  }
  return arguments;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* sinterText() { return answer.c_str(); }

/// The preferred device's name. It fails once a fault has ruined the context.
int sinterDevice() {
  return guarded([] {
    const Device device = Device::preferred();
    device.synchronize();
    return device.name();
  });
}

/// Each input's type, sizes and strides, as JSON.
int sinterInputs(const char* row) {
  return guarded([&] { return json(makeWorkload(row).inputs); });
}

/// Each output, each kernel's scheduler, the count of floating-point operations and the traffic, as
/// JSON.
int sinterOutline(const char* row) {
  return guarded([&] {
    const Workload workload = makeWorkload(row);
    const Plan plan = makePlan(workload.fusion, workload.specs(), targetOf(Device::preferred()),
                               workload.options);
    const auto quoted = [](const KernelPlan& kernel) { return concat('"', kernel.scheduler, '"'); };
    return concat("[", json(plan.outputs), ", [", join(plan.kernels, ", ", quoted), "], ",
                  static_cast<std::int64_t>(workload.flops), ", ", trafficOf(workload, plan), "]");
  });
}

/// The plan and its code's accesses, for an H100 where there is no GPU, once NVRTC has taken it.
int sinterPlan(const char* row) {
  return guarded([&] {
    const Workload workload = makeWorkload(row);
    const Target target = targetOf(Device::preferred());
    const Inspection inspection =
        inspect(workload.fusion, workload.specs(), target, workload.options);
    const harness::Report report = harness::compilesWithNvrtc(inspection.plan, target);
    if (!report) throw std::runtime_error(report.message);
    return toString(inspection);
  });
}

int sinterValidate(const char* row) {
  return guarded([&] {
    const Workload workload = makeWorkload(row);
    const Device device = Device::preferred();
    const harness::Report report =
        harness::validate(workload.fusion, smallInputs(workload, device),
                          compile(workload.fusion, device, workload.options));
    if (!report) throw std::runtime_error(report.message);
    return "ok";
  });
}

int sinterTuning(const char* row, int inProcess) {
  return guarded([&] { return timeTuning(makeWorkload(row), inProcess != 0); });
}

int sinterCompiling() {
  return guarded([] { return timeCompiling(targetOf(Device::preferred())); });
}

/// The copy's microseconds and sinter's.
int sinterTime(const char* row) {
  return guarded([&] {
    const Times times = timeWorkload(makeWorkload(row));
    return concat(times.copy, "\t", times.sinter);
  });
}

/// A line of microseconds, parameters and a note for each.
int sinterCandidates(const char* row) {
  return guarded([&] {
    return join(timeCandidates(makeWorkload(row)), "\n", [](const CandidateTime& candidate) {
      return concat(candidate.microseconds, "\t", candidate.parameters, "\t", candidate.note);
    });
  });
}

/// A line for each.
int sinterCandidatePlans(const char* row) {
  return guarded(
      [&] { return join(listCandidates(makeWorkload(row), targetOf(Device::preferred())), "\n"); });
}

int sinterLatency(const char* group) {
  return guarded([&] { return measureLatency(group); });
}

/// With the schedulers' candidate number `candidate`, or their own choice if that is negative.
int sinterOpen(const char* row, int candidate, void** session) {
  return guarded([&] {
    const Workload workload = makeWorkload(row);
    const Device device = Device::preferred();
    std::optional<detail::Trial> trial;
    if (candidate >= 0) trial.emplace(candidate);
    Session opened{workload.inputs,
                   makePlan(workload.fusion, workload.specs(), targetOf(device)).outputs,
                   compile(workload.fusion, device, workload.options)};
    warm(opened);
    *session = new Session(std::move(opened));
    return "";
  });
}

/// `pointers` has the inputs' addresses, then the outputs'.
int sinterRun(void* session, void** pointers, ::CUstream_st* stream) {
  return guarded([&] {
    const Session& opened = *static_cast<Session*>(session);
    const Device device = opened.executable.device();
    std::vector<Argument> inputs;
    std::vector<Tensor> outputs;
    inputs.reserve(opened.inputs.size());
    outputs.reserve(opened.outputs.size());
    for (const TensorSpec& spec : opened.inputs) {
      inputs.emplace_back(Tensor::wrap(device, *pointers++, spec));
    }
    for (const TensorSpec& spec : opened.outputs) {
      outputs.push_back(Tensor::wrap(device, *pointers++, spec));
    }
    opened.executable.runInto(inputs, outputs, stream);
    return "";
  });
}

void sinterClose(void* session) { delete static_cast<Session*>(session); }

}  // extern "C"
#pragma GCC visibility pop

}  // namespace benchmarks
