#pragma once

#include "sinter/codegen/device_library.hpp"

namespace sinter::detail {

SINTER_DECL std::span<const DeviceDefinition> ptxLibrary() {
  static constexpr DeviceDefinition definitions[] = {
      {"exp2Approx", R"cuda(
__device__ __forceinline__ float exp2Approx(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
})cuda"},
      {"log2Approx", R"cuda(
__device__ __forceinline__ float log2Approx(float x) {
  float y;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
})cuda"},
      {"reciprocalApprox", R"cuda(
__device__ __forceinline__ float reciprocalApprox(float x) {
  float y;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
})cuda"},
      {"rsqrtApprox", R"cuda(
__device__ __forceinline__ float rsqrtApprox(float x) {
  float y;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
})cuda"},
      {"tanhApprox", R"cuda(
__device__ __forceinline__ float tanhApprox(float x) {
  float y;
  asm("tanh.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
})cuda"},
      {"maxNan", R"cuda(
__device__ __forceinline__ float maxNan(float a, float b) {
  float y;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
  return y;
})cuda"},
      {"minNan", R"cuda(
__device__ __forceinline__ float minNan(float a, float b) {
  float y;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
  return y;
})cuda"},
      {"f16BitsToFloat", R"cuda(
__device__ __forceinline__ float f16BitsToFloat(unsigned short bits) {
  float y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(bits));
  return y;
})cuda"},
      {"floatToF16Bits", R"cuda(
__device__ __forceinline__ unsigned short floatToF16Bits(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
})cuda"},
      {"floatToBf16Bits", R"cuda(
__device__ __forceinline__ unsigned short floatToBf16Bits(float x) {
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
})cuda"},
      {"packF16", R"cuda(
__device__ __forceinline__ unsigned packF16(float low, float high) {
  unsigned bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
})cuda"},
      {"packBf16", R"cuda(
__device__ __forceinline__ unsigned packBf16(float low, float high) {
  unsigned bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
})cuda"},
      {"sharedAddress", R"cuda(
__device__ __forceinline__ unsigned sharedAddress(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
})cuda"},
      {"copyAsync", R"cuda(
// From global to shared memory, 4, 8 or 16 aligned bytes.
template <int Bytes>
__device__ __forceinline__ void copyAsync(void* to, const void* from) {
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :: "r"(sharedAddress(to)), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                 :: "r"(sharedAddress(to)), "l"(from), "n"(Bytes) : "memory");
  }
})cuda"},
      {"copyAsyncOrZero", R"cuda(
// Unless `valid`, it writes zeros and reads nothing.
template <int Bytes>
__device__ __forceinline__ void copyAsyncOrZero(void* to, const void* from, bool valid) {
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(sharedAddress(to)), "l"(from), "r"(valid ? 16 : 0) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 :: "r"(sharedAddress(to)), "l"(from), "n"(Bytes), "r"(valid ? Bytes : 0)
                 : "memory");
  }
})cuda"},
      {"copyAsyncPrefix", R"cuda(
// Writes 16 aligned bytes: the first `bytes` from global memory, then zeros.
__device__ __forceinline__ void copyAsyncPrefix(void* to, const void* from, unsigned bytes) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
               :: "r"(sharedAddress(to)), "l"(from), "r"(bytes) : "memory");
})cuda"},
      {"commitAsyncCopies", R"cuda(
__device__ __forceinline__ void commitAsyncCopies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
})cuda"},
      {"waitAsyncCopies", R"cuda(
// Waits for all but the latest `Pending` groups that this thread committed.
template <int Pending>
__device__ __forceinline__ void waitAsyncCopies() {
  asm volatile("cp.async.wait_group %0;" :: "n"(Pending) : "memory");
})cuda"},
      {"prefetchToL2", R"cuda(
__device__ __forceinline__ void prefetchToL2(const void* from, bool wanted) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p prefetch.global.L2 [%0]; }"
               :: "l"(from), "r"(int(wanted)));
})cuda"},
      {"loadFromL2", R"cuda(
__device__ __forceinline__ unsigned loadFromL2(const unsigned* from) {
  unsigned word;
  asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(word) : "l"(from) : "memory");
  return word;
})cuda"},
      {"loadVectorFromL2", R"cuda(
// Sixteen aligned bytes.
__device__ __forceinline__ void loadVectorFromL2(float* to, const float* from) {
  asm volatile("ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(to[0]), "=f"(to[1]), "=f"(to[2]), "=f"(to[3]) : "l"(from) : "memory");
}
__device__ __forceinline__ void loadVectorFromL2(unsigned* to, const unsigned* from) {
  asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "l"(from) : "memory");
})cuda"},
      {"discardLine", R"cuda(
// The 128 aligned bytes lose their value, and L2 need not write them to memory.
__device__ __forceinline__ void discardLine(float* line) {
  asm volatile("discard.global.L2 [%0], 128;" :: "l"(line) : "memory");
})cuda"},
      {"loadAcquire", R"cuda(
__device__ __forceinline__ unsigned loadAcquire(const unsigned* from) {
  unsigned word;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(word) : "l"(from) : "memory");
  return word;
})cuda"},
      {"storeRelease", R"cuda(
__device__ __forceinline__ void storeRelease(unsigned* to, unsigned word) {
  asm volatile("st.release.gpu.global.u32 [%0], %1;" :: "l"(to), "r"(word) : "memory");
})cuda"},
      {"countAcquireRelease", R"cuda(
// Adds one, or goes from `top` back to zero. Returns the count before.
__device__ __forceinline__ unsigned countAcquireRelease(unsigned* counter, unsigned top) {
  unsigned before;
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(before) : "l"(counter), "r"(top) : "memory");
  return before;
})cuda"},
      {"countRelease", R"cuda(
// Adds one, or goes from `top` back to zero.
__device__ __forceinline__ void countRelease(unsigned* counter, unsigned top) {
  asm volatile("red.release.gpu.global.inc.u32 [%0], %1;" :: "l"(counter), "r"(top) : "memory");
})cuda"},
      {"countRelaxed", R"cuda(
// Adds one, or goes from `top` back to zero, and orders no other access.
__device__ __forceinline__ void countRelaxed(unsigned* counter, unsigned top) {
  asm volatile("red.relaxed.gpu.global.inc.u32 [%0], %1;" :: "l"(counter), "r"(top) : "memory");
})cuda"},
      {"initMbarrier", R"cuda(
__device__ __forceinline__ void initMbarrier(void* mbarrier, unsigned arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;"
               :: "r"(sharedAddress(mbarrier)), "r"(arrivals) : "memory");
})cuda"},
      {"invalidateMbarrier", R"cuda(
// Frees the eight bytes for another use.
__device__ __forceinline__ void invalidateMbarrier(void* mbarrier) {
  asm volatile("mbarrier.inval.shared.b64 [%0];" :: "r"(sharedAddress(mbarrier)) : "memory");
})cuda"},
      {"arriveAtMbarrier", R"cuda(
__device__ __forceinline__ void arriveAtMbarrier(void* mbarrier) {
  asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }"
               :: "r"(sharedAddress(mbarrier)) : "memory");
})cuda"},
      {"arriveAfterAsyncCopies", R"cuda(
// One of the mbarrier's arrivals, made once this thread's earlier copies have landed.
__device__ __forceinline__ void arriveAfterAsyncCopies(void* mbarrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];"
               :: "r"(sharedAddress(mbarrier)) : "memory");
})cuda"},
      {"arriveExpectingBytes", R"cuda(
// The phase then lasts until asynchronous copies have delivered `bytes` more.
__device__ __forceinline__ void arriveExpectingBytes(void* mbarrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :: "r"(sharedAddress(mbarrier)), "r"(bytes) : "memory");
})cuda"},
      {"waitForMbarrier", R"cuda(
// Waits for the end of the phase with that parity. The first phase has parity 0.
__device__ __forceinline__ void waitForMbarrier(void* mbarrier, unsigned parity) {
  unsigned done;
  do {
#if __CUDA_ARCH__ >= 900
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
#else
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2;"
#endif
                 "  selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(sharedAddress(mbarrier)), "r"(parity) : "memory");
  } while (!done);
})cuda"},
      {"waitForPeerStores", R"cuda(
// Waits for a phase of an mbarrier that other blocks of the cluster complete.
__device__ __forceinline__ void waitForPeerStores(void* mbarrier, unsigned parity) {
  unsigned done;
  do {
    asm volatile("{ .reg .pred p;"
                 "  mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2;"
                 "  selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(sharedAddress(mbarrier)), "r"(parity) : "memory");
  } while (!done);
})cuda"},
      {"fenceMbarrierInit", R"cuda(
// Shows this thread's new mbarriers to the cluster at its next arrival, even a relaxed one.
__device__ __forceinline__ void fenceMbarrierInit() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
})cuda"},
      {"fenceAsyncProxy", R"cuda(
// Orders ordinary accesses to shared memory before later bulk copies.
__device__ __forceinline__ void fenceAsyncProxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
})cuda"},
      {"copyBulk", R"cuda(
// From global to shared memory. Both addresses and the size are multiples of 16.
__device__ __forceinline__ void copyBulk(void* to, const void* from, unsigned bytes,
                                         void* mbarrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1], %2, [%3];"
               :: "r"(sharedAddress(to)), "l"(from), "r"(bytes), "r"(sharedAddress(mbarrier))
               : "memory");
})cuda"},
      {"rankInCluster", R"cuda(
__device__ __forceinline__ unsigned rankInCluster() {
  unsigned rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
})cuda"},
      {"blocksInCluster", R"cuda(
__device__ __forceinline__ unsigned blocksInCluster() {
  unsigned count;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(count));
  return count;
})cuda"},
      {"arriveInCluster", R"cuda(
__device__ __forceinline__ void arriveInCluster() {
  asm volatile("barrier.cluster.arrive;" ::: "memory");
})cuda"},
      {"arriveInClusterRelaxed", R"cuda(
__device__ __forceinline__ void arriveInClusterRelaxed() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
})cuda"},
      {"waitForCluster", R"cuda(
__device__ __forceinline__ void waitForCluster() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
})cuda"},
      {"peerAddress", R"cuda(
// The same place in the shared memory of the cluster's block `rank`.
__device__ __forceinline__ unsigned peerAddress(const void* pointer, unsigned rank) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address) : "r"(sharedAddress(pointer)), "r"(rank));
  return address;
})cuda"},
      {"storeToPeer", R"cuda(
__device__ __forceinline__ void storeToPeer(void* to, unsigned rank, unsigned word) {
  asm volatile("st.shared::cluster.u32 [%0], %1;"
               :: "r"(peerAddress(to, rank)), "r"(word) : "memory");
})cuda"},
      {"storeToPeerAsync", R"cuda(
// Counts as four bytes delivered at the peer's mbarrier.
__device__ __forceinline__ void storeToPeerAsync(void* to, unsigned rank, unsigned word,
                                                 void* mbarrier) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];"
               :: "r"(peerAddress(to, rank)), "r"(word), "r"(peerAddress(mbarrier, rank))
               : "memory");
})cuda"},
  };
  return definitions;
}

}  // namespace sinter::detail
