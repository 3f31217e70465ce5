#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "sinter/interop/tensor_files.hpp"
#include "sinter/support/files.hpp"

namespace sinter::detail::interop {

/// Text from a file, fit for a message: in backticks, cut short, and with unprintable bytes in hex.
std::string shown(std::string_view text, std::size_t longest = 80);

template <class Kind = FileError>
[[noreturn]] void refuseFile(std::string_view path, Location where, std::string_view cause,
                             std::string_view fix = {}) {
  fail<Kind>(where, shown(path, 4096).append(": ").append(cause), fix);
}

/// A regular file, which many threads may read at once. Its failures are FileErrors that name it.
class InputFile {
 public:
  InputFile(const std::string& path, Location where);

  std::int64_t size() const { return size_; }
  void read(void* to, std::int64_t offset, std::int64_t bytes, Location where) const;
  /// Fewer bytes if the file ends sooner.
  std::string textAt(std::int64_t offset, std::int64_t bytes, Location where) const;

  template <class Kind = FileError>
  [[noreturn]] void refuse(Location where, std::string_view cause,
                           std::string_view fix = {}) const {
    refuseFile<Kind>(path_, where, cause, fix);
  }
  /// Says that the file is not `wanted`, and what it is if that is easy to tell.
  [[noreturn]] void refuseKind(Location where, std::string_view wanted, std::string_view why) const;

 private:
  /// `action` completes "cannot ...", and errno gives the reason.
  [[noreturn]] void refuseWithErrno(Location where, std::string_view action) const;

  std::string path_;
  OpenFile file_;
  std::int64_t size_ = 0;
};

}  // namespace sinter::detail::interop
