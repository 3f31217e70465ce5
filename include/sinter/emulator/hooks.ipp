#pragma once

#include <cstring>

#include "sinter/emulator/hooks.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::hook {

/// Kernels cannot be unwound, so an exception ends the thread where it stands.
template <auto Function, class Type = decltype(Function)>
struct Guarded;

template <auto Function, class Result, class... Parameters>
struct Guarded<Function, Result (*)(Machine&, Parameters...)> {
  static Result call(Parameters... parameters) {
    if (Machine::running == nullptr) return Result();  // the kernel is being loaded
    Machine& machine = *Machine::running;
    try {
      return Function(machine, parameters...);
    } catch (...) {
      machine.keepException();
    }
    machine.abandon();
  }
};

template <auto Method, class Result, class... Parameters>
struct Guarded<Method, Result (Machine::*)(Parameters...)> {
  static Result forward(Machine& machine, Parameters... parameters) {
    return (machine.*Method)(parameters...);
  }
  static constexpr auto call = Guarded<&forward>::call;
};

template <auto Function>
Hook guarded(std::string name, std::string_view declaration = {}) {
  return {std::move(name), reinterpret_cast<Address>(Guarded<Function>::call), declaration};
}

template <std::size_t Bytes, unsigned Flags>
void fixedAccess(Machine& machine, const void* pointer) {
  machine.access(pointer, Bytes, Flags);
}

template <std::size_t Bytes, bool IsWrite>
void volatileAccess(Machine& machine, const void* pointer) {
  machine.beforeVolatile(pointer, Bytes, IsWrite);
}

template <unsigned Flags>
void rangeAccess(Machine& machine, const void* pointer, std::size_t bytes) {
  machine.access(pointer, bytes, Flags);
}

SINTER_DECL void* copy(Machine& machine, void* to, const void* from, std::size_t bytes) {
  machine.access(from, bytes, Reads);
  machine.access(to, bytes, Writes);
  return std::memmove(to, from, bytes);
}

SINTER_DECL void* fill(Machine& machine, void* to, int byte, std::size_t bytes) {
  machine.access(to, bytes, Writes);
  return std::memset(to, byte, bytes);
}

SINTER_DECL void copyVector(Machine& machine, void* to, const void* from, std::size_t bytes) {
  machine.requireAligned(from, bytes);
  machine.requireAligned(to, bytes);
  copy(machine, to, from, bytes);
}

SINTER_DECL void atomicRead(Machine& machine, void* to, const void* from, std::size_t bytes,
                            unsigned flags) {
  machine.beforeAtomicRead(from, bytes, flags);
  std::memcpy(to, from, bytes);
}

SINTER_DECL unsigned lane(Machine& machine) { return machine.lane(); }
SINTER_DECL unsigned rankInCluster(Machine& machine) { return machine.rankInCluster(); }
SINTER_DECL unsigned clusterSize(Machine& machine) { return machine.clusterSize(); }

SINTER_DECL void trap(Machine& machine, const char* what, int line) {
  machine.fault(concat(what, " on line ", line));
}

SINTER_DECL int declareWhileRunning(Machine& machine, const char* name, std::byte* begin,
                                    std::size_t bytes) {
  machine.declareShared({name, begin, bytes});
  return 0;
}

SINTER_DECL int declareShared(const char* name, std::byte* begin, std::size_t bytes) {
  if (Machine::running != nullptr) return Guarded<declareWhileRunning>::call(name, begin, bytes);
  variablesBeingLoaded->push_back({name, begin, bytes});
  return 0;
}

SINTER_DECL void nothing() {}

// The records that the compilers pass to the handlers of -fsanitize=undefined.
struct SourcePlace {
  const char* file;
  unsigned line, column;
};
struct TypeRecord {
  std::uint16_t kind, info;
  char name;  // the first letter
};
struct BoundsRecord {
  SourcePlace place;
  const TypeRecord *array, *index;
};
struct AlignmentRecord {
  SourcePlace place;
  const TypeRecord* type;
  unsigned char logAlignment;
};

