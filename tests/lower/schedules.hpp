// What the tests of lowering share.
#pragma once

#include "sinter/harness/catch2.hpp"
#include "support/test.hpp"

namespace sinter::test {

using enum ParallelType;

inline Tensor noise(const Shape& sizes, DataType type = DataType::Float32, std::uint64_t seed = 1) {
  return Tensor::randn(Device::preferred(), type, sizes, seed);
}

inline Inspection codeOf(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments) {
  return inspect(fusion, arguments, Target::h100());
}

inline std::string refusalOf(const Fusion& fusion) {
  return messageOf<ScheduleError>([&] { compile(fusion, Device::emulator()); });
}

inline bool lacksSm90() {
  const bool lacks = Device::preferred().target().computeCapability < 90;
  if (lacks) WARN("skipped: needs sm_90");
  return lacks;
}

inline int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace sinter::test
