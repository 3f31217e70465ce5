// The values from which reductions start.
#pragma once

#include <limits>

#include "sinter/ir/reducer.hpp"
#include "sinter/scalar/data_type.hpp"
#include "sinter/scalar/number.hpp"

namespace sinter::detail {

inline Number extremeOf(DataType type, bool highest) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (isFloating(type)) return highest ? infinity : -infinity;
  return highest ? info(type).highest : info(type).lowest;
}

/// What a slot holds before any element has been merged into it.
inline Number identityOf(Reducer reducer, int slot, DataType type) {
  switch (reducer) {
    case Reducer::Product:
    case Reducer::All:
      return 1;
    case Reducer::Max:
    case Reducer::ArgMax:
      return extremeOf(type, slot == 1);
    case Reducer::Min:
    case Reducer::ArgMin:
      return extremeOf(type, true);
    case Reducer::MaxSumExp:
      return slot == 0 ? extremeOf(type, false) : Number(0);
    case Reducer::Sum:
    case Reducer::Any:
    case Reducer::Welford:
      break;
  }
  return 0;
}

}  // namespace sinter::detail
