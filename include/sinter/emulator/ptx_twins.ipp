#pragma once

#include "sinter/emulator/twins.hpp"

namespace sinter::detail::emulator {

// The approximations are as exact as the host's functions. The last argument of an atomic hook is a
// sum of AccessFlags.
SINTER_DECL std::span<const DeviceDefinition> ptxTwins() {
  static constexpr DeviceDefinition definitions[] = {
      {"__sinterFlush", R"twin(
inline float __sinterFlush(float x) { return x > -0x1p-126f && x < 0x1p-126f ? x * 0 : x; })twin"},
      {"exp2Approx",
       "inline float exp2Approx(float x) { return __sinterFlush(__builtin_exp2f(x)); }"},
      {"log2Approx",
       "inline float log2Approx(float x) { return __builtin_log2f(__sinterFlush(x)); }"},
      {"reciprocalApprox", R"twin(
inline float reciprocalApprox(float x) { return __sinterFlush(1 / __sinterFlush(x)); })twin"},
      {"rsqrtApprox", R"twin(
inline float rsqrtApprox(float x) { return 1 / __builtin_sqrt(__sinterFlush(x)); })twin"},
      {"tanhApprox", "inline float tanhApprox(float x) { return __builtin_tanhf(x); }"},
      {"maxNan", R"twin(
inline float maxNan(float a, float b) {
  if (a != a || b != b) return __builtin_bit_cast(float, 0x7fffffff);
  return a > b || (a == b && !__builtin_signbit(a)) ? a : b;
})twin"},
      {"minNan", R"twin(
inline float minNan(float a, float b) {
  if (a != a || b != b) return __builtin_bit_cast(float, 0x7fffffff);
  return a < b || (a == b && __builtin_signbit(a)) ? a : b;
})twin"},
      {"f16BitsToFloat", R"twin(
inline float f16BitsToFloat(unsigned short bits) {
  const unsigned size = bits & 0x7fff;
  if (size > 0x7c00) return __builtin_bit_cast(float, 0x7fffffff);
  const float x = size == 0x7c00 ? __builtin_inff() : __builtin_bit_cast(float, size << 13) * 0x1p112f;
  return bits & 0x8000 ? -x : x;
})twin"},
      {"floatToF16Bits", R"twin(
inline unsigned short floatToF16Bits(float x) {
  const unsigned bits = __builtin_bit_cast(unsigned, x);
  const unsigned sign = bits >> 16 & 0x8000, size = bits & 0x7fffffff;
  if (size > 0x7f800000) return 0x7fff;
  if (size >= 0x477ff000) return sign | 0x7c00;
  if (size >= 0x38800000) return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  // Next to 0.5, floats are as far apart as subnormal halves.
  return sign | (__builtin_bit_cast(unsigned, __builtin_bit_cast(float, size) + 0.5f) & 0xfff);
})twin"},
      {"floatToBf16Bits", R"twin(
inline unsigned short floatToBf16Bits(float x) {
  const unsigned bits = __builtin_bit_cast(unsigned, x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
})twin"},
      {"packF16", R"twin(
inline unsigned packF16(float low, float high) {
  return floatToF16Bits(low) | (unsigned)floatToF16Bits(high) << 16;
})twin"},
      {"packBf16", R"twin(
inline unsigned packBf16(float low, float high) {
  return floatToBf16Bits(low) | (unsigned)floatToBf16Bits(high) << 16;
})twin"},
      {"copyAsync", R"twin(
template <int Bytes>
void copyAsync(void* to, const void* from) {
  static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16);
  __sinterCopyAsync(to, from, Bytes, Bytes);
})twin"},
      {"copyAsyncOrZero", R"twin(
template <int Bytes>
void copyAsyncOrZero(void* to, const void* from, bool valid) {
  __sinterCopyAsync(to, from, Bytes, valid ? Bytes : 0);
})twin"},
      {"copyAsyncPrefix", R"twin(
inline void copyAsyncPrefix(void* to, const void* from, unsigned bytes) {
  __sinterCopyAsync(to, from, 16, bytes);
})twin"},
      {"sharedAddress", R"twin(
inline unsigned sharedAddress(const void* pointer) { return __sinterSharedAddress(pointer); })twin"},
      {"commitAsyncCopies", "inline void commitAsyncCopies() { __sinterCommitCopies(); }"},
      {"waitAsyncCopies", R"twin(
template <int Pending>
void waitAsyncCopies() { __sinterWaitForCopies(Pending); })twin"},
      {"prefetchToL2", "inline void prefetchToL2(const void*, bool) {}"},
      {"loadFromL2", "inline unsigned loadFromL2(const unsigned* from) { return *from; }"},
      {"loadVectorFromL2", R"twin(
template <class T>
void loadVectorFromL2(T* to, const T* from) {
  __align__(16) T values[4];
  __sinterCopyVector(values, from, 16);
  for (int i = 0; i < 4; ++i) to[i] = values[i];
})twin"},
      {"discardLine", R"twin(
inline void discardLine(float* line) {
  __align__(16) const unsigned nans[4] = {~0u, ~0u, ~0u, ~0u};
  for (int i = 0; i < 32; i += 4) __sinterCopyVector(line + i, nans, 16);
})twin"},
      {"loadAcquire", R"twin(
inline unsigned loadAcquire(const unsigned* from) {
  unsigned word;
  __sinterAtomicRead(&word, from, 4, 4 + 16);
  return word;
})twin"},
      {"storeRelease", R"twin(
inline void storeRelease(unsigned* to, unsigned word) { __sinterAtomicWrite(to, &word, 4, 8); })twin"},
      {"__sinterCount", R"twin(
inline unsigned __sinterCount(unsigned* counter, unsigned top, unsigned flags) {
  unsigned before;
  __sinterAtomicRead(&before, counter, 4, flags);
  const unsigned after = before >= top ? 0 : before + 1;
  __sinterAtomicWrite(counter, &after, 4, flags);
  return before;
})twin"},
      {"countAcquireRelease", R"twin(
inline unsigned countAcquireRelease(unsigned* counter, unsigned top) {
  return __sinterCount(counter, top, 4 + 8);
})twin"},
      {"countRelease", R"twin(
inline void countRelease(unsigned* counter, unsigned top) { __sinterCount(counter, top, 8); })twin"},
      {"countRelaxed", R"twin(
inline void countRelaxed(unsigned* counter, unsigned top) { __sinterCount(counter, top, 0); })twin"},
      {"initMbarrier", R"twin(
inline void initMbarrier(void* at, unsigned arrivals) { __sinterInitMbarrier(at, arrivals); })twin"},
      {"invalidateMbarrier", R"twin(
inline void invalidateMbarrier(void* at) { __sinterInvalidateMbarrier(at); })twin"},
      {"arriveAtMbarrier", R"twin(
inline void arriveAtMbarrier(void* at) { __sinterArriveAtMbarrier(at, 0); })twin"},
      {"arriveAfterAsyncCopies", R"twin(
inline void arriveAfterAsyncCopies(void* at) { __sinterArriveAfterCopies(at); })twin"},
      {"arriveExpectingBytes", R"twin(
inline void arriveExpectingBytes(void* at, unsigned bytes) { __sinterArriveAtMbarrier(at, bytes); })twin"},
      {"waitForMbarrier", R"twin(
inline void waitForMbarrier(void* at, unsigned parity) { __sinterWaitForMbarrier(at, parity); })twin"},
      {"waitForPeerStores", R"twin(
inline void waitForPeerStores(void* at, unsigned parity) { __sinterWaitForMbarrier(at, parity); })twin"},
      {"fenceMbarrierInit", "inline void fenceMbarrierInit() { __sinterFence(); }"},
      {"fenceAsyncProxy", "inline void fenceAsyncProxy() { __sinterFenceProxy(); }"},
      {"copyBulk", R"twin(
inline void copyBulk(void* to, const void* from, unsigned bytes, void* mbarrier) {
  __sinterCopyBulk(to, from, bytes, mbarrier);
})twin"},
      {"rankInCluster", "inline unsigned rankInCluster() { return __sinterRankInCluster(); }"},
      {"blocksInCluster", "inline unsigned blocksInCluster() { return __sinterClusterSize(); }"},
      {"arriveInCluster", "inline void arriveInCluster() { __sinterArriveInCluster(true); }"},
      {"arriveInClusterRelaxed", R"twin(
inline void arriveInClusterRelaxed() { __sinterArriveInCluster(false); })twin"},
      {"waitForCluster", "inline void waitForCluster() { __sinterWaitForCluster(); }"},
      {"storeToPeer", R"twin(
inline void storeToPeer(void* to, unsigned rank, unsigned word) {
  __sinterStoreToPeer(to, rank, word, nullptr);
})twin"},
      {"storeToPeerAsync", R"twin(
inline void storeToPeerAsync(void* to, unsigned rank, unsigned word, void* mbarrier) {
  __sinterStoreToPeer(to, rank, word, mbarrier);
})twin"},
  };
  return definitions;
}

}  // namespace sinter::detail::emulator
