#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sinter/kernel/target.hpp"
#include "sinter/support/config.hpp"

namespace sinter::detail {

/// The most bytes of parameters that every supported NVRTC allows a kernel.
inline constexpr int maxParameterBytes = 4096;

struct LaunchConfig {
  std::array<std::int64_t, 3> grid = {1, 1, 1};
  std::array<std::int64_t, 3> block = {1, 1, 1};
  std::int64_t sharedBytes = 0;  // dynamic
  int clusterSize = 1;           // blocks along x
  bool cooperative = false;
  bool dependent = false;  // see Signature::dependentLaunch
};

/// Why `target` would refuse the launch, naming the limit; nothing if it would not.
std::optional<std::string> launchRefusal(const LaunchConfig& launch, const Target& target);

/// The memory that one launch may touch, by the names that the emulator's reports use.
struct MemoryMap {
  struct Global {
    std::string name;
    const void* begin;  // the lowest address
    std::size_t bytes;
    bool writable;
  };
  struct Shared {
    std::string name;
    std::size_t offset, bytes;  // within the dynamic shared memory
  };
  std::vector<Global> global;  // may overlap
  std::vector<Shared> shared;  // may overlap; none means that all of it is one buffer
};

}  // namespace sinter::detail
