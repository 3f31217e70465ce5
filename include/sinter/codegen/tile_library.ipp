// The tensor memory accelerator, and what kernels with specialised warps need. Most needs sm_90.
#pragma once

#include <deque>
#include <vector>

#include "sinter/codegen/device_library.hpp"
#include "sinter/kernel/tensor_map.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::tile_library {

/// An instruction that exists for each rank of tensor map. In `instruction`, # stands for the rank
/// and @ for the coordinates, which follow the `operandCount` other operands.
struct RankedFunction {
  std::string_view name, comment, parameters, instruction, operands;
  int operandCount;

  std::string instructionFor(int rank) const {
    std::string text;
    for (const char letter : instruction) {
      if (letter == '#') {
        appendText(text, rank);
      } else if (letter == '@') {
        for (int axis = 0; axis < rank; ++axis) {
          text += concat(axis == 0 ? "%" : ", %", operandCount + axis);
        }
      } else {
        text += letter;
      }
    }
    return text;
  }

  std::string text() const {
    std::string body;
    for (int rank = 1; rank <= maxTensorMapRank; ++rank) {
      body += concat("  if constexpr (sizeof...(at) == ", rank, ") {\n    asm volatile(\"",
                     instructionFor(rank), "\"\n      :: ", operands);
      for (int axis = 0; axis < rank; ++axis) body += concat(", \"r\"(c[", axis, "])");
      body += " : \"memory\");\n  }\n";
    }
    return concat("// ", comment,
                  "\ntemplate <Eviction Hint = Eviction::Normal, class... Coordinates>\n"
                  "__device__ __forceinline__ void ",
                  name, "(", parameters, ", Coordinates... at) {\n",
                  "  static_assert(sizeof...(at) >= 1 && sizeof...(at) <= 5);\n"
                  "  const int c[] = {static_cast<int>(at)...};\n"
                  "  const auto hint = static_cast<unsigned long long>(Hint);\n",
                  body, "}");
  }
};

inline constexpr RankedFunction rankedFunctions[] = {
    {"loadTile", "Delivers the bytes of a whole box. What lies outside the tensor reads as zero.",
     "void* to, const TensorMap* map, void* mbarrier",
     "cp.async.bulk.tensor.#d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
     " [%0], [%1, {@}], [%2], %3;",
     R"("r"(sharedAddress(to)), "l"(map), "r"(sharedAddress(mbarrier)), "l"(hint))", 4},
    {"loadTileMulticast",
     "To the same place and mbarrier in each of the cluster's blocks in `mask`.",
     "void* to, const TensorMap* map, void* mbarrier, unsigned short mask",
     "cp.async.bulk.tensor.#d.shared::cluster.global.mbarrier::complete_tx::bytes"
     ".multicast::cluster.L2::cache_hint [%0], [%1, {@}], [%2], %3, %4;",
     R"("r"(sharedAddress(to)), "l"(map), "r"(sharedAddress(mbarrier)), "h"(mask), "l"(hint))", 5},
    {"prefetchTile", "Brings a box into L2, and orders nothing.", "const TensorMap* map",
     "cp.async.bulk.prefetch.tensor.#d.L2.global.L2::cache_hint [%0, {@}], %1;",
     R"("l"(map), "l"(hint))", 2},
    {"storeTile",
     "Leaves out what lies outside the tensor, but ends a row at a multiple of 16 bytes.",
     "const TensorMap* map, const void* from",
     "cp.async.bulk.tensor.#d.global.shared::cta.bulk_group.L2::cache_hint [%0, {@}], [%1], %2;",
     R"("l"(map), "r"(sharedAddress(from)), "l"(hint))", 3},
    {"addTile", "Adds a box to the tensor, each element atomically.",
     "const TensorMap* map, const void* from",
     "cp.reduce.async.bulk.tensor.#d.global.shared::cta.add.bulk_group.L2::cache_hint"
     " [%0, {@}], [%1], %2;",
     R"("l"(map), "r"(sharedAddress(from)), "l"(hint))", 3},
};

