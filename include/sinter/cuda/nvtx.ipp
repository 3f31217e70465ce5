#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "sinter/cuda/nvrtc.hpp"
#include "sinter/cuda/nvtx.hpp"

namespace sinter::detail::cuda {
namespace nvtx_lookup {

SINTER_DECL Nvtx functionsOf(void* library) {
  const Nvtx found = {reinterpret_cast<int (*)(const char*)>(dlsym(library, "nvtxRangePushA")),
                      reinterpret_cast<int (*)()>(dlsym(library, "nvtxRangePop"))};
  return found.push != nullptr && found.pop != nullptr ? found : Nvtx();
}

SINTER_DECL Nvtx open() {
  // A profiler names its own library here, and NVTX does nothing without one.
  if (std::getenv("NVTX_INJECTION64_PATH") == nullptr) return {};
  if (const Nvtx linked = functionsOf(RTLD_DEFAULT); linked.push != nullptr) return linked;
  for (const std::string& folder : {nvrtcFolder(), std::string()}) {
    for (const char* name : {"libnvtx3interop.so.1", "libnvToolsExt.so.1"}) {
      if (void* library = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL)) {
        return functionsOf(library);
      }
    }
  }
  return {};
}

}  // namespace nvtx_lookup

SINTER_DECL const Nvtx& nvtx() {
  static const Nvtx functions = nvtx_lookup::open();
  return functions;
}

}  // namespace sinter::detail::cuda
