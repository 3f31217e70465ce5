// DLPack's structures as they lie in memory, under names that cannot clash with a user's dlpack.h.
// The other side reaches the same bytes through its own types, hence may_alias.
#pragma once

#include <cstdint>

#include "sinter/interop/dlpack.hpp"

namespace sinter::detail::dlpack {

enum class Memory : std::int32_t { Host = 1, Cuda = 2, Pinned = 3, Managed = 13 };

enum class Code : std::uint8_t {
  Int = 0,
  UInt = 1,
  Float = 2,
  BFloat = 4,
  Complex = 5,
  Bool = 6,
  Float8E4M3 = 10,  // the "fn" kind, which has no infinity
  Float8E5M2 = 12,
};

struct [[gnu::may_alias]] View {
  void* data;
  Memory memory;
  std::int32_t ordinal;
  std::int32_t rank;
  Code code;
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int64_t* sizes;
  std::int64_t* strides;
  std::uint64_t byteOffset;
};

struct [[gnu::may_alias]] Legacy {
  using Public = ::DLManagedTensor;

  View view;
  void* context;
  void (*deleter)(Public*);
};

struct [[gnu::may_alias]] Versioned {
  using Public = ::DLManagedTensorVersioned;
  static constexpr std::uint64_t readOnly = 1;

  std::uint32_t majorVersion, minorVersion;
  void* context;
  void (*deleter)(Public*);
  std::uint64_t flags;
  View view;
};

static_assert(sizeof(View) == 48 && sizeof(Legacy) == 64 && sizeof(Versioned) == 80);

}  // namespace sinter::detail::dlpack
