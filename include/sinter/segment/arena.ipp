#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include "sinter/kernel/hardware.hpp"
#include "sinter/segment/arena.hpp"
#include "sinter/segment/survey.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace arena {

/// A slot's size is the largest of this many expressions at most, which each call evaluates.
inline constexpr int mostSizes = 8;

/// A part of the arena that intermediates use one after another.
struct Slot {
  std::vector<Expr> sizes;
  int last = 0;
  Expr offset = {};
};

/// The free slot that is nearest in size to `bytes`, or a new one.
SINTER_DECL int chooseSlot(std::vector<Slot>& slots, const Expr& bytes, int first) {
  int best = length(slots);
  double nearest = 0;
  for (int place = 0; place < length(slots); ++place) {
    const Slot& slot = slots[place];
    if (slot.last >= first) continue;
    if (contains(slot.sizes, bytes)) return place;
    const double distance = std::abs(nominalElements({slot.sizes[0]}) - nominalElements({bytes}));
    if (length(slot.sizes) == mostSizes || (best < length(slots) && distance >= nearest)) continue;
    best = place;
    nearest = distance;
  }
  if (best == length(slots)) slots.emplace_back();
  slots[best].sizes.push_back(bytes);
  return best;
}

}  // namespace arena

SINTER_DECL void planArena(Program& program, const Storages& storages) {
  std::map<int, int> numbers;              // by the buffer that planning gave
  std::vector<std::pair<int, int>> lives;  // first and last kernel
  for (int kernel = 0; kernel < length(program.kernels); ++kernel) {
    for (Parameter& parameter : program.kernels[kernel].kernel.signature.parameters) {
      if (!parameter.addressesBuffer()) continue;
      const Residence* storage = storages.intermediate(parameter.buffer);
      if (storage == nullptr) continue;
      const auto [entry, isNew] = numbers.emplace(parameter.buffer, length(lives));
      if (isNew) {
        lives.emplace_back(kernel, kernel);
        const std::string name =
            storage->name.empty() ? concat("temp", entry->second) : storage->name;
        program.intermediates.push_back({name, 0, storage->bytes()});
      }
      lives[entry->second].second = kernel;
      parameter.buffer = storages.argumentCount() + entry->second;
    }
  }

  std::vector<arena::Slot> slots;
  std::vector<int> slotOf;
  for (int number = 0; number < length(lives); ++number) {
    slotOf.push_back(
        arena::chooseSlot(slots, program.intermediates[number].bytes, lives[number].first));
    slots[slotOf.back()].last = lives[number].second;
  }
  Expr next;
  for (arena::Slot& slot : slots) {
    Expr size = slot.sizes[0];
    for (const Expr& other : slot.sizes) size = maxOf(size, other);
    slot.offset = next;
    program.arenaBytes = next + size;
    next = next + roundUp(size, workAlignment);
  }
  for (int number = 0; number < length(lives); ++number) {
    program.intermediates[number].offset = slots[slotOf[number]].offset;
  }
}

}  // namespace sinter::detail
