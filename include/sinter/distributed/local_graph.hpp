// All that one rank computes, as one graph of constant sizes. What comes from outside it, as an
// input or from a collective, is a *leaf*: a tensor whose definition only holds its place.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sinter/distributed/sharded_plan.hpp"
#include "sinter/ir/graph.hpp"

namespace sinter::detail::sharded {

enum class Combination : std::uint8_t { Sum, Max, Min };

/// Both tensors are row-major, and a rank's block of the larger is contiguous.
struct LocalCollective {
  CollectiveKind kind;
  Combination combination;
  int meshAxis;
  std::string name;
  TensorId source = {}, result = {};
};

/// Along which mesh axis a tensor moves, and its name for the plan.
struct Route {
  int meshAxis;
  std::string name;
};

class LocalGraph {
 public:
  explicit LocalGraph(const Mesh& mesh);

  /// Its inputs are scalars: the rank's coordinates, then the user's.
  Fusion fusion;
  std::vector<TensorId> inputs;  // the leaves, by the user's input; none for a scalar
  std::vector<LocalCollective> collectives;
  std::vector<TensorId> results;
  std::vector<ShardedOutput> outputs;  // what `results` are
  std::vector<Update> updates;

  int meshAxisCount() const { return length(mesh_.axes()); }
  TensorView leaf(DataType dtype, const Shape& sizes, const std::string& name);
  Expr coordinate(int meshAxis) const;
  Scalar scalar(const Expr& expr) const;

  /// This rank's block along `axis`.
  TensorView block(const TensorView& x, int axis, int meshAxis);
  /// The ranks' `x`, joined along `axis`.
  TensorView gathered(const TensorView& x, int axis, const Route& route);
  /// The ranks' `x` combined, in which NaN wins a maximum or a minimum. Unless `axis` is -1, only
  /// this rank's block along it.
  TensorView combined(const TensorView& x, Combination combination, int axis, const Route& route);
  /// Likewise, where only one rank's `x` has any bit set in each element.
  TensorView merged(const TensorView& x, int axis, const Route& route);
  /// The ranks' results of a reduction, reduced once more.
  std::vector<TensorView> reducedAgain(const std::vector<TensorView>& parts,
                                       const std::vector<Reducer>& reducers, const Route& route);
  TensorView withHalos(const TensorView& x, const Halo& halo, const std::string& name);

 private:
  int ranks(int meshAxis) const { return mesh_.axes()[meshAxis].size; }
  TensorView send(CollectiveKind kind, const TensorView& x, const Shape& received,
                  const Route& route, Combination combination = Combination::Sum);
  TensorView combinedAsItIs(const TensorView& x, Combination combination, int axis,
                            const Route& route);

  Mesh mesh_;
};

/// Of a tensor of a local graph.
Shape sizesOf(const Graph& graph, TensorId tensor);
bool checksIndex(const Graph& graph, TensorId tensor);
TensorView reshapedTo(const TensorView& x, const Shape& sizes);
TensorView withType(const TensorView& x, DataType dtype);
/// Every expression that `operation` holds.
void rewriteScalars(Operation& operation, Rewriter& rewrite);

}  // namespace sinter::detail::sharded
