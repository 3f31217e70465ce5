#pragma once

#include <array>
#include <charconv>

#include "sinter/exec/launch_account.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace launch_accounts {

SINTER_DECL std::string hexadecimal(std::uint64_t word) {
  std::array<char, 16> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), word, 16).ptr;
  return "0x" + std::string(digits.data(), end);
}

SINTER_DECL std::string describeBuffer(const Variant& variant, const Frame& frame, int buffer) {
  if (buffer >= length(frame.bound)) {
    const Variant::Range& range = variant.intermediates[buffer - length(frame.bound)];
    return concat("intermediate of ", frame.slots[range.bytes], " bytes");
  }
  const TensorSpec& spec = *frame.bound[buffer].spec;
  return concat(typeAndSizes(spec), ", strides ", toString(spec.strides));
}

SINTER_DECL std::string describeParameter(const Variant& variant, const Variant::Launch& launch,
                                          const Frame& frame, std::size_t place) {
  const Parameter& parameter = launch.parameters[place];
  const std::uint64_t& word = frame.words[place];
  const std::int64_t bytes = frame.slots[launch.parameterBytes[place]];
  const std::int64_t value = frame.slots[launch.values[place].slot];
  switch (parameter.kind) {
    case Parameter::Kind::Buffer:
      return concat(hexadecimal(word), ", ", describeBuffer(variant, frame, parameter.buffer),
                    parameter.written ? ", written" : "");
    case Parameter::Kind::Work:
      return concat(hexadecimal(word), ", work buffer of ", bytes, " bytes");
    case Parameter::Kind::Counters:
      return concat(hexadecimal(word), ", work buffer of ", bytes, " bytes, zeroed");
    case Parameter::Kind::Fault:
      return concat(hexadecimal(word), ", the word that reports a bad index");
    case Parameter::Kind::TensorMap: {
      const Variant::TensorMap& map = variant.tensorMaps[launch.values[place].tensorMap];
      return concat(hexadecimal(word), ", ", describeTensorMap(map.layout(frame.slots, nullptr)),
                    parameter.written ? ", written" : "");
    }
    case Parameter::Kind::Multiplier:
      return concat(divisorMagic(value).multiplier, ", the multiplier that divides by ", value);
    case Parameter::Kind::Shift:
      return concat(divisorMagic(value).shift, ", the shift that divides by ", value);
    case Parameter::Kind::Value:
      break;
  }
  const Number number = loadNumber(&word, parameter.type);
  return concat(number.floating ? concat(number.real) : concat(number.integer), ", ",
                toString(parameter.type));
}

}  // namespace launch_accounts

SINTER_DECL std::string describeLaunch(const Variant::Launch& launch, const LaunchConfig& config) {
  std::string text = concat("grid ", join(config.grid, "x"), ", block ", join(config.block, "x"),
                            ", ", config.sharedBytes, " shared bytes");
  if (config.clusterSize > 1) text += concat(", clusters of ", config.clusterSize);
  if (config.cooperative) text += ", cooperative";
  if (config.dependent) text += ", may start early";
  if (launch.module->registers() > 0) {
    text += concat(", ", launch.module->registers(), " registers and ", launch.module->localBytes(),
                   " local bytes a thread");
  }
  return text;
}

SINTER_DECL std::string describeArguments(const Variant& variant, const Variant::Launch& launch,
                                          const Frame& frame) {
  std::string text;
  for (std::size_t place = 0; place < launch.parameters.size(); ++place) {
    text += concat(launch.parameters[place].name, " = ",
                   launch_accounts::describeParameter(variant, launch, frame, place), "\n");
  }
  return text;
}

}  // namespace sinter::detail
