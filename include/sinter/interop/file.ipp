#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "sinter/interop/file.hpp"
#include "sinter/support/text.hpp"
#include "sinter/support/utf8.hpp"

namespace sinter::detail::interop {

SINTER_DECL std::string shown(std::string_view text, std::size_t longest) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result = "`";
  while (!text.empty() && result.size() <= longest) {
    const auto byte = static_cast<unsigned char>(text.front());
    const std::string_view character = byte < ' ' || byte == 0x7f ? "" : firstCharacter(text);
    result += character;
    if (character.empty()) result += concat("\\x", digits[byte / 16], digits[byte % 16]);
    text.remove_prefix(std::max<std::size_t>(character.size(), 1));
  }
  return result + (text.empty() ? "`" : "...`");
}

SINTER_DECL File::File(std::string path, Location where) : path_(std::move(path)) {
  if (path_.find('\0') != std::string::npos) refuse(where, "a path cannot hold a zero byte");
}

SINTER_DECL File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

SINTER_DECL void File::refuseWithErrno(Location where, std::string_view action) const {
  const std::string reason = std::generic_category().message(errno);
  refuse(where, concat("cannot ", action, ": ", reason));
}

SINTER_DECL InputFile::InputFile(const std::string& path, Location where) : File(path, where) {
  // Opening a pipe would otherwise wait for a writer.
  descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status = {};
  if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) refuseWithErrno(where, "open it");
  if (S_ISDIR(status.st_mode)) refuse(where, "it is a folder", "name a file in it");
  if (!S_ISREG(status.st_mode)) refuse(where, "it is not a regular file", "save it to one first");
  size_ = status.st_size;
}

SINTER_DECL void InputFile::read(void* to, std::int64_t offset, std::int64_t bytes,
                                 Location where) const {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t count =
        ::pread(descriptor_, static_cast<char*>(to) + done, bytes - done, offset + done);
    if (count < 0 && errno != EINTR) refuseWithErrno(where, "read it");
    if (count == 0) refuse(where, "it has become shorter since it was opened");
    done += std::max<ssize_t>(count, 0);
  }
}

SINTER_DECL std::string InputFile::textAt(std::int64_t offset, std::int64_t bytes,
                                          Location where) const {
  std::string text(std::max<std::int64_t>(std::min(bytes, size_ - offset), 0), '\0');
  read(text.data(), offset, std::ssize(text), where);
  return text;
}

SINTER_DECL void InputFile::refuseKind(Location where, std::string_view wanted,
                                       std::string_view why) const {
  struct Known {
    std::string_view start, kind, fix;
  };
  static constexpr Known kinds[] = {
      {"\x93NUMPY", "a .npy file", "use loadNpy"},
      {"PK\3\4", "a zip archive, as .npz files and PyTorch's checkpoints are",
       "unzip an .npz file; save a checkpoint again as safetensors"},
      {"\x1f\x8b", "compressed with gzip", "decompress it"},
      {"GGUF", "a GGUF file", ""},
      {"version https://git-lfs", "a Git LFS pointer", "fetch the data with `git lfs pull`"},
      {"<!", "a web page", "download the file itself"},
      {"{", "JSON text", "if it is the index of a model's shards, open each shard"}};
  const std::string start = textAt(0, 32, where);
  const std::string opening = concat("it is not ", wanted, ": ");
  if (start.empty()) refuse(where, opening + "it is empty");
  if (start.size() > 9 && start.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6)) {
    if (wanted.find("safetensors") == std::string_view::npos) {
      refuse(where, opening + "it is a safetensors file", "use loadSafetensors");
    }
  } else {
    for (const Known& known : kinds) {
      if (start.starts_with(known.start)) {
        refuse(where, concat(opening, "it is ", known.kind), known.fix);
      }
    }
  }
  refuse(where, concat(opening, why));
}

SINTER_DECL OutputFile::OutputFile(const std::string& path, Location where) : File(path, where) {
  struct stat status = {};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) refuseWithErrno(where, "write it");
    return;
  }
  if (exists && ::access(path.c_str(), W_OK) != 0) refuseWithErrno(where, "write it");
  // A link stays a link.
  std::error_code unresolved;
  const std::filesystem::path resolved = std::filesystem::canonical(path, unresolved);
  target_ = unresolved ? path : resolved.string();

  static std::atomic<unsigned> count = 0;
  const std::string folder = target_.substr(0, target_.rfind('/') + 1);
  const mode_t mode = exists ? status.st_mode & 0777 : 0666;
  do {
    temporary_ = concat(folder, ".sinter-", ::getpid(), "-", count++, ".tmp");
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) refuseWithErrno(where, "write in its folder");
  if (exists) ::fchmod(descriptor_, mode);
}

SINTER_DECL OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

SINTER_DECL void OutputFile::write(const void* from, std::size_t bytes, Location where) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = ::write(descriptor_, static_cast<const char*>(from) + done, bytes - done);
    if (count < 0 && errno != EINTR) refuseWithErrno(where, "write it");
    done += std::max<ssize_t>(count, 0);
  }
}

SINTER_DECL void OutputFile::commit(Location where) {
  if (::close(std::exchange(descriptor_, -1)) != 0) refuseWithErrno(where, "write it");
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    refuseWithErrno(where, "write it");
  }
  temporary_.clear();
}

}  // namespace sinter::detail::interop
