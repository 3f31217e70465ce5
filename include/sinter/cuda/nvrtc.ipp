#pragma once

#include <dlfcn.h>
#include <nvrtc.h>
#include <pthread.h>

#include <cstring>
#include <memory>
#include <string_view>
#include <type_traits>

#include "sinter/cuda/nvrtc.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/files.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::cuda {
namespace nvrtc {

SINTER_DECL void require(nvrtcResult result, std::string_view call) {
  if (result != NVRTC_SUCCESS) {
    fail<CompileError>({}, concat(call, " failed with ", nvrtcGetErrorString(result)));
  }
}

/// The file that NVRTC's code was loaded from.
SINTER_DECL std::string libraryPath() {
  // A function's address may be a stub in the program, but this string is NVRTC's own.
  Dl_info library{};
  const bool found = dladdr(nvrtcGetErrorString(NVRTC_SUCCESS), &library) != 0;
  return found && library.dli_fname != nullptr ? library.dli_fname : "";
}

/// NVRTC opens this library by its bare name, which fails where the loader's path lacks it.
SINTER_DECL void* preloadBuiltins() {
  const std::string builtins = concat(nvrtcFolder(), "libnvrtc-builtins.so.", nvrtcRelease() / 1000,
                                      ".", nvrtcRelease() % 1000 / 10);
  return dlopen(builtins.c_str(), RTLD_LAZY | RTLD_LOCAL);
}

/// The newest architecture known to NVRTC whose cubins run on such a device.
SINTER_DECL std::string architectureFor(int computeCapability) {
  int count = 0;
  require(nvrtcGetNumSupportedArchs(&count), "nvrtcGetNumSupportedArchs");
  std::vector<int> known(count);
  require(nvrtcGetSupportedArchs(known.data()), "nvrtcGetSupportedArchs");
  int best = 0;
  for (const int candidate : known) {
    const bool runs = candidate / 10 == computeCapability / 10 && candidate <= computeCapability;
    if (runs && candidate > best) best = candidate;
  }
  if (best == 0) {
    fail<CompileError>({},
                       concat("NVRTC ", nvrtcRelease() / 1000, ".", nvrtcRelease() % 1000 / 10,
                              " cannot compile for sm_", computeCapability, "; it knows sm_",
                              join(known, ", sm_")),
                       "link a release of NVRTC that supports this GPU");
  }
  return concat("sm_", best, computeCapability == 90 ? "a" : "");
}

struct Destroy {
  void operator()(nvrtcProgram program) const { nvrtcDestroyProgram(&program); }
};
using Program = std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, Destroy>;

/// NVRTC recurses deeply, and is told to leave the stack limit of the process alone.
SINTER_DECL nvrtcResult compileOnLargeStack(nvrtcProgram program,
                                            const std::vector<std::string>& options) {
  struct Job {
    nvrtcProgram program;
    std::vector<const char*> options = {};
    nvrtcResult result = NVRTC_ERROR_INTERNAL_ERROR;
  } job{program};
  for (const std::string& option : options) job.options.push_back(option.c_str());
  const auto work = [](void* pointer) -> void* {
    Job& mine = *static_cast<Job*>(pointer);
    mine.result = nvrtcCompileProgram(mine.program, static_cast<int>(mine.options.size()),
                                      mine.options.data());
    return nullptr;
  };

  constexpr std::size_t stackBytes = std::size_t{256} << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stackBytes);
  pthread_t thread{};
  const int problem = pthread_create(&thread, &attributes, work, &job);
  pthread_attr_destroy(&attributes);
  if (problem != 0) {
    fail<CompileError>({}, concat("cannot start a thread for NVRTC: ", std::strerror(problem)),
                       "raise the limits on threads and on address space");
  }
  pthread_join(thread, nullptr);
  return job.result;
}

SINTER_DECL std::string read(nvrtcProgram program,
                             nvrtcResult (*getSize)(nvrtcProgram, std::size_t*),
                             nvrtcResult (*get)(nvrtcProgram, char*)) {
  std::size_t size = 0;
  require(getSize(program, &size), "reading NVRTC's output");
  std::string bytes(size, '\0');
  if (size != 0) require(get(program, bytes.data()), "reading NVRTC's output");
  return bytes;
}

