#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "sinter/codegen/operation_text.hpp"
#include "sinter/ir/identity.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace operation_text {

SINTER_DECL std::string_view heldName(DataType type) { return info(computeType(type)).cudaName; }

template <class Value, class... Format>
std::string digitsOf(Value value, Format... format) {
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, format...).ptr};
}

SINTER_DECL std::string realLiteral(double value, DataType held) {
  const bool single = held == DataType::Float32;
  if (std::isnan(value)) {
    if (!single) return concat("__longlong_as_double(", std::bit_cast<std::int64_t>(value), "LL)");
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    return concat("__uint_as_float(0x", digitsOf(bits, 16), "u)");
  }
  const double magnitude = std::fabs(value);
  std::string text = concat("infinityOf<", heldName(held), ">()");
  if (std::isfinite(value)) {
    text = single ? digitsOf(static_cast<float>(magnitude)) : digitsOf(magnitude);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    if (single) text += 'f';
  }
  return std::signbit(value) ? concat("(-", text, ")") : text;
}

SINTER_DECL std::string integerLiteral(std::int64_t value, DataType type) {
  if (type == DataType::Bool) return value != 0 ? "true" : "false";
  if (sizeOf(type) < 4) return concat("((", heldName(type), ")", value, ")");
  const std::string_view suffix = type == DataType::Int64 ? "LL" : "";
  // The magnitude of the lowest value is too large for its type.
  if (value == info(type).lowest) return concat("(", value + 1, suffix, " - 1)");
  return value < 0 ? concat("(", value, suffix, ")") : concat(value, suffix);
}

/// Replaces the placeholders that CudaForms describes.
SINTER_DECL std::string fill(std::string_view form, DataType held,
                             const std::vector<std::string>& arguments) {
  const bool wide = held == DataType::Int64;
  std::string text;
  for (std::size_t at = 0; at < form.size(); ++at) {
    if (form[at] != '$') {
      text += form[at];
      continue;
    }
    switch (const char key = form[++at]) {
        // clang-format off
      case 'T': text += heldName(held); break;
      case 'W': text += wide ? "long long" : "int"; break;
      case 'U': text += wide ? "unsigned long long" : "unsigned"; break;
      case 'f': text += held == DataType::Float32 ? "f" : ""; break;
      default: text += arguments.at(key - '0');
        // clang-format on
    }
  }
  return text;
}

SINTER_DECL std::string bitCastText(DataType from, DataType to, const std::string& held) {
  std::string bits = held;
  if (isNarrowFloat(from)) bits = concat(storeText(from, held), ".bits");
  if (from == DataType::Float32) bits = concat("__float_as_uint(", held, ")");
  if (from == DataType::Float64) bits = concat("__double_as_longlong(", held, ")");
  if (to == DataType::Float32) return concat("__uint_as_float(", bits, ")");
  if (to == DataType::Float64) return concat("__longlong_as_double(", bits, ")");
  if (!isFloating(to)) return concat("(", heldName(to), ")", bits);
  const std::string_view word = sizeOf(to) == 1 ? "unsigned char" : "unsigned short";
  return loadText(to, concat(info(to).cudaName, "{(", word, ")", bits, "}"));
}

}  // namespace operation_text

SINTER_DECL std::string literalText(Number value, DataType type) {
  const Number exact = convert(value, type);
  return isFloating(type) ? operation_text::realLiteral(exact.real, computeType(type))
                          : operation_text::integerLiteral(exact.integer, type);
}

SINTER_DECL std::string loadText(DataType type, const std::string& stored) {
  return isNarrowFloat(type) ? concat("from", info(type).name, "(", stored, ")") : stored;
}

SINTER_DECL std::string storeText(DataType type, const std::string& held) {
  return isNarrowFloat(type) ? concat("to", info(type).name, "(", held, ")") : held;
}

SINTER_DECL std::string castText(DataType from, DataType to, const std::string& held) {
  if (to == DataType::Bool) return from == to ? held : concat(held, " != 0");
  std::string value = held;
  DataType reached = computeType(from);
  if (isFloating(from) && isInteger(to)) {
    const bool oneInstruction = reached == DataType::Float32 && to != DataType::Int64;
    reached = to == DataType::Int64 ? to : DataType::Int32;
    value = oneInstruction
                ? concat("__float2int_rz(", held, ")")
                : concat("saturatedInteger<", operation_text::heldName(reached), ">(", held, ")");
  }
  if (isInteger(from) && sizeOf(from) <= 2 && computeType(to) == DataType::Float32) {
    value = concat("fromSmallInteger(", value, ")");
  } else if (reached != computeType(to)) {
    value = concat("(", operation_text::heldName(to), ")", value);
  }
  const bool exact = from == DataType::Bool || (isInteger(from) && sizeOf(from) < sizeOf(to));
  return exact ? value : loadText(to, storeText(to, value));
}

SINTER_DECL std::string pointwiseText(Op op, const std::vector<DataType>& types, DataType result,
                                      const std::vector<std::string>& arguments,
                                      Accuracy accuracy) {
  if (op == Op::Cast) return castText(types[0], result, arguments[0]);
  if (op == Op::BitCast) return operation_text::bitCastText(types[0], result, arguments[0]);
  const CudaForms& forms = info(op).cuda;
  const DataType held = computeType(types[op == Op::Where ? 1 : 0]);
  std::string_view form = isFloating(held) ? forms.real : forms.integer;
  if (held == DataType::Float32 && accuracy == Accuracy::Narrow && !forms.approximate.empty()) {
    form = forms.approximate;
  }
  if (form.empty()) internalError(concat(info(op).name, " has no form for ", toString(held)));
  return operation_text::fill(form, held, arguments);
}

SINTER_DECL std::string identityText(Reducer reducer, int slot, DataType type) {
  return literalText(identityOf(reducer, slot, type), computeType(type));
}

SINTER_DECL std::string mergeText(Reducer reducer, const std::vector<DataType>& types,
                                  const std::vector<std::string>& into,
                                  const std::vector<std::string>& from, Accuracy accuracy) {
  const auto assign = [&](Op op) {
    const DataType type = types[0];
    return concat(into[0], " = ",
                  pointwiseText(op, {type, type}, type, {into[0], from[0]}, accuracy));
  };
  const auto call = [&](std::string_view function) {
    return concat(function, "(", join(into, ", "), ", ", join(from, ", "), ")");
  };
  const bool approximate = accuracy == Accuracy::Narrow && types[0] != DataType::Float64;
  // clang-format off
  switch (reducer) {
    case Reducer::Sum: return assign(Op::Add);
    case Reducer::Product: return assign(Op::Mul);
    case Reducer::Max: return assign(Op::Maximum);
    case Reducer::Min: return assign(Op::Minimum);
    case Reducer::Any: return assign(Op::LogicalOr);
    case Reducer::All: return assign(Op::LogicalAnd);
    case Reducer::Welford: return call("mergeWelford");
    case Reducer::ArgMax: return call("mergeExtreme<true>");
    case Reducer::ArgMin: return call("mergeExtreme<false>");
    case Reducer::MaxSumExp: return call(approximate ? "mergeMaxSumExpApprox" : "mergeMaxSumExp");
  }
  // clang-format on
  internalError("an unknown reducer");
}

SINTER_DECL std::string packFunction(DataType type) {
  invariant(isNarrowFloat(type) && sizeOf(type) == 2, "only 16-bit floats are packed");
  return type == DataType::Float16 ? "packF16" : "packBf16";
}

}  // namespace sinter::detail
