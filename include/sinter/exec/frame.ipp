#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "sinter/exec/frame.hpp"
#include "sinter/exec/launch_account.hpp"
#include "sinter/exec/launch_memory.hpp"
#include "sinter/exec/library_launch.hpp"
#include "sinter/kernel/hardware.hpp"
#include "sinter/runtime/scratch.hpp"
#include "sinter/runtime/storage.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/integers.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace frames {

template <class T>
void put(std::uint64_t& word, T value) {
  std::memcpy(&word, &value, sizeof value);
}

SINTER_DECL void* bufferAddress(const Variant& variant, const Frame& frame, int buffer) {
  if (buffer < length(frame.bound)) return frame.bound[buffer].tensor->data();
  return frame.arena + frame.slots[variant.intermediates[buffer - length(frame.bound)].offset];
}

SINTER_DECL void putValue(std::uint64_t& word, const Variant::Value& value, std::int64_t bits) {
  if (value.real) {
    storeNumber(&word, value.type, std::bit_cast<double>(bits));
  } else if (value.type == DataType::Int32) {
    put(word, static_cast<std::int32_t>(bits));
  } else {
    storeNumber(&word, value.type, bits);
  }
}

SINTER_DECL void* packTensorMap(const Variant& variant, const Variant::Value& value, Frame& frame,
                                std::uint64_t& word, Device device) {
  void* const buffer = value.buffer == Parameter::workMemory
                           ? frame.work
                           : bufferAddress(variant, frame, value.buffer);
  void* const address = static_cast<std::byte*>(buffer) + frame.slots[value.slot];
  put(word, address);
  if (frame.tensorMaps.size() < variant.tensorMaps.size()) {
    frame.tensorMaps.resize(variant.tensorMaps.size());
  }
  return frame.tensorMaps[value.tensorMap].encode(
      variant.tensorMaps[value.tensorMap].layout(frame.slots, address), device);
}

SINTER_DECL void packParameters(const Variant& variant, const Variant::Launch& launch, Frame& frame,
                                Device device) {
  if (frame.words.size() < launch.values.size()) {
    frame.words.resize(launch.values.size());
    frame.parameters.resize(launch.values.size());
  }
  for (std::size_t place = 0; place < launch.values.size(); ++place) {
    const Variant::Value& value = launch.values[place];
    const std::int64_t bits = frame.slots[value.slot];
    std::uint64_t& word = frame.words[place];
    frame.parameters[place] = &word;
    switch (value.kind) {
      case Parameter::Kind::Buffer:
        put<void*>(word,
                   static_cast<std::byte*>(bufferAddress(variant, frame, value.buffer)) + bits);
        break;
      case Parameter::Kind::Work:
        put<void*>(word, frame.work + bits);
        break;
      case Parameter::Kind::Counters:
        put<void*>(word, frame.zeroed + bits);
        break;
      case Parameter::Kind::Fault:
        put<void*>(word, faultWord(device));
        break;
      case Parameter::Kind::TensorMap:
        frame.parameters[place] = packTensorMap(variant, value, frame, word, device);
        break;
      case Parameter::Kind::Value:
        putValue(word, value, bits);
        break;
      case Parameter::Kind::Multiplier:
        put(word, divisorMagic(bits).multiplier);
        break;
      case Parameter::Kind::Shift:
        put(word, divisorMagic(bits).shift);
        break;
    }
  }
}

SINTER_DECL std::int64_t residentBlocks(const Module& module, const LaunchConfig& config,
                                        std::atomic<std::uint64_t>& remembered) {
  // Launch limits keep the threads within 11 bits and the shared bytes within 21.
  const auto threads =
      static_cast<std::uint64_t>(config.block[0] * config.block[1] * config.block[2]);
  const std::uint64_t question = (static_cast<std::uint64_t>(config.sharedBytes) << 11U) | threads;
  std::uint64_t packed = remembered.load(std::memory_order_relaxed);
  if (packed >> 32U != question) {
    const std::int64_t answer = std::min<std::int64_t>(module.residentBlocks(config), 0xffffffff);
    packed = (question << 32U) | static_cast<std::uint64_t>(answer);
    remembered.store(packed, std::memory_order_relaxed);
  }
  return static_cast<std::uint32_t>(packed);
}

