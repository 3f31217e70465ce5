// A product of [batch, length, K] and a matrix is defined on [batch * length, K], where the blocks
// of a split length are not contiguous. So it is partitioned with its rows apart.
#pragma once

#include "sinter/distributed/axis_labels.hpp"
#include "sinter/distributed/sharding.hpp"
#include "sinter/dsl/definer.hpp"

namespace sinter::detail::sharded {

/// The graph without the reshapes around such products. Their left factors then have more axes than
/// their right ones, which no kernel takes.
Graph withRowsUnfolded(const SizedGraph& sized, const Marks& marks);

bool hasUnfoldedRows(const Operation& operation);

/// Defines one rank's share of such a product, between reshapes again.
TensorView defineFolded(Definer& definer, Operation product, DataType type);

}  // namespace sinter::detail::sharded