SINTER_DECL void outOfBounds(Machine& machine, const BoundsRecord* record, std::int64_t index) {
  const bool isInt = record->index->info == (5 << 1 | 1);  // log2 of its bits, and signed
  machine.fault(concat("out-of-bounds index ", isInt ? static_cast<int>(index) : index,
                       " into an array of type ", &record->array->name, ", on line ",
                       record->place.line, machine.quoteLine(record->place.line)));
}

SINTER_DECL void misaligned(Machine& machine, const AlignmentRecord* record, const void* pointer) {
  machine.requireAligned(pointer, std::size_t{1} << record->logAlignment);
  machine.fault("misaligned access");
}

SINTER_DECL void badDivision(Machine& machine, const SourcePlace* place, Address /*dividend*/,
                             Address divisor) {
  machine.fault(concat(divisor == 0 ? "integer division by zero" : "integer division overflows",
                       " on line ", place->line, machine.quoteLine(place->line)));
}

template <std::size_t Bytes>
void addAccessHooks(std::vector<Hook>& all) {
  for (const std::string_view prefix : {"__tsan_", "__tsan_unaligned_"}) {
    all.push_back(guarded<fixedAccess<Bytes, Reads>>(concat(prefix, "read", Bytes)));
    all.push_back(guarded<fixedAccess<Bytes, Writes>>(concat(prefix, "write", Bytes)));
  }
  all.push_back(guarded<volatileAccess<Bytes, false>>(concat("__tsan_volatile_read", Bytes)));
  all.push_back(guarded<volatileAccess<Bytes, true>>(concat("__tsan_volatile_write", Bytes)));
}

SINTER_DECL std::vector<Hook> instrumentationHooks() {
  std::vector<Hook> all = {
      {"__tsan_init", reinterpret_cast<Address>(nothing), {}},
      guarded<rangeAccess<Reads>>("__tsan_read_range"),
      guarded<rangeAccess<Writes>>("__tsan_write_range"),
      guarded<outOfBounds>("__ubsan_handle_out_of_bounds_abort"),
      guarded<misaligned>("__ubsan_handle_type_mismatch_v1_abort"),
      guarded<badDivision>("__ubsan_handle_divrem_overflow_abort"),
      guarded<badDivision>("__ubsan_handle_divrem_overflow"),
  };
  // From release 19, Clang reports these even under -fwrapv. The value has wrapped, as on a GPU.
  for (const std::string_view operation : {"add", "sub", "mul", "negate"}) {
    all.push_back({concat("__ubsan_handle_", operation, "_overflow"),
                   reinterpret_cast<Address>(nothing),
                   {}});
  }
  for (const std::string_view prefix : {"", "__tsan_"}) {
    all.push_back(guarded<copy>(concat(prefix, "memcpy")));
    all.push_back(guarded<copy>(concat(prefix, "memmove")));
    all.push_back(guarded<fill>(concat(prefix, "memset")));
  }
  addAccessHooks<1>(all);
  addAccessHooks<2>(all);
  addAccessHooks<4>(all);
  addAccessHooks<8>(all);
  addAccessHooks<16>(all);
  return all;
}

