#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "sinter/support/config.hpp"

namespace sinter::detail {

/// The elementwise operations. Each has one row in op_table.ipp.
// clang-format off
enum class Op : std::uint8_t {
  Copy,        // also a broadcast, squeeze, expand, permute or reshape: see Operation
  Cast,        // always rounds to the result's type
  CheckIndex,  // (index, extent, active): the index if in [0, extent); else -1, and if `active`
               // the kernel reports a fault
  BitCast, Where,
  Uniform, Normal,  // (seed, the operation's number, index / 4, index % 4)
  Add, Sub, Mul, Div,
  ExactDiv,  // a Div that is never approximate: a mean, whose error a subtraction would expose
  FloorDivide, TruncDivide, Remainder, Fmod, Pow, Atan2, Copysign, Lerp,
  Maximum, Minimum, Clamp,
  Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual, IsNan, IsInf, IsFinite,
  LogicalAnd, LogicalOr, LogicalXor, LogicalNot,
  BitwiseAnd, BitwiseOr, BitwiseXor, BitwiseNot, ShiftLeft, ShiftRight,
  Neg, Abs, Sign, Relu, Floor, Ceil, Round, Trunc,
  Reciprocal, Sqrt, Rsqrt, Exp, Exp2, Expm1, Log, Log2, Log1p, Sin, Cos, Tanh, Erf,
  Sigmoid, Silu, Gelu, GeluTanh,
  GeluBackward, GeluTanhBackward,  // (gradient, x)
};
// clang-format on

/// The type that an operation computes in, given the promoted type of its operands.
enum class TypeRule : std::uint8_t {
  Special,    // the defining function chooses
  Any,        // the promoted type
  Numeric,    // likewise, but not Bool
  Selecting,  // as Any, and a scalar operand is rounded to that type
  Floating,   // Float32 in place of Bool or an integer
  FloatOnly,  // refuses Bool and the integers
  Predicate,  // as Selecting, with a Bool result
  Logical,    // Bool
  Bitwise,    // refuses floating types
  Integer,    // refuses Bool too
};

/// How the result of a floating operation moves as its operands do.
enum class Continuity : std::uint8_t {
  Monotonic,  // in each operand, between 0 and the turning points
  Periodic,
  Steps,  // a small error in an operand can change the result altogether
};

/// CUDA text, in which $0 to $3 are the operands, $T their type, $W the int or long long that holds
/// it, $U the unsigned form of that, and $f the suffix of a Float32 function.
struct CudaForms {
  std::string_view integer = {};
  std::string_view real = {};
  std::string_view approximate = {};  // for Float32 under Accuracy::Narrow, if it differs
};

/// The error of the CUDA forms, as a multiple of the compute type's epsilon times `scale`. No error
/// means that the result is exact or correctly rounded.
struct ErrorModel {
  float full = 0, approximate = 0;
  double (*scale)(const double* operands, double result) = nullptr;  // else the result's magnitude
};

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  TypeRule rule;
  CudaForms cuda = {};
  /// On the host. The caller wraps an integer result to its type.
  std::int64_t (*integer)(const std::int64_t* operands) = nullptr;
  double (*real)(const double* operands) = nullptr;
  ErrorModel error = {};
  Continuity continuity = Continuity::Monotonic;
  double turningPoint = 0;  // of the last operand, with either sign
};

std::span<const OpInfo> opTable();
const OpInfo& info(Op op);

}  // namespace sinter::detail
