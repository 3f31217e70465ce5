#pragma once

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "sinter/exec/tuned_program.hpp"
#include "sinter/kernel/hardware.hpp"
#include "sinter/runtime/gpu.hpp"
#include "sinter/support/integers.hpp"
#include "sinter/support/stable_order.hpp"

namespace sinter::detail {
namespace tuned_workloads {

using tuning::Dummy;

/// What another order of summation, or of rounding to `type`, may change a value by. Narrow types
/// are summed in Float32 and rounded once, so two steps cover them.
SINTER_DECL double toleranceOf(DataType type) {
  if (!isFloating(type)) return 0;
  if (type == DataType::Float64) return 0x1p-36;
  return type == DataType::Float32 ? 0x1p-12 : std::ldexp(2.0, -info(type).fractionBits);
}

/// For each tensor, that of the coarsest rounding on the way to it.
SINTER_DECL std::unordered_map<TensorId, double> tolerancesIn(const Graph& graph) {
  std::unordered_map<TensorId, double> all;
  for (const TensorId tensor : graph.liveTensors()) {
    if (graph.isInput(tensor)) continue;
    double tolerance = toleranceOf(graph[tensor].dtype);
    const bool isTemplate = graph[graph[tensor].definition].kind == OpKind::Template;
    for (const TensorId producer : graph.producers(tensor)) {
      tolerance = std::max(tolerance, all[producer]);
      const DataType type = graph[producer].dtype;
      if (!isTemplate || !isFloating(type) || type == DataType::Float64) continue;
      // Tensor cores round to TF32, which is as coarse as Float16, or to their operands' type.
      const bool fine = type == DataType::Float32 || type == DataType::Float16;
      tolerance = std::max(tolerance, toleranceOf(fine ? DataType::Float16 : DataType::BFloat16));
    }
    all[tensor] = tolerance;
  }
  return all;
}

/// Bytes from a tensor's first element.
SINTER_DECL OffsetRange spanOf(const TensorSpec& spec) {
  const OffsetRange range = offsetRange(spec.sizes, spec.strides);
  return {range.begin * sizeOf(spec.dtype), range.end * sizeOf(spec.dtype)};
}

/// Returns where in the workload `address` lies, if [begin, end) is added to it with its alignment.
SINTER_DECL std::int64_t append(tuning::Workload& workload, std::int64_t address,
                                OffsetRange span) {
  const std::int64_t begin = address + span.begin;
  const std::int64_t start = workload.bytes + (begin & (workAlignment - 1));
  workload.bytes = dividedUp(start + span.size(), workAlignment) * workAlignment;
  return start - span.begin;
}

/// Tensors whose memory overlaps overlap in the same way in the workload.
SINTER_DECL void place(const Bindings& bound, tuning::Workload& workload) {
  std::vector<int> real;
  for (int argument = 0; argument < length(bound); ++argument) {
    const Binding& binding = bound[argument];
    if (binding.tensor != nullptr) {
      real.push_back(argument);
    } else if (binding.spec != nullptr) {
      workload.arguments[argument].value = append(workload, binding.bits, spanOf(*binding.spec));
    }
  }
  const auto rangeOf = [&](int argument) {
    const OffsetRange span = spanOf(*bound[argument].spec);
    return OffsetRange{bound[argument].bits + span.begin, bound[argument].bits + span.end};
  };
  stableSort(real, {}, [&](int argument) { return rangeOf(argument).begin; });
  for (std::size_t first = 0, next = 0; first < real.size(); first = next) {
    OffsetRange shared = rangeOf(real[next++]);
    bool written = workload.arguments[real[first]].role != Dummy::Role::Read;
    for (; next < real.size() && rangeOf(real[next]).begin < shared.end; ++next) {
      shared.end = std::max(shared.end, rangeOf(real[next]).end);
      written = written || workload.arguments[real[next]].role != Dummy::Role::Read;
    }
    const std::int64_t shift = append(workload, 0, shared);
    for (std::size_t member = first; member < next; ++member) {
      Dummy& dummy = workload.arguments[real[member]];
      dummy.value = bound[real[member]].bits + shift;
      if (written && dummy.role == Dummy::Role::Read) dummy.tolerance.reset();
    }
  }
}

/// Under capture it cannot wait, and the memory is read as it stands.
SINTER_DECL void awaitStream(Device device, Stream stream) {
  if (device.isEmulator()) return;
  const StreamScope scope(device, stream);
  const cuda::RelaxedCapture relaxed;
  if (scope.capture() != nullptr || (scope.onDefaultStream() && !defaultStreamUsable())) return;
  cuda::check(cuda::driver().streamSynchronize(stream.handle()), "wait for the stream");
}

SINTER_DECL std::string contentsOf(const Tensor& tensor, Location where) {
  const ByteRange range = byteRange(tensor);
  std::string bytes(range.bytes, '\0');
  if (!bytes.empty()) copyToHost(tensor.device(), bytes.data(), range.begin, range.bytes, where);
  return bytes;
}

SINTER_DECL std::vector<Dummy> dummiesFor(const CallToTune& call) {
  std::unordered_map<TensorId, double> tolerances = tolerancesIn(call.graph);
  std::vector<Dummy> dummies(call.interface.ports.size());
  for (int argument = 0; argument < length(dummies); ++argument) {
    const Port& port = call.interface.ports[argument];
    const int output = argument - call.interface.inputCount;
    Dummy& dummy = dummies[argument];
    if (!port.isTensor) {
      dummy.value = call.bound[argument].bits;
      continue;
    }
    dummy = {output < 0 ? Dummy::Role::Read : Dummy::Role::Written, port.title};
    TensorId value = output < 0 ? TensorId() : call.graph.outputs[output];
    for (const Update& update : call.graph.updates) {
      if (output >= 0 || update.input != call.graph.inputs[argument].tensor) continue;
      dummy.role = Dummy::Role::Updated;
      value = update.value;
    }
    const bool exact = !value || !isFloating(port.dtype);
    dummy.tolerance = exact ? 0 : std::max(tolerances[value], toleranceOf(port.dtype));
    if (argument >= length(call.bound)) continue;
    const Binding& binding = call.bound[argument];
    dummy.spec = *binding.spec;
    if (output < 0 && binding.tensor != nullptr && !isFloating(port.dtype)) {
      dummy.contents = contentsOf(*binding.tensor, call.where);
    }
  }
  return dummies;
}

}  // namespace tuned_workloads

SINTER_DECL tuning::Workload workloadOf(const CallToTune& call, const PlannedCall& planned,
                                        Device device, Stream stream) {
  using namespace tuned_workloads;
  awaitStream(device, stream);
  tuning::Workload workload = {dummiesFor(call)};
  workload.drawsPower = std::ranges::any_of(planned.sources, [](const std::string& source) {
    return source.find("mma.") != std::string::npos || source.find("wgmma") != std::string::npos;
  });
  place(call.bound, workload);
  Slots slots;
  const std::shared_ptr<const Variant> variant =
      makeVariant(planned, call.interface, call.bound, call.form, slots);
  for (std::size_t place = 0; place < variant->outputs.size(); ++place) {
    const Variant::Output& output = variant->outputs[place];
    Dummy& dummy = workload.arguments[call.interface.inputCount + place];
    dummy.spec = output.spec(slots);
    if (output.viewOf < 0) {
      dummy.value = append(workload, 0, spanOf(dummy.spec));
      continue;
    }
    dummy.role = Dummy::Role::View;
    dummy.tolerance.reset();
    dummy.value =
        workload.arguments[output.viewOf].value + slots[output.offset] * sizeOf(output.dtype);
  }
  return workload;
}

}  // namespace sinter::detail