/// The next kernel on the stream, of whatever executable, relies on them.
SINTER_DECL void checkCountersAreZero(const Variant::Launch& launch, const Frame& frame) {
  const std::span counters(frame.zeroed, static_cast<std::size_t>(frame.slots[launch.zeroedBytes]));
  if (std::ranges::all_of(counters, [](std::byte each) { return each == std::byte{0}; })) return;
  fail<DeviceError>({}, concat("the kernel ", launch.entry, " does not leave its counters zero"),
                    "have the last thread that uses a counter reset it");
}

}  // namespace frames

SINTER_DECL std::unique_ptr<Frame>& FrameLease::idle() {
  thread_local std::unique_ptr<Frame> frame;
  return frame;
}

SINTER_DECL FrameLease::FrameLease() : frame_(std::move(idle())) {
  if (!frame_) frame_ = std::make_unique<Frame>();
  frame_->bound.clear();
  frame_->stopwatch = nullptr;
  frame_->form.overlaps.clear();
}

SINTER_DECL FrameLease::~FrameLease() { idle() = std::move(frame_); }

SINTER_DECL void checkResidency(const Variant& variant, const Slots& slots, Location where) {
  for (std::size_t place = 0; place < variant.launches.size(); ++place) {
    const Variant::Launch& launch = variant.launches[place];
    if (!launch.cooperative && launch.clusterSize == 1) continue;
    const LaunchConfig config = launch.config(slots);
    const std::int64_t needed =
        launch.cooperative ? config.grid[0] * config.grid[1] * config.grid[2] : launch.clusterSize;
    const std::int64_t held =
        frames::residentBlocks(*launch.module, config, variant.residency[place]);
    if (needed <= held) continue;
    fail<LimitError>(
        where,
        concat("the kernel ", launch.entry, " needs ", needed,
               " blocks at once, since they wait for each other, and the device holds ", held,
               " such blocks"),
        "bind fewer blocks, and loop over the rest in a serial axis");
  }
}

SINTER_DECL ScratchNeed scratchNeedOf(const Variant& variant, const Slots& slots) {
  ScratchNeed need = {dividedUp(slots[variant.arenaBytes], workAlignment) * workAlignment};
  // Kernels run one after another, so they share their work memory.
  for (const Variant::Launch& launch : variant.launches) {
    need.work = std::max(need.work, slots[launch.workBytes]);
    need.zeroed = std::max(need.zeroed, slots[launch.zeroedBytes]);
  }
  return need;
}

SINTER_DECL void launchKernels(const Variant& variant, const Interface& interface, Frame& frame,
                               Device device, Stream stream) {
  const ScratchNeed need = scratchNeedOf(variant, frame.slots);
  Scratch scratch(device, stream, static_cast<std::size_t>(need.arena + need.work),
                  static_cast<std::size_t>(need.zeroed));
  frame.arena = scratch.work;
  frame.work = scratch.work + need.arena;
  frame.zeroed = scratch.zeroed;

  for (int argument = 0; argument < length(frame.bound); ++argument) {
    const Tensor* tensor = frame.bound[argument].tensor;
    const int output = argument - interface.inputCount;
    const bool isView =
        output >= 0 && !variant.outputs.empty() && variant.outputs[output].viewOf >= 0;
    if (tensor != nullptr && !isView)
      noteUseIn(scratch.scope(), *tensor, interface.ports[argument].written);
  }
  for (const Variant::Launch& launch : variant.launches) {
    frames::packParameters(variant, launch, frame, device);
    const LaunchConfig config = launch.config(frame.slots);
    if (dumping(Dump::Launch)) dump(Dump::Launch, launch.entry, describeLaunch(launch, config));
    if (dumping(Dump::Arguments)) {
      dump(Dump::Arguments, launch.entry, describeArguments(variant, launch, frame));
    }
    if (frame.stopwatch != nullptr) frame.stopwatch->mark();
    if (launchInLibrary(launch, frame, device, stream)) continue;
    if (device.isEmulator()) {
      launch.module->launch(config, frame.parameters.data(), stream,
                            mapMemory(variant, launch, interface, frame));
      frames::checkCountersAreZero(launch, frame);
    } else {
      launch.module->launchIn(scratch.scope(), config, frame.parameters.data());
    }
  }
  if (frame.stopwatch != nullptr) frame.stopwatch->mark();
}

}  // namespace sinter::detail
