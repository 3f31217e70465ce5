#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "sinter/interop/tensor_files.hpp"

namespace sinter::detail::interop {

/// Text from a file, fit for a message: in backticks, cut short, and with unprintable bytes in hex.
std::string shown(std::string_view text, std::size_t longest = 80);

/// An open file, whose failures are FileErrors that name it.
class File {
 public:
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  template <class Kind = FileError>
  [[noreturn]] void refuse(Location where, std::string_view cause,
                           std::string_view fix = {}) const {
    fail<Kind>(where, shown(path_, 4096).append(": ").append(cause), fix);
  }

 protected:
  File(std::string path, Location where);
  ~File();
  /// `action` completes "cannot ...", and errno gives the reason.
  [[noreturn]] void refuseWithErrno(Location where, std::string_view action) const;

  std::string path_;
  int descriptor_ = -1;
};

/// A regular file, which many threads may read at once.
class InputFile : public File {
 public:
  InputFile(const std::string& path, Location where);

  std::int64_t size() const { return size_; }
  void read(void* to, std::int64_t offset, std::int64_t bytes, Location where) const;
  /// Fewer bytes if the file ends sooner.
  std::string textAt(std::int64_t offset, std::int64_t bytes, Location where) const;
  /// Says that the file is not `wanted`, and what it is if that is easy to tell.
  [[noreturn]] void refuseKind(Location where, std::string_view wanted, std::string_view why) const;

 private:
  std::int64_t size_ = 0;
};

/// Takes the place of a regular file only at `commit`. A pipe or a device is written directly.
class OutputFile : public File {
 public:
  OutputFile(const std::string& path, Location where);
  ~OutputFile();

  void write(const void* from, std::size_t bytes, Location where);
  void commit(Location where);

 private:
  std::string target_, temporary_;
};

}  // namespace sinter::detail::interop
