#pragma once

#include <string_view>

#include "sinter/codegen/custom_text.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace custom_text {

/// A type's code is its size if it is an integer, minus that if it is floating, and otherwise 0. So
/// a pointer to void or to a struct, such as float4, fits any tensor.
inline constexpr std::string_view traits = R"cuda(namespace sinter_parameters {
template <class T> constexpr int code = 0;
template <class T> constexpr int code<const T> = code<T>;
template <class T> constexpr int code<volatile T> = code<T>;
template <class T> constexpr int code<const volatile T> = code<T>;
template <> constexpr int code<bool> = 1;
template <> constexpr int code<char> = 1;
template <> constexpr int code<signed char> = 1;
template <> constexpr int code<unsigned char> = 1;
template <> constexpr int code<short> = 2;
template <> constexpr int code<unsigned short> = 2;
template <> constexpr int code<int> = 4;
template <> constexpr int code<unsigned> = 4;
template <> constexpr int code<long> = 8;
template <> constexpr int code<unsigned long> = 8;
template <> constexpr int code<long long> = 8;
template <> constexpr int code<unsigned long long> = 8;
template <> constexpr int code<float> = -4;
template <> constexpr int code<double> = -8;
template <class P, int wanted> constexpr bool pointsTo = false;
template <class T, int wanted> constexpr bool pointsTo<T*, wanted> = !code<T> || code<T> == wanted;
)cuda";

/// A narrow float has no type in CUDA without a header, so it passes for an integer.
SINTER_DECL int codeOf(DataType type) {
  return isFloating(type) && !isNarrowFloat(type) ? -sizeOf(type) : sizeOf(type);
}

SINTER_DECL std::string spelling(DataType type) {
  if (!isNarrowFloat(type)) return std::string(info(type).cudaName);
  return sizeOf(type) == 1 ? "unsigned char" : "unsigned short";
}

}  // namespace custom_text

SINTER_DECL std::string customText(const Operation& operation) {
  const CustomCall& call = *operation.custom;
  const int pointers = call.reads + length(operation.results);
  std::vector<std::string> names, wanted;
  std::string assertions;
  for (int place = 0; place < length(operation.operands); ++place) {
    const DataType type = operation.operands[place].type;
    const int code = custom_text::codeOf(type);
    const bool isPointer = place < pointers;
    names.push_back(concat("P", place));
    wanted.push_back(concat(place < call.reads ? "const " : "", custom_text::spelling(type),
                            isPointer ? "*" : ""));
    assertions +=
        concat("  static_assert(",
               isPointer ? concat("pointsTo<", names.back(), ", ", code, ">")
                         : concat("code<", names.back(), "> == ", code),
               ", \"parameter ", place + 1, " of ", call.entry, " must be ", wanted.back(),
               isPointer ? concat(", for a tensor of ", toString(type)) : "", "\");\n");
  }
  return concat(custom_text::traits, "template <class Kernel> struct Check {\n",
                "  static_assert(code<Kernel> != 0, \"", call.entry, " must take (",
                join(wanted, ", "), ")\");\n};\ntemplate <class ", join(names, ", class "),
                "> struct Check<void(", join(names, ", "), ")> {\n", assertions,
                "};\n}\n#line 1 \"", call.entry, ".cu\"\n", call.source, "\n\n#line 1 \"entry\"\n",
                "template struct sinter_parameters::Check<decltype(", call.entry, ")>;\n");
}

}  // namespace sinter::detail
