// Checks each access of a launch.
#pragma once

#include <algorithm>
#include <cstring>

#include "sinter/emulator/allocations.hpp"
#include "sinter/emulator/host_text.hpp"
#include "sinter/emulator/machine.hpp"
#include "sinter/emulator/program.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::machine_memory {

/// Keeps aligned accesses aligned in the shadow.
inline constexpr Address cellAlignment = 16;

SINTER_DECL std::string_view verbOf(unsigned flags) {
  return (flags & Writes) != 0 ? "write" : "read";
}

SINTER_DECL std::int64_t offsetOf(Address address, Address begin) {
  return static_cast<std::int64_t>(address - begin);
}

}  // namespace sinter::detail::emulator::machine_memory

namespace sinter::detail::emulator {

SINTER_DECL void Machine::mapGlobal(const MemoryMap& memory) {
  for (const MemoryMap::Global& buffer : memory.global) {
    const auto begin = reinterpret_cast<Address>(buffer.begin);
    regions_.push_back({.name = buffer.name,
                        .begin = begin,
                        .end = begin + buffer.bytes,
                        .writable = buffer.writable,
                        .written = writtenFlags(buffer)});
  }
  for (const SharedObject::Segment& segment : image_.segments) {
    if (segment.writable) continue;
    regions_.push_back({"the kernel's constants", segment.begin, segment.end, false});
  }
  const auto indices = reinterpret_cast<Address>(image_.descriptor.indices);
  regions_.push_back(
      {"the thread's indices", indices, indices + sizeof(Descriptor::Indices), false});
  // Buffers that overlap share a shadow, and those that nothing can change need none.
  std::ranges::sort(regions_, {}, &Region::begin);
  for (auto first = regions_.begin(); first != regions_.end();) {
    auto last = first;
    for (Address end = first->begin + 1; last != regions_.end() && last->begin < end; ++last) {
      end = std::max(end, last->end);
    }
    const bool changes = std::any_of(first, last, [](const Region& r) { return r.writable; });
    Shadow* const shadow = changes ? &globalShadows_.emplace_back() : nullptr;
    const Address origin = first->begin - first->begin % machine_memory::cellAlignment;
    for (; first != last; ++first) {
      first->shadow = shadow;
      first->origin = origin;
    }
  }
}

SINTER_DECL void Machine::mapShared(const MemoryMap& memory) {
  std::byte* const dynamic = image_.descriptor.dynamicShared;
  if (dynamic == nullptr) return;
  const auto origin = reinterpret_cast<Address>(dynamic);
  const auto bytes = static_cast<std::size_t>(launch_.sharedBytes);
  sharedAreas_.push_back({dynamic, bytes, 0});
  sharedSpace_ = bytes;
  const auto add = [&](const MemoryMap::Shared& buffer) {
    regions_.push_back({.name = buffer.name,
                        .begin = origin + std::min(buffer.offset, bytes),
                        .end = origin + std::min(buffer.offset + buffer.bytes, bytes),
                        .shared = true,
                        .origin = origin});
  };
  if (memory.shared.empty()) add({"dynamic shared memory", 0, bytes});
  std::ranges::for_each(memory.shared, add);
}

SINTER_DECL void Machine::declareShared(const SharedVariable& variable) {
  for (const SharedArea& area : sharedAreas_) {
    if (area.begin == variable.begin) return;
  }
  const auto begin = reinterpret_cast<Address>(variable.begin);
  const std::size_t offset = sharedSpace_ + (begin - sharedSpace_) % sharedWindow;
  sharedAreas_.push_back({variable.begin, variable.bytes, offset});
  sharedSpace_ = offset + variable.bytes;
  regions_.push_back({.name = variable.name,
                      .begin = begin,
                      .end = begin + variable.bytes,
                      .shared = true,
                      .origin = begin - offset});
  LaunchConfig whole = launch_;
  whole.sharedBytes = 0;
  for (const SharedArea& area : sharedAreas_) {
    whole.sharedBytes += static_cast<std::int64_t>(area.bytes);
  }
  whole.sharedBytes += image_.descriptor.dynamicShared == nullptr ? launch_.sharedBytes : 0;
  if (const auto refusal = launchRefusal(whole, target())) {
    fault(concat("with ", variable.name, ", ", *refusal));
  }
}

SINTER_DECL unsigned Machine::sharedAddress(const void* pointer) {
  for (const SharedArea& area : sharedAreas_) {
    const Address offset =
        reinterpret_cast<Address>(pointer) - reinterpret_cast<Address>(area.begin);
    if (offset <= area.bytes) return static_cast<unsigned>(sharedWindow + area.offset + offset);
  }
  fault(concat("the instruction needs shared memory, and got ",
               place(reinterpret_cast<Address>(pointer))));
}

SINTER_DECL const std::byte* Machine::sharedPointer(unsigned address) const {
  for (const SharedArea& area : sharedAreas_) {
    const std::size_t offset = address - sharedWindow - area.offset;
    if (offset < area.bytes) return area.begin + offset;
  }
  fault(concat("out-of-bounds read at byte ", std::int64_t{address} - sharedWindow,
               " of the block's ", sharedSpace_, " bytes of shared memory"));
}

SINTER_DECL void Machine::makeResident(Block& block) {
  if (resident_ == &block) return;
  block.savedShared.resize(sharedSpace_);
  if (resident_ != nullptr) resident_->savedShared.resize(sharedSpace_);
  for (const auto& [begin, bytes, offset] : sharedAreas_) {
    if (bytes == 0 || resident_ == nullptr) continue;
    std::memcpy(&resident_->savedShared[offset], begin, bytes);
    std::memcpy(begin, &block.savedShared[offset], bytes);
  }
  resident_ = &block;
}

SINTER_DECL std::byte* Machine::sharedBytesOf(Block& block, std::byte* pointer) {
  if (resident_ == &block) return pointer;
  block.savedShared.resize(sharedSpace_);
  const Address origin = requireRegion(pointer, 1, true, true).origin;
  return &block.savedShared[reinterpret_cast<Address>(pointer) - origin];
}

SINTER_DECL void Machine::declareLocal(const char* name, std::byte* begin, std::size_t bytes) {
  std::memset(begin, 0xff, bytes);
  // The array lies in the kernel's own frame, so at the same place for every thread.
  const std::size_t depth = stackTop_ - reinterpret_cast<Address>(begin + bytes);
  if (depth >= localGaps_.size()) localGaps_.resize(depth + 1);
  if (localGaps_[depth] != 0) return;
  localArrays_.push_back({name, begin, bytes});
  for (std::size_t gap = 0; gap < localGapBytes; ++gap) {
    localGaps_[depth - gap] = static_cast<std::uint32_t>(localArrays_.size());
  }
}

SINTER_DECL bool Machine::isLocal(const void* pointer) const {
  return stackTop_ - reinterpret_cast<Address>(pointer) - 1 < FiberStack::bytes;
}

SINTER_DECL void Machine::checkLocal(std::size_t depth, std::size_t bytes, unsigned flags) const {
  using namespace machine_memory;
  if (bytes > depth) reportStray(stackTop_ - depth, bytes, (flags & Writes) != 0);
  const std::size_t known = localGaps_.size();
  const std::uint32_t* const gaps = localGaps_.data();
  const std::size_t last = depth - bytes + 1;
  std::uint32_t hit = last < known ? gaps[last] : 0;
  for (std::size_t at = depth; hit == 0 && at > last; at -= at - last < 16 ? at - last : 16) {
    if (at < known) hit = gaps[at];
  }
  if (hit == 0) return;
  const LocalArray& array = localArrays_[hit - 1];
  // The compiler's own poisoning covers the array and its gap at once.
  if (stack_.top() - depth == array.begin && bytes >= array.bytes + localGapBytes) return;
  fault(concat("out-of-bounds ", verbOf(flags), " of ", bytes, " bytes at byte ",
               offsetOf(stackTop_ - depth, reinterpret_cast<Address>(array.begin)),
               " of the local array ", array.name, ", which has ", array.bytes));
}

SINTER_DECL void Machine::access(const void* pointer, std::size_t bytes, unsigned flags) {
  const auto address = reinterpret_cast<Address>(pointer);
  if (bytes == 0 || !inKernel_) return;
  if (stackTop_ - address - 1 < FiberStack::bytes) {
    checkLocal(stackTop_ - address, bytes, flags);
    return;
  }
  const bool writes = (flags & Writes) != 0;
  const Region* const region = regionOf(address, bytes, writes);
  if (region == nullptr) reportStray(address, bytes, writes);
  if (region->written != nullptr) {
    unsigned char* const written = region->written + (address - region->begin);
    if (writes) {
      std::memset(written, 1, bytes);
    } else if (const void* const gap = std::memchr(written, 0, bytes)) {
      fault(concat("read of memory never written, at ",
                   place(address + (static_cast<const unsigned char*>(gap) - written))));
    }
  }
  if (region->shared || region->shadow != nullptr) track(*block_, *region, address, bytes, flags);
}

SINTER_DECL const Machine::Region* Machine::regionOf(Address address, std::size_t bytes,
                                                     bool writes) {
  // Kernels visit their buffers in turn, so the search starts where the last one ended.
  const Region* const regions = regions_.data();
  const std::size_t count = regions_.size();
  for (std::size_t tried = 0, at = lastRegion_; tried < count; ++tried) {
    const Region& region = regions[at];
    if (address >= region.begin && address < region.end && bytes <= region.end - address &&
        (region.writable || !writes)) {
      lastRegion_ = at;
      return &region;
    }
    if (++at == count) at = 0;
  }
  if (!image_.hasGlobalVariables) return nullptr;
  static const auto* const untracked = new Region{.name = "a __device__ variable"};
  for (const SharedObject::Segment& segment : image_.segments) {
    if (segment.writable && address >= segment.begin && address + bytes <= segment.end) {
      return untracked;
    }
  }
  return nullptr;
}

SINTER_DECL const Machine::Region& Machine::requireRegion(const void* pointer, std::size_t bytes,
                                                          bool writes, bool shared) {
  const auto address = reinterpret_cast<Address>(pointer);
  const Region* const region = regionOf(address, bytes, writes);
  if (region == nullptr && !isLocal(pointer)) reportStray(address, bytes, writes);
  if (region == nullptr || region->shared != shared) {
    fault(concat("the instruction needs ", shared ? "shared" : "global", " memory, and got ",
                 place(address)));
  }
  return *region;
}

SINTER_DECL std::string Machine::place(Address address) const {
  using machine_memory::offsetOf;
  if (stackTop_ - address - 1 < FiberStack::bytes) {
    for (const LocalArray& array : localArrays_) {
      const Address offset = address - reinterpret_cast<Address>(array.begin);
      if (offset < array.bytes) return concat("byte ", offset, " of the local array ", array.name);
    }
    return "a local variable";
  }
  constexpr Address nullPage = 4096;
  if (address < nullPage) return concat("byte ", address, " of a null pointer");
  // Overruns are commoner than underruns, so a distance before a buffer counts double.
  const auto distance = [address](const Region& region) -> Address {
    if (address < region.begin) return 2 * (region.begin - address);
    return address < region.end ? 0 : address - region.end + 1;
  };
  const auto nearest = std::ranges::min_element(regions_, {}, distance);
  return concat("byte ", offsetOf(address, nearest->begin), " of ", nearest->name, " (",
                nearest->end - nearest->begin, " bytes of ", nearest->shared ? "shared" : "global",
                " memory)");
}

SINTER_DECL void Machine::reportStray(Address address, std::size_t bytes, bool writes) const {
  const bool inside = std::ranges::any_of(regions_, [&](const Region& region) {
    return address >= region.begin && address < region.end && bytes <= region.end - address;
  });
  if (inside) fault(concat("write to a read-only buffer, at ", place(address)));
  fault(concat("out-of-bounds ", writes ? "write" : "read", " of ", bytes, " bytes at ",
               place(address)));
}

SINTER_DECL void Machine::requireAligned(const void* pointer, std::size_t alignment) const {
  const auto address = reinterpret_cast<Address>(pointer);
  if (address % alignment == 0) return;
  fault(concat("misaligned access at ", place(address), ", which needs a multiple of ", alignment,
               " bytes"));
}

SINTER_DECL void Machine::track(Block& owner, const Region& region, Address address,
                                std::size_t bytes, unsigned flags) {
  Shadow& shadow = region.shared ? owner.shadow : *region.shadow;
  const Tick tick = thread_->tick != 0 ? thread_->tick : currentTick();
  const Stamp stamp = 2 * tick + ((flags & Atomic) != 0 ? 1 : 0);
  if (flags == Writes) ++progress_;
  while (bytes > 0) {
    const Shadow::Run run = shadow.cellsAt(address - region.origin, bytes);
    for (Cell* cell = run.begin; cell != run.end; ++cell) {
      checkCell(*cell, stamp, region, address, flags);
    }
    address += run.bytes;
    bytes -= run.bytes;
  }
}

SINTER_DECL void Machine::checkCell(Cell& cell, Stamp stamp, const Region& region, Address address,
                                    unsigned flags) {
  const bool writes = (flags & Writes) != 0;
  if (cell.write == inFlight) {
    fault(concat(machine_memory::verbOf(flags), " at ", place(address),
                 ", where an asynchronous copy has not been waited for"));
  }
  if (cell.write == 0 && region.shared && !writes && (flags & MayBeUnwritten) == 0) {
    fault(concat("read of memory never written, at ", place(address)));
  }
  if (cell.write != 0 && cell.write != stamp) requireOrdered(cell.write, "write", address, flags);
  if (writes) {
    if (cell.read != 0 && cell.read != stamp) requireOrdered(cell.read, "read", address, flags);
    if (cell.earlierRead != 0) requireOrdered(cell.earlierRead, "read", address, flags);
    cell = {stamp, 0, 0};
    return;
  }
  if (cell.read != 0 && cell.read != stamp) {
    // Of the earlier readers, keep the one that a barrier is least likely to order.
    const Actor* const actors = actors_.data();
    const Actor last = actors[cell.read / 2];
    const bool keepsFarther =
        cell.earlierRead != 0 && actors[cell.earlierRead / 2].block != block_->number;
    if (last.block != block_->number ||
        (last.thread != actors[stamp / 2].thread && !keepsFarther)) {
      cell.earlierRead = cell.read;
    }
  }
  cell.read = stamp;
}

SINTER_DECL void Machine::readAsynchronously(const std::byte* pointer, std::size_t bytes,
                                             Tick reading) {
  const auto address = reinterpret_cast<Address>(pointer);
  const Region& region = requireRegion(pointer, bytes, false, true);
  const Shadow::Run run = block_->shadow.cellsAt(address - region.origin, bytes);
  for (Cell* cell = run.begin; cell != run.end; ++cell) {
    checkCell(*cell, 2 * reading, region, address, Reads);
    const Tick written = cell->write / 2;
    const Actor writer = actors_[written];
    if (writer.block != block_->number || writer.thread >= Actor::everyThread) continue;
    if (written < std::max(block_->threads[writer.thread].proxyFence, thread_->proxyFence))
      continue;
    fault(concat("asynchronous read at ", place(address),
                 ", with no fenceAsyncProxy since the write by ", describe(writer)));
  }
}

SINTER_DECL void Machine::requireOrdered(Stamp earlier, const char* verb, Address address,
                                         unsigned flags) const {
  const bool bothAtomic = (earlier & 1) != 0 && (flags & Atomic) != 0;
  if (bothAtomic || happenedBefore(earlier / 2)) return;
  fault(concat("race at ", place(address), ": nothing orders this ", machine_memory::verbOf(flags),
               " after the ", verb, " by ", describe(actors_[earlier / 2])));
}

SINTER_DECL void Machine::stampShared(Block& owner, const void* pointer, std::size_t bytes,
                                      Stamp stamp) {
  std::size_t offset =
      reinterpret_cast<Address>(pointer) - requireRegion(pointer, bytes, true, true).origin;
  while (bytes > 0) {
    const Shadow::Run run = owner.shadow.cellsAt(offset, bytes);
    std::fill(run.begin, run.end, Cell{stamp, 0, 0});
    offset += run.bytes;
    bytes -= run.bytes;
  }
}

}  // namespace sinter::detail::emulator
