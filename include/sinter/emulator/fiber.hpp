#pragma once

#include <cstddef>
#include <vector>

#include "sinter/support/config.hpp"

#if defined(__x86_64__) && !defined(SINTER_PORTABLE_EMULATOR)
#define SINTER_EMULATOR_X86 1
#else
#include <ucontext.h>
#endif

// For the frames in which a fiber ends. ThreadSanitizer would count each as a call still open, and
// run out of room for them.
#ifdef __clang__
#define SINTER_FIBER_END [[clang::disable_sanitizer_instrumentation]]
#else
#define SINTER_FIBER_END [[gnu::no_sanitize_thread]]
#endif

namespace sinter::detail::emulator {

#ifdef SINTER_EMULATOR_X86
struct Registers {
  void* stack = nullptr;
  void* frame = nullptr;
  void* next = nullptr;
};
#else
using Registers = ucontext_t;
#endif

/// A suspended computation.
struct Fiber {
  Registers registers = {};
  std::vector<std::byte> frames;  // its buffer only grows
  std::size_t depth = 0;
};

/// The one stack on which all of a host thread's fibers take turns. A fiber that suspends has its
/// frames copied out, so fibers cost only the bytes that they use, and those that never suspend
/// cost nothing.
class FiberStack {
 public:
  static constexpr std::size_t bytes = 16 << 20;

  FiberStack();
  FiberStack(const FiberStack&) = delete;
  FiberStack& operator=(const FiberStack&) = delete;
  ~FiberStack();

  const std::byte* top() const { return top_; }

  // For the host thread. Both return when the fiber suspends or finishes.
  /// `body` must end by calling finish.
  void start(Fiber& fiber, void (*body)());
  void resume(Fiber& fiber);

  // For the running fiber.
  void suspend(Fiber& fiber);
  /// Runs no destructors.
  [[noreturn]] void finish();

 private:
  void enter(Fiber& fiber);
  void keep(Fiber& fiber);

  std::byte* top_;
  Registers host_ = {};
  const std::byte* suspendedAt_ = nullptr;
};

}  // namespace sinter::detail::emulator
