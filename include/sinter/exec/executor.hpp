// This header is heavy: include it from .ipp files only.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "sinter/exec/executable.hpp"
#include "sinter/exec/frame.hpp"
#include "sinter/exec/saved_executable.hpp"
#include "sinter/exec/variant_cache.hpp"

namespace sinter::detail {

/// What the copies of an Executable share.
class Executor {
 public:
  Executor(const Fusion& fusion, Device device, CompileOptions options);
  Executor(Saved<Variant> saved, Device device);

  /// The variant for the bound arguments, with the frame's slots filled and all limits checked.
  std::shared_ptr<const Variant> prepare(Frame& frame, bool outputsGiven, Stream stream,
                                         Location where);
  /// Makes the outputs of a prepared call, and binds them.
  std::vector<Tensor> allocateOutputs(const Variant& variant, Frame& frame, Stream stream,
                                      Location where) const;
  void launch(const Variant& variant, Frame& frame, Stream stream);
  void save(const std::string& path, Location where);

  Statistics statistics() const;
  Device device() const { return device_; }
  const Interface& interface() const { return interface_; }
  /// For profilers.
  const std::string& label() const { return label_; }

 private:
  std::shared_ptr<const Variant> build(Frame& frame, Stream stream, Location where);
  std::shared_ptr<const Variant> findSaved(Frame& frame, Location where) const;

  VariantCache variants_;
  std::optional<Fusion> fusion_;  // none if it was loaded
  Interface interface_;
  CompileOptions options_;
  Device device_;
  Target target_;
  std::string label_;
  KernelBuilder builder_;
  Saved<const Variant> loaded_;
  std::mutex building_;
  ModuleCache modules_;
  std::atomic<std::int64_t> planned_ = 0;
};

struct ExecutableAccess {
  static Executable make(std::shared_ptr<Executor> executor) {
    return Executable(std::move(executor));
  }
};

}  // namespace sinter::detail
