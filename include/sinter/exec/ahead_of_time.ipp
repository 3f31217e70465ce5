#pragma once

#include <algorithm>
#include <utility>

#include "sinter/cuda/nvrtc.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/exec/ahead_of_time.hpp"
#include "sinter/exec/dry_run.hpp"
#include "sinter/exec/executor.hpp"
#include "sinter/exec/planning.hpp"
#include "sinter/exec/tuned_planning.hpp"
#include "sinter/support/error.hpp"

namespace sinter {
namespace detail::ahead_of_time {

/// Collects the variants that some calls need.
class Planner {
 public:
  Planner(const Fusion& fusion, const Target& target, const CompileOptions& options, Location where)
      : fusion_(fusion),
        options_(options),
        where_(where),
        saved_{target, cuda::nvrtcRelease(), Interface(Access::graph(fusion)), {}} {}

  void addCall(const std::vector<ArgumentSpec>& specs) {
    const bool outputsGiven = length(specs) > saved_.interface.inputCount &&
                              specs.size() == saved_.interface.ports.size();
    const std::vector<TensorSpec> outputs = addAlignments(specs, outputsGiven);
    if (outputs.empty()) return;
    std::vector<ArgumentSpec> asReturned = specs;
    std::vector<ArgumentSpec> rowMajor = specs;
    for (const TensorSpec& output : outputs) {
      const TensorSpec dense = {output.dtype, output.sizes};
      rowMajor.emplace_back(dense);
      asReturned.emplace_back(overlapsItself(output.sizes, output.strides) ? dense : output);
    }
    for (const auto& withOutputs : {asReturned, rowMajor}) {
      try {
        addAlignments(withOutputs, true);
      } catch (const ArgumentError&) {
        // A hand schedule may refuse outputs that the caller never meant to give.
        continue;
      }
    }
  }

  void write(const std::string& path) {
    KernelBuilder builder(saved_.target.computeCapability,
                          DiskCache::configured(options_.cacheDirectory));
    std::vector<std::pair<std::size_t, std::size_t>> jobs;
    for (std::size_t entry = 0; entry < sources_.size(); ++entry) {
      saved_.entries[entry].cubins.resize(sources_[entry].size());
      for (std::size_t place = 0; place < sources_[entry].size(); ++place)
        jobs.emplace_back(entry, place);
    }
    runSideBySide(jobs.size(), [&](std::size_t job) {
      const auto [entry, place] = jobs[job];
      const Variant::Launch& launch = saved_.entries[entry].variant->launches[place];
      saved_.entries[entry].cubins[place] =
          builder.build(sources_[entry][place], launch.entry, launch.customAt);
    });
    writeSaved(path, saved_, where_);
  }

 private:
  /// A plan may hold for just the alignment that it saw, and a spec states only the least. Returns
  /// the outputs that the call allocates.
  std::vector<TensorSpec> addAlignments(const std::vector<ArgumentSpec>& specs, bool outputsGiven) {
    Bindings bound = bindSpecs(saved_.interface, specs, where_, outputsGiven);
    std::vector<TensorSpec> outputs;
    for (const Variant::Output& output : add(bound, {outputsGiven}).outputs) {
      outputs.push_back(output.spec(slots_));
    }
    for (std::int64_t least = 2; least <= largestAlignment; least *= 2) {
      for (Binding& binding : bound) {
        if (binding.spec != nullptr) binding.bits = std::max(binding.bits, least);
      }
      add(bound, {outputsGiven});
    }
    return outputs;
  }

  const Variant& add(const Bindings& bound, const CallForm& form) {
    const Variant* variant = nullptr;
    for (const auto& entry : saved_.entries) {
      if (variant == nullptr && entry.variant->serves(bound, form, slots_))
        variant = entry.variant.get();
    }
    if (variant != nullptr) {
      variant->checkLimits(slots_, saved_.target, where_);
      return *variant;
    }
    PlannedCall planned =
        planTunedCall(fusion_, saved_.interface, bound, form, saved_.target, options_, where_);
    std::shared_ptr<Variant> made = makeVariant(planned, saved_.interface, bound, form, slots_);
    made->checkLimits(slots_, saved_.target, where_);
    sources_.push_back(std::move(planned.sources));
    saved_.entries.push_back({std::move(made), {}});
    return *saved_.entries.back().variant;
  }

  const Fusion& fusion_;
  const CompileOptions& options_;
  Location where_;
  Saved<const Variant> saved_;
  std::vector<std::vector<std::string>> sources_;  // by entry
  Slots slots_;
};

}  // namespace detail::ahead_of_time

SINTER_DECL void compileToFile(const std::string& path, const Fusion& fusion,
                               const std::vector<std::vector<ArgumentSpec>>& calls,
                               const Target& target, const CompileOptions& options,
                               Location where) {
  detail::checkTarget(target, where);
  detail::checkCompilable(fusion, options, where);
  if (calls.empty()) {
    detail::fail<ArgumentError>(where, "compileToFile: the list of calls is empty",
                                "list the arguments of each kind of call that the file must serve");
  }
  detail::ahead_of_time::Planner planner(fusion, target, options, where);
  for (const std::vector<ArgumentSpec>& call : calls) planner.addCall(call);
  planner.write(path);
}

SINTER_DECL Executable loadExecutable(const std::string& path, Device device, Location where) {
  return detail::ExecutableAccess::make(
      std::make_shared<detail::Executor>(detail::readSaved(path, device, where), device));
}

}  // namespace sinter
