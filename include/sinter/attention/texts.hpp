// The CUDA text of attention. Its three passes share one skeleton. A block keeps a tile of rows,
// its "own", and a producer warp streams tiles of columns past it through two rings, the "first"
// and the "second". Each consumer warpgroup multiplies 64 of the rows.
//
//     pass              own                 first      second
//     forward           queries             keys       values
//     query gradient    queries, gradient   keys       values
//     key gradients     keys, values        queries    gradient
#pragma once

#include <string_view>

#include "sinter/support/config.hpp"

namespace sinter::detail::attention_text {

/// Types and device functions that suit any GPU.
std::string_view definitions();
/// How tiles are loaded and multiplied: by TMA and wgmma, or by cp.async and mma.sync.
std::string_view hopperTiles();
std::string_view portableTiles();

/// The kernel, around `$producer` and `$consumer`.
std::string_view skeleton();
std::string_view producer();
/// What a consumer does with one tile of rows.
std::string_view forwardConsumer();
std::string_view gradientConsumer();

}  // namespace sinter::detail::attention_text
