// The CUDA driver, opened on first use. This header is heavy: include it from .ipp files only.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <atomic>
#include <string>
#include <string_view>

#include "sinter/support/config.hpp"
#include "sinter/support/location.hpp"

namespace sinter::detail::cuda {

/// A function of the driver as CUDA 12.0 defines it, whatever the release of the headers. Convert
/// it to the newest PFN_ type of that name whose version is at most 12000.
class DriverSymbol {
 public:
  /// Throws DeviceError if the driver lacks it.
  explicit DriverSymbol(const char* name);

  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address_);
  }

 private:
  void* address_ = nullptr;
};

struct Driver {
  int release = 0;  // of CUDA: 12.9 is 12090
  PFN_cuGetErrorName_v6000 getErrorName = DriverSymbol("cuGetErrorName");
  PFN_cuGetErrorString_v6000 getErrorString = DriverSymbol("cuGetErrorString");
  PFN_cuDeviceGet_v2000 deviceGet = DriverSymbol("cuDeviceGet");
  PFN_cuDeviceGetCount_v2000 deviceGetCount = DriverSymbol("cuDeviceGetCount");
  PFN_cuDeviceGetName_v2000 deviceGetName = DriverSymbol("cuDeviceGetName");
  PFN_cuDeviceGetAttribute_v2000 deviceGetAttribute = DriverSymbol("cuDeviceGetAttribute");
  PFN_cuDeviceTotalMem_v3020 deviceTotalMem = DriverSymbol("cuDeviceTotalMem");
  PFN_cuDevicePrimaryCtxRetain_v7000 devicePrimaryCtxRetain =
      DriverSymbol("cuDevicePrimaryCtxRetain");
  PFN_cuCtxGetCurrent_v4000 ctxGetCurrent = DriverSymbol("cuCtxGetCurrent");
  PFN_cuCtxSetCurrent_v4000 ctxSetCurrent = DriverSymbol("cuCtxSetCurrent");
  PFN_cuCtxSynchronize_v2000 ctxSynchronize = DriverSymbol("cuCtxSynchronize");
  PFN_cuModuleLoadData_v2000 moduleLoadData = DriverSymbol("cuModuleLoadData");
  PFN_cuModuleUnload_v2000 moduleUnload = DriverSymbol("cuModuleUnload");
  PFN_cuModuleGetFunction_v2000 moduleGetFunction = DriverSymbol("cuModuleGetFunction");
  PFN_cuFuncGetAttribute_v2020 funcGetAttribute = DriverSymbol("cuFuncGetAttribute");
  PFN_cuFuncSetAttribute_v9000 funcSetAttribute = DriverSymbol("cuFuncSetAttribute");
  PFN_cuLaunchKernelEx_v11060 launchKernelEx = DriverSymbol("cuLaunchKernelEx");
  PFN_cuLaunchHostFunc_v10000 launchHostFunc = DriverSymbol("cuLaunchHostFunc");
  PFN_cuOccupancyMaxActiveBlocksPerMultiprocessor_v6050 occupancyMaxActiveBlocksPerMultiprocessor =
      DriverSymbol("cuOccupancyMaxActiveBlocksPerMultiprocessor");
  PFN_cuOccupancyMaxActiveClusters_v11070 occupancyMaxActiveClusters =
      DriverSymbol("cuOccupancyMaxActiveClusters");
  PFN_cuTensorMapEncodeTiled_v12000 tensorMapEncodeTiled = DriverSymbol("cuTensorMapEncodeTiled");
  PFN_cuTensorMapEncodeIm2col_v12000 tensorMapEncodeIm2col =
      DriverSymbol("cuTensorMapEncodeIm2col");
  PFN_cuMemHostAlloc_v2020 memHostAlloc = DriverSymbol("cuMemHostAlloc");
  PFN_cuMemHostGetDevicePointer_v3020 memHostGetDevicePointer =
      DriverSymbol("cuMemHostGetDevicePointer");
  PFN_cuMemPoolCreate_v11020 memPoolCreate = DriverSymbol("cuMemPoolCreate");
  PFN_cuMemPoolSetAttribute_v11020 memPoolSetAttribute = DriverSymbol("cuMemPoolSetAttribute");
  PFN_cuMemPoolTrimTo_v11020 memPoolTrimTo = DriverSymbol("cuMemPoolTrimTo");
  PFN_cuMemAllocFromPoolAsync_v11020 memAllocFromPoolAsync =
      DriverSymbol("cuMemAllocFromPoolAsync");
  PFN_cuMemFreeAsync_v11020 memFreeAsync = DriverSymbol("cuMemFreeAsync");
  PFN_cuMemcpyHtoDAsync_v3020 memcpyHtoDAsync = DriverSymbol("cuMemcpyHtoDAsync");
  PFN_cuMemcpyDtoHAsync_v3020 memcpyDtoHAsync = DriverSymbol("cuMemcpyDtoHAsync");
  PFN_cuMemsetD8Async_v3020 memsetD8Async = DriverSymbol("cuMemsetD8Async");
  PFN_cuStreamCreate_v2000 streamCreate = DriverSymbol("cuStreamCreate");
  PFN_cuStreamSynchronize_v2000 streamSynchronize = DriverSymbol("cuStreamSynchronize");
  PFN_cuStreamWaitEvent_v3020 streamWaitEvent = DriverSymbol("cuStreamWaitEvent");
  PFN_cuStreamGetId_v12000 streamGetId = DriverSymbol("cuStreamGetId");
  PFN_cuStreamIsCapturing_v10000 streamIsCapturing = DriverSymbol("cuStreamIsCapturing");
  PFN_cuStreamGetCaptureInfo_v11030 streamGetCaptureInfo = DriverSymbol("cuStreamGetCaptureInfo");
  PFN_cuThreadExchangeStreamCaptureMode_v10010 threadExchangeStreamCaptureMode =
      DriverSymbol("cuThreadExchangeStreamCaptureMode");
  PFN_cuEventCreate_v2000 eventCreate = DriverSymbol("cuEventCreate");
  PFN_cuEventDestroy_v4000 eventDestroy = DriverSymbol("cuEventDestroy");
  PFN_cuEventElapsedTime_v2000 eventElapsedTime = DriverSymbol("cuEventElapsedTime");
  PFN_cuEventRecord_v2000 eventRecord = DriverSymbol("cuEventRecord");
  PFN_cuEventQuery_v2000 eventQuery = DriverSymbol("cuEventQuery");
  PFN_cuEventSynchronize_v2000 eventSynchronize = DriverSymbol("cuEventSynchronize");
  PFN_cuUserObjectCreate_v11030 userObjectCreate = DriverSymbol("cuUserObjectCreate");
  PFN_cuUserObjectRelease_v11030 userObjectRelease = DriverSymbol("cuUserObjectRelease");
  PFN_cuGraphRetainUserObject_v11030 graphRetainUserObject =
      DriverSymbol("cuGraphRetainUserObject");
};

