#pragma once

#include "sinter/cuda/driver.hpp"
#include "sinter/runtime/cuda_graph.hpp"
#include "sinter/runtime/scope.hpp"

namespace sinter {
namespace detail {
namespace cuda_graphs {

using cuda::DriverSymbol;

/// The driver's functions that plain calls do not need.
struct Functions {
  PFN_cuStreamDestroy_v4000 destroyStream = DriverSymbol("cuStreamDestroy");
  PFN_cuStreamBeginCapture_v10010 begin = DriverSymbol("cuStreamBeginCapture");
  PFN_cuStreamEndCapture_v10000 end = DriverSymbol("cuStreamEndCapture");
  PFN_cuGraphInstantiateWithFlags_v11040 instantiate = DriverSymbol("cuGraphInstantiateWithFlags");
  PFN_cuGraphLaunch_v10000 launch = DriverSymbol("cuGraphLaunch");
  PFN_cuGraphDestroy_v10000 destroyGraph = DriverSymbol("cuGraphDestroy");
  PFN_cuGraphExecDestroy_v10000 destroyInstance = DriverSymbol("cuGraphExecDestroy");
};

SINTER_DECL const Functions& functions() {
  static const Functions all;
  return all;
}

/// Unless it is relaxed, this spoils a global capture on any thread. A forked copy makes no call.
SINTER_DECL void destroy(CUgraphExec instance) {
  if (cuda::usableDriver == nullptr) return;
  const cuda::RelaxedCapture relaxed;
  functions().destroyInstance(instance);
}

}  // namespace cuda_graphs

SINTER_DECL std::shared_ptr<::CUstream_st> makeStream(Device device) {
  if (device.isEmulator()) return nullptr;
  CUstream stream = nullptr;
  cuda::check(cuda::driver().streamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a stream");
  return {stream, cuda_graphs::functions().destroyStream};
}

SINTER_DECL std::shared_ptr<::CUgraphExec_st> captureGraph(Stream stream,
                                                           const std::function<void()>& work,
                                                           Location where) {
  const cuda_graphs::Functions& graphs = cuda_graphs::functions();
  cuda::check(graphs.begin(stream.handle(), CU_STREAM_CAPTURE_MODE_RELAXED), "begin a capture",
              where);
  CUgraph graph = nullptr;
  try {
    work();
  } catch (...) {
    const cuda::RelaxedCapture relaxed;
    if (graphs.end(stream.handle(), &graph) == CUDA_SUCCESS) graphs.destroyGraph(graph);
    throw;
  }
  const cuda::RelaxedCapture relaxed;
  cuda::check(graphs.end(stream.handle(), &graph), "end a capture", where);
  CUgraphExec instance = nullptr;
  const CUresult status = graphs.instantiate(&instance, graph, 0);
  graphs.destroyGraph(graph);
  cuda::check(status, "instantiate a graph", where);
  return {instance, cuda_graphs::destroy};
}

SINTER_DECL void launchGraph(::CUgraphExec_st* instance, Stream stream, Location where) {
  cuda::check(cuda_graphs::functions().launch(instance, stream.handle()), "launch a graph", where);
}

}  // namespace detail

SINTER_DECL CudaGraph::CudaGraph(Device device, std::function<void(Stream)> work, Location where)
    : device_(device) {
  if (!work) {
    detail::fail<ArgumentError>(where, "CudaGraph: the work is an empty function",
                                "pass one that makes calls on its stream");
  }
  if (device.isEmulator()) {
    emulated_ = std::move(work);
    return;
  }
  const detail::DeviceScope context(device);
  const std::shared_ptr<::CUstream_st> stream = detail::makeStream(device);
  instance_ = detail::captureGraph(stream.get(), [&] { work(stream.get()); }, where);
}

SINTER_DECL void CudaGraph::operator()(Stream stream, Location where) const {
  if (!emulated_ && !instance_) {
    detail::fail<ArgumentError>(where, "this CudaGraph has been moved from",
                                "launch the one that it was moved to");
  }
  if (emulated_) return emulated_(stream);
  detail::StreamScope scope(device_, stream);
  if (scope.capture() != nullptr) {
    detail::fail<ArgumentError>(where, "a graph cannot be launched on a stream under capture",
                                "make its calls on that stream instead");
  }
  // The graph may write borrowed memory, of which toHost knows nothing.
  if (!scope.onDefaultStream()) scope.noteBorrowedWrite();
  detail::launchGraph(instance_.get(), stream, where);
}

}  // namespace sinter
