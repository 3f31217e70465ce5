#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "sinter/cuda/driver.hpp"
#include "sinter/cuda/nvrtc.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::cuda {
namespace drivers {

inline constexpr int oldestRelease = 12000;
inline constexpr const char* orEmulate = ", or use Device::emulator() or SINTER_DEVICE=emulator";

/// Never closed. The name without a version belongs to the toolkit's stub.
SINTER_DECL void* library() {
  static std::atomic<void*> handle = nullptr;
  if (handle == nullptr) handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return handle;
}

SINTER_DECL std::atomic<bool>& forked() {
  static std::atomic<bool> flag = false;
  return flag;
}

SINTER_DECL std::string releaseName(int release) {
  return concat(release / 1000, ".", release % 1000 / 10);
}

struct Problem {
  std::string cause, fix;
  bool absent = false;
};

SINTER_DECL Problem startProblem(CUresult status) {
  switch (status) {
    case CUDA_ERROR_STUB_LIBRARY:
      return {"libcuda.so.1 is the CUDA toolkit's stub, not a driver",
              "take the toolkit's stubs folder off the library path", true};
    case CUDA_ERROR_NO_DEVICE:
      return {"the CUDA driver finds no GPU", "check CUDA_VISIBLE_DEVICES", true};
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return {concat("libcuda.so.1 does not match the NVIDIA kernel module (status ",
                     static_cast<int>(status), ")"),
              "reboot after a driver update"};
    default:
      return {concat("the CUDA driver does not start (status ", static_cast<int>(status), ")"),
              "check that nvidia-smi works"};
  }
}

SINTER_DECL std::optional<Problem> start(int& release) {
  if (library() == nullptr) {
    return Problem{"there is no CUDA driver: libcuda.so.1 cannot be loaded",
                   "install NVIDIA's driver", true};
  }
  // These two have had one signature in every release, so their plain names are safe.
  const auto init = reinterpret_cast<PFN_cuInit_v2000>(dlsym(library(), "cuInit"));
  const auto getRelease =
      reinterpret_cast<PFN_cuDriverGetVersion_v2020>(dlsym(library(), "cuDriverGetVersion"));
  if (init == nullptr || getRelease == nullptr) {
    return Problem{"libcuda.so.1 is not a CUDA driver", "install NVIDIA's driver", true};
  }
  if (const CUresult status = init(0); status != CUDA_SUCCESS) return startProblem(status);
  getRelease(&release);
  if (release < oldestRelease || release / 1000 < nvrtcRelease() / 1000) {
    return Problem{concat("the driver supports CUDA ", releaseName(release),
                          ", which is too old for NVRTC ", releaseName(nvrtcRelease())),
                   "update the driver, link an NVRTC of its major release (12 or later)"};
  }
  pthread_atfork(nullptr, nullptr, [] {
    forked() = true;
    usableDriver = nullptr;
  });
  return std::nullopt;
}

/// Never destroyed, since the destructors of the user's globals may still need it.
SINTER_DECL std::atomic<const Driver*>& started() {
  static std::atomic<const Driver*> functions = nullptr;
  return functions;
}

/// A failure is not remembered, as its cause may go.
SINTER_DECL std::optional<Problem> ensureStarted() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (started() != nullptr) return std::nullopt;
  int release = 0;
  std::optional<Problem> problem = start(release);
  if (!problem) started() = new Driver{release};
  return problem;
}

/// The errors after which cuda.h says that the process must restart. They are numbers because
/// older headers lack some of the names.
SINTER_DECL bool ruinsProcess(CUresult status) {
  constexpr std::array ruinous = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
  return contains(ruinous, static_cast<int>(status));
}

SINTER_DECL std::string_view fixFor(CUresult status) {
  if (ruinsProcess(status)) {
    return "earlier work on the GPU failed, and the process must restart; check that wrapped "
           "memory is live device memory of the size given, or run with SINTER_DEVICE=emulator";
  }
  switch (status) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return "free other tensors, or use smaller ones";
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
      return "during a capture, pass the capturing stream to each call and wait for nothing";
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
      return "pass a live stream of this device's primary context, and never reset the device";
    default:
      return {};
  }
}

}  // namespace drivers

SINTER_DECL DriverSymbol::DriverSymbol(const char* name) {
  void* const library = drivers::library();
  const auto lookUp = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
      library == nullptr ? nullptr : dlsym(library, "cuGetProcAddress_v2"));
  CUdriverProcAddressQueryResult found{};
  if (lookUp == nullptr ||
      lookUp(name, &address_, drivers::oldestRelease, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found) !=
          CUDA_SUCCESS ||
      address_ == nullptr) {
    fail<DeviceError>({}, concat("the CUDA driver has no ", name),
                      "install a driver that supports CUDA 12 or later");
  }
}

SINTER_DECL const Driver& startDriver(Location where) {
  if (drivers::started() == nullptr) {
    if (const std::optional<drivers::Problem> problem = drivers::ensureStarted()) {
      fail<DeviceError>(where, problem->cause, problem->fix + drivers::orEmulate);
    }
  }
  if (drivers::forked().load(std::memory_order_relaxed)) {
    fail<DeviceError>(where, "CUDA cannot be used in a forked copy of a process that has used it",
                      "fork before the first use of a GPU, or start the child with exec");
  }
  return *(usableDriver = drivers::started().load());
}

SINTER_DECL bool gpuAbsent() {
  const std::optional<drivers::Problem> problem = drivers::ensureStarted();
  return problem && problem->absent;
}

SINTER_DECL std::string describe(CUresult status) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (const Driver* functions = drivers::started()) {
    functions->getErrorName(status, &name);
    functions->getErrorString(status, &meaning);
  }
  return concat(name == nullptr ? "CUDA error" : name, " (", static_cast<int>(status), ")",
                meaning == nullptr ? "" : ": ", meaning == nullptr ? "" : meaning);
}

SINTER_DECL void failWith(CUresult status, std::string_view action, Location where) {
  fail<DeviceError>(where, concat("cannot ", action, ": ", describe(status)),
                    drivers::fixFor(status));
}

}  // namespace sinter::detail::cuda