SINTER_DECL std::vector<Hook> allHooks() {
  std::vector<Hook> all = {
      {"__sinterDeclareShared", reinterpret_cast<Address>(declareShared),
       "int @(const char*, const volatile void*, size_t);"},
      guarded<&Machine::declareLocal>("__sinterDeclareLocal",
                                      "void @(const char*, const volatile void*, size_t);"),
      guarded<&Machine::enterKernel>("__sinterEnterKernel", "void @();"),
      guarded<copyVector>("__sinterCopyVector", "void @(void*, const void*, size_t);"),
      guarded<trap>("__sinterTrap", "[[noreturn]] void @(const char*, int);"),
      guarded<&Machine::barrier>("__sinterBarrier", "int @(int, bool);"),
      guarded<&Machine::meetWarp>(
          "__sinterMeetWarp",
          "unsigned long long @(unsigned char, unsigned, unsigned long long, unsigned);"),
      guarded<lane>("__sinterLane", "unsigned @();"),
      guarded<&Machine::fence>("__sinterFence", "void @();"),
      guarded<atomicRead>("__sinterAtomicRead", "void @(void*, const void*, size_t, unsigned);"),
      guarded<&Machine::atomicWrite>("__sinterAtomicWrite",
                                     "void @(void*, const void*, size_t, unsigned);"),
      guarded<&Machine::copyAsync>("__sinterCopyAsync",
                                   "void @(void*, const void*, size_t, size_t);"),
      guarded<&Machine::waitForCopies>("__sinterWaitForCopies", "void @(unsigned);"),
      guarded<&Machine::arriveInCluster>("__sinterArriveInCluster", "void @(bool);"),
      guarded<&Machine::storeToPeer>("__sinterStoreToPeer",
                                     "void @(void*, unsigned, unsigned, void*);"),
      guarded<&Machine::commitCopies>("__sinterCommitCopies", "void @();"),
      guarded<&Machine::initMbarrier>("__sinterInitMbarrier", "void @(void*, unsigned);"),
      guarded<&Machine::invalidateMbarrier>("__sinterInvalidateMbarrier", "void @(void*);"),
      guarded<&Machine::arriveAtMbarrier>("__sinterArriveAtMbarrier", "void @(void*, unsigned);"),
      guarded<&Machine::waitForMbarrier>("__sinterWaitForMbarrier", "void @(void*, unsigned);"),
      guarded<&Machine::copyBulk>("__sinterCopyBulk", "void @(void*, const void*, size_t, void*);"),
      guarded<&Machine::waitForCluster>("__sinterWaitForCluster", "void @();"),
      guarded<&Machine::sharedAddress>("__sinterSharedAddress", "unsigned @(const void*);"),
      guarded<&Machine::fenceProxy>("__sinterFenceProxy", "void @();"),
      guarded<&Machine::arriveAfterCopies>("__sinterArriveAfterCopies", "void @(void*);"),
      guarded<&Machine::arriveAtPeer>("__sinterArriveAtPeer", "void @(void*, unsigned);"),
      guarded<&Machine::namedBarrier>("__sinterNamedBarrier", "void @(unsigned, unsigned, bool);"),
      guarded<&Machine::setRegisters>("__sinterSetRegisters", "void @(int);"),
      guarded<&Machine::loadTile>("__sinterLoadTile",
                                  "void @(void*, const void*, void*, const int*);"),
      guarded<&Machine::storeTile>("__sinterStoreTile",
                                   "void @(const void*, const void*, const int*, bool);"),
      guarded<&Machine::storeBulk>("__sinterStoreBulk",
                                   "void @(void*, const void*, size_t, bool);"),
      guarded<&Machine::commitStores>("__sinterCommitStores", "void @();"),
      guarded<&Machine::waitForStores>("__sinterWaitForStores", "void @(unsigned, bool);"),
      guarded<&Machine::multiplyInWarp>("__sinterMma",
                                        "void @(float*, const unsigned*, const unsigned*, int);"),
      guarded<&Machine::multiplyDoubles>("__sinterMmaF64",
                                         "void @(double*, const double*, const double*);"),
      guarded<&Machine::loadMatrices>("__sinterLoadMatrices",
                                      "void @(unsigned*, const void*, unsigned, unsigned);"),
      guarded<&Machine::storeMatrices>("__sinterStoreMatrices",
                                       "void @(void*, const unsigned*, unsigned, bool);"),
      guarded<&Machine::startWgmma>("__sinterStartWgmma",
                                    "void @(float*, const unsigned*, const long*);"),
      guarded<&Machine::commitWgmma>("__sinterCommitWgmma", "void @();"),
      guarded<&Machine::waitForWgmma>("__sinterWaitForWgmma", "void @(unsigned);"),
      guarded<rankInCluster>("__sinterRankInCluster", "unsigned @();"),
      guarded<clusterSize>("__sinterClusterSize", "unsigned @();"),
  };
  const std::vector<Hook> inserted = instrumentationHooks();
  all.insert(all.end(), inserted.begin(), inserted.end());
  return all;
}

}  // namespace sinter::detail::emulator::hook

namespace sinter::detail::emulator {

SINTER_DECL std::span<const Hook> hooks() {
  static const auto* const all = new std::vector<Hook>(hook::allHooks());
  return *all;
}

}  // namespace sinter::detail::emulator
