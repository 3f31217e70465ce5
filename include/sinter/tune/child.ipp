#pragma once

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <thread>
#include <utility>

#include "sinter/emulator/host_compiler.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tune/child.hpp"

namespace sinter::detail::tuning {
namespace children {

/// A length beyond it is no message's.
inline constexpr std::uint64_t mostBytes = std::uint64_t{1} << 37U;

/// A copy that the child's own descriptors cannot overwrite.
SINTER_DECL OpenFile outOfTheWay(const OpenFile& file) {
  return OpenFile(::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, attachmentDescriptor + 1));
}

/// Returns an errno.
SINTER_DECL int spawn(pid_t& id, Command& command, const OpenFile& socket) {
  const OpenFile channel = outOfTheWay(socket);
  const OpenFile attachment = command.attachment ? outOfTheWay(command.attachment) : OpenFile();
  if (!channel || (command.attachment && !attachment)) return errno;

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, channel.descriptor(), channelDescriptor);
  if (attachment) {
    posix_spawn_file_actions_adddup2(&files, attachment.descriptor(), attachmentDescriptor);
  }
#if __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&files, attachmentDescriptor + 1);
#endif

  // What the user's program blocks or ignores must not keep the child alive.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGTERM);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::string name = "sinter-worker";
  const std::array<char*, 2> arguments = {name.data(), nullptr};
  std::vector<char*> environment(command.environment.size() + 1);
  std::ranges::transform(command.environment, environment.begin(),
                         [](std::string& setting) { return setting.data(); });
  const int error = posix_spawn(&id, command.program.c_str(), &files, &attributes, arguments.data(),
                                environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace children

SINTER_DECL Clock::time_point after(double seconds) {
  constexpr double year = 365.0 * 24 * 3600;
  const std::chrono::duration<double> wait(std::min(seconds, year));
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
}

SINTER_DECL bool Channel::ready(short events, Clock::time_point deadline) const {
  constexpr std::int64_t longestPoll = 60000;
  for (;;) {
    const std::int64_t left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd watched = {descriptor(), events, 0};
    const int count =
        ::poll(&watched, 1, static_cast<int>(std::clamp<std::int64_t>(left, 0, longestPoll)));
    if (count > 0) return true;
    if (left <= 0 || (count < 0 && errno != EINTR)) return false;
  }
}

SINTER_DECL bool Channel::sendBytes(std::string_view bytes, Clock::time_point deadline) const {
  while (!bytes.empty()) {
    if (!ready(POLLOUT, deadline)) return false;
    const ssize_t sent =
        ::send(descriptor(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

SINTER_DECL bool Channel::receiveBytes(char* bytes, std::size_t count,
                                       Clock::time_point deadline) const {
  for (std::size_t done = 0; done < count;) {
    if (!ready(POLLIN, deadline)) return false;
    const ssize_t got = ::recv(descriptor(), bytes + done, count - done, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN)) return false;
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  return true;
}

SINTER_DECL bool Channel::send(std::string_view message, Clock::time_point deadline) const {
  const std::uint64_t size = message.size();
  return sendBytes({reinterpret_cast<const char*>(&size), sizeof size}, deadline) &&
         sendBytes(message, deadline);
}

SINTER_DECL std::optional<std::string> Channel::receive(Clock::time_point deadline) const {
  std::uint64_t size = 0;
  if (!receiveBytes(reinterpret_cast<char*>(&size), sizeof size, deadline)) return std::nullopt;
  if (size > children::mostBytes) return std::nullopt;
  // It grows as bytes arrive, since a broken process may claim any size.
  constexpr std::size_t step = std::size_t{1} << 24U;
  std::string message;
  while (message.size() < size) {
    const std::size_t done = message.size();
    message.resize(std::min<std::size_t>(size, done + step));
    if (!receiveBytes(&message[done], message.size() - done, deadline)) return std::nullopt;
  }
  return message;
}

SINTER_DECL Child::Child(Command command, double stopSeconds) : stopSeconds_(stopSeconds) {
  std::array<int, 2> ends = {-1, -1};
  int error = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno;
  channel_ = Channel(OpenFile(ends[0]));
  if (error == 0) error = children::spawn(id_, command, OpenFile(ends[1]));
  if (error != 0) {
    fail<DeviceError>({}, concat("cannot start ", command.program, ": ", host::reason(error)));
  }
}

// It is not reaped yet, so that its id stays its own.
SINTER_DECL bool Child::endsInTime() {
  const Clock::time_point deadline = after(stopSeconds_);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    siginfo_t status = {};
    if (::waitid(P_PID, id_, &status, WEXITED | WNOHANG | WNOWAIT) != 0 && errno != EINTR) {
      id_ = 0;  // The user's program reaps its children, or ignores them.
      return true;
    }
    if (status.si_pid != 0) return true;
    if (Clock::now() >= deadline) return false;
  }
}

SINTER_DECL std::string Child::stop() {
  if (id_ == 0) return "has ended";
  ::shutdown(channel_.descriptor(), SHUT_WR);
  std::string how;
  if (!endsInTime()) {
    ::kill(-id_, SIGTERM);
    how = endsInTime() ? "was terminated" : "ignored SIGTERM, and was killed";
  }
  if (id_ == 0) return how.empty() ? "ended" : how;
  ::kill(-id_, SIGKILL);  // Whatever it started goes too.
  int status = 0;
  while (::waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  if (!how.empty()) return how;
  if (WIFSIGNALED(status)) {
    return concat("died of signal ", WTERMSIG(status), " (", ::strsignal(WTERMSIG(status)), ")");
  }
  return status == 0 ? "stopped when asked" : concat("exited with status ", WEXITSTATUS(status));
}

}  // namespace sinter::detail::tuning
