#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail::emulator {

/// The bytes of a shared object with a call before each access to memory. Throws CompileError, and
/// leaves no file behind.
std::string compileForHost(const std::string& text);
/// The exact compiler that it runs, and its options.
std::string hostCompilerIdentity();

/// What compileForHost made, loaded.
class SharedObject {
 public:
  struct Segment {
    std::uintptr_t begin, end;
    bool writable;
  };

  /// Throws CompileError. Leaves no file behind.
  explicit SharedObject(const std::string& bytes);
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
