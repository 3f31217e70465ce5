// Runs work in another process, so that a crash or a hang can be laid to one case.
#pragma once

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <exception>
#include <functional>
#include <string>
#include <system_error>

namespace sinter::fuzz {

/// A forked process that sends lines of text to its parent.
class Child {
 public:
  using Send = std::function<void(const std::string&)>;

  explicit Child(const std::function<void(const Send&)>& work) {
    std::array<int, 2> ends{};
    std::fflush(nullptr);
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throwLastError("pipe");
    pid_ = ::fork();
    if (pid_ < 0) throwLastError("fork");
    ::close(ends[pid_ == 0 ? 0 : 1]);
    if (pid_ == 0) runAndExit(work, ends[1]);
    pipe_ = ends[0];
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ > 0) {
      ::kill(pid_, SIGKILL);
      ::waitpid(pid_, nullptr, 0);
    }
    ::close(pipe_);
  }

  int descriptor() const { return pipe_; }

  /// Waits for more text, and passes on each whole line. False once the child has no more.
  bool receive(const Send& take) {
    std::array<char, 4096> buffer{};
    const ssize_t count = ::read(pipe_, buffer.data(), buffer.size());
    if (count <= 0) return count < 0 && errno == EINTR;
    pending_.append(buffer.data(), static_cast<std::size_t>(count));
    for (auto end = pending_.find('\n'); end != std::string::npos; end = pending_.find('\n')) {
      take(pending_.substr(0, end));
      pending_.erase(0, end + 1);
    }
    return true;
  }

  /// Waits for the end, and says how the child died; nothing if it finished its work.
  std::string wait() {
    int status = 0;
    ::waitpid(pid_, &status, 0);
    pid_ = -1;
    if (WIFEXITED(status)) return WEXITSTATUS(status) == 0 ? "" : "a crash: exited with an error";
    if (WTERMSIG(status) == SIGALRM) return "a hang";
    return std::string("a crash: ") + ::strsignal(WTERMSIG(status));
  }

 private:
  [[noreturn]] static void throwLastError(const char* call) {
    throw std::system_error(errno, std::generic_category(), call);
  }

  [[noreturn]] static void runAndExit(const std::function<void(const Send&)>& work, int pipe) {
    int status = 0;
    try {
      work([&](const std::string& line) { ::dprintf(pipe, "%s\n", line.c_str()); });
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      status = 1;
    }
    std::fflush(nullptr);
    ::_exit(status);
  }

  pid_t pid_ = -1;
  int pipe_ = -1;
  std::string pending_;
};

}  // namespace sinter::fuzz
