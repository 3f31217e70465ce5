// Planning with Tuning::On. This header is heavy: include it from .ipp files only.
#pragma once

#include <functional>

#include "sinter/exec/tuned_program.hpp"

namespace sinter::detail {

/// What measuring needs, and what it leaves.
struct Tuner {
  Device device;
  Stream stream;  // of the call
  KernelBuilder& builder;
  /// Hold these until the winners are loaded, and the builder makes none of them again.
  tuning::Images images = {};
  TuningReport report = {};
};

/// Throws ArgumentError for a limit that makes no sense.
void checkTuningOptions(const TuningOptions& options, Location where);

/// planCall, but if tuning is on, with each kernel's stored winner. A kernel without one is tuned
/// if there is a tuner.
PlannedCall planTunedCall(const Fusion& fusion, const Interface& interface, const Bindings& bound,
                          const CallForm& form, const Target& target, const CompileOptions& options,
                          Location where, Tuner* tuner = nullptr);

/// The same for any `plan`, which is called under one Trial after another.
PlannedCall tuneCall(const CallToTune& call, const std::function<PlannedCall()>& plan,
                     const CompileOptions& options, Tuner* tuner);

}  // namespace sinter::detail
