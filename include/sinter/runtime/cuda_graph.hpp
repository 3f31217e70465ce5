#pragma once

#include <functional>
#include <memory>

#include "sinter/runtime/device.hpp"

struct CUgraphExec_st;

namespace sinter {

/// Calls that are captured once, and then launched together at the host cost of about one. A copy
/// is another handle. A program that uses CUDA itself may capture sinter's calls in its own graphs.
class CudaGraph {
 public:
  /// Captures what `work` queues on the stream that it is handed. Nothing runs yet. Sizes,
  /// addresses and scalars are fixed now, so what varies between launches must be in tensors.
  ///
  /// The emulator has no graphs, and calls `work` in each launch. So whatever `work` refers to must
  /// outlive the graph, and its results should go to tensors that exist already, as with runInto.
  CudaGraph(Device device, std::function<void(Stream)> work, Location where = Location::current());

  /// Queues the work on `stream`, which must not be under capture itself.
  void operator()(Stream stream = {}, Location where = Location::current()) const;

 private:
  Device device_;
  std::function<void(Stream)> emulated_;
  std::shared_ptr<::CUgraphExec_st> instance_;
};

namespace detail {

// These need the GPU's context to be current.

/// One that does not wait for the default stream. Null on the emulator.
std::shared_ptr<::CUstream_st> makeStream(Device device);
std::shared_ptr<::CUgraphExec_st> captureGraph(Stream stream, const std::function<void()>& work,
                                               Location where = {});
void launchGraph(::CUgraphExec_st* instance, Stream stream, Location where = {});

}  // namespace detail
}  // namespace sinter
