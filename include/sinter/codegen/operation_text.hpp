#pragma once

#include <string>
#include <vector>

#include "sinter/ir/op_table.hpp"
#include "sinter/ir/reducer.hpp"
#include "sinter/scalar/data_type.hpp"
#include "sinter/scalar/number.hpp"

// CUDA expressions for single values. A value of a narrow float type is *stored* as its struct and
// *held* as a float; other types are stored and held alike. Arguments are primary or postfix
// expressions without side effects; a result may need parentheses.

namespace sinter::detail {

/// Whether an operation may use approximate instructions, whose error a 16-bit result hides.
enum class Accuracy : std::uint8_t { Full, Narrow };

/// `value` converted to `type`, held, with its exact bits.
std::string literalText(Number value, DataType type);
/// From stored to held.
std::string loadText(DataType type, const std::string& stored);
/// From held to stored, rounding.
std::string storeText(DataType type, const std::string& held);
/// An explicit cast from held to held. It rounds to `to` even if the types are the same.
std::string castText(DataType from, DataType to, const std::string& held);

/// `op` of held arguments of `types`, as a held value of type `result`. Op::CheckIndex takes the
/// fault word's pointer as a further argument.
std::string pointwiseText(Op op, const std::vector<DataType>& types, DataType result,
                          const std::vector<std::string>& arguments, Accuracy accuracy);

/// The held identity of one slot, whose type is `type`.
std::string identityText(Reducer reducer, int slot, DataType type);
/// One statement, without its semicolon, that merges the held values `from` into the lvalues
/// `into`.
std::string mergeText(Reducer reducer, const std::vector<DataType>& types,
                      const std::vector<std::string>& into, const std::vector<std::string>& from,
                      Accuracy accuracy);

/// The device function `unsigned f(float low, float high)` that rounds two held values of a 16-bit
/// float type into one word.
std::string packFunction(DataType type);

}  // namespace sinter::detail
