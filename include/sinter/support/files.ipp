#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>

#include "sinter/support/files.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace shared_files {

inline constexpr std::string_view partialPrefix = ".sinter-partial-";

SINTER_DECL std::error_code lastError() { return {errno, std::generic_category()}; }

SINTER_DECL std::error_code wrongKind(const struct stat& status) {
  return std::make_error_code(S_ISDIR(status.st_mode) ? std::errc::is_a_directory
                                                      : std::errc::not_supported);
}

/// The system would take such a path to end early.
SINTER_DECL bool holdsNull(const std::string& path) { return path.find('\0') != std::string::npos; }

struct Place {
  std::string folder, name;
};

SINTER_DECL Place placeOf(const std::string& given) {
  const std::unique_ptr<char, void (*)(void*)> resolved(::realpath(given.c_str(), nullptr),
                                                        std::free);
  const std::string path = resolved ? resolved.get() : given;
  const std::size_t slash = path.find_last_of('/');
  if (slash == std::string::npos) return {".", path};
  return {path.substr(0, slash + 1), path.substr(slash + 1)};
}

SINTER_DECL std::error_code writeAll(const OpenFile& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file.descriptor(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return lastError();
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return {};
}

/// `finish` sees the whole file before it gets its name, and returns false with errno set.
template <class Produce, class Finish>
std::error_code replace(const OpenFile& folder, const std::string& name, const Produce& produce,
                        mode_t mode, Finish finish) {
  static std::atomic<unsigned> count = 0;
  const int at = folder.descriptor();
  std::string partial;
  OpenFile file;
  while (!file) {
    partial = concat(partialPrefix, ::getpid(), "-", count++);
    file = OpenFile(::openat(at, partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file && errno != EEXIST) return lastError();
  }
  std::error_code error;
  try {
    produce([&](std::string_view bytes) { error = error ? error : writeAll(file, bytes); });
  } catch (...) {
    ::unlinkat(at, partial.c_str(), 0);
    throw;
  }
  if (!error && (!finish(file) || ::renameat(at, partial.c_str(), at, name.c_str()) != 0)) {
    error = lastError();
  }
  if (error) ::unlinkat(at, partial.c_str(), 0);
  return error;
}

}  // namespace shared_files

SINTER_DECL OpenFile::~OpenFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

SINTER_DECL std::error_code readFile(const std::string& path, std::string& bytes,
                                     std::size_t limit) {
  if (shared_files::holdsNull(path)) return std::make_error_code(std::errc::invalid_argument);
  // Opening a pipe would otherwise wait for its writer.
  const OpenFile file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return file ? readFile(file, bytes, limit) : shared_files::lastError();
}

SINTER_DECL std::error_code readFile(const OpenFile& file, std::string& bytes, std::size_t limit) {
  struct stat status = {};
  if (::fstat(file.descriptor(), &status) != 0) return shared_files::lastError();
  if (!S_ISREG(status.st_mode)) return shared_files::wrongKind(status);
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size > limit) return std::make_error_code(std::errc::file_too_large);
  bytes.resize(size);
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        ::pread(file.descriptor(), &bytes[done], size - done, static_cast<off_t>(done));
    if (count < 0 && errno != EINTR) return shared_files::lastError();
    if (count == 0) bytes.resize(done);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return {};
}

SINTER_DECL std::error_code writeAtomically(const std::string& path, std::string_view bytes) {
  return writeAtomically(path, [&](const Append& append) { append(bytes); });
}

SINTER_DECL std::error_code writeAtomically(const std::string& path,
                                            const std::function<void(const Append&)>& produce) {
  if (shared_files::holdsNull(path)) return std::make_error_code(std::errc::invalid_argument);
  struct stat old = {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return shared_files::wrongKind(old);
  const shared_files::Place place = shared_files::placeOf(path);
  const OpenFile folder(::open(place.folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return shared_files::lastError();
  const mode_t mode = exists ? old.st_mode & 0777U : 0666U;
  return shared_files::replace(folder, place.name, produce, mode, [&](const OpenFile& file) {
    if (exists) ::fchmod(file.descriptor(), mode);  // The umask may have taken bits.
    return ::fsync(file.descriptor()) == 0;
  });
}

SINTER_DECL std::error_code writePrivately(const OpenFile& folder, const std::string& name,
                                           std::string_view bytes) {
  const auto produce = [&](const Append& append) { append(bytes); };
  return shared_files::replace(folder, name, produce, 0600, [](const OpenFile&) { return true; });
}

SINTER_DECL bool isPartialFile(std::string_view name) {
  return name.starts_with(shared_files::partialPrefix);
}

SINTER_DECL bool lockFile(const OpenFile& file, std::chrono::milliseconds patience) {
  // It polls, since a holder that has been stopped would block a plain wait for ever.
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (::flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

SINTER_DECL OpenFile lockForUpdate(const std::string& path, std::chrono::milliseconds patience) {
  OpenFile folder(
      ::open(shared_files::placeOf(path).folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder && lockFile(folder, patience) ? std::move(folder) : OpenFile();
}

SINTER_DECL std::string fileIdentity(const std::string& path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0) return "unknown";
  return concat(status.st_size, " bytes, changed at ", status.st_mtim.tv_sec);
}

}  // namespace sinter::detail
