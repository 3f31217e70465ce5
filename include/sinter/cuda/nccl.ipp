#pragma once

#include <dlfcn.h>

#include <string>
#include <type_traits>

#include "sinter/cuda/nccl.hpp"
#include "sinter/cuda/nvrtc.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::cuda {
namespace nccl_lookup {

SINTER_DECL Nccl open(Location where) {
  constexpr std::string_view fix =
      "install NCCL 2.18 or later, and put its folder in LD_LIBRARY_PATH";
  void* const library = openCompanion("libnccl.so.2");
  if (library == nullptr) fail<DeviceError>(where, concat("cannot open NCCL: ", dlerror()), fix);
  const auto find = [&](auto& function, const char* name) {
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(library, name));
    if (function == nullptr) fail<DeviceError>(where, concat("NCCL has no ", name), fix);
  };
  int (*getVersion)(int*) = nullptr;
  find(getVersion, "ncclGetVersion");
  int version = 0;
  if (getVersion(&version) != Nccl::Success || version < Nccl::oldestVersion) {
    fail<DeviceError>(where, concat("NCCL's version, ", version, ", is too old"), fix);
  }
  Nccl found{};
  find(found.errorString, "ncclGetErrorString");
  find(found.getUniqueId, "ncclGetUniqueId");
  find(found.initRank, "ncclCommInitRankConfig");
  find(found.split, "ncclCommSplit");
  find(found.count, "ncclCommCount");
  find(found.userRank, "ncclCommUserRank");
  find(found.cudaDevice, "ncclCommCuDevice");
  find(found.asyncError, "ncclCommGetAsyncError");
  find(found.finalize, "ncclCommFinalize");
  find(found.destroy, "ncclCommDestroy");
  find(found.abort, "ncclCommAbort");
  find(found.groupStart, "ncclGroupStart");
  find(found.groupEnd, "ncclGroupEnd");
  find(found.allReduce, "ncclAllReduce");
  find(found.reduceScatter, "ncclReduceScatter");
  find(found.allGather, "ncclAllGather");
  find(found.send, "ncclSend");
  find(found.receive, "ncclRecv");
  return found;
}

}  // namespace nccl_lookup

SINTER_DECL const Nccl& nccl(Location where) {
  static const Nccl functions = nccl_lookup::open(where);
  return functions;
}

}  // namespace sinter::detail::cuda
