#pragma once

#include "sinter/emulator/twins.hpp"
#include "sinter/scalar/data_type.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::tensor_core_twins {

/// The arrays of ints have the layout of a TileRequest.
SINTER_DECL void addTiles(std::vector<Twin>& all) {
  addTwins(all, "TensorMap", "struct __align__(128) @ { unsigned long long words[16]; };");
  addTwins(all, "Eviction", "enum class @ { Normal, First, Last };");
  addTwins(all, "prefetchTensorMap", "inline void @(const TensorMap*) {}");
  addTwins(all, "prefetchTile", "template <class... Place> void @(const TensorMap*, Place...) {}");
  const auto tile = [&](std::string_view name, std::string_view parameters,
                        std::string_view request, std::string_view call) {
    addTwins(
        all, name,
        concat("template <Eviction = Eviction::Normal, class... C>\n__SINTER_UNCHECKED void @(",
               parameters, ") {\n  const int request[10] = {", request, "};\n  ", call, ";\n}"));
  };
  const std::string load = "void* to, const TensorMap* map, void* mbarrier, ";
  const std::string multicast = load + "unsigned short mask, ";
  const std::string pixel = "int c, int w, int h, int n, unsigned short tapW, unsigned short tapH";
  const std::string_view start = "__sinterLoadTile(to, map, mbarrier, request)";
  tile("loadTile", load + "C... at", "-1, 0, 0, 0, sizeof...(at), int(at)...", start);
  tile("loadTileMulticast", multicast + "C... at", "mask, 0, 0, 0, sizeof...(at), int(at)...",
       start);
  tile("loadIm2col", load + pixel, "-1, 1, tapW, tapH, 4, c, w, h, n", start);
  tile("loadIm2colMulticast", multicast + pixel, "mask, 1, tapW, tapH, 4, c, w, h, n", start);
  for (const bool adds : {false, true}) {
    tile(adds ? "addTile" : "storeTile", "const TensorMap* map, const void* from, C... at",
         "-1, 0, 0, 0, sizeof...(at), int(at)...",
         concat("__sinterStoreTile(map, from, request, ", int{adds}, ')'));
  }
  addTwins(all, "storeBulk", R"twin(
inline void @(void* to, const void* from, unsigned bytes) { __sinterStoreBulk(to, from, bytes, 0); })twin");
  addTwins(all, "addBulk", R"twin(
inline void @(float* to, const void* from, unsigned bytes) { __sinterStoreBulk(to, from, bytes, 1); })twin");
  addTwins(all, "commitTileStores", "inline void @() { __sinterCommitStores(); }");
  addTwins(all, "waitTileStoresRead",
           "template <int Pending> void @() { __sinterWaitForStores(Pending, false); }");
  addTwins(all, "waitTileStores",
           "template <int Pending> void @() { __sinterWaitForStores(Pending, true); }");
  addTwins(all, "fenceAsyncProxyGlobal", "inline void @() { fenceAsyncProxy(); }");
}

SINTER_DECL void addRoles(std::vector<Twin>& all) {
  addTwins(all, "arriveAtPeerMbarrier",
           "inline void @(void* at, unsigned rank) { __sinterArriveAtPeer(at, rank); }");
  addTwins(
      all, "syncBarrier",
      "inline void @(unsigned id, unsigned threads) { __sinterNamedBarrier(id, threads, 1); }");
  addTwins(
      all, "arriveAtBarrier",
      "inline void @(unsigned id, unsigned threads) { __sinterNamedBarrier(id, threads, 0); }");
  addTwins(all, "growRegisters shrinkRegisters", R"twin(
template <int Count>
void @() {
  static_assert(Count >= 24 && Count <= 256 && Count % 8 == 0);
  __sinterSetRegisters(Count);
})twin");
  addTwins(all, "electOne", "inline bool @() { return __ballot_sync(~0u, 1) && !__sinterLane(); }");
  addTwins(all, "waitForEarlierKernel allowNextKernel", "inline void @() {}");
}

SINTER_DECL void addProducts(std::vector<Twin>& all) {
  // The array has the layout of a WgmmaRequest.
  addTwins(all, "__sinterWgmma", R"twin(
__SINTER_UNCHECKED inline void @(float* d, const unsigned* fragment, long a, long b, long columns,
                                 long typeA, long typeB, long flipA, long flipB, long accumulate) {
  const long request[] = {a, b, columns, typeA, typeB, flipA, flipB, accumulate};
  __sinterStartWgmma(d, fragment, request);
})twin");
  addTwins(all, "fenceWgmma", "inline void @() {}");
  addTwins(all, "commitWgmma", "inline void @() { __sinterCommitWgmma(); }");
  addTwins(all, "waitWgmma", "template <int Pending> void @() { __sinterWaitForWgmma(Pending); }");
  addTwins(all, "fenceRegisters", "template <int Count, class T> void @(T*) {}");
  const auto mma = [&](std::string_view name, DataType type) {
    addTwins(all, name,
             concat("inline void @(float* d, const unsigned* a, const unsigned* b) {\n",
                    "  __sinterMma(d, a, b, ", static_cast<int>(type), ");\n}"));
  };
  mma("mmaBf16", DataType::BFloat16);
  mma("mmaF16", DataType::Float16);
  mma("mmaTf32", DataType::Float32);
  addTwins(all, "mmaF64", R"twin(
inline void @(double* d, const double* a, const double* b) { __sinterMmaF64(d, a, b); })twin");
  addTwins(all, "roundToTf32", R"twin(
inline unsigned @(float x) {
  return x != x ? 0x7fffe000 : (__builtin_bit_cast(unsigned, x) + 0x1000) & 0xffffe000;
})twin");
  addTwins(all, "loadMatrices", R"twin(
template <int Count, bool Transposed = false, bool MayBeUnwritten = false>
void @(unsigned* to, const void* row) {
  __sinterLoadMatrices(to, row, Count, Transposed + 32 * MayBeUnwritten);
})twin");
  addTwins(all, "storeMatrices", R"twin(
template <int Count, bool Transposed = false>
void @(void* row, const unsigned* from) { __sinterStoreMatrices(row, from, Count, Transposed); })twin");
}

}  // namespace sinter::detail::emulator::tensor_core_twins

namespace sinter::detail::emulator {

SINTER_DECL std::vector<Twin> tensorCoreTwins() {
  using namespace tensor_core_twins;
  std::vector<Twin> all;
  addTiles(all);
  addRoles(all);
  addProducts(all);
  return all;
}

}  // namespace sinter::detail::emulator
