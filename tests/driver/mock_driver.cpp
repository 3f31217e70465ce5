#include "mock_driver.hpp"

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>

namespace {

constexpr CUresult ok = CUDA_SUCCESS;
constexpr std::size_t headerBytes = 256;

MockDriver mock;
char primary = 0;
thread_local void* current = nullptr;
thread_local CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;

void add(std::atomic<std::int64_t>& count, std::int64_t more) {
  count.fetch_add(more, std::memory_order_relaxed);
}

CUresult inContext() {
  if (current != &primary) add(mock.strayCalls, 1);
  return ok;
}

CUresult makeHandle(std::uintptr_t* handle) {
  static std::atomic<std::uintptr_t> last = 16;
  *handle = ++last;
  return inContext();
}

template <std::atomic<std::int64_t> MockDriver::* held>
CUresult makeCounted(std::uintptr_t* handle) {
  add(mock.*held, 1);
  return makeHandle(handle);
}

template <std::atomic<std::int64_t> MockDriver::* held>
CUresult dropCounted(void*) {
  add(mock.*held, -1);
  return inContext();
}

template <class T, auto value>
CUresult give(T* result) {
  *result = value;
  return ok;
}

CUresult kernelAttribute(int* value, CUfunction_attribute which) {
  *value = 0;
  if (which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = mock.kernelThreads;
  if (which == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) *value = mock.kernelSharedBytes;
  return ok;
}

CUresult attribute(int* value, CUdevice_attribute which, int) {
  const std::map<CUdevice_attribute, int> h100 = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, mock.computeCapability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, mock.computeCapability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 227 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 228 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20}};
  *value = h100.contains(which) ? h100.at(which) : 1;
  return ok;
}

CUresult allocate(char** memory, std::int64_t bytes, void*, void*) {
  if (mock.bytes + bytes > mock.capacity) return CUDA_ERROR_OUT_OF_MEMORY;
  add(mock.bytes, bytes);
  auto* const block =
      static_cast<char*>(std::aligned_alloc(headerBytes, (bytes / headerBytes + 2) * headerBytes));
  std::memcpy(block, &bytes, sizeof bytes);
  *memory = block + headerBytes;
  return inContext();
}

CUresult release(char* memory, void*) {
  std::int64_t bytes = 0;
  std::memcpy(&bytes, memory - headerBytes, sizeof bytes);
  add(mock.bytes, -bytes);
  std::free(memory - headerBytes);
  return inContext();
}

CUresult copy(void* to, const void* from, std::size_t bytes, void*) {
  std::memcpy(to, from, bytes);
  return inContext();
}

CUresult launch(const CUlaunchConfig* config, void*, void**, void**) {
  add(mock.launches, 1);
  for (unsigned place = 0; place < config->numAttrs; ++place) {
    if (config->attrs[place].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      add(mock.dependentLaunches, 1);
    }
  }
  return inContext();
}

CUresult exchangeCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, captureMode);
  return ok;
}

CUresult countGraphs(int more) {
  if (captureMode != CU_STREAM_CAPTURE_MODE_RELAXED) add(mock.unsafeCalls, 1);
  add(mock.graphs, more);
  return ok;
}

/// Stores `value` where `to` points.
template <class T>
CUresult answer(T* to, T value) {
  *to = value;
  return ok;
}

template <class Function>
void* address(Function function) {
  return reinterpret_cast<void*>(+function);
}

/// Any other function succeeds and does nothing. Some ignore their later arguments.
void* functionNamed(std::string_view name) {
  static unsigned mapped = 0;
  static const std::map<std::string_view, void*> functions = {
      {"cuDeviceGet", address(give<int, 0>)},
      {"cuDeviceGetCount", address(give<int, 1>)},
      {"cuDeviceGetName", address([](char* text) { return std::memcpy(text, "Mock", 5), ok; })},
      {"cuDeviceGetAttribute", address(attribute)},
      {"cuDeviceTotalMem", address(give<std::size_t, 1 << 30>)},
      {"cuDevicePrimaryCtxRetain", address(give<void*, &primary>)},
      {"cuCtxGetCurrent", address([](void** context) { return answer(context, current); })},
      {"cuCtxSetCurrent", address([](void* context) { return answer(&current, context); })},
      {"cuModuleLoadData", address(makeCounted<&MockDriver::modules>)},
      {"cuModuleUnload", address(dropCounted<&MockDriver::modules>)},
      {"cuModuleGetFunction", address(makeHandle)},
      {"cuFuncGetAttribute", address(kernelAttribute)},
      {"cuLaunchKernelEx", address(launch)},
      {"cuOccupancyMaxActiveBlocksPerMultiprocessor", address(give<int, 16>)},
      {"cuOccupancyMaxActiveClusters", address(give<int, 16>)},
      {"cuMemHostAlloc", address(give<void*, &mapped>)},
      {"cuMemHostGetDevicePointer", address(give<void*, &mapped>)},
      {"cuMemAllocFromPoolAsync", address(allocate)},
      {"cuMemFreeAsync", address(release)},
      {"cuMemcpyHtoDAsync", address(copy)},
      {"cuMemcpyDtoHAsync", address(copy)},
      {"cuThreadExchangeStreamCaptureMode", address(exchangeCaptureMode)},
      {"cuGraphInstantiateWithFlags",
       address([](std::uintptr_t* handle) { return countGraphs(1), makeHandle(handle); })},
      {"cuGraphExecDestroy", address([] { return countGraphs(-1); })},
      {"cuStreamCreate", address(makeHandle)},
      {"cuStreamGetId",
       address([](std::uint64_t stream, std::uint64_t* id) { return answer(id, stream); })},
      {"cuEventCreate", address(makeCounted<&MockDriver::events>)},
      {"cuEventDestroy", address(dropCounted<&MockDriver::events>)},
      {"cuEventRecord", address(inContext)}};
  return functions.contains(name) ? functions.at(name) : address([] { return ok; });
}

}  // namespace

// The names are the driver's and NVTX's.
extern "C" {

MockDriver* mockDriver() { return &mock; }

CUresult cuInit(unsigned) { return static_cast<CUresult>(mock.startStatus.load()); }

CUresult cuDriverGetVersion(int* driverVersion) {
  return answer(driverVersion, mock.release.load());
}

CUresult cuGetProcAddress_v2(const char* symbol, void** pfn, int, cuuint64_t,
                             CUdriverProcAddressQueryResult*) {
  return answer(pfn, functionNamed(symbol));
}

int nvtxRangePushA(const char* name) {
  std::snprintf(mock.lastRange, sizeof mock.lastRange, "%s", name);
  add(mock.ranges, 1);
  return static_cast<int>(mock.openRanges++);
}

int nvtxRangePop() { return static_cast<int>(--mock.openRanges); }
}
