// Memory that sinter shares with another library.
#pragma once

#include <memory>

#include "sinter/runtime/tensor.hpp"

namespace sinter::detail {

/// A tensor with the memory of `borrowed`, which `owner` keeps alive. Once the last handle has gone
/// and sinter's work on it has ended, `owner` is dropped with no lock held: at once on the
/// emulator, and on a GPU by a later releaseAdopted. Takes `owner` only if it returns.
Tensor adopt(const Tensor& borrowed, std::shared_ptr<void>& owner);

/// Drops the owners whose memory is no longer in use. With `idle`, the caller has just waited for
/// the whole device, and the call waits again for whatever has come since.
void releaseAdopted(Device device, bool idle = false);

/// Makes `stream` wait for sinter's work on `tensor`, and toHost wait for writes on any stream.
void lend(const Tensor& tensor, Stream stream, Location where);

/// Its number among the GPUs. Not for the emulator.
int ordinalOf(Device device);

}  // namespace sinter::detail
