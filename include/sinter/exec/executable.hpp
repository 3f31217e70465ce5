#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sinter/exec/bound_call.hpp"
#include "sinter/exec/options.hpp"
#include "sinter/exec/profile.hpp"

namespace sinter {

namespace detail {
class Executor;
struct ExecutableAccess;
}  // namespace detail

struct Statistics {
  std::int64_t compilations = 0;   // of distinct kernels
  std::int64_t diskCacheHits = 0;  // kernels that were read instead of compiled
  std::int64_t launches = 0;
  std::int64_t variants = 0;  // the times that a call had to be planned
};

/// A compiled fusion. It takes any sizes, strides and alignment that the fusion's inputs allow, and
/// compiles a variant only for a class of arguments that it has not met. A copy is another handle.
///
/// Calls are asynchronous, are safe from many threads, and can be captured in a CUDA graph. One
/// whose arguments do not fit throws ArgumentError before anything is launched.
class Executable {
 public:
  /// Allocates the outputs. One that is only a view of an input shares its memory.
  std::vector<Tensor> operator()(ListRef<Argument> arguments, Stream stream = {},
                                 Location where = Location::current()) const;

  /// Writes into `outputs`, which may have any strides, and may overlap inputs that are not
  /// updated: every read sees the old contents. Once warm, it allocates nothing.
  void runInto(ListRef<Argument> arguments, ListRef<Tensor> outputs, Stream stream = {},
               Location where = Location::current()) const;

  /// Does now all that such a runInto does before it launches, compiling included.
  BoundCall bind(ListRef<Argument> arguments, ListRef<Tensor> outputs,
                 Location where = Location::current()) const;

  /// Makes one allocating call, waits for it, and says what each kernel cost.
  Profile profile(ListRef<Argument> arguments, Stream stream = {},
                  Location where = Location::current()) const;

  /// Writes the variants that it holds, with their cubins, for loadExecutable.
  void save(const std::string& path, Location where = Location::current()) const;

  Statistics statistics() const;
  Device device() const;

 private:
  friend struct detail::ExecutableAccess;
  explicit Executable(std::shared_ptr<detail::Executor> executor);
  detail::Executor& executor(Location where = {}) const;

  std::shared_ptr<detail::Executor> executor_;
};

/// A fusion that any scheduling call has changed becomes one kernel, exactly as scheduled: an
/// illegal schedule is a ScheduleError here, and arguments that break its vector width or a launch
/// limit get an ArgumentError. Any other fusion is segmented and scheduled automatically. Kernels
/// are built by the first call that needs them. Later changes to the fusion have no effect.
Executable compile(const Fusion& fusion, Device device, const CompileOptions& options = {},
                   Location where = Location::current());

}  // namespace sinter
