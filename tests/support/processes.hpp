// Tests that need a process, or an environment, of their own.
#pragma once

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/test.hpp"

namespace sinter::test {

/// Sets an environment variable while it lives. Null unsets it.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(old_ ? old_->c_str() : nullptr); }

 private:
  void set(const char* value) const {
    value == nullptr ? ::unsetenv(name_) : ::setenv(name_, value, 1);
  }

  const char* name_;
  std::optional<std::string> old_;
};

/// The environment without compute-sanitizer's settings. With them, a child that uses the GPU would
/// wait for ever for the tool, which attends only to its parent.
inline std::vector<char*> childEnvironment() {
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    if (setting.find("libsanitizer-collection") != std::string_view::npos ||
        setting.starts_with("NV_SANITIZER_") || setting.starts_with("NVIDIA-PROCESS-TRACKING")) {
      continue;
    }
    kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

/// Starts this program again, for one of its hidden tests.
inline pid_t startTest(const std::string& name) {
  std::vector<std::string> words = {"/proc/self/exe", name};
  std::vector<char*> arguments = {words[0].data(), words[1].data(), nullptr};
  pid_t child = 0;
  REQUIRE(::posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(),
                        childEnvironment().data()) == 0);
  return child;
}

/// Its exit status, or minus the signal that ended it.
inline int waitFor(pid_t child) {
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

}  // namespace sinter::test
