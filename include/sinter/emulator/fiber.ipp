#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "sinter/emulator/fiber.hpp"
#include "sinter/support/error.hpp"

// Present only in a program built with AddressSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, std::size_t);
extern "C" [[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, std::size_t);
extern "C" [[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, std::size_t*);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace sinter::detail::emulator::fiber {

inline constexpr std::size_t guardBytes = 1 << 20;

/// The frames of one fiber must not leave their red zones to the next.
SINTER_DECL void forgetRedZones(const std::byte* begin, const std::byte* end) {
  if (__asan_unpoison_memory_region != nullptr) __asan_unpoison_memory_region(begin, end - begin);
}

/// Tells AddressSanitizer which stack is in use, so that an exception clears the red zones of the
/// frames that it unwinds. The arguments then describe the previous one.
SINTER_DECL void announceStack(const void*& bottom, std::size_t& bytes) {
  if (__sanitizer_start_switch_fiber == nullptr) return;
  void* fakeFrames = nullptr;
  __sanitizer_start_switch_fiber(&fakeFrames, bottom, bytes);
  __sanitizer_finish_switch_fiber(fakeFrames, &bottom, &bytes);
}

#ifdef SINTER_EMULATOR_X86
/// Not inlined, so that the compiler keeps nothing in a register that calls may change.
#ifndef __clang__
[[gnu::noipa]]
#endif
[[gnu::noinline]] SINTER_FIBER_END SINTER_DECL void
transfer(Registers* from, const Registers* to) {
  asm volatile(R"(
      leaq 1f(%%rip), %%rax
      movq %%rsp, (%0)
      movq %%rbp, 8(%0)
      movq %%rax, 16(%0)
      movq (%1), %%rsp
      movq 8(%1), %%rbp
      jmp *16(%1)
    1:)"
               : "+D"(from), "+S"(to)
               :
               : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
                 "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
                 "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory");
}

SINTER_DECL void prepare(Registers& registers, std::byte* top, void (*body)()) {
  // As if called from address 0, which ends a backtrace.
  registers.stack = std::memset(top - sizeof(void*), 0, sizeof(void*));
  registers.frame = nullptr;
  registers.next = reinterpret_cast<void*>(body);
}
#else
SINTER_DECL void transfer(Registers* from, const Registers* to) { swapcontext(from, to); }

SINTER_DECL void prepare(Registers& registers, std::byte* top, void (*body)()) {
  getcontext(&registers);
  registers.uc_stack.ss_sp = top - FiberStack::bytes;
  registers.uc_stack.ss_size = FiberStack::bytes;
  registers.uc_link = nullptr;
  makecontext(&registers, body, 0);
}
#endif

/// An address below the frames of the caller and of its call to transfer.
[[gnu::noinline]] SINTER_DECL const std::byte* belowCaller() {
  constexpr std::size_t transferFrame = 256;
  return static_cast<const std::byte*>(__builtin_frame_address(0)) - transferFrame;
}

}  // namespace sinter::detail::emulator::fiber

namespace sinter::detail::emulator {

SINTER_DECL FiberStack::FiberStack() {
  void* const memory = mmap(nullptr, fiber::guardBytes + bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw DeviceError("the emulator is out of memory for its stack");
  mprotect(memory, fiber::guardBytes, PROT_NONE);
  top_ = static_cast<std::byte*>(memory) + fiber::guardBytes + bytes;
}

SINTER_DECL FiberStack::~FiberStack() {
  munmap(top_ - bytes - fiber::guardBytes, fiber::guardBytes + bytes);
}

SINTER_DECL void FiberStack::start(Fiber& fiber, void (*body)()) {
  fiber::prepare(fiber.registers, top_, body);
  enter(fiber);
}

SINTER_DECL void FiberStack::resume(Fiber& fiber) {
  std::memcpy(top_ - fiber.depth, fiber.frames.data(), fiber.depth);
  enter(fiber);
}

SINTER_DECL void FiberStack::enter(Fiber& fiber) {
  const void* bottom = top_ - bytes;
  std::size_t size = bytes;
  fiber::announceStack(bottom, size);
  fiber::transfer(&host_, &fiber.registers);
  fiber::announceStack(bottom, size);
  if (suspendedAt_ != nullptr) keep(fiber);
}

SINTER_DECL void FiberStack::keep(Fiber& fiber) {
  fiber.depth = top_ - suspendedAt_;
  suspendedAt_ = nullptr;
  fiber::forgetRedZones(top_ - fiber.depth, top_);
  if (fiber.frames.size() < fiber.depth) fiber.frames = std::vector<std::byte>(fiber.depth + 256);
  std::memcpy(fiber.frames.data(), top_ - fiber.depth, fiber.depth);
}

SINTER_DECL void FiberStack::suspend(Fiber& fiber) {
  suspendedAt_ = fiber::belowCaller();
  fiber::transfer(&fiber.registers, &host_);
}

SINTER_FIBER_END SINTER_DECL void FiberStack::finish() {
  fiber::forgetRedZones(fiber::belowCaller(), top_);
  static thread_local Registers discarded;
  fiber::transfer(&discarded, &host_);
  std::abort();
}

}  // namespace sinter::detail::emulator
