// What every supported GPU has in common. Target holds what differs.
#pragma once

namespace sinter::detail {

/// The threads of a warp.
inline constexpr int warp = 32;
/// The widest access that one thread can make.
inline constexpr int vectorBytes = 16;
/// Of each buffer within a call's work memory, as of an allocation of its own.
inline constexpr int workAlignment = 256;

}  // namespace sinter::detail
