// The tensor cores: a warp's mma.sync and a warpgroup's wgmma.
#pragma once

#include <charconv>

#include "sinter/codegen/device_library.hpp"
#include "sinter/scalar/data_type.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::mma_library {

struct OperandTypes {
  std::string_view name, ptx;
  DataType a, b;  // Float32 stands for TF32
};

inline constexpr OperandTypes operandTypes[] = {
    {"Bf16", "bf16.bf16", DataType::BFloat16, DataType::BFloat16},
    {"F16", "f16.f16", DataType::Float16, DataType::Float16},
    {"Tf32", "tf32.tf32", DataType::Float32, DataType::Float32},
    {"E4m3E4m3", "e4m3.e4m3", DataType::Float8E4M3, DataType::Float8E4M3},
    {"E4m3E5m2", "e4m3.e5m2", DataType::Float8E4M3, DataType::Float8E5M2},
    {"E5m2E4m3", "e5m2.e4m3", DataType::Float8E5M2, DataType::Float8E4M3},
    {"E5m2E5m2", "e5m2.e5m2", DataType::Float8E5M2, DataType::Float8E5M2},
};

/// `item(i)` for each i below `count`, with commas between them and `lineBreak` after every eight.
template <class Item>
std::string listOf(int count, std::string_view lineBreak, Item item) {
  std::string text;
  for (int i = 0; i < count; ++i) {
    text += concat(i == 0 ? "" : ", ", i > 0 && i % 8 == 0 ? lineBreak : "", item(i));
  }
  return text;
}

SINTER_DECL std::string wgmmaOverload(std::string_view name, const OperandTypes& types, int columns,
                                      bool aInRegisters) {
  const int sums = columns / 2;
  const bool transposes = sizeOf(types.a) == 2;
  const auto operand = [](int number) { return concat('%', number); };
  const std::string a =
      aInRegisters ? concat('{', listOf(4, "", [&](int i) { return operand(sums + 4 + i); }), '}')
                   : operand(sums + 4);
  std::string transposition;
  if (transposes && !aInRegisters) transposition += ", " + operand(sums + 2);
  if (transposes) transposition += ", " + operand(sums + 3);
  const std::string_view allowed = !transposes    ? "!TransposeA && !TransposeB"
                                   : aInRegisters ? "!TransposeA"
                                                  : "true";
  return concat(
      "template <int TransposeA = 0, int TransposeB = 0>\n__device__ __forceinline__ void ", name,
      "(float* d, ", aInRegisters ? "const unsigned* a" : "unsigned long long a",
      ", unsigned long long b, bool accumulate) {\n  static_assert(", allowed,
      ");\n#ifdef SINTER_EMULATED\n  __sinterWgmma(d, ", aInRegisters ? "a, 0" : "nullptr, a",
      ", b, ", columns, ", ", static_cast<int>(types.a), ", ", static_cast<int>(types.b),
      ", TransposeA, TransposeB, accumulate);\n#else\n",
      "  asm volatile(\"{ .reg .pred p; setp.ne.b32 p, ", operand(sums + 1),
      ", 0;\"\n    \"wgmma.mma_async.sync.aligned.m64n", columns, 'k', 32 / sizeOf(types.a),
      ".f32.", types.ptx, " {\"\n    \"", listOf(sums, "\"\n    \"", operand), "},\"\n    \"", a,
      ", ", operand(sums), ", p, 1, 1", transposition,
      "; }\"\n    : ", listOf(sums, "\n      ", [](int i) { return concat("\"+f\"(d[", i, "])"); }),
      "\n    : \"l\"(b), \"r\"(int(accumulate)), \"n\"(TransposeA), \"n\"(TransposeB), ",
      aInRegisters ? R"("r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))" : R"("l"(a))",
      ");\n#endif\n}\n");
}

}  // namespace sinter::detail::mma_library