/// Null until the driver has started, and again in a forked copy of the process.
inline std::atomic<const Driver*> usableDriver = nullptr;
const Driver& startDriver(Location where);

/// The initialised driver. Throws DeviceError, saying why, if there is none to use.
inline const Driver& driver(Location where = {}) {
  const Driver* const usable = usableDriver.load(std::memory_order_acquire);
  return usable != nullptr ? *usable : startDriver(where);
}

/// Whether the machine has no driver or no GPU, as opposed to one that works or one that is broken.
bool gpuAbsent();

/// Such as "CUDA_ERROR_OUT_OF_MEMORY (2): out of memory".
std::string describe(CUresult status);

[[noreturn]] void failWith(CUresult status, std::string_view action, Location where = {});

/// `action` completes "cannot ...".
inline void check(CUresult status, std::string_view action, Location where = {}) {
  if (status != CUDA_SUCCESS) failWith(status, action, where);
}

/// Lets this thread allocate, load and wait on streams that are not being captured, while this or
/// another thread captures some other stream.
class RelaxedCapture {
 public:
  RelaxedCapture() : exchange_(driver().threadExchangeStreamCaptureMode) { exchange_(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { exchange_(&mode_); }

 private:
  PFN_cuThreadExchangeStreamCaptureMode_v10010 exchange_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace sinter::detail::cuda
