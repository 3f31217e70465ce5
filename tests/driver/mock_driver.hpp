// A stand-in for libcuda.so.1 that runs no kernel, so that the host's side of a GPU call can be
// tested on any machine.
#pragma once

#include <atomic>
#include <cstdint>

struct MockDriver {
  // What it claims.
  std::atomic<int> startStatus = 0, release = 13000, computeCapability = 90;
  std::atomic<int> kernelThreads = 1024, kernelSharedBytes = 0;  // of each kernel that it loads
  std::atomic<std::int64_t> capacity = std::int64_t{1} << 30;

  // What it holds.
  std::atomic<std::int64_t> bytes = 0, modules = 0, events = 0, graphs = 0;
  // What it has seen. A stray call is one without the primary context.
  std::atomic<std::int64_t> launches = 0, dependentLaunches = 0, strayCalls = 0;
  // An unsafe call would spoil a capture in global mode, on any thread.
  std::atomic<std::int64_t> unsafeCalls = 0;
  std::atomic<std::int64_t> ranges = 0, openRanges = 0;
  char lastRange[64] = {};
};
