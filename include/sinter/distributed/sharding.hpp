// How a fusion's tensors are divided among ranks. The fusion itself describes whole tensors.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sinter/dsl/fusion.hpp"
#include "sinter/runtime/tensor.hpp"

namespace sinter {

/// The most ranks that a mesh may have. More is a LimitError.
inline constexpr int maxMeshSize = 1 << 20;

struct MeshAxis {
  std::string name;
  int size;
};

/// For each axis of a mesh, the axis of a tensor that is split across it into equal blocks, or -1
/// if every rank along it has the same elements.
using MeshPlacement = std::vector<int>;

/// Ranks as a grid, numbered in row-major order.
class Mesh {
 public:
  Mesh(std::initializer_list<MeshAxis> axes, Location where = Location::current())
      : Mesh(std::vector<MeshAxis>(axes), where) {}
  explicit Mesh(std::vector<MeshAxis> axes, Location where = Location::current());

  const std::vector<MeshAxis>& axes() const { return axes_; }
  /// The number of ranks.
  int size() const;
  /// Where `rank` lies along each axis.
  std::vector<int> coordinates(int rank, Location where = Location::current()) const;
  /// The part of `whole` that belongs to `rank`, as a view.
  Tensor shard(const Tensor& whole, const MeshPlacement& placement, int rank,
               Location where = Location::current()) const;

 private:
  std::vector<MeshAxis> axes_;
};

namespace detail::sharded {

struct Halo {
  int meshAxis, axis;
  std::int64_t before, after;
};

/// What a Sharding has been told. Tensors are named by their ids.
struct Marks {
  Mesh mesh;
  std::map<std::pair<int, int>, int> axes = {};  // by tensor and mesh axis, as in a MeshPlacement
  std::map<int, Halo> halos = {};
  bool narrowProducts = false;

  int rankCount(int meshAxis) const { return mesh.axes()[meshAxis].size; }
  int meshAxisCount() const { return static_cast<int>(mesh.axes().size()); }
};

struct ShardingAccess;

}  // namespace detail::sharded

/// Decides where one fusion's tensors live. An input is replicated unless it is split here. Any
/// other tensor lies where its operands put it, unless it is split or replicated here.
class Sharding {
 public:
  explicit Sharding(Mesh mesh) : marks_{std::move(mesh)} {}

  const Mesh& mesh() const { return marks_.mesh; }

  /// Each rank along `meshAxis` has one block of `axis`, whose size they must divide.
  Sharding& split(const TensorView& tensor, int axis, const std::string& meshAxis,
                  Location where = Location::current());
  Sharding& replicate(const TensorView& tensor, const std::string& meshAxis,
                      Location where = Location::current());
  /// Sums the ranks' parts of a product with an unscaled 16-bit result in that type, and not in
  /// Float32. That halves the bytes, and rounds once for each rank.
  Sharding& sumProductsNarrow(bool narrow = true);

  /// What split has said of `tensor`. For an input, that is its placement.
  MeshPlacement placement(const TensorView& tensor, Location where = Location::current()) const;

  // Explicit collectives. Each is an ordinary operation on whole tensors as well, so the fusion
  // means the same on one device. `x` is first split along `axis`, if it is not yet.

  /// `x`, replicated.
  TensorView allGather(const TensorView& x, const std::string& meshAxis,
                       Location where = Location::current());
  /// The sum of the ranks' blocks of `x`, replicated. It has the shape of one block.
  TensorView allReduce(const TensorView& x, int axis, const std::string& meshAxis,
                       Location where = Location::current());
  /// That sum, split along `resultAxis`.
  TensorView reduceScatter(const TensorView& x, int axis, int resultAxis,
                           const std::string& meshAxis, Location where = Location::current());
  /// Replaces `axis` by two: the ranks, and each one's block between the last `before` elements of
  /// the block before and the first `after` of the next. Past the ends they are zero.
  TensorView exchangeHalos(const TensorView& x, int axis, std::int64_t before, std::int64_t after,
                           const std::string& meshAxis, Location where = Location::current());

 private:
  friend struct detail::sharded::ShardingAccess;

  int find(const std::string& meshAxis, Location where) const;
  void mark(const TensorView& tensor, int axis, int meshAxis, Location where);
  TensorView sumOfBlocks(const TensorView& x, int axis, const std::string& meshAxis,
                         Location where);

  detail::sharded::Marks marks_;
  std::shared_ptr<detail::Graph> graph_;  // null until a tensor is marked
};

namespace detail::sharded {

struct ShardingAccess {
  /// Throws DefinitionError unless they are of `fusion`, and it can be sharded.
  static const Marks& marks(const Sharding& sharding, const Fusion& fusion, Location where);
};

/// How far apart in number two neighbours along `meshAxis` are.
int strideOf(const Mesh& mesh, int meshAxis);
/// The sizes of one rank's part. Throws ArgumentError, naming `title`, if the blocks are not equal.
Shape shardSizes(const Mesh& mesh, Shape whole, const MeshPlacement& placement,
                 const std::string& title, Location where);

}  // namespace detail::sharded
}  // namespace sinter
