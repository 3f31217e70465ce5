#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <map>
#include <mutex>
#include <span>

#include "sinter/emulator/allocations.hpp"
#include "sinter/emulator/program.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::allocations {

inline constexpr std::size_t alignment = 256;
/// Keeps a short overrun of one buffer out of the next.
inline constexpr std::size_t gapBytes = 1024;
/// Larger memory is left untouched, so that its unused pages cost nothing.
inline constexpr std::size_t mostPoisonedBytes = 64 << 20;

struct Registry {
  std::mutex mutex;
  std::map<std::uintptr_t, std::span<unsigned char>> flags;  // by the allocation's address
};

SINTER_DECL Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

/// The flags from `begin` to the end of its allocation, if it has one.
SINTER_DECL std::span<unsigned char> flagsFrom(const void* begin) {
  const auto address = reinterpret_cast<std::uintptr_t>(begin);
  const std::scoped_lock lock(registry().mutex);
  auto found = registry().flags.upper_bound(address);
  if (found == registry().flags.begin()) return {};
  --found;
  if (address - found->first >= found->second.size()) return {};
  return found->second.subspan(address - found->first);
}

/// Every float type reads these bytes as a NaN.
SINTER_DECL void poison(void* begin, std::size_t bytes) {
  if (bytes <= mostPoisonedBytes) std::memset(begin, 0xff, bytes);
}

}  // namespace sinter::detail::emulator::allocations

namespace sinter::detail::emulator {

SINTER_DECL void* allocate(std::size_t bytes) {
  using namespace allocations;
  const bool sane = bytes < std::numeric_limits<std::size_t>::max() / 2;
  const std::size_t padded = (bytes + gapBytes) / alignment * alignment;
  void* const memory = sane ? std::aligned_alloc(alignment, padded) : nullptr;
  void* const flags = memory != nullptr ? std::calloc(bytes + 1, 1) : nullptr;
  if (flags == nullptr) {
    std::free(memory);
    throw DeviceError(concat("the emulator is out of memory: it could not get ", bytes, " bytes"));
  }
  poison(memory, bytes);
  const std::scoped_lock lock(registry().mutex);
  registry().flags[reinterpret_cast<std::uintptr_t>(memory)] = {static_cast<unsigned char*>(flags),
                                                                bytes};
  return memory;
}

SINTER_DECL void release(void* memory) noexcept {
  auto& registry = allocations::registry();
  const std::scoped_lock lock(registry.mutex);
  const auto found = registry.flags.find(reinterpret_cast<std::uintptr_t>(memory));
  if (found == registry.flags.end()) return;
  std::free(found->second.data());
  registry.flags.erase(found);
  std::free(memory);
}

SINTER_DECL void markWritten(const void* begin, std::size_t bytes) {
  const auto flags = allocations::flagsFrom(begin);
  if (!flags.empty()) std::memset(flags.data(), 1, std::min(bytes, flags.size()));
}

SINTER_DECL unsigned char* writtenFlags(const MemoryMap::Global& buffer) {
  const auto flags = allocations::flagsFrom(buffer.begin);
  if (!flags.empty() && flags.size() < buffer.bytes) {
    throw DeviceError(concat(buffer.name, " is said to have ", buffer.bytes,
                             " bytes, but its allocation ends after ", flags.size()));
  }
  return flags.data();
}

}  // namespace sinter::detail::emulator
