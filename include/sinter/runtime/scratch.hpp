#pragma once

#include <cstddef>

#include "sinter/runtime/scope.hpp"

namespace sinter::detail {

struct Workspace;

/// Memory for the kernels of one call. It belongs to one stream, or to one stream of one capture,
/// and other threads cannot have it until this object ends: queue every kernel before then.
/// A call takes one Scratch at a time. Asking for no bytes costs nothing.
class Scratch {
 public:
  Scratch(Device device, Stream stream, std::size_t bytes, std::size_t zeroedBytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  /// It spans the call.
  StreamScope& scope() { return scope_; }

  // Both are aligned to 256 bytes, and null if no bytes were asked for.

  std::byte* work = nullptr;
  /// Zero when the call's first kernel starts. Its kernels must leave it so, unless an exception
  /// ends the call.
  std::byte* zeroed = nullptr;

 private:
  StreamScope scope_;
  Workspace* workspace_ = nullptr;
  int exceptions_ = 0;
};

}  // namespace sinter::detail