inline constexpr DeviceDefinition fixedDefinitions[] = {
    {"TensorMap", "struct __align__(128) TensorMap { unsigned long long words[16]; };"},
    {"Eviction", R"cuda(
// How soon L2 gives up what an access brings. The values are those that createpolicy makes.
enum class Eviction : unsigned long long {
  Normal = 0x1000000000000000, First = 0x12f0000000000000, Last = 0x14f0000000000000
};)cuda"},
    {"prefetchTensorMap", R"cuda(
__device__ __forceinline__ void prefetchTensorMap(const TensorMap* map) {
  asm volatile("prefetch.tensormap [%0];" :: "l"(map) : "memory");
})cuda"},
    {"loadIm2col", R"cuda(
// One tap of a filter, for a run of its positions that starts with its corner at (w, h).
template <Eviction Hint = Eviction::Normal>
__device__ __forceinline__ void loadIm2col(void* to, const TensorMap* map, void* mbarrier, int c,
                                           int w, int h, int n, unsigned short tapW,
                                           unsigned short tapH) {
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
               ".L2::cache_hint [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8}, %9;"
               :: "r"(sharedAddress(to)), "l"(map), "r"(sharedAddress(mbarrier)), "r"(c), "r"(w),
                  "r"(h), "r"(n), "h"(tapW), "h"(tapH), "l"(static_cast<unsigned long long>(Hint))
               : "memory");
})cuda"},
    {"loadIm2colMulticast", R"cuda(
template <Eviction Hint = Eviction::Normal>
__device__ __forceinline__ void loadIm2colMulticast(void* to, const TensorMap* map, void* mbarrier,
                                                    unsigned short mask, int c, int w, int h, int n,
                                                    unsigned short tapW, unsigned short tapH) {
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
               ".multicast::cluster.L2::cache_hint"
               " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8}, %9, %10;"
               :: "r"(sharedAddress(to)), "l"(map), "r"(sharedAddress(mbarrier)), "r"(c), "r"(w),
                  "r"(h), "r"(n), "h"(tapW), "h"(tapH), "h"(mask),
                  "l"(static_cast<unsigned long long>(Hint))
               : "memory");
})cuda"},
    {"storeBulk", R"cuda(
// From shared to global memory. Both addresses and the size are multiples of 16.
__device__ __forceinline__ void storeBulk(void* to, const void* from, unsigned bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
               :: "l"(to), "r"(sharedAddress(from)), "r"(bytes) : "memory");
})cuda"},
    {"addBulk", R"cuda(
__device__ __forceinline__ void addBulk(float* to, const void* from, unsigned bytes) {
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;"
               :: "l"(to), "r"(sharedAddress(from)), "r"(bytes) : "memory");
})cuda"},
    {"commitTileStores", R"cuda(
__device__ __forceinline__ void commitTileStores() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
})cuda"},
    {"waitTileStoresRead", R"cuda(
// Waits until all but this thread's latest `Pending` groups have read their shared memory.
template <int Pending>
__device__ __forceinline__ void waitTileStoresRead() {
  asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(Pending) : "memory");
})cuda"},
    {"waitTileStores", R"cuda(
template <int Pending>
__device__ __forceinline__ void waitTileStores() {
  asm volatile("cp.async.bulk.wait_group %0;" :: "n"(Pending) : "memory");
})cuda"},
    {"fenceAsyncProxyGlobal", R"cuda(
// Orders ordinary accesses and bulk copies in global memory as well as shared.
__device__ __forceinline__ void fenceAsyncProxyGlobal() {
  asm volatile("fence.proxy.async;" ::: "memory");
})cuda"},
    {"arriveAtPeerMbarrier", R"cuda(
// Tells block `rank` that this thread has finished reading. It publishes no write to that block.
__device__ __forceinline__ void arriveAtPeerMbarrier(void* mbarrier, unsigned rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];"
               :: "r"(peerAddress(mbarrier, rank)) : "memory");
})cuda"},
    {"syncBarrier", R"cuda(
// For whole warps. Barrier 0 is that of __syncthreads.
__device__ __forceinline__ void syncBarrier(unsigned id, unsigned threads) {
  asm volatile("bar.sync %0, %1;" :: "r"(id), "r"(threads) : "memory");
})cuda"},
    {"arriveAtBarrier", R"cuda(
__device__ __forceinline__ void arriveAtBarrier(unsigned id, unsigned threads) {
  asm volatile("bar.arrive %0, %1;" :: "r"(id), "r"(threads) : "memory");
})cuda"},
    {"growRegisters", R"cuda(
// For a whole warpgroup. Waits until others have given up enough.
template <int Count>
__device__ __forceinline__ void growRegisters() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(Count));
})cuda"},
    {"shrinkRegisters", R"cuda(
template <int Count>
__device__ __forceinline__ void shrinkRegisters() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(Count));
})cuda"},
    {"electOne", R"cuda(
// For a whole warp. True in one lane.
__device__ __forceinline__ bool electOne() {
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected;
})cuda"},
    {"waitForEarlierKernel", R"cuda(
// In a launch that may overlap the one before it, waits for that one's end and its writes.
__device__ __forceinline__ void waitForEarlierKernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
})cuda"},
    {"allowNextKernel", R"cuda(
__device__ __forceinline__ void allowNextKernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
})cuda"},
};

struct Library {
  std::deque<std::string> texts;
  std::vector<DeviceDefinition> definitions{std::begin(fixedDefinitions),
                                            std::end(fixedDefinitions)};
  Library() {
    for (const RankedFunction& function : rankedFunctions) {
      definitions.push_back({function.name, texts.emplace_back(function.text())});
    }
  }
};

}  // namespace sinter::detail::tile_library

namespace sinter::detail {

SINTER_DECL std::span<const DeviceDefinition> tileLibrary() {
  static const auto* const library = new tile_library::Library;
  return library->definitions;
}

}  // namespace sinter::detail
