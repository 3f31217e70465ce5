#pragma once

#include <cstring>

#include "sinter/exec/launch_memory.hpp"

namespace sinter::detail {
namespace launch_memory {

SINTER_DECL MemoryMap::Global mapBuffer(const Variant& variant, const Interface& interface,
                                        const Frame& frame, const Parameter& parameter) {
  if (parameter.buffer < length(frame.bound)) {
    const ByteRange range = byteRange(*frame.bound[parameter.buffer].tensor);
    return {interface.ports[parameter.buffer].name, range.begin, range.bytes, parameter.written};
  }
  const Variant::Range& range = variant.intermediates[parameter.buffer - length(frame.bound)];
  return {range.name, frame.arena + frame.slots[range.offset],
          static_cast<std::size_t>(frame.slots[range.bytes]), parameter.written};
}

}  // namespace launch_memory

SINTER_DECL MemoryMap mapMemory(const Variant& variant, const Variant::Launch& launch,
                                const Interface& interface, const Frame& frame) {
  MemoryMap map;
  for (std::size_t place = 0; place < launch.parameters.size(); ++place) {
    const Parameter& parameter = launch.parameters[place];
    const void* address = nullptr;
    std::memcpy(static_cast<void*>(&address), &frame.words[place], sizeof address);
    if (parameter.addressesBuffer()) {
      map.global.push_back(launch_memory::mapBuffer(variant, interface, frame, parameter));
    } else if (parameter.kind == Parameter::Kind::Fault) {
      map.global.push_back({parameter.name, address, sizeof(unsigned), true});
    } else if (parameter.kind < Parameter::Kind::Value) {
      const auto bytes = static_cast<std::size_t>(frame.slots[launch.parameterBytes[place]]);
      map.global.push_back({parameter.name, address, bytes, true});
    }
  }
  for (const Variant::Range& range : launch.sharedRanges) {
    map.shared.push_back({range.name, static_cast<std::size_t>(frame.slots[range.offset]),
                          static_cast<std::size_t>(frame.slots[range.bytes])});
  }
  return map;
}

}  // namespace sinter::detail
