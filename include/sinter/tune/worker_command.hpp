// How a worker is started.
//
// Building sinter again would take a minute, and its headers may be gone, so the worker runs the
// code that this process has. It is this process's program, started afresh with a small loader
// preloaded. The loader opens the library that holds sinter, if one does, and enters the worker
// before the program's constructors and its main. It never returns to them.
#pragma once

#include <optional>
#include <string>

#include "sinter/runtime/device.hpp"
#include "sinter/tune/child.hpp"

namespace sinter::detail::tuning {

/// Serves requests, and returns an exit status.
using WorkerMain = int (*)();

/// Set in a worker's environment.
inline constexpr const char* workerMark = "SINTER_IS_WORKER";

/// The CUDA_VISIBLE_DEVICES under which GPU 0 is the GPU `ordinal` of a process that has `parents`.
std::string visibleDevice(const std::optional<std::string>& parents, int ordinal);

/// Starts what SINTER_WORKER names, or else `entry`. Throws Error, saying why, if it can do
/// neither.
Command workerCommand(Device device, WorkerMain entry);

}  // namespace sinter::detail::tuning
