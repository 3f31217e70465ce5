// Starts, suspends and ends the threads of a launch.
#pragma once

#include <algorithm>

#include "sinter/emulator/machine.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::machine_threads {

SINTER_DECL FiberStack& stackOfThisThread() {
  static thread_local FiberStack stack;
  return stack;
}

SINTER_DECL std::int64_t volume(const std::array<std::int64_t, 3>& extents) {
  return extents[0] * extents[1] * extents[2];
}

SINTER_DECL Index3 narrow(const std::array<std::int64_t, 3>& values) {
  return {static_cast<unsigned>(values[0]), static_cast<unsigned>(values[1]),
          static_cast<unsigned>(values[2])};
}

SINTER_DECL Index3 indexAt(std::int64_t number, const std::array<std::int64_t, 3>& extents) {
  return narrow(
      {number % extents[0], number / extents[0] % extents[1], number / extents[0] / extents[1]});
}

SINTER_DECL std::string textOf(Index3 index) {
  return concat('(', index.x, ", ", index.y, ", ", index.z, ')');
}

}  // namespace sinter::detail::emulator::machine_threads

namespace sinter::detail::emulator {

SINTER_DECL Machine::Machine(const Image& image, const LaunchConfig& launch, void** arguments,
                             const MemoryMap& memory)
    : image_(image),
      launch_(launch),
      arguments_(arguments),
      stack_(machine_threads::stackOfThisThread()),
      stackTop_(reinterpret_cast<Address>(stack_.top())) {
  using namespace machine_threads;
  mapGlobal(memory);
  mapShared(memory);
  wave_.resize(launch.cooperative ? volume(launch.grid) : launch.clusterSize);
  for (Block& block : wave_) {
    block.threads.resize(volume(launch.block));
    std::uint32_t number = 0;
    for (Thread& thread : block.threads) {
      thread.index = indexAt(number, launch.block);
      thread.number = number++;
    }
  }
  image.descriptor.indices->blockDim = narrow(launch.block);
  image.descriptor.indices->gridDim = narrow(launch.grid);
}

SINTER_DECL void Machine::run() {
  running = this;
  try {
    for (const SharedVariable& variable : image_.sharedVariables) declareShared(variable);
    for (std::int64_t next = 0; next < machine_threads::volume(launch_.grid);) {
      for (Block& block : wave_) resetBlock(block, static_cast<std::uint32_t>(next++));
      clusters_.assign(wave_.size() / clusterSize(), {});
      runWave();
    }
  } catch (...) {
    running = nullptr;
    throw;
  }
  running = nullptr;
}

SINTER_DECL void Machine::resetBlock(Block& block, std::uint32_t number) {
  block.number = number;
  block.index = machine_threads::indexAt(number, launch_.grid);
  block.exited = 0;
  block.barrierTick = 0;
  block.peersStarted = false;
  block.knowledge.clear();
  block.shadow.clear();
  block.mbarriers.clear();
  block.namedBarriers.clear();
  block.warpgroups.clear();
  block.spareRegisters = 0;
  const std::size_t count = block.threads.size();
  block.ready.resize(count);
  Thread** const ready = block.ready.data();
  Warp* const warps = block.warps.data();
  for (Thread *thread = block.threads.data(), *end = thread + count; thread != end; ++thread) {
    thread->state = State::New;
    thread->tick = 0;
    thread->fenced = {};
    thread->polled = {};
    thread->clusterPhase = -1;
    warps[thread->number / warpSize].alive |= 1U << thread->number % warpSize;
    ready[thread->number] = thread;
    if (!thread->hasExtras) continue;
    thread->hasExtras = false;
    thread->knowledge.clear();
    thread->laneTicks.clear();
    thread->copies.clear();
    thread->startedWgmmas = 0;
    thread->extraRegisters = 0;
  }
}

SINTER_DECL void Machine::runWave() {
  // Threads that spin this long while nothing changes are taken never to stop.
  constexpr int patientRounds = 64;
  constexpr std::uint64_t patientPolls = 100000;
  int idleRounds = 0;
  while (!std::ranges::all_of(wave_, [](const Block& b) { return b.exited == b.threads.size(); })) {
    const std::uint64_t before = progress_;
    bool ran = false;
    for (Block& block : wave_) ran = runBlock(block) || ran;
    if (progress_ != before) {
      idleRounds = 0;
      polls_ = 0;
    }
    if (!ran || (++idleRounds > patientRounds && polls_ > patientPolls)) reportDeadlock();
  }
}

SINTER_DECL bool Machine::runBlock(Block& block) {
  if (block.stirred) {
    block.ready.insert(block.ready.end(), block.parked.begin(), block.parked.end());
    block.parked.clear();
    block.stirred = false;
  }
  if (block.ready.empty()) return false;
  block_ = &block;
  makeResident(block);
  Descriptor::Indices& indices = *image_.descriptor.indices;
  indices.blockIdx = block.index;
  std::vector<Thread*> turn;
  while (!block.ready.empty()) {
    turn.clear();
    turn.swap(block.ready);
    for (Thread **next = turn.data(), **end = next + turn.size(); next != end; ++next) {
      thread_ = *next;
      indices.threadIdx = thread_->index;
      inKernel_ = thread_->state != State::New;
      if (inKernel_) {
        stack_.resume(thread_->fiber);
      } else {
        stack_.start(thread_->fiber, threadBody);
      }
      if (failure_) std::rethrow_exception(failure_);
    }
  }
  return true;
}

SINTER_FIBER_END SINTER_DECL void Machine::threadBody() {
  Machine& machine = *running;
  machine.image_.descriptor.run(machine.arguments_);
  try {
    machine.exitThread();
  } catch (...) {
    machine.keepException();
  }
  machine.abandon();
}

SINTER_DECL void Machine::exitThread() {
  Block& block = *block_;
  if (block.atBarrier > 0) {
    fault(concat("ends while ", block.atBarrier, " threads wait at the barrier on line ",
                 block.barrierLine, ", so not all threads reach it"));
  }
  if (thread_->hasExtras) {
    if (!thread_->wgmmas.empty()) fault("ends with a wgmma that it has not waited for");
    finishStores();
  }
  thread_->state = State::Done;
  ++block.exited;
  ++progress_;
  if (launch_.clusterSize > 1 || block.exited == block.threads.size()) checkExit();
  Warp& warp = block.warps[thread_->number / warpSize];
  warp.alive &= ~(1U << lane());
  // A warp's meetings do not wait for lanes that have ended.
  Thread* const lanes = thread_ - lane();
  for (unsigned other = 0; warp.waiting != 0 && other < warpSize; ++other) {
    if ((warp.waiting >> other & 1) != 0) tryWarpMeeting(lanes, warp, lanes[other]);
  }
}

SINTER_DECL void Machine::suspend(State state) {
  thread_->state = state;
  stack_.suspend(thread_->fiber);
}

SINTER_DECL void Machine::park(State state) {
  block_->parked.push_back(thread_);
  suspend(state);
}

SINTER_DECL void Machine::wake(Thread& thread) {
  thread.state = State::Ready;
  block_->ready.push_back(&thread);
}

SINTER_DECL void Machine::reportDeadlock() {
  // Those at a block's barrier only wait for the others.
  constexpr std::array<std::pair<State, std::string_view>, 8> causes = {{
      {State::Spinning, "it spins on a value that nothing changes"},
      {State::Registers, "it waits for registers that no other warp gives up"},
      {State::Warpgroup, "it waits for a wgmma that not all of its warpgroup start"},
      {State::Mbarrier, "it waits for an mbarrier whose arrivals or bytes never come"},
      {State::NamedBarrier, "it waits at a named barrier that too few threads reach"},
      {State::Warp, "it waits for lanes of its mask that never make the same call"},
      {State::Cluster, "it waits at a cluster barrier that not all threads reach"},
      {State::Barrier, "it waits at a barrier that not all threads reach"},
  }};
  for (const auto& [state, cause] : causes) {
    const bool alone = state == State::Spinning && !launch_.cooperative;
    for (Block& block : wave_) {
      const auto found = std::ranges::find(block.threads, state, &Thread::state);
      if (found == block.threads.end()) continue;
      block_ = &block;
      thread_ = &*found;
      fault(concat("deadlock: ", cause,
                   alone ? " (blocks may wait for each other only in a cooperative launch)" : ""));
    }
  }
  internalError("the emulator stalled with no thread waiting");
}

SINTER_DECL std::string Machine::describe(Actor actor) const {
  using namespace machine_threads;
  const std::string block = concat("block ", textOf(indexAt(actor.block, launch_.grid)));
  if (actor.thread >= Actor::firstCopy) return concat("an asynchronous copy to ", block);
  if (actor.thread == Actor::tileStore) return concat("a tile store of ", block);
  if (actor.readsAsynchronously()) {
    return concat("a wgmma of warpgroup ", actor.thread - Actor::firstWarpgroup, " of ", block);
  }
  return concat("thread ", textOf(indexAt(actor.thread, launch_.block)), " of ", block);
}

SINTER_DECL std::string Machine::quoteLine(unsigned line) const {
  std::string_view rest = image_.source;
  for (; line > 1; --line) {
    const std::size_t end = rest.find('\n');
    if (end == std::string_view::npos) return "";
    rest.remove_prefix(end + 1);
  }
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  return concat(":\n  ", rest.substr(0, rest.find('\n')));
}

SINTER_DECL void Machine::fault(std::string_view what) const {
  const std::string who =
      thread_ == nullptr ? "" : concat(", ", describe({block_->number, thread_->number}));
  throw DeviceError(concat("emulated kernel ", image_.name, who, ": ", what));
}

}  // namespace sinter::detail::emulator
