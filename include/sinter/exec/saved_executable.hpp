#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sinter/exec/variant.hpp"

namespace sinter::detail {

/// What the file of a saved executable holds. `Plan` is Variant or const Variant.
template <class Plan>
struct Saved {
  struct Entry {
    std::shared_ptr<Plan> variant;
    std::vector<std::shared_ptr<const KernelImage>> cubins;  // one for each launch
  };

  Target target;
  int nvrtcRelease = 0;
  Interface interface;
  std::vector<Entry> entries;
};

// Both throw FileError, naming the file and the cause.
void writeSaved(const std::string& path, const Saved<const Variant>& saved, Location where);
/// Throws DeviceError if `device` cannot run it.
Saved<Variant> readSaved(const std::string& path, Device device, Location where);

}  // namespace sinter::detail
