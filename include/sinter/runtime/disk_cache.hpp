#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sinter/support/files.hpp"

namespace sinter::detail {

/// A cubin, or the emulator's shared object, and the name of the kernel in it.
struct KernelBinary {
  std::string code, symbol;
};

/// `chosen`, else SINTER_CACHE_DIR, else `sinter` in the XDG cache, as an absolute path. Empty if
/// there is to be no cache.
std::string cacheFolder(const std::optional<std::string>& chosen);

/// Kernels on disk, shared by threads and processes. Whatever goes wrong is a miss, which
/// SINTER_DUMP=cache explains.
class DiskCache {
 public:
  /// No cache.
  DiskCache() = default;
  DiskCache(std::string folder, std::int64_t maxBytes);
  /// As the option and the environment say. Throws ArgumentError for a bad SINTER_CACHE_MIB.
  static DiskCache configured(const std::optional<std::string>& chosenFolder);

  bool enabled() const { return !folder_.empty() && maxBytes_ > 0; }
  /// `key` holds all that the binary depends on. An entry keeps it whole, so names may collide.
  std::optional<KernelBinary> find(const std::string& key) const;
  void store(const std::string& key, const KernelBinary& binary) const;

  /// The folder, if only this user and root can write to it. Uses of the result are safe even if
  /// someone swaps the path.
  OpenFile openTrusted(bool create) const;

 private:
  void note(const std::string& text) const;
  bool makeRoom(const OpenFile& folder, const OpenFile& tally, std::int64_t bytes) const;

  std::string folder_;
  std::int64_t maxBytes_ = 0;
};

}  // namespace sinter::detail
