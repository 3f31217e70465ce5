#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/support/files.hpp"

namespace sinter::detail::tuning {

using Clock = std::chrono::steady_clock;
/// So many seconds from now. More than a year counts as a year.
Clock::time_point after(double seconds);

/// One end of a socket that carries whole messages. Both calls fail at the deadline, or once the
/// other end has closed.
class Channel {
 public:
  explicit Channel(OpenFile socket = OpenFile()) : socket_(std::move(socket)) {}

  bool send(std::string_view message, Clock::time_point deadline) const;
  std::optional<std::string> receive(Clock::time_point deadline) const;
  int descriptor() const { return socket_.descriptor(); }

 private:
  bool ready(short events, Clock::time_point deadline) const;
  bool sendBytes(std::string_view bytes, Clock::time_point deadline) const;
  bool receiveBytes(char* bytes, std::size_t count, Clock::time_point deadline) const;

  OpenFile socket_;
};

// Where a child finds its end of the channel, and Command::attachment.
inline constexpr int channelDescriptor = 3;
inline constexpr int attachmentDescriptor = 4;

struct Command {
  std::string program;
  std::vector<std::string> environment;  // "NAME=value"
  OpenFile attachment = OpenFile();
};

/// A process in a group of its own, which ends with this object. Only that group is signalled.
class Child {
 public:
  /// Throws DeviceError. `stopSeconds` is its time to end after each step of `stop`.
  Child(Command command, double stopSeconds);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { stop(); }

  const Channel& channel() const { return channel_; }
  /// Asks it to end by closing the channel, then sends SIGTERM, then SIGKILL. Returns how it ended,
  /// as in "was killed".
  std::string stop();

 private:
  bool endsInTime();

  Channel channel_;
  int id_ = 0;  // 0 once it may belong to another process
  double stopSeconds_;
};

}  // namespace sinter::detail::tuning
