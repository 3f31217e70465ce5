// Ranks that differ in their sizes, or in which call they are making, would add up unrelated data.
// So a rank meets the others whenever it has a reason to: its sizes have changed, or its last call
// was refused. The meeting has a line of its own, where it cannot be mistaken for a collective, and
// a rank that comes alone runs into the timeout.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sinter/distributed/transport.hpp"

namespace sinter::detail::sharded {

/// For one executable.
class Agreement {
 public:
  using Sizes = std::vector<std::int64_t>;

  /// Before the collectives of each call, under Transport::mutex. Throws ArgumentError on all ranks
  /// if their sizes differ. Under capture no rank can wait, and it does nothing.
  void check(Transport& transport, const Sizes& sizes, Stream stream, Location where);

  std::vector<std::string> titles;  // of the sizes, for messages

 private:
  std::optional<Sizes> agreed_;
};

/// Spans one call, and notes in the transport whether it ended by an exception.
class CountedCall {
 public:
  explicit CountedCall(Transport& transport);
  CountedCall(const CountedCall&) = delete;
  CountedCall& operator=(const CountedCall&) = delete;
  ~CountedCall();

 private:
  Transport& transport_;
  int exceptions_;
};

}  // namespace sinter::detail::sharded
