#pragma once

#include <vector>

#include "sinter/segment/storage.hpp"

namespace sinter::detail {

/// How much one kernel may hold.
struct Budget {
  int parameterBytes = 2048;  // as `parameterCost` estimates them
  int operations = 1024;
};

/// The share of Budget::parameterBytes that one tensor takes, with any strides of its own. It is
/// never so small that a kernel could gather more tensors than its registers hold.
int parameterCost(const Graph& graph, TensorId tensor);
int parameterCost(const std::vector<Expr>& strides);

/// The elements of a shape if every dynamic size were a typical one. Ranking by this makes a plan
/// independent of the call that it happens to be made for.
double nominalElements(const std::vector<Expr>& extents);

/// Whether it only gives other names to the elements of its operand.
bool isAlias(const Graph& graph, TensorId tensor);

/// What a walk from the inputs on learns about each tensor.
struct Survey {
  enum class Keeping : std::uint8_t {
    Never,     // it is cheap to compute again wherever it is used
    IfShared,  // keep it if it is wanted at more than one place
    Always,
  };
  std::vector<TensorId> order;  // of the live tensors, producers first
  std::vector<Keeping> keeping;
  /// Whether storing it in its own type loses nothing. A narrow float may be held wider.
  std::vector<bool> exact;
  std::vector<TensorId> reduction;  // a reduction or template that it is or depends on, if any

  Survey(const Graph& graph, const std::vector<Delivery>& deliveries, const Budget& budget);
};

/// A cat of more pieces than this is never computed at its uses.
inline constexpr int mostPiecesSelected = 8;

}  // namespace sinter::detail