SINTER_DECL std::string untilNull(const std::string& text) {
  return text.substr(0, text.find('\0'));
}

}  // namespace nvrtc

SINTER_DECL int nvrtcRelease() {
  int major = 0;
  int minor = 0;
  nvrtc::require(nvrtcVersion(&major, &minor), "nvrtcVersion");
  return major * 1000 + minor * 10;
}

SINTER_DECL std::string nvrtcFolder() {
  const std::string path = nvrtc::libraryPath();
  return path.substr(0, path.find_last_of('/') + 1);
}

SINTER_DECL void* openCompanion(const std::string& name) {
  // The bare name comes first, since it finds a copy that the program already uses.
  void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library != nullptr) return library;
  return dlopen((nvrtcFolder() + name).c_str(), RTLD_NOW | RTLD_LOCAL);
}

SINTER_DECL std::vector<std::string> compileOptions(int computeCapability) {
  std::vector<std::string> options = {
      "--gpu-architecture=" + nvrtc::architectureFor(computeCapability), "--std=c++20",
      "--modify-stack-limit=false"};
  if (nvrtcRelease() >= 12040) options.emplace_back("--minimal");
  // NVRTC's own cache would initialise the driver.
  if (nvrtcRelease() >= 12090) options.emplace_back("--no-cache");
  return options;
}

SINTER_DECL std::string compilerIdentity(int computeCapability) {
  // The release omits the patch level. If NVRTC is linked statically, the program stands for it.
  static const auto* const library = [] {
    const std::string path = nvrtc::libraryPath();
    return new std::string(
        fileIdentity(path.find("libnvrtc") == std::string::npos ? "/proc/self/exe" : path));
  }();
  return concat("NVRTC ", nvrtcRelease(), ", ", *library, "\n",
                join(compileOptions(computeCapability), " "));
}

SINTER_DECL std::string compileCubin(const std::string& source, int computeCapability,
                                     const std::vector<std::string>& extraOptions) {
  return compileKernel(source, computeCapability, "", extraOptions).cubin;
}

SINTER_DECL CompiledKernel compileKernel(const std::string& source, int computeCapability,
                                         const std::string& entry,
                                         const std::vector<std::string>& extraOptions,
                                         const std::string& sourceFile) {
  [[maybe_unused]] static const void* const builtins = nvrtc::preloadBuiltins();
  std::vector<std::string> options = compileOptions(computeCapability);
  options.insert(options.end(), extraOptions.begin(), extraOptions.end());
  if (!sourceFile.empty()) options.emplace_back("--generate-line-info");
  if (dumping(Dump::Options)) dump(Dump::Options, "NVRTC", join(options, " "));

  nvrtcProgram handle = nullptr;
  const char* const name = sourceFile.empty() ? "kernel.cu" : sourceFile.c_str();
  nvrtc::require(nvrtcCreateProgram(&handle, source.c_str(), name, 0, nullptr, nullptr),
                 "nvrtcCreateProgram");
  const nvrtc::Program owner(handle);
  if (!entry.empty()) {
    nvrtc::require(nvrtcAddNameExpression(handle, entry.c_str()), "nvrtcAddNameExpression");
  }
  const nvrtcResult result = nvrtc::compileOnLargeStack(handle, options);
  if (result != NVRTC_SUCCESS) {
    const std::string log = nvrtc::read(handle, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    fail<CompileError>({},
                       concat("NVRTC cannot compile a kernel for sm_", computeCapability, " (",
                              nvrtcGetErrorString(result), "):\n", nvrtc::untilNull(log)),
                       "SINTER_DUMP=cuda prints the source");
  }
  if (dumping(Dump::Ptx)) {
    dump(Dump::Ptx, concat("sm_", computeCapability),
         nvrtc::untilNull(nvrtc::read(handle, nvrtcGetPTXSize, nvrtcGetPTX)));
  }
  const char* symbol = "";
  if (!entry.empty()) {
    nvrtc::require(nvrtcGetLoweredName(handle, entry.c_str(), &symbol), "nvrtcGetLoweredName");
  }
  return {nvrtc::read(handle, nvrtcGetCUBINSize, nvrtcGetCUBIN), symbol};
}

}  // namespace sinter::detail::cuda
