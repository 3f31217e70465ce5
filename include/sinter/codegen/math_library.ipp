#pragma once

#include "sinter/codegen/device_library.hpp"

namespace sinter::detail {

SINTER_DECL std::span<const DeviceDefinition> mathLibrary() {
  static constexpr DeviceDefinition definitions[] = {
      // Types and conversions.
      {"Float16", "struct Float16 { unsigned short bits; };"},
      {"BFloat16", "struct BFloat16 { unsigned short bits; };"},
      {"Float8E4M3", "struct Float8E4M3 { unsigned char bits; };"},
      {"Float8E5M2", "struct Float8E5M2 { unsigned char bits; };"},
      {"fromFloat16", R"cuda(
__device__ __forceinline__ float fromFloat16(Float16 x) { return f16BitsToFloat(x.bits); })cuda"},
      {"toFloat16", R"cuda(
__device__ __forceinline__ Float16 toFloat16(float x) { return {floatToF16Bits(x)}; })cuda"},
      {"fromBFloat16", R"cuda(
__device__ __forceinline__ float fromBFloat16(BFloat16 x) {
  return __uint_as_float((unsigned)x.bits << 16);
})cuda"},
      {"toBFloat16", R"cuda(
__device__ __forceinline__ BFloat16 toBFloat16(float x) { return {floatToBf16Bits(x)}; })cuda"},
      {"float8Bits", R"cuda(
// Rounds to nearest even. Below the normal range an addition does that, and above it a carry.
template <unsigned Fraction, unsigned Bias, unsigned Overflow>
__device__ __forceinline__ unsigned char float8Bits(float x) {
  constexpr unsigned dropped = 23 - Fraction, anchor = (128 - Bias + dropped) << 23;
  const unsigned magnitude = __float_as_uint(x) & 0x7fffffffu;
  const unsigned half = (1u << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
  unsigned code = (magnitude - ((127 - Bias) << 23) + half) >> dropped;
  code = code < Overflow ? code : Overflow;
  if (magnitude < (128 - Bias) << 23) {
    code = __float_as_uint(__uint_as_float(magnitude) + __uint_as_float(anchor)) - anchor;
  }
  return (x != x ? 0x7fu : code) | (__float_as_uint(x) >> 24 & 0x80u);
})cuda"},
      {"fromFloat8E4M3", R"cuda(
__device__ __forceinline__ float fromFloat8E4M3(Float8E4M3 x) {
  const unsigned magnitude = x.bits & 0x7fu;
  return 256.0f * f16BitsToFloat((x.bits & 0x80u) << 8 | (magnitude == 0x7fu ? 0xffu : magnitude) << 7);
})cuda"},
      {"toFloat8E4M3", R"cuda(
__device__ __forceinline__ Float8E4M3 toFloat8E4M3(float x) { return {float8Bits<3, 7, 0x7f>(x)}; })cuda"},
      {"fromFloat8E5M2", R"cuda(
__device__ __forceinline__ float fromFloat8E5M2(Float8E5M2 x) { return f16BitsToFloat(x.bits << 8); })cuda"},
      {"toFloat8E5M2", R"cuda(
__device__ __forceinline__ Float8E5M2 toFloat8E5M2(float x) { return {float8Bits<2, 15, 0x7c>(x)}; })cuda"},
      {"fromSmallInteger", R"cuda(
// Exact below 2^22. The instruction that converts narrow integers runs at an eighth of the speed.
__device__ __forceinline__ float fromSmallInteger(int x) {
  return __uint_as_float(0x4b400000 + x) - 12582912.0f;
})cuda"},
      {"saturatedInteger", R"cuda(
// Truncates to an int or a long long, with NaN as 0.
template <class Integer, class Real>
__device__ __forceinline__ Integer saturatedInteger(Real x) {
  constexpr Integer highest = (1ull << (8 * sizeof(Integer) - 1)) - 1;
  constexpr Real limit = 1ull << (8 * sizeof(Integer) - 1);
  return x != x ? 0 : x >= limit ? highest : x <= -limit ? -highest - 1 : (Integer)x;
})cuda"},
      {"infinityOf", R"cuda(
template <class Real>
__device__ __forceinline__ Real infinityOf() { return __uint_as_float(0x7f800000u); })cuda"},

      // Arithmetic that is defined for every value.
      {"checkedIndex", R"cuda(
__device__ __forceinline__ long long checkedIndex(long long index, long long extent, bool active,
                                                  unsigned* fault) {
  if ((unsigned long long)index < (unsigned long long)extent) return index;
  if (active) *(volatile unsigned*)fault = 1;
  return -1;
})cuda"},
      {"truncQuotient", R"cuda(
template <class Integer>
__device__ __forceinline__ Integer truncQuotient(Integer a, Integer b) {
  return b == 0 ? 0 : b == -1 ? (Integer)(0ull - (unsigned long long)a) : a / b;
})cuda"},
      {"truncRest", R"cuda(
template <class Integer>
__device__ __forceinline__ Integer truncRest(Integer a, Integer b) {
  return b == 0 || b == -1 ? 0 : a % b;
})cuda"},
      {"floorRest", R"cuda(
// From the remainder of a truncating division by b to that of a flooring one.
template <class Value>
__device__ __forceinline__ Value floorRest(Value rest, Value b) {
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
})cuda"},
      {"floorQuotient", R"cuda(
template <class Integer>
__device__ __forceinline__ Integer floorQuotient(Integer a, Integer b) {
  const Integer rest = truncRest(a, b);
  return truncQuotient(a, b) - (rest != 0 && (rest < 0) != (b < 0));
})cuda"},
      {"floorQuotientReal", R"cuda(
__device__ __forceinline__ float floorQuotientReal(float a, float b) {
  const float rest = fmodf(a, b);
  const float whole = rintf((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  return b == 0 ? a / b : whole == 0 ? copysignf(0.0f, a / b) : whole;
}
__device__ __forceinline__ double floorQuotientReal(double a, double b) {
  const double rest = fmod(a, b);
  const double whole = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  return b == 0 ? a / b : whole == 0 ? copysign(0.0, a / b) : whole;
})cuda"},
      {"integerPower", R"cuda(
template <class Integer, class Unsigned>
__device__ __forceinline__ Integer integerPower(Integer base, Integer exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  Unsigned result = 1;
  for (Unsigned square = base; exponent != 0; exponent >>= 1, square *= square) {
    if (exponent & 1) result *= square;
  }
  return (Integer)result;
})cuda"},
      {"roundedDifference", R"cuda(
// Never fused with a product. Else y - max(y) would show y's rounding error, which may be huge.
__device__ __forceinline__ float roundedDifference(float a, float b) { return __fsub_rn(a, b); }
__device__ __forceinline__ double roundedDifference(double a, double b) { return __dsub_rn(a, b); })cuda"},
      {"greatestOf", R"cuda(
__device__ __forceinline__ float greatestOf(float a, float b) { return maxNan(a, b); }
__device__ __forceinline__ double greatestOf(double a, double b) {
  return a > b || a != a || (a == b && __double_as_longlong(b) < 0) ? a : b;
})cuda"},
      {"leastOf", R"cuda(
__device__ __forceinline__ float leastOf(float a, float b) { return minNan(a, b); }
__device__ __forceinline__ double leastOf(double a, double b) {
  return a < b || a != a || (a == b && __double_as_longlong(a) < 0) ? a : b;
})cuda"},
      {"interpolate", R"cuda(
template <class Real>
__device__ __forceinline__ Real interpolate(Real from, Real to, Real weight) {
  const bool early = weight < (Real)0.5 && weight > (Real)-0.5;
  return (early ? from : to) + (early ? weight : weight - 1) * (to - from);
})cuda"},

      // Activations, to the precision of their type.
      {"naturalPower", R"cuda(
__device__ __forceinline__ float naturalPower(float x) { return expf(x); }
__device__ __forceinline__ double naturalPower(double x) { return exp(x); })cuda"},
      {"logistic", R"cuda(
template <class Real>
__device__ __forceinline__ Real logistic(Real x) { return 1 / (1 + naturalPower(-x)); })cuda"},
      {"normalCdf", R"cuda(
__device__ __forceinline__ float normalCdf(float x) { return 0.5f + 0.5f * erff(x * 0.707106781f); }
__device__ __forceinline__ double normalCdf(double x) { return 0.5 * erfc(x * -0.70710678118654752); })cuda"},
      {"geluSlope", R"cuda(
template <class Real>
__device__ __forceinline__ Real geluSlope(Real x) {
  return normalCdf(x) + x * (Real)0.39894228040143268 * naturalPower((Real)-0.5 * x * x);
})cuda"},
      {"geluTanhFull", R"cuda(
// (1 + tanh u) / 2 is the logistic function of 2u, which does not cancel.
template <class Real>
__device__ __forceinline__ Real geluTanhFull(Real x) {
  return x * logistic(x * ((Real)1.5957691216057308 + (Real)0.07135481627260025 * (x * x)));
})cuda"},
      {"geluTanhSlope", R"cuda(
template <class Real>
__device__ __forceinline__ Real geluTanhSlope(Real x) {
  const Real square = x * x < 10000 ? x * x : 10000;
  const Real s = logistic(x * ((Real)1.5957691216057308 + (Real)0.07135481627260025 * square));
  return s + (s - s * s) * x * ((Real)1.5957691216057308 + (Real)0.21406444881780075 * square);
})cuda"},

      // For 16-bit results. The approximate instructions flush subnormals, which BFloat16 has, so
      // each function keeps their operands and results in the normal range.
      {"expApprox", R"cuda(
__device__ __forceinline__ float expApprox(float x) {
  const float root = exp2Approx(x * 0.72134752f);  // normal even where its square is not
  return root * root;
})cuda"},
      {"divideApprox", R"cuda(
__device__ __forceinline__ float divideApprox(float a, float b) {
  const float scale = fabsf(b) > 0x1p126f ? 0.25f : fabsf(b) < 0x1p-126f ? 0x1p24f : 1.0f;
  return (a * scale) * reciprocalApprox(b * scale);
})cuda"},
      {"logisticApprox", R"cuda(
// 1 / (1 + 2^(x * rate)). Scaling by 2^16 lets the result be subnormal.
__device__ __forceinline__ float logisticApprox(float x, float rate) {
  return 0x1p-16f * reciprocalApprox(0x1p-16f + exp2Approx(fmaf(x, rate, -16.0f)));
})cuda"},
      {"tanhNarrow", R"cuda(
__device__ __forceinline__ float tanhNarrow(float x) {
  const float far = fmaf(-2.0f, reciprocalApprox(1.0f + exp2Approx(x * 2.88539008f)), 1.0f);
  return fabsf(x) < 0.0625f ? x * fmaf(x * x, -0.333f, 1.0f) : far;
})cuda"},
      {"geluTanhApprox", R"cuda(
__device__ __forceinline__ float geluTanhApprox(float x) {
  return x * logisticApprox(x, fmaf(x * x, -0.10294324f, -2.3022082f));
})cuda"},
      {"geluTanhSlopeApprox", R"cuda(
__device__ __forceinline__ float geluTanhSlopeApprox(float x) {
  const float square = minNan(x * x, 10000.0f);
  const float s = logisticApprox(x, fmaf(square, -0.10294324f, -2.3022082f));
  return fmaf(fmaf(-s, s, s) * x, fmaf(square, 0.21406445f, 1.59576912f), s);
})cuda"},
      {"normalCdfApprox", R"cuda(
// The polynomial is 16 + log2 of the tail beyond |x|: a minimax fit up to 13.8, and falling after.
__device__ __forceinline__ float normalCdfApprox(float x) {
  const float t = fabsf(x);
  float p = fmaf(t, -1.35688419e-9f, 1.11657798e-7f);
  p = fmaf(fmaf(fmaf(p, t, -3.92548959e-6f), t, 7.82580687e-5f), t, -9.93381959e-4f);
  p = fmaf(fmaf(fmaf(p, t, 8.60639926e-3f), t, -0.0539652753f), t, -0.458573426f);
  const float tail = 0x1p-16f * exp2Approx(fmaf(fmaf(p, t, -1.15119181f), t, 15.0f));
  return x > 0.0f ? 1.0f - tail : tail;
})cuda"},
      {"geluSlopeApprox", R"cuda(
__device__ __forceinline__ float geluSlopeApprox(float x) {
  const float root = exp2Approx(fmaf(x * x, -0.36067376f, -0.66287403f));  // of the density
  return fmaf(x * root, root, normalCdfApprox(x));
})cuda"},

      // Random numbers. Four neighbours share a block, which the compiler computes once.
      {"PhiloxBlock", "struct PhiloxBlock { unsigned a, b, c, d; };"},
      {"philoxBlock", R"cuda(
// Philox4x32-10, keyed by the seed.
__device__ __forceinline__ PhiloxBlock philoxBlock(unsigned long long seed, unsigned long long stream,
                                                   unsigned long long block) {
  PhiloxBlock x = {(unsigned)block, (unsigned)(block >> 32), (unsigned)stream, (unsigned)(stream >> 32)};
#pragma unroll
  for (unsigned step = 0; step < 10; ++step) {
    const unsigned long long p = 0xd2511f53ull * x.a, q = 0xcd9e8d57ull * x.c;
    x = {(unsigned)(q >> 32) ^ x.b ^ ((unsigned)seed + step * 0x9e3779b9u), (unsigned)q,
         (unsigned)(p >> 32) ^ x.d ^ ((unsigned)(seed >> 32) + step * 0xbb67ae85u), (unsigned)p};
  }
  return x;
})cuda"},
      {"drawUniform", R"cuda(
__device__ __forceinline__ float drawUniform(long long seed, long long stream, long long block, int lane) {
  const PhiloxBlock x = philoxBlock(seed, stream, block);
  return ((lane & 2 ? (lane & 1 ? x.d : x.c) : (lane & 1 ? x.b : x.a)) >> 8) * 0x1p-24f;
})cuda"},
      {"drawNormal", R"cuda(
// Box and Muller's method: two lanes share a radius and an angle.
__device__ __forceinline__ float drawNormal(long long seed, long long stream, long long block, int lane) {
  const float radius = sqrtf(-2.0f * logf(1.0f - drawUniform(seed, stream, block, lane & 2)));
  const float angle = 6.28318531f * (drawUniform(seed, stream, block, lane | 1) - 0.5f);
  return radius * (lane & 1 ? sinf(angle) : cosf(angle));
})cuda"},

      // Reductions.
      {"shareOf", R"cuda(
__device__ __forceinline__ float shareOf(float part, float whole) { return part * reciprocalApprox(whole); }
__device__ __forceinline__ double shareOf(double part, double whole) { return part / whole; })cuda"},
      {"mergeWelford", R"cuda(
template <class Real, class Count, class OtherCount>
__device__ __forceinline__ void mergeWelford(Real& mean, Real& m2, Count& count, Real otherMean,
                                             Real otherM2, OtherCount otherCount) {
  const Real before = (Real)count, added = (Real)otherCount, distance = roundedDifference(otherMean, mean);
  const Real step = count == 0 ? distance : distance * shareOf(added, before + added);
  mean += step;
  m2 += step * before * distance + (otherM2 + 0 * distance);  // NaN after an infinity
  count += otherCount;
})cuda"},
      {"mergeExtreme", R"cuda(
// NaN beats any number, and of equals the first wins.
template <bool Greatest, class Value, class Index, class OtherIndex>
__device__ __forceinline__ void mergeExtreme(Value& best, Index& place, Value other, OtherIndex otherPlace) {
  const bool first = otherPlace < place;
  const bool beats = (Greatest ? other > best : other < best) || (other == best && first);
  const bool wins = other != other ? best == best || first : beats;
  best = wins ? other : best;
  place = wins ? (Index)otherPlace : place;
})cuda"},
      {"mergeMaxSumExp", R"cuda(
// Equal maxima need no rescaling, and if they are infinite have no difference.
template <class Real>
__device__ __forceinline__ void mergeMaxSumExp(Real& top, Real& total, Real other, Real otherTotal) {
  const bool rises = other > top;
  const Real scale = other == top ? 1 : naturalPower(rises ? roundedDifference(top, other) : roundedDifference(other, top));
  total = rises ? total * scale + otherTotal : otherTotal * scale + total;
  top = greatestOf(top, other);
})cuda"},
      {"mergeMaxSumExpApprox", R"cuda(
// Equal maxima need no rescaling, and if they are infinite have no difference.
__device__ __forceinline__ void mergeMaxSumExpApprox(float& top, float& total, float other,
                                                     float otherTotal) {
  const float scale = other == top ? 1.0f : exp2Approx(fabsf(roundedDifference(other, top)) * -1.44269504f);
  total = other > top ? fmaf(total, scale, otherTotal) : fmaf(otherTotal, scale, total);
  top = maxNan(top, other);
})cuda"},
  };
  return definitions;
}

}  // namespace sinter::detail
