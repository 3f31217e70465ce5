#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail::emulator {

/// C++ text, built by the host compiler with a call before each access to memory, and loaded.
class SharedObject {
 public:
  struct Segment {
    std::uintptr_t begin, end;
    bool writable;
  };

  /// Throws CompileError. Leaves no file behind.
  explicit SharedObject(const std::string& text);
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;
  ~SharedObject();

  const void* symbol(const char* name) const;
  /// Where it lies in memory.
  std::vector<Segment> segments() const;

 private:
  void* handle_;
};

}  // namespace sinter::detail::emulator
