// Copies by the tensor memory accelerator. A store reads shared memory until it is waited for.
#pragma once

#include <algorithm>
#include <cstring>

#include "sinter/emulator/machine.hpp"
#include "sinter/scalar/number.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::machine_tiles {

inline constexpr std::size_t boxAlignment = 128;

SINTER_DECL void addElements(std::byte* to, const std::byte* from, std::size_t bytes,
                             DataType type) {
  for (std::size_t at = 0; at < bytes; at += sizeOf(type)) {
    const Number a = loadNumber(to + at, type);
    const Number b = loadNumber(from + at, type);
    storeNumber(to + at, type,
                a.floating ? Number(a.real + b.real)
                           : Number(static_cast<std::uint64_t>(a.integer) + b.integer));
  }
}

}  // namespace sinter::detail::emulator::machine_tiles

namespace sinter::detail::emulator {

SINTER_DECL TensorMapLayout Machine::layoutFor(const void* map, const TileRequest& request) {
  TensorMapLayout layout;
  access(map, sizeof layout, Reads);
  std::memcpy(static_cast<void*>(&layout), map, sizeof layout);
  if (const auto refusal = tensorMapRefusal(layout)) fault("not a tensor map: " + *refusal);
  const auto refuse = [&](const auto&... why) {
    fault(concat(why..., ", for the ", describeTensorMap(layout)));
  };
  if (request.rank != layout.rank) refuse("a tile has ", request.rank, " coordinates");
  if ((request.im2col != 0) != layout.im2col.has_value()) {
    refuse(layout.im2col ? "a tile is moved as a box" : "a tile is loaded by im2col");
  }
  if (layout.swizzleBytes != 0 && layout.box[0] * sizeOf(layout.type) != layout.swizzleBytes) {
    refuse("the emulator needs a box's row to be as wide as the swizzle");
  }
  if (std::int64_t{request.at[0]} * sizeOf(layout.type) % 16 != 0) {
    refuse("a tile starts at element ", request.at[0], ", which is no multiple of 16 bytes");
  }
  for (int axis = 0; layout.im2col && axis < 2; ++axis) {
    const int at = request.at[axis + 1];
    if (at < layout.im2col->lower[axis] ||
        at >= layout.sizes[axis + 1] + layout.im2col->upper[axis]) {
      refuse("a filter starts at ", at, ", outside the corners");
    }
    if (request.tap[axis] > 255) refuse("a filter's tap is at ", request.tap[axis], ", past 255");
  }
  return layout;
}

SINTER_DECL void Machine::loadTile(std::byte* to, const void* map, const void* mbarrier,
                                   const TileRequest* request) {
  const TensorMapLayout layout = layoutFor(map, *request);
  const auto box = std::make_shared<std::vector<std::byte>>(boxBytes(layout));
  for (const TileRun& run : runsOf(layout, *request)) {
    requireRegion(run.global, run.bytes, false, false);
    access(run.global, run.bytes, Reads);
    std::memcpy(box->data() + run.offset, run.global, run.bytes);
  }
  requireAligned(to, machine_tiles::boxAlignment);
  swizzleBox(*box, sharedAddress(to), layout.swizzleBytes);
  const Copy copy = {.to = to, .bytes = box->size(), .box = box};
  const unsigned mask = request->mask < 0 ? 1U << rankInCluster() : request->mask;
  if (mask == 0) fault("multicasts a tile to no block");
  for (unsigned rest = mask; rest != 0; rest &= rest - 1) {
    Block& receiver = livePeer(__builtin_ctz(rest));
    beginCopy(receiver, copy, machine_tiles::boxAlignment);
    mbarrierOf(receiver, mbarrier).copies.push_back(copy);
    receiver.stirred = true;
  }
}

SINTER_DECL void Machine::storeTile(const void* map, const std::byte* from,
                                    const TileRequest* request, bool adds) {
  TensorMapLayout layout = layoutFor(map, *request);
  // The hardware writes whole 16 bytes, even past the end of a row.
  const std::int64_t unit = static_cast<int>(bulkUnit) / sizeOf(layout.type);
  layout.sizes[0] = (layout.sizes[0] + unit - 1) / unit * unit;
  if (std::ranges::min(request->at) < 0) fault("a tile is stored at a negative coordinate");
  requireAligned(from, machine_tiles::boxAlignment);
  beginStore(from, boxBytes(layout), runsOf(layout, *request), layout.swizzleBytes,
             adds ? std::optional(layout.type) : std::nullopt);
}

SINTER_DECL void Machine::storeBulk(std::byte* to, const std::byte* from, std::size_t bytes,
                                    bool adds) {
  requireBulk(bytes);
  requireAligned(to, bulkUnit);
  requireAligned(from, bulkUnit);
  beginStore(from, bytes, {{to, 0, bytes}}, 0,
             adds ? std::optional(DataType::Float32) : std::nullopt);
}

SINTER_DECL void Machine::beginStore(const std::byte* from, std::size_t bytes,
                                     std::vector<TileRun> runs, unsigned swizzleBytes,
                                     std::optional<DataType> sumType) {
  requireRegion(from, bytes, false, true);
  Store store = {std::move(runs),
                 {from, from + bytes},
                 sumType,
                 beginStretch({block_->number, Actor::tileStore}),
                 thread_->committedStores};
  const unsigned start = sharedAddress(from);
  swizzleBox(store.box, start, swizzleBytes);
  for (const TileRun& run : store.runs) {
    // What the tensor has no room for need not have been written.
    for (std::size_t done = 0; done < run.bytes; done += bulkUnit) {
      const unsigned at = swizzled(start + run.offset + done, swizzleBytes);
      readAsynchronously(from + (at - start), bulkUnit, store.reading);
    }
    const Region& region = requireRegion(run.global, run.bytes, true, false);
    if (region.shadow == nullptr) continue;
    track(*block_, region, reinterpret_cast<Address>(run.global), run.bytes,
          sumType ? Writes | Atomic : Writes);
  }
  thread_->stores.push_back(std::move(store));
  thread_->hasExtras = true;
}

SINTER_DECL void Machine::landStore(const Store& store) {
  for (const TileRun& run : store.runs) {
    const std::byte* const data = store.box.data() + run.offset;
    if (store.sumType) {
      access(run.global, run.bytes, Reads | Atomic);
      access(run.global, run.bytes, Writes | Atomic);
      machine_tiles::addElements(run.global, data, run.bytes, *store.sumType);
    } else {
      access(run.global, run.bytes, Writes);
      std::memcpy(run.global, data, run.bytes);
    }
  }
}

SINTER_DECL void Machine::waitForStores(unsigned pendingGroups, bool untilWritten) {
  auto& stores = thread_->stores;
  auto next = stores.begin();
  for (; next != stores.end() && thread_->committedStores - next->group > pendingGroups; ++next) {
    readEnds_.try_emplace(next->reading, currentTick());
    if (untilWritten) landStore(*next);
  }
  if (untilWritten) stores.erase(stores.begin(), next);
}

SINTER_DECL void Machine::finishStores() {
  for (const Store& store : thread_->stores) {
    if (!readEnds_.contains(store.reading)) {
      fault("ends while a tile store that it has not waited for may still read shared memory");
    }
    landStore(store);
  }
  thread_->stores.clear();
}

}  // namespace sinter::detail::emulator