namespace sinter::detail {

SINTER_DECL std::optional<std::string> wgmmaDefinition(std::string_view name) {
  using namespace mma_library;
  if (!name.starts_with("wgmma")) return std::nullopt;
  for (const OperandTypes& types : operandTypes) {
    const std::string stem = concat("wgmma", types.name, 'N');
    if (!name.starts_with(stem)) continue;
    int columns = 0;
    std::from_chars(name.data() + stem.size(), name.data() + name.size(), columns);
    if (columns < 8 || columns > 256 || columns % 8 != 0 || name != concat(stem, columns)) break;
    return wgmmaOverload(name, types, columns, false) + wgmmaOverload(name, types, columns, true);
  }
  return std::nullopt;
}

SINTER_DECL std::span<const DeviceDefinition> mmaLibrary() {
  static constexpr DeviceDefinition definitions[] = {
      {"fenceWgmma", R"cuda(
// Orders this warpgroup's use of registers before its next wgmma.
__device__ __forceinline__ void fenceWgmma() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
})cuda"},
      {"commitWgmma", R"cuda(
__device__ __forceinline__ void commitWgmma() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
})cuda"},
      {"waitWgmma", R"cuda(
template <int Pending>
__device__ __forceinline__ void waitWgmma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(Pending) : "memory");
})cuda"},
      {"fenceRegisters", R"cuda(
// Keeps the compiler from moving uses of these registers across a wgmma's fence or wait.
template <int Count>
__device__ __forceinline__ void fenceRegisters(float* d) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(d[i]) :: "memory");
}
template <int Count>
__device__ __forceinline__ void fenceRegisters(unsigned* a) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+r"(a[i]) :: "memory");
})cuda"},
      {"mmaBf16", R"cuda(
// d += a * b, for 16 rows, 8 columns and a depth of 16, spread over a warp.
__device__ __forceinline__ void mmaBf16(float* d, const unsigned* a, const unsigned* b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
})cuda"},
      {"mmaF16", R"cuda(
__device__ __forceinline__ void mmaF16(float* d, const unsigned* a, const unsigned* b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
})cuda"},
      {"mmaTf32", R"cuda(
// The depth is 8, and the operands' low 13 bits are ignored.
__device__ __forceinline__ void mmaTf32(float* d, const unsigned* a, const unsigned* b) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
})cuda"},
      {"mmaF64", R"cuda(
// The depth is 4: lane 4 * g + k holds rows g and g + 8 of a, and column g of b. Nothing is cut.
__device__ __forceinline__ void mmaF64(double* d, const double* a, const double* b) {
#if __CUDA_ARCH__ >= 900
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
               " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3]) : "d"(a[0]), "d"(a[1]), "d"(b[0]));
#else
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(d[2 * i]), "+d"(d[2 * i + 1]) : "d"(a[i]), "d"(b[0]));
  }
#endif
})cuda"},
      {"roundToTf32", R"cuda(
// To nearest, with ties away from zero.
__device__ __forceinline__ unsigned roundToTf32(float x) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
})cuda"},
      {"loadMatrices", R"cuda(
// Matrices of 8 x 8 16-bit elements. Lane 8 * i + r points at row r of matrix i.
// MayBeUnwritten lets the emulator give NaNs for memory never written, instead of a report.
template <int Count, bool Transposed = false, bool MayBeUnwritten = false>
__device__ __forceinline__ void loadMatrices(unsigned* to, const void* row) {
  static_assert(Count == 1 || Count == 2 || Count == 4);
  const unsigned at = sharedAddress(row);
  if constexpr (Count == 4 && Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(at) : "memory");
  } else if constexpr (Count == 4) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(at) : "memory");
  } else if constexpr (Count == 2 && Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(to[0]), "=r"(to[1]) : "r"(at) : "memory");
  } else if constexpr (Count == 2) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(to[0]), "=r"(to[1]) : "r"(at) : "memory");
  } else if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];"
                 : "=r"(to[0]) : "r"(at) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                 : "=r"(to[0]) : "r"(at) : "memory");
  }
})cuda"},
      {"storeMatrices", R"cuda(
// The reverse of loading them. Needs sm_90.
template <int Count, bool Transposed = false>
__device__ __forceinline__ void storeMatrices(void* row, const unsigned* from) {
  static_assert(Count == 1 || Count == 2 || Count == 4);
  const unsigned at = sharedAddress(row);
  if constexpr (Count == 4 && Transposed) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                 :: "r"(at), "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3]) : "memory");
  } else if constexpr (Count == 4) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 :: "r"(at), "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3]) : "memory");
  } else if constexpr (Count == 2 && Transposed) {
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};"
                 :: "r"(at), "r"(from[0]), "r"(from[1]) : "memory");
  } else if constexpr (Count == 2) {
    asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};"
                 :: "r"(at), "r"(from[0]), "r"(from[1]) : "memory");
  } else if constexpr (Transposed) {
    asm volatile("stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%0], {%1};"
                 :: "r"(at), "r"(from[0]) : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};"
                 :: "r"(at), "r"(from[0]) : "memory");
  }
})cuda"},
  };
  return definitions;
}

}  // namespace sinter::detail
