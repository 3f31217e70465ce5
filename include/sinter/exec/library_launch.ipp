#pragma once

#include <cstring>

#include "sinter/cuda/cublas_lt.hpp"
#include "sinter/exec/library_launch.hpp"
#include "sinter/matmul/library.hpp"
#include "sinter/runtime/scope.hpp"
#include "sinter/support/error.hpp"

namespace sinter::detail {

SINTER_DECL bool launchInLibrary(const Variant::Launch& launch, const Frame& frame, Device device,
                                 Stream stream) {
  if (launch.entry != libraryEntry || launch.customAt) return false;
  cuda::LibraryProduct product = {};
  invariant(!device.isEmulator() && launch.values.size() * sizeof(std::uint64_t) == sizeof product,
            "a call of cuBLASLt was not planned for this device");
  std::memcpy(&product, frame.words.data(), sizeof product);
  const StreamScope scope(device, stream);
  cuda::multiplyByCublasLt(product, gpuOf(device), stream.handle());
  return true;
}

}  // namespace sinter::detail
