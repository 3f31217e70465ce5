#pragma once

#include <atomic>
#include <mutex>
#include <utility>

#include "sinter/dsl/access.hpp"
#include "sinter/exec/dry_run.hpp"
#include "sinter/exec/executable.hpp"
#include "sinter/exec/frame.hpp"
#include "sinter/exec/variant_cache.hpp"
#include "sinter/runtime/scope.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"

namespace sinter {
namespace detail {

/// What the copies of an Executable share.
class Executor {
 public:
  Executor(const Fusion& fusion, Device device, CompileOptions options)
      : fusion_(fusion.clone()),
        interface_(Access::graph(fusion_)),
        options_(std::move(options)),
        device_(device),
        target_(device.target()) {}

  std::vector<Tensor> call(ListRef<Argument> arguments, Stream stream, Location where);
  void runInto(ListRef<Argument> arguments, ListRef<Tensor> outputs, Stream stream, Location where);

  Statistics statistics() const {
    return {modules_.compilations(), 0, variants_.launches(), planned_};
  }
  Device device() const { return device_; }

 private:
  /// The variant for the bound arguments, with the frame's slots filled and all limits checked.
  std::shared_ptr<const Variant> prepare(Frame& frame, bool outputsGiven, Location where);
  std::shared_ptr<const Variant> build(Frame& frame, Location where);
  void launch(const Variant& variant, Frame& frame, Stream stream);

  VariantCache variants_;
  Fusion fusion_;
  Interface interface_;
  CompileOptions options_;
  Device device_;
  Target target_;
  std::mutex building_;
  ModuleCache modules_;
  std::atomic<std::int64_t> planned_ = 0;
};

SINTER_DECL std::shared_ptr<const Variant> Executor::build(Frame& frame, Location where) {
  const std::lock_guard lock(building_);
  // Another thread may have built it while this one waited.
  if (auto built = variants_.find(frame.bound, frame.form, frame.slots)) return built;

  const PlannedCall planned =
      planCall(fusion_, interface_, frame.bound, frame.form, target_, options_, where);
  auto variant = std::make_shared<Variant>(planned, frame.form, length(frame.bound));
  invariant(variant->serves(frame.bound, frame.form, frame.slots),
            "a program does not serve the call that it is for");
  if (dumping(Dump::Plan)) {
    dump(Dump::Plan, device_.name(), toString(describePlan(planned, *variant, frame.slots)));
  }
  variant->checkLimits(frame.slots, target_, where);  // Spares compiling what cannot run.
  modules_.load(device_, planned.sources, variant->launches);
  variants_.add(variant);
  ++planned_;
  return variant;
}

SINTER_DECL std::shared_ptr<const Variant> Executor::prepare(Frame& frame, bool outputsGiven,
                                                             Location where) {
  frame.form.outputsGiven = outputsGiven;
  if (outputsGiven || interface_.updates) {
    frame.sweep.run(interface_, frame.bound, frame.form.overlaps, where);
  }
  std::shared_ptr<const Variant> variant = variants_.find(frame.bound, frame.form, frame.slots);
  if (!variant) variant = build(frame, where);
  variant->checkLimits(frame.slots, target_, where);
  checkResidency(*variant, frame.slots, where);
  return variant;
}

SINTER_DECL void Executor::launch(const Variant& variant, Frame& frame, Stream stream) {
  if (variant.launches.empty()) return;
  launchKernels(variant, interface_, frame, device_, stream);
  variants_.countLaunches(length(variant.launches));
}

SINTER_DECL std::vector<Tensor> Executor::call(ListRef<Argument> arguments, Stream stream,
                                               Location where) {
  const FrameLease lease;
  Frame& frame = *lease;
  bindInputs(interface_, arguments, device_, frame.bound, where);
  const std::shared_ptr<const Variant> variant = prepare(frame, false, where);

  const StreamScope scope(device_, stream);
  std::vector<Tensor> results;
  results.reserve(variant->outputs.size());  // The bindings point into it.
  for (const Variant::Output& output : variant->outputs) {
    const TensorSpec spec = output.spec(frame.slots);
    results.push_back(output.viewOf < 0
                          ? Tensor::empty(device_, spec, stream, where)
                          : frame.bound[output.viewOf].tensor->asStrided(
                                spec.sizes, spec.strides, frame.slots[output.offset], where));
    const Tensor& made = results.back();
    frame.bound.push_back({&specOf(made), reinterpret_cast<std::intptr_t>(made.data()), &made});
  }
  launch(*variant, frame, stream);
  return results;
}

SINTER_DECL void Executor::runInto(ListRef<Argument> arguments, ListRef<Tensor> outputs,
                                   Stream stream, Location where) {
  const FrameLease lease;
  Frame& frame = *lease;
  bindInputs(interface_, arguments, device_, frame.bound, where);
  bindOutputs(interface_, outputs, device_, frame.bound, where);
  launch(*prepare(frame, true, where), frame, stream);
}

}  // namespace detail

SINTER_DECL Executable::Executable(std::shared_ptr<detail::Executor> executor)
    : executor_(std::move(executor)) {}

SINTER_DECL detail::Executor& Executable::executor(Location where) const {
  if (!executor_) {
    detail::fail<ArgumentError>(where, "this Executable has been moved from",
                                "copy it instead: a copy is only a handle");
  }
  return *executor_;
}

SINTER_DECL std::vector<Tensor> Executable::operator()(ListRef<Argument> arguments, Stream stream,
                                                       Location where) const {
  return executor(where).call(arguments, stream, where);
}

SINTER_DECL void Executable::runInto(ListRef<Argument> arguments, ListRef<Tensor> outputs,
                                     Stream stream, Location where) const {
  executor(where).runInto(arguments, outputs, stream, where);
}

SINTER_DECL Statistics Executable::statistics() const { return executor().statistics(); }

SINTER_DECL Device Executable::device() const { return executor().device(); }

SINTER_DECL Executable compile(const Fusion& fusion, Device device, const CompileOptions& options,
                               Location where) {
  detail::checkCompilable(fusion, options, where);
  return Executable(std::make_shared<detail::Executor>(fusion, device, options));
}

}  // namespace sinter
