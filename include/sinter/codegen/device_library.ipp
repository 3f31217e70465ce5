#pragma once

#include <algorithm>
#include <unordered_set>

#include "sinter/codegen/device_library.hpp"
#include "sinter/codegen/source_text.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::device_library {

inline constexpr std::string_view languageNames = R"(
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
constinit continue decltype default defined delete do double dynamic_cast else enum explicit export
extern false float for friend goto if inline int long main mutable namespace new noexcept not not_eq
nullptr operator or or_eq private protected public register reinterpret_cast requires restrict
return short signed sizeof static static_assert static_cast std struct switch template this
thread_local throw true try typedef typeid typename typeof union unsigned using virtual void
volatile wchar_t while xor xor_eq
NULL SINTER_EMULATED assert blockDim blockIdx clock_t dim3 gridDim offsetof ptrdiff_t size_t
threadIdx va_arg va_copy va_end va_list va_start warpSize)";

inline constexpr std::string_view functionNames = R"(
clock clock64 free malloc memcpy memset printf
abs labs llabs llmax llmin max min ullmax ullmin umax umin isfinite isinf isnan signbit)";

/// Each also has a form that ends in f.
inline constexpr std::string_view mathNames = R"(
acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi cyl_bessel_i0 cyl_bessel_i1
erf erfc erfcinv erfcx erfinv exp exp10 exp2 expm1 fabs fdim fdivide floor fma fmax fmin fmod frexp
hypot ilogb j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan
nearbyint nextafter normcdf normcdfinv pow rcbrt remainder remquo rhypot rint round rsqrt scalbln
scalbn sin sincos sincospi sinh sinpi sqrt tan tanh tgamma trunc y0 y1 yn)";

/// Each is followed by a count of lanes.
inline constexpr std::string_view vectorNames =
    "char uchar short ushort int uint long ulong longlong ulonglong float double";

SINTER_DECL std::unordered_set<std::string> builtInNames() {
  std::unordered_set<std::string> names;
  for (const std::string_view name : tokensOf(functionNames)) names.emplace(name);
  for (const std::string_view name : tokensOf(mathNames)) {
    names.insert({concat(name), concat(name, 'f')});
  }
  for (const std::string_view name : tokensOf(vectorNames)) {
    for (int lanes = 1; lanes <= 4; ++lanes) {
      names.insert({concat(name, lanes), concat("make_", name, lanes)});
    }
  }
  return names;
}

/// The prefixes of the compilers' own names, and of families that NVRTC predefines.
SINTER_DECL bool hasReservedPrefix(std::string_view name) {
  const auto capitalAfter = [name](std::string_view prefix) {
    return name.starts_with(prefix) && name.size() > prefix.size() && name[prefix.size()] >= 'A' &&
           name[prefix.size()] <= 'Z';
  };
  return name.starts_with("__") || name.starts_with("CUDA") || name.starts_with("CU_") ||
         name.starts_with("NV_") || capitalAfter("_") || capitalAfter("cuda") ||
         capitalAfter("atomic");
}

SINTER_DECL const DefinitionIndex& everything() {
  static const auto* const index =
      new DefinitionIndex({ptxLibrary(), tileLibrary(), mmaLibrary(), mathLibrary(),
                           accessLibrary(), collectiveLibrary()});
  return *index;
}

SINTER_DECL bool holdsPtx(const DeviceDefinition* definition) {
  const auto isIt = [=](const DeviceDefinition& other) { return &other == definition; };
  return std::ranges::any_of(ptxLibrary(), isIt) || std::ranges::any_of(tileLibrary(), isIt) ||
         std::ranges::any_of(mmaLibrary(), isIt);
}

SINTER_DECL void appendParagraph(std::string& text, std::string_view paragraph) {
  const std::size_t first = paragraph.find_first_not_of('\n');
  if (first == std::string_view::npos) return;
  text += paragraph.substr(first, paragraph.find_last_not_of("\n ") + 1 - first);
  text += "\n\n";
}

}  // namespace sinter::detail::device_library

namespace sinter::detail {

SINTER_DECL std::string withDeviceLibrary(std::string_view code) {
  using namespace device_library;
  // PTX functions need only each other, so they can all come first.
  std::string ptx;
  std::string portable;
  const std::vector<std::string_view> tokens = tokensOf(code);
  std::unordered_set<std::string_view> made;
  for (const std::string_view token : tokens) {
    if (!token.starts_with("wgmma") || !made.insert(token).second) continue;
    appendParagraph(portable, wgmmaDefinition(token).value_or(""));
  }
  for (const DeviceDefinition* definition : everything().neededBy(tokens)) {
    appendParagraph(holdsPtx(definition) ? ptx : portable, definition->text);
  }
  if (ptx.empty()) return concat(portable, code);
  ptx.pop_back();
  return concat("#ifndef SINTER_EMULATED\n", ptx, "#endif\n\n", portable, code);
}

SINTER_DECL NameOwner ownerOfName(std::string_view identifier) {
  using namespace device_library;
  static const auto* const language = [] {
    const std::vector<std::string_view> names = tokensOf(languageNames);
    return new std::unordered_set<std::string_view>(names.begin(), names.end());
  }();
  static const auto* const builtIn = new std::unordered_set<std::string>(builtInNames());
  if (hasReservedPrefix(identifier) || language->contains(identifier)) return NameOwner::Language;
  if (builtIn->contains(std::string(identifier))) return NameOwner::Cuda;
  const bool defined = everything().defines(identifier) || wgmmaDefinition(identifier);
  return defined ? NameOwner::Library : NameOwner::Nobody;
}

SINTER_DECL bool isReservedName(std::string_view identifier) {
  return ownerOfName(identifier) != NameOwner::Nobody;
}

}  // namespace sinter::detail
