#pragma once

#include "sinter/codegen/device_library.hpp"

namespace sinter::detail {

SINTER_DECL std::span<const DeviceDefinition> accessLibrary() {
  static constexpr DeviceDefinition definitions[] = {
      {"copyVector", R"cuda(
// One aligned access on each side.
template <int Bytes>
__device__ __forceinline__ void copyVector(void* to, const void* from) {
  static_assert(Bytes == 2 || Bytes == 4 || Bytes == 8 || Bytes == 16);
#ifdef SINTER_EMULATED
  __sinterCopyVector(to, from, Bytes);
#else
  if constexpr (Bytes == 16) {
    *static_cast<uint4*>(to) = *static_cast<const uint4*>(from);
  } else if constexpr (Bytes == 8) {
    *static_cast<uint2*>(to) = *static_cast<const uint2*>(from);
  } else if constexpr (Bytes == 4) {
    *static_cast<unsigned*>(to) = *static_cast<const unsigned*>(from);
  } else {
    *static_cast<unsigned short*>(to) = *static_cast<const unsigned short*>(from);
  }
#endif
})cuda"},
      {"copyAsyncBefore", R"cuda(
// Writes `count` elements and then zeros, 16 bytes in all, from a tensor that stops at `end`.
// Memory checkers take a prefix for a read of the whole, so the tensor's last is copied at once.
template <class T>
__device__ __forceinline__ void copyAsyncBefore(void* to, const T* from, int count, const T* end) {
  constexpr int lanes = 16 / sizeof(T);
  if (count == 0 || end - from >= lanes) return copyAsyncPrefix(to, from, count * sizeof(T));
#pragma unroll 1
  for (int i = 0; i < lanes; ++i) static_cast<T*>(to)[i] = i < count ? from[i] : T{};
})cuda"},
      {"matrixDescriptor", R"cuda(
// A wgmma's operand in shared memory. Adding n moves it on by 16 * n bytes.
__device__ __forceinline__ unsigned long long matrixDescriptor(
    const void* shared, unsigned leadingBytes, unsigned strideBytes, unsigned swizzleBytes) {
  const unsigned mode = swizzleBytes == 128 ? 1 : swizzleBytes == 64 ? 2 : swizzleBytes == 32 ? 3 : 0;
  const unsigned low = (sharedAddress(shared) & 0x3ffff) >> 4 | leadingBytes >> 4 << 16;
  return static_cast<unsigned long long>(strideBytes >> 4 | mode << 30) << 32 | low;
})cuda"},
      {"floorDiv", R"cuda(
// For b > 0.
template <class A, class B>
__device__ __forceinline__ auto floorDiv(A a, B b) {
  return a / b - (a % b < 0);
})cuda"},
      {"floorMod", R"cuda(
// For b > 0.
template <class A, class B>
__device__ __forceinline__ auto floorMod(A a, B b) {
  const auto rest = a % b;
  return rest < 0 ? rest + b : rest;
})cuda"},
      {"ceilDiv", R"cuda(
// For b > 0.
template <class A, class B>
__device__ __forceinline__ auto ceilDiv(A a, B b) {
  return a / b + (a % b > 0);
})cuda"},
      {"minIndex", R"cuda(
template <class A, class B>
__device__ __forceinline__ auto minIndex(A a, B b) {
  return a < b ? a : b;
})cuda"},
      {"maxIndex", R"cuda(
template <class A, class B>
__device__ __forceinline__ auto maxIndex(A a, B b) {
  return a < b ? b : a;
})cuda"},
      {"startBulkCopy", R"cuda(
// For all of a block's threads. The two addresses are alike modulo 16; the ends that fill no
// aligned 16 bytes move by elements.
template <class T>
__device__ __forceinline__ void startBulkCopy(T* to, const T* from, int count, void* mbarrier) {
  constexpr int size = sizeof(T);
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int gap = static_cast<int>(-reinterpret_cast<unsigned long long>(from) % 16) / size;
  const int head = gap < count ? gap : count;
  const int middle = (count - head) & -(16 / size);
  const int threads = blockDim.x * blockDim.y * blockDim.z;
  if (thread == 0) initMbarrier(mbarrier, 1);
  // The init runs on behalf of the warp, and racecheck sees it so.
  if (thread < 32) __syncwarp(threads < 32 ? (1u << threads) - 1 : ~0u);
  if (thread == 0) {
    fenceAsyncProxy();
    arriveExpectingBytes(mbarrier, middle * size);
    if (middle > 0) copyBulk(to + head, from + head, middle * size, mbarrier);
  }
  for (int k = thread; k < count - middle; k += threads) {
    const int place = k < head ? k : k + middle;
    to[place] = from[place];
  }
})cuda"},
      {"awaitBulkCopy", R"cuda(
template <bool Repeated>
__device__ __forceinline__ void awaitBulkCopy(void* mbarrier) {
  __syncthreads();
  waitForMbarrier(mbarrier, 0);
  if constexpr (Repeated) {
    __syncthreads();
    if (threadIdx.x + threadIdx.y + threadIdx.z == 0) invalidateMbarrier(mbarrier);
  }
})cuda"},
      {"findLast", R"cuda(
// The last place that holds `wanted`, or -1. Reports an index outside [0, extent).
template <class T>
__device__ __forceinline__ long long findLast(const T* indices, long long count, long long stride,
                                              long long wanted, long long extent, unsigned* fault) {
  long long found = -1;
  for (long long place = 0; place < count; ++place) {
    if (checkedIndex(indices[place * stride], extent, true, fault) == wanted) found = place;
  }
  return found;
})cuda"},
      {"fastDiv", R"cuda(
// n / d for 0 <= n < 2^31, where shift = ceil(log2 d) and
// multiplier = 2^32 * (2^shift - d) / d + 1.
__device__ __forceinline__ int fastDiv(int n, unsigned multiplier, int shift) {
  return static_cast<int>((__umulhi(n, multiplier) + n) >> shift);
})cuda"},
  };
  return definitions;
}

}  // namespace sinter::detail
