#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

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

SINTER_DECL void InputFile::refuseWithErrno(Location where, std::string_view action) const {
  const std::string reason = std::generic_category().message(errno);
  refuse(where, concat("cannot ", action, ": ", reason));
}

SINTER_DECL InputFile::InputFile(const std::string& path, Location where) : path_(path) {
  if (path.find('\0') != std::string::npos) refuse(where, "a path cannot hold a zero byte");
  // Opening a pipe would otherwise wait for a writer.
  file_ = OpenFile(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (!file_ || ::fstat(file_.descriptor(), &status) != 0) refuseWithErrno(where, "open it");
  if (S_ISDIR(status.st_mode)) refuse(where, "it is a folder", "name a file in it");
  if (!S_ISREG(status.st_mode)) refuse(where, "it is not a regular file", "save it to one first");
  size_ = status.st_size;
}

SINTER_DECL void InputFile::read(void* to, std::int64_t offset, std::int64_t bytes,
                                 Location where) const {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t count =
        ::pread(file_.descriptor(), static_cast<char*>(to) + done, bytes - done, offset + done);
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

}  // namespace sinter::detail::interop
