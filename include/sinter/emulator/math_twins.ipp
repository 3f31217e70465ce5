#pragma once

#include <array>
#include <utility>

#include "sinter/codegen/source_text.hpp"
#include "sinter/emulator/twins.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::math_twins {

SINTER_DECL std::string withType(std::string_view pattern, std::string_view type) {
  std::string text;
  for (const char letter : pattern) text += letter == 'T' ? type : std::string_view(&letter, 1);
  return text;
}

/// The C library's functions, with their float forms and overloads. T stands for the type.
SINTER_DECL void addFromC(std::vector<Twin>& all, std::string_view names,
                          std::string_view signature) {
  const std::string narrow = withType(signature, "float");
  for (const std::string_view name : tokensOf(names)) {
    addTwins(all, concat(name, 'f'), concat("extern \"C\" ", narrow, ';'));
    addTwins(
        all, name,
        concat("extern \"C\" ", withType(signature, "double"), ";\n", narrow, " asm(\"@f\");"));
  }
}

/// Functions of `x` that C lacks, computed in double.
SINTER_DECL void addDerived(std::vector<Twin>& all, std::string_view name, std::string_view value) {
  addTwins(all, name,
           concat("inline double @(double x) { return ", value, "; }\n",
                  "inline float @(float x) { return @(double(x)); }"));
  addTwins(all, concat(name, 'f'), concat("inline float @(float x) { return ", name, "(x); }"));
}

SINTER_DECL void addLibrary(std::vector<Twin>& all) {
  addFromC(all,
           "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs "
           "floor lgamma log log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh "
           "tgamma trunc",
           "T @(T)");
  addFromC(all, "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder", "T @(T, T)");
  addFromC(all, "fma", "T @(T, T, T)");
  addFromC(all, "ldexp scalbn", "T @(T, int)");
  addFromC(all, "frexp", "T @(T, int*)");
  addFromC(all, "modf", "T @(T, T*)");
  addFromC(all, "ilogb", "int @(T)");
  addFromC(all, "lrint lround", "long @(T)");
  addFromC(all, "llrint llround", "long long @(T)");
  addTwins(all, "nan", R"twin(extern "C" double @(const char*);)twin");
  addTwins(all, "nanf", R"twin(extern "C" float @(const char*);)twin");
  addTwins(all, "pow",
           "template <class A, class B> auto @(A a, B b) { return @(decltype(a + b + 0.f)(a), "
           "decltype(a + b + 0.f)(b)); }");
  addTwins(all, "sincos sincosf __sincosf",
           "template <class T> void @(decltype(T()) x, T* s, T* c) { *s = sin(x); *c = cos(x); }");
  addDerived(all, "rsqrt", "1 / sqrt(x)");
  addDerived(all, "rcbrt", "1 / cbrt(x)");
  addDerived(all, "normcdf", "erfc(x * -0.70710678118654752) / 2");
  addDerived(all, "sinpi", "x == rint(x) ? x * 0 : sin(remainder(x, 2.0) * 3.14159265358979324)");
  addDerived(all, "cospi", "sinpi(0.5 - fabs(remainder(x, 2.0)))");
  addTwins(all, "__sinterErfInverse", R"twin(
inline double @(double y) {
  if (!(fabs(y) < 1) || y == 0) return y == 0 ? y : fabs(y) == 1 ? y / 0.0 : __builtin_nan("");
  // Bisects the bits of the result, which are ordered like its value.
  unsigned long long low = 0, high = __builtin_bit_cast(unsigned long long, 7.0);
  while (high - low > 1) {
    const unsigned long long middle = (low + high) / 2;
    const double x = __builtin_bit_cast(double, middle);
    ((fabs(y) < 0.5 ? erf(x) < fabs(y) : erfc(x) > 1 - fabs(y)) ? low : high) = middle;
  }
  return copysign(__builtin_bit_cast(double, high), y);
})twin");
  addDerived(all, "erfinv", "__sinterErfInverse(x)");
  addTwins(all, "isnan isinf isfinite signbit",
           "template <class T> bool @(T x) { return __builtin_@(x); }");
  addTwins(all, "abs labs llabs", "template <class T> auto @(T x) { return x <= 0 ? 0 - x : x; }");
  addTwins(all, "min umin llmin ullmin", R"twin(
template <class A, class B> auto @(A a, B b) { return b != b || a < b ? a : b; })twin");
  addTwins(all, "max umax llmax ullmax", R"twin(
template <class A, class B> auto @(A a, B b) { return b != b || a > b ? a : b; })twin");
}

