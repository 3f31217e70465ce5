// Gives any bytes to both file readers.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <string_view>

#include "sinter/interop/tensor_files.hpp"

namespace sinter::test {

/// A file that lies in memory.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) { std::ofstream(path(), std::ios::binary) << bytes; }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_ = memfd_create("sample", MFD_CLOEXEC);
};

/// The elements that were loaded, or -1 if both readers refused. Any other error passes on.
inline std::int64_t readBytes(std::string_view bytes) {
  const MemoryFile file(bytes);
  const auto elements = [](const Tensor& tensor) { return std::ssize(tensor.toHost<double>()); };
  try {
    if (bytes.starts_with("\x93")) return elements(loadNpy(Device::emulator(), file.path()));
    std::int64_t total = 0;
    for (const auto& named : loadSafetensors(Device::emulator(), file.path())) {
      total += elements(named.second);
    }
    return total;
  } catch (const FileError&) {
    return -1;
  } catch (const LimitError&) {
    return -1;
  }
}

}  // namespace sinter::test
