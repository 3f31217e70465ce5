#pragma once

#include <utility>

#include "sinter/cuda/nvrtc.hpp"
#include "sinter/cuda/nvtx.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/exec/dry_run.hpp"
#include "sinter/exec/executor.hpp"
#include "sinter/exec/tuned_planning.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace executors {

SINTER_DECL std::string labelOf(const Interface& interface) {
  constexpr int mostNames = 4;
  std::vector<std::string> names;
  for (const Port& port : interface.ports) {
    if (port.written && length(names) <= mostNames) {
      names.push_back(length(names) < mostNames ? port.name : "...");
    }
  }
  return "sinter: " + join(names, ", ");
}

}  // namespace executors

SINTER_DECL Executor::Executor(const Fusion& fusion, Device device, CompileOptions options)
    : fusion_(fusion.clone()),
      interface_(Access::graph(*fusion_)),
      options_(std::move(options)),
      device_(device),
      target_(device.target()),
      label_(executors::labelOf(interface_)),
      builder_(device, DiskCache::configured(options_.cacheDirectory)) {}

SINTER_DECL Executor::Executor(Saved<Variant> saved, Device device)
    : interface_(saved.interface),
      device_(device),
      target_(device.target()),
      label_(executors::labelOf(interface_)),
      builder_(device, device.isEmulator() ? DiskCache::configured({}) : DiskCache()),
      loaded_{saved.target, saved.nvrtcRelease, std::move(saved.interface), {}} {
  for (Saved<Variant>::Entry& entry : saved.entries) {
    std::vector<std::string> sources;
    for (const auto& cubin : entry.cubins) sources.push_back(cubin->source);
    modules_.load(device_, sources, entry.variant->launches, [&](std::size_t place) {
      const std::shared_ptr<const KernelImage>& cubin = entry.cubins[place];
      return device.isEmulator() ? builder_.build(cubin->source, cubin->entry) : cubin;
    });
    loaded_.entries.push_back({std::move(entry.variant), std::move(entry.cubins)});
  }
}

SINTER_DECL std::shared_ptr<const Variant> Executor::findSaved(Frame& frame, Location where) const {
  constexpr int mostListed = 8;
  std::string listed;
  for (int place = 0; place < length(loaded_.entries); ++place) {
    const std::shared_ptr<const Variant>& variant = loaded_.entries[place].variant;
    if (variant->serves(frame.bound, frame.form, frame.slots)) return variant;
    if (place < mostListed) listed += "\n  note: one was planned for " + variant->plannedFor;
  }
  fail<ArgumentError>(
      where,
      concat("none of the loaded executable's ", loaded_.entries.size(), " variants serves ",
             describeCall(interface_, frame.bound, frame.form), listed),
      "check the arguments, or save the executable with such a call among its calls");
}

SINTER_DECL std::shared_ptr<const Variant> Executor::build(Frame& frame, Stream stream,
                                                           Location where) {
  const std::lock_guard lock(building_);
  // Another thread may have built it while this one waited.
  if (auto built = variants_.find(frame.bound, frame.form, frame.slots)) return built;
  if (!fusion_) {
    std::shared_ptr<const Variant> saved = findSaved(frame, where);
    variants_.add(saved);
    return saved;
  }

  const cuda::NvtxRange range("sinter: plan and compile");
  Tuner tuner = {device_, stream, builder_};
  const PlannedCall planned = planTunedCall(*fusion_, interface_, frame.bound, frame.form, target_,
                                            options_, where, &tuner);
  std::shared_ptr<Variant> variant =
      makeVariant(planned, interface_, frame.bound, frame.form, frame.slots);
  if (dumping(Dump::Plan)) {
    dump(Dump::Plan, device_.name(), toString(describePlan(planned, *variant, frame.slots)));
  }
  variant->checkLimits(frame.slots, target_, where);  // Spares compiling what cannot run.
  modules_.load(device_, planned.sources, variant->launches, [&](std::size_t place) {
    const Variant::Launch& launch = variant->launches[place];
    return builder_.build(planned.sources[place], launch.entry, launch.customAt);
  });
  variants_.add(variant);
  ++planned_;
  return variant;
}

SINTER_DECL std::shared_ptr<const Variant> Executor::prepare(Frame& frame, bool outputsGiven,
                                                             Stream stream, Location where) {
  frame.form.outputsGiven = outputsGiven;
  frame.form.overlaps.clear();
  if (outputsGiven || interface_.updates) {
    frame.sweep.run(interface_, frame.bound, frame.form.overlaps, where);
  }
  std::shared_ptr<const Variant> variant = variants_.find(frame.bound, frame.form, frame.slots);
  if (!variant) variant = build(frame, stream, where);
  variant->checkLimits(frame.slots, target_, where);
  checkResidency(*variant, frame.slots, where);
  return variant;
}

SINTER_DECL std::vector<Tensor> Executor::allocateOutputs(const Variant& variant, Frame& frame,
                                                          Stream stream, Location where) const {
  std::vector<Tensor> results;
  results.reserve(variant.outputs.size());  // The bindings point into it.
  for (const Variant::Output& output : variant.outputs) {
    const TensorSpec spec = output.spec(frame.slots);
    results.push_back(output.viewOf < 0
                          ? Tensor::empty(device_, spec, stream, where)
                          : frame.bound[output.viewOf].tensor->asStrided(
                                spec.sizes, spec.strides, frame.slots[output.offset], where));
    frame.bound.push_back(bindingOf(results.back()));
  }
  return results;
}

SINTER_DECL void Executor::launch(const Variant& variant, Frame& frame, Stream stream) {
  if (variant.launches.empty()) return;
  launchKernels(variant, interface_, frame, device_, stream);
  variants_.countLaunches(length(variant.launches));
}

SINTER_DECL void Executor::save(const std::string& path, Location where) {
  if (!fusion_) return writeSaved(path, loaded_, where);
  std::unique_lock lock(building_);
  const std::vector<std::shared_ptr<const Variant>> variants = variants_.all();
  lock.unlock();
  if (variants.empty()) {
    fail<ArgumentError>(where,
                        "the executable has no variant to save, since it has not been called",
                        "call it first with each kind of arguments, or use compileToFile");
  }
  Saved<const Variant> saved = {target_, cuda::nvrtcRelease(), interface_, {}};
  KernelBuilder forGpu(target_.computeCapability, DiskCache::configured(options_.cacheDirectory));
  for (const std::shared_ptr<const Variant>& variant : variants) {
    saved.entries.push_back({variant, {}});
    for (const Variant::Launch& launch : variant->launches) {
      const std::shared_ptr<const KernelImage>& image = launch.module->image();
      saved.entries.back().cubins.push_back(
          device_.isEmulator() ? forGpu.build(image->source, image->entry, launch.customAt)
                               : image);
    }
  }
  writeSaved(path, saved, where);
}

SINTER_DECL Statistics Executor::statistics() const {
  return {builder_.compilations(), builder_.diskCacheHits(), variants_.launches(), planned_};
}

}  // namespace sinter::detail