SINTER_DECL void addFloatIntrinsics(std::vector<Twin>& all) {
  for (const std::string_view name :
       tokensOf("expf exp10f logf log2f log10f sinf cosf tanf tanhf")) {
    addTwins(all, concat("__", name), concat("inline float @(float x) { return ", name, "(x); }"));
  }
  const auto both = [&](std::string_view name, std::string_view rest) {
    addTwins(all, concat("__f", name, "_rn"), withType(rest, "float"));
    addTwins(all, concat("__d", name, "_rn"), withType(rest, "double"));
  };
  both("add", "inline T @(T a, T b) { return a + b; }");
  both("sub", "inline T @(T a, T b) { return a - b; }");
  both("mul", "inline T @(T a, T b) { return a * b; }");
  both("div", "inline T @(T a, T b) { return a / b; }");
  both("rcp", "inline T @(T x) { return 1 / x; }");
  both("sqrt", "inline T @(T x) { return sqrt(x); }");
  addTwins(all, "__frsqrt_rn", "inline float @(float x) { return rsqrt(x); }");
  addTwins(all, "__fmaf_rn", "inline float @(float a, float b, float c) { return fmaf(a, b, c); }");
  addTwins(all, "__fma_rn",
           "inline double @(double a, double b, double c) { return fma(a, b, c); }");
  addTwins(all, "fdividef", "inline float @(float a, float b) { return a / b; }");
  addTwins(all, "__fdividef",
           "inline float @(float a, float b) { return fabsf(b) > 0x1p126f ? a * copysignf(0, b) : "
           "a / b; }");
  addTwins(all, "__powf", "inline float @(float a, float b) { return exp2f(b * log2f(a)); }");
  addTwins(all, "__saturatef", "inline float @(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }");
}

SINTER_DECL void addBitCasts(std::vector<Twin>& all) {
  const auto cast = [&](std::string_view name, std::string_view from, std::string_view to) {
    addTwins(all, name,
             concat("inline ", to, " @(", from, " x) { return __builtin_bit_cast(", to, ", x); }"));
  };
  cast("__float_as_int", "float", "int");
  cast("__float_as_uint", "float", "unsigned");
  cast("__int_as_float", "int", "float");
  cast("__uint_as_float", "unsigned", "float");
  cast("__double_as_longlong", "double", "long long");
  cast("__longlong_as_double", "long long", "double");
  addTwins(all, "__double2hiint",
           "inline int @(double x) { return __double_as_longlong(x) >> 32; }");
  addTwins(all, "__double2loint", "inline int @(double x) { return __double_as_longlong(x); }");
  addTwins(all, "__hiloint2double", R"twin(
inline double @(int high, unsigned low) { return __longlong_as_double((long long)high << 32 | low); })twin");
}

