// Files that several processes share. Nothing here throws for a failure of the file system.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "sinter/support/config.hpp"

namespace sinter::detail {

/// An open file or folder, closed with this object.
class OpenFile {
 public:
  /// Takes what open() returned.
  explicit OpenFile(int descriptor = -1) : descriptor_(descriptor) {}
  OpenFile(OpenFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  OpenFile& operator=(OpenFile&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~OpenFile();

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

/// The whole of a regular file. One of more than `limit` bytes gives `file_too_large`.
std::error_code readFile(const std::string& path, std::string& bytes, std::size_t limit);
std::error_code readFile(const OpenFile& file, std::string& bytes, std::size_t limit);

/// Replaces the file, so that readers and a crash find either the old bytes or the new. It keeps
/// its permissions, and a link keeps pointing at it. A failure leaves everything as it was.
std::error_code writeAtomically(const std::string& path, std::string_view bytes);
/// The same for bytes that `produce` appends piece by piece. What it throws passes on.
using Append = std::function<void(std::string_view bytes)>;
std::error_code writeAtomically(const std::string& path,
                                const std::function<void(const Append&)>& produce);
/// The same within an open folder, for a file that only its owner reads and that a crash may
/// damage.
std::error_code writePrivately(const OpenFile& folder, const std::string& name,
                               std::string_view bytes);
/// Whether it names a file that one of these has not finished.
bool isPartialFile(std::string_view name);

/// Locks an open file or folder against other threads and processes until it is closed, or its
/// process dies. Returns false if `patience` runs out, or the file system has no locks.
bool lockFile(const OpenFile& file, std::chrono::milliseconds patience);
/// A lock for reading, changing and rewriting `path`, held while the result lives; empty on
/// failure. It is taken on the file's folder, so it leaves no file behind.
OpenFile lockForUpdate(const std::string& path, std::chrono::milliseconds patience);

/// Text that changes when the file is replaced: its size and the time of its last change.
std::string fileIdentity(const std::string& path);

}  // namespace sinter::detail
