// Running a random case, and printing it.
#pragma once

#include <algorithm>
#include <cctype>
#include <cmath>

#include "sinter/harness/random_draft.hpp"
#include "sinter/harness/validate.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::random_cases {

using harness::Judgement;
using harness::RandomMode;

/// Floats are multiples of 1/64 near zero, so that ties occur and short sums are exact.
SINTER_DECL double drawValue(Dice& dice, const harness::RandomTensor& tensor) {
  if (tensor.indexBound > 0) return dice.below(tensor.indexBound);
  if (tensor.dtype == DataType::Bool) return dice.below(2);
  if (isFloating(tensor.dtype)) return dice.between(-160, 160) / 64.0;
  const int most = dice.percent(80) ? 9 : 120;
  return dice.between(tensor.dtype == DataType::UInt8 ? 0 : -most, most);
}

/// The first line of a message without its place, names, lists and numbers.
SINTER_DECL std::string signatureOf(std::string_view kind, std::string_view message) {
  message = message.substr(0, message.find('\n'));
  if (const auto place = message.find("pp:"); place < message.find(' ')) {
    message.remove_prefix(std::min(message.find(' '), message.size() - 1) + 1);
  }
  std::string signature = concat(kind, ": ");
  bool isName = false;
  int depth = 0;
  for (const char letter : message) {
    if (letter == '`') isName = !isName;
    if (letter == '[') ++depth;
    const bool isPlain = !isName && depth == 0 && (letter < '0' || letter > '9');
    if (isPlain && letter != '`') signature += letter;
    if (!isPlain && signature.back() != '_') signature += '_';
    if (letter == ']') --depth;
  }
  return signature.substr(0, 100);
}

SINTER_DECL bool isAboutLimits(std::string_view message) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"vectorize", "cannot be launched", "blocks at once",
                                              "which is empty", "contiguous run",
                                              "does not broadcast in a scheduled fusion"},
      [&](std::string_view part) { return message.find(part) != std::string_view::npos; });
}

SINTER_DECL std::string_view kindOf(const std::exception& error) {
  if (dynamic_cast<const ScheduleError*>(&error) != nullptr) return "ScheduleError";
  if (dynamic_cast<const ArgumentError*>(&error) != nullptr) return "ArgumentError";
  if (dynamic_cast<const LimitError*>(&error) != nullptr) return "LimitError";
  if (dynamic_cast<const DefinitionError*>(&error) != nullptr) return "DefinitionError";
  if (dynamic_cast<const CompileError*>(&error) != nullptr) return "CompileError";
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return "DeviceError";
  if (dynamic_cast<const InternalError*>(&error) != nullptr) return "InternalError";
  return "exception";
}

SINTER_DECL Judgement judgementOf(const std::exception& error, const harness::RandomCase& drawn) {
  const std::string_view kind = kindOf(error);
  const bool isRefusal =
      kind == "ScheduleError" ||
      ((kind == "ArgumentError" || kind == "LimitError") && isAboutLimits(error.what()));
  const bool isForced = kind == "ScheduleError" && !drawn.steps.empty() &&
                        drawn.steps.back().call == "scheduleMatmul";
  return {isForced || (isRefusal && drawn.mode == RandomMode::Scheduled) ? Judgement::Kind::Refused
                                                                         : Judgement::Kind::Failed,
          signatureOf(kind, error.what()), concat(kind, ": ", error.what())};
}

SINTER_DECL std::string listText(const Shape& sizes) { return concat("{", join(sizes, ", "), "}"); }

SINTER_DECL std::string declarationOf(const harness::RandomInput& input) {
  const std::string name = concat(input.scalar ? "s" : "t", input.name);
  const std::string start = concat("(\"", name, "\", DataType::", toString(input.tensor.dtype));
  if (input.scalar) return concat("const Scalar ", name, " = fusion.scalarInput", start, ");");
  const auto sizeText = [](std::int64_t size) {
    return size == dynamic ? "dynamic" : concat(size);
  };
  return concat("const TensorView ", name, " = fusion.input", start, ", {",
                join(input.declared, ", ", sizeText), "});");
}

SINTER_DECL std::string argumentOf(const harness::RandomInput& input) {
  const harness::RandomTensor& tensor = input.tensor;
  if (input.scalar) return concat(*input.scalar);
  return concat("harness::RandomTensor{DataType::", toString(tensor.dtype), ", ",
                listText(tensor.sizes), ", ", listText(tensor.strides), ", ", tensor.misalignment,
                ", ", tensor.seed, ", ", tensor.indexBound, "}.make(device)");
}

}  // namespace detail::random_cases

namespace harness {

SINTER_DECL Tensor RandomTensor::make(Device device) const {
  std::vector<std::int64_t> steps = strides;
  if (steps.empty()) {
    steps.resize(sizes.size(), 1);
    for (int axis = detail::length(sizes) - 1; axis > 0; --axis) {
      steps[axis - 1] = steps[axis] * std::max<std::int64_t>(sizes[axis], 1);
    }
  }
  std::int64_t first = misalignment;
  std::int64_t span = misalignment + 1;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    const std::int64_t reach = std::abs(steps[axis]) * std::max<std::int64_t>(sizes[axis] - 1, 0);
    span += reach;
    if (steps[axis] < 0) first += reach;
  }
  detail::Dice dice(seed);
  std::vector<double> values(span);
  for (double& value : values) value = detail::random_cases::drawValue(dice, *this);
  return Tensor::fromHost(device, dtype, {span}, values).asStrided(sizes, steps, first);
}

SINTER_DECL Fusion RandomCase::fusion() const { return detail::Playback(*this).fusion; }

SINTER_DECL std::vector<Argument> RandomCase::arguments(Device device) const {
  std::vector<Argument> list;
  for (const RandomInput& input : inputs) {
    if (!input.scalar) {
      list.emplace_back(input.tensor.make(device));
    } else if (isFloating(input.tensor.dtype)) {
      list.emplace_back(*input.scalar);
    } else {
      list.emplace_back(static_cast<std::int64_t>(*input.scalar));
    }
  }
  return list;
}

SINTER_DECL Judgement judge(const RandomCase& drawn, Device device, const CompileOptions& options) {
  try {
    const Fusion fusion = drawn.fusion();
    const Report report = validate(fusion, drawn.arguments(device), device, options);
    if (report.ok) return {};
    return {Judgement::Kind::Failed, "a wrong value", report.message};
  } catch (const std::exception& error) {
    return detail::random_cases::judgementOf(error, drawn);
  }
}

SINTER_DECL std::string toTest(const RandomCase& drawn) {
  using detail::concat;
  std::string text = concat("TEST_CASE(\"random case ", drawn.seed,
                            " matches the reference\", \"[fuzz]\") {\n  Fusion fusion;\n");
  for (const RandomInput& input : drawn.inputs) {
    text += concat("  ", detail::random_cases::declarationOf(input), "\n");
  }
  for (const RandomStep& step : drawn.steps) text += concat("  ", detail::statementOf(step), "\n");
  text +=
      "\n  const Device device = Device::preferred();\n  const std::vector<Argument> arguments = "
      "{\n";
  for (const RandomInput& input : drawn.inputs) {
    text += concat("      ", detail::random_cases::argumentOf(input), ",\n");
  }
  return text +
         "  };\n  const harness::Report report = harness::validate(fusion, arguments, device);\n"
         "  INFO(report.message);\n  CHECK(report.ok);\n}\n";
}

}  // namespace harness
}  // namespace sinter
