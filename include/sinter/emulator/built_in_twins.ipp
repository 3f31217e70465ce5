#pragma once

#include <algorithm>
#include <array>

#include "sinter/emulator/twins.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::built_in_twins {

SINTER_DECL void addBasics(std::vector<Twin>& all) {
  addTwins(all, "warpSize", "constexpr int @ = 32;");
  addTwins(all, "ptrdiff_t", "typedef __PTRDIFF_TYPE__ @;");
  addTwins(all, "NULL", "#define @ 0");
  addTwins(all, "dim3", R"twin(
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
};)twin");
  addTwins(all, "memcpy", R"twin(extern "C" void* @(void*, const void*, size_t);)twin");
  addTwins(all, "memset", R"twin(extern "C" void* @(void*, int, size_t);)twin");
  addTwins(all, "printf", R"twin(extern "C" int @(const char*, ...);)twin");
  addTwins(all, "__trap", R"twin(#define @() __sinterTrap("trap", __LINE__))twin");
  addTwins(
      all, "assert",
      R"twin(#define @(holds) ((holds) ? void() : __sinterTrap("failed assertion", __LINE__)))twin");
  addTwins(all, "__nanosleep", "inline void @(unsigned) {}");
  addTwins(all, "__ldg __ldca __ldcg __ldcs __ldlu __ldcv",
           "template <class T> T @(const T* from) { return *from; }");
  addTwins(all, "__stwb __stcg __stcs __stwt",
           "template <class T, class V> void @(T* to, V value) { *to = value; }");
}

SINTER_DECL void addBarriers(std::vector<Twin>& all) {
  addTwins(all, "__syncthreads", "#define @() (void)__sinterBarrier(__LINE__, false)");
  addTwins(all, "__syncthreads_count", "#define @(vote) __sinterBarrier(__LINE__, vote)");
  addTwins(all, "__syncthreads_or", "#define @(vote) int(__sinterBarrier(__LINE__, vote) != 0)");
  addTwins(all, "__syncthreads_and",
           "#define @(vote) int(__sinterBarrier(__LINE__, !(vote)) == 0)");
  addTwins(all, "__threadfence __threadfence_block __threadfence_system",
           "inline void @() { __sinterFence(); }");
}

/// The first argument of the hook is a WarpOperation.
SINTER_DECL void addWarpOperations(std::vector<Twin>& all) {
  const auto shuffle = [&](std::string_view name, std::string_view source) {
    addTwins(all, name,
             concat(R"twin(
template <class T>
__SINTER_UNCHECKED T @(unsigned mask, T value, unsigned n, unsigned width = 32) {
  const unsigned lane = __sinterLane(), first = lane & -width;
  union { unsigned long long bits; T value; } word = {0};
  word.value = value;
  word.bits = __sinterMeetWarp(0, mask, word.bits, )twin",
                    source, ");\n  return word.value;\n}"));
  };
  shuffle("__shfl_sync", "first + n % width");
  shuffle("__shfl_up_sync", "lane - first >= n % 32 ? lane - n % 32 : lane");
  shuffle("__shfl_down_sync", "lane + n % 32 < first + width ? lane + n % 32 : lane");
  shuffle("__shfl_xor_sync", "(lane ^ n % 32) < first + width ? lane ^ n % 32 : lane");
  addTwins(
      all, "__ballot_sync",
      "inline unsigned @(unsigned mask, int vote) { return __sinterMeetWarp(1, mask, vote, 0); }");
  addTwins(all, "__any_sync",
           "inline int @(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }");
  addTwins(all, "__all_sync",
           "inline int @(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }");
  addTwins(all, "__syncwarp",
           "inline void @(unsigned mask = ~0u) { __sinterMeetWarp(2, mask, 0, 0); }");
  // Lanes need never run together.
  addTwins(all, "__activemask", "inline unsigned @() { return 1u << __sinterLane(); }");
}

/// These acquire, since kernels commonly leave out the fence on that side.
SINTER_DECL void addAtomics(std::vector<Twin>& all) {
  const auto atomic = [&](std::string_view name, std::string_view result, bool maySpin = true) {
    const std::string_view extra = name == "atomicCAS" ? "decltype(T()) expected, " : "";
    addTwins(all, concat(name, ' ', name, "_block ", name, "_system"),
             concat("template <class T>\nT @(T* at, ", extra, "decltype(T()) value) {\n  T old;\n",
                    "  __sinterAtomicRead(&old, at, sizeof old, ", maySpin ? "4 + 16" : "4", ");\n",
                    "  const T next = ", result, ";\n",
                    "  __sinterAtomicWrite(at, &next, sizeof next, 0);\n  return old;\n}"));
  };
  atomic("atomicAdd", "old + value");
  atomic("atomicSub", "old - value");
  atomic("atomicExch", "value");
  atomic("atomicMin", "value < old ? value : old", false);
  atomic("atomicMax", "value > old ? value : old", false);
  atomic("atomicInc", "old >= value ? 0 : old + 1");
  atomic("atomicDec", "old == 0 || old > value ? value : old - 1");
  atomic("atomicAnd", "old & value");
  atomic("atomicOr", "old | value");
  atomic("atomicXor", "old ^ value");
  atomic("atomicCAS", "old == expected ? value : old");
}

SINTER_DECL void addVector(std::vector<Twin>& all, std::string_view stem, std::string_view type,
                           int bytes, int lanes) {
  const std::string name = concat(stem, lanes);
  std::vector<std::string_view> fields = {"x", "y", "z", "w"};
  fields.resize(lanes);
  const std::string list = join(fields, ", ");
  if (name != "uint3") {
    const int alignment = lanes == 3 ? bytes : std::min(bytes * lanes, 16);
    addTwins(all, name,
             concat("struct __align__(", alignment, ") @ { ", type, ' ', list, "; ",
                    copyingMembers(name, type, fields), "};"));
  }
  const auto parameter = [&](std::string_view field) { return concat(type, ' ', field); };
  addTwins(
      all, concat("make_", name),
      concat("inline ", name, " @(", join(fields, ", ", parameter), ") { return {", list, "}; }"));
}

SINTER_DECL void addVectors(std::vector<Twin>& all) {
  struct Element {
    std::string_view stem, type;
    int bytes;
  };
  constexpr std::array<Element, 12> elements = {{
      {"char", "signed char", 1},
      {"uchar", "unsigned char", 1},
      {"short", "short", 2},
      {"ushort", "unsigned short", 2},
      {"int", "int", 4},
      {"uint", "unsigned", 4},
      {"long", "long", 8},
      {"ulong", "unsigned long", 8},
      {"longlong", "long long", 8},
      {"ulonglong", "unsigned long long", 8},
      {"float", "float", 4},
      {"double", "double", 8},
  }};
  for (const auto& [stem, type, bytes] : elements) {
    for (int lanes = 1; lanes <= 4; ++lanes) addVector(all, stem, type, bytes, lanes);
  }
}

}  // namespace sinter::detail::emulator::built_in_twins

namespace sinter::detail::emulator {

SINTER_DECL std::vector<Twin> builtInTwins() {
  using namespace built_in_twins;
  std::vector<Twin> all;
  addBasics(all);
  addBarriers(all);
  addWarpOperations(all);
  addAtomics(all);
  addVectors(all);
  return all;
}

}  // namespace sinter::detail::emulator