/// __float2int_rz and its kin, in both directions and all four roundings.
SINTER_DECL void addConversions(std::vector<Twin>& all) {
  using Pair = std::pair<std::string_view, std::string_view>;
  constexpr std::array<Pair, 4> integers = {
      {{"int", "int"}, {"uint", "unsigned"}, {"ll", "long long"}, {"ull", "unsigned long long"}}};
  constexpr std::array<Pair, 4> roundings = {
      {{"rn", "rint"}, {"rz", "trunc"}, {"ru", "ceil"}, {"rd", "floor"}}};
  addTwins(all, "__sinterSaturate", R"twin(
template <class I, class F>
I @(F x) {
  constexpr I top = I(1) << (8 * sizeof(I) - 1), low = I(-1) < 0 ? top : 0, high = ~low;
  if (x != x) return sizeof(I) == 8 || sizeof(F) == 8 ? top : 0;
  return x <= F(low) ? low : x >= F(high) ? high : I(x);
})twin");
  addTwins(all, "__sinterRound", R"twin(
template <class F>
F @(long double x, char mode) {
  const F near = x;
  if (mode == 'z') mode = x < 0 ? 'u' : 'd';
  if (mode == 'u' && near < x) return nextafter(near, F(__builtin_inf()));
  return mode == 'd' && near > x ? nextafter(near, F(-__builtin_inf())) : near;
})twin");
  for (const auto& [mode, function] : roundings) {
    const auto toFloat = [&, mode = mode](std::string_view stem, std::string_view from,
                                          std::string_view to) {
      addTwins(all, concat("__", stem, '2', to, '_', mode),
               concat("inline ", to, " @(", from, " x) { return __sinterRound<", to, ">(x, '",
                      mode[1], "'); }"));
    };
    toFloat("double", "double", "float");
    for (const std::string_view real : {"float", "double"}) {
      for (const auto& [stem, type] : integers) {
        toFloat(stem, type, real);
        addTwins(all, concat("__", real, '2', stem, '_', mode),
                 concat("inline ", type, " @(", real, " x) { return __sinterSaturate<", type, ">(",
                        function, "(x)); }"));
      }
    }
  }
}

SINTER_DECL void addIntegerIntrinsics(std::vector<Twin>& all) {
  const auto add = [&](std::string_view names, std::string_view signature, std::string_view value) {
    addTwins(all, names, concat("inline ", signature, " { return ", value, "; }"));
  };
  add("__umulhi", "unsigned @(unsigned a, unsigned b)", "1ull * a * b >> 32");
  add("__mulhi", "int @(int a, int b)", "1ll * a * b >> 32");
  add("__umul64hi", "unsigned long long @(unsigned long long a, unsigned long long b)",
      "(unsigned __int128)a * b >> 64");
  add("__mul64hi", "long long @(long long a, long long b)", "(__int128)a * b >> 64");
  add("__clz", "int @(int x)", "x ? __builtin_clz(x) : 32");
  add("__clzll", "int @(long long x)", "x ? __builtin_clzll(x) : 64");
  add("__ffs", "int @(int x)", "x ? __builtin_ctz(x) + 1 : 0");
  add("__ffsll", "int @(long long x)", "x ? __builtin_ctzll(x) + 1 : 0");
  add("__popcll", "int @(unsigned long long x)", "x ? 1 + @(x & (x - 1)) : 0");
  add("__popc", "int @(unsigned x)", "__popcll(x)");
  add("__brevll", "unsigned long long @(unsigned long long x)",
      "x ? 1ull << (63 - __builtin_ctzll(x)) | @(x & (x - 1)) : 0");
  add("__brev", "unsigned @(unsigned x)", "__brevll(x) >> 32");
  add("__funnelshift_l", "unsigned @(unsigned low, unsigned high, unsigned n)",
      "(1ull * high << 32 | low) << n % 32 >> 32");
  add("__funnelshift_r", "unsigned @(unsigned low, unsigned high, unsigned n)",
      "(1ull * high << 32 | low) >> n % 32");
  addTwins(all, "__byte_perm", R"twin(
inline unsigned @(unsigned low, unsigned high, unsigned picks) {
  unsigned word = 0;
  for (int i = 0; i < 4; ++i) word |= ((1ull * high << 32 | low) >> (picks >> 4 * i & 7) * 8 & 255) << 8 * i;
  return word;
})twin");
}

}  // namespace sinter::detail::emulator::math_twins

namespace sinter::detail::emulator {

SINTER_DECL std::vector<Twin> mathTwins() {
  using namespace math_twins;
  std::vector<Twin> all;
  addLibrary(all);
  addFloatIntrinsics(all);
  addBitCasts(all);
  addConversions(all);
  addIntegerIntrinsics(all);
  return all;
}

}  // namespace sinter::detail::emulator
