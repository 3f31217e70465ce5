// Arrays of elements in host memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "sinter/scalar/data_type.hpp"

namespace sinter::detail {

/// Fills the dense array `to` from every `stride`-th element of `from`. Gives what loadNumber and
/// storeNumber would, the payloads of NaNs aside, but faster.
void convertElements(void* to, DataType toType, const void* from, DataType fromType,
                     std::int64_t count, std::int64_t stride = 1);

/// Writes the values from `first`, which is even, of the normal sequence that `seed` names.
void fillNormal(void* to, DataType type, std::int64_t first, std::int64_t count,
                std::uint64_t seed);

}  // namespace sinter::detail
