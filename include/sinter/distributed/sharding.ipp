#pragma once

#include <algorithm>

#include "sinter/distributed/sharding.hpp"
#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/reductions.hpp"
#include "sinter/dsl/views.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::sharded {

SINTER_DECL int strideOf(const Mesh& mesh, int meshAxis) {
  int stride = 1;
  for (int later = meshAxis + 1; later < length(mesh.axes()); ++later) {
    stride *= mesh.axes()[later].size;
  }
  return stride;
}

SINTER_DECL Shape shardSizes(const Mesh& mesh, Shape whole, const MeshPlacement& placement,
                             const std::string& title, Location where) {
  for (int meshAxis = 0; meshAxis < length(placement); ++meshAxis) {
    const int axis = placement[meshAxis];
    if (axis < 0) continue;
    const auto& [name, ranks] = mesh.axes()[meshAxis];
    if (whole[axis] % ranks != 0) {
      fail<ArgumentError>(where,
                          concat("axis ", axis, " of ", title, " has size ", whole[axis],
                                 ", which the ", ranks, " ranks along `", name, "` do not divide"),
                          concat("pad it to a multiple of ", ranks, ", or split another axis"));
    }
    whole[axis] /= ranks;
  }
  return whole;
}

/// The size of each of `ranks` blocks along `axis`.
SINTER_DECL Expr blockSize(Definer& definer, const TensorView& x, int axis, int ranks) {
  const Expr size = definer.shape(x)[axis];
  definer.require(
      equal(floorMod(size, ranks), 0),
      [&](Message& m) { m << ranks << " ranks do not divide axis " << axis << " of " << x; },
      concat("pad it to a multiple of ", ranks));
  return floorDiv(size, ranks);
}

SINTER_DECL const Marks& ShardingAccess::marks(const Sharding& sharding, const Fusion& fusion,
                                               Location where) {
  const SharedGraph& graph = Access::shared(fusion, where);
  if (sharding.graph_ && sharding.graph_ != graph) {
    fail<DefinitionError>(where, "the sharding is of another fusion's tensors",
                          "make a Sharding for each fusion, and for each clone");
  }
  if (graph->scheduled) {
    fail<ScheduleError>(where, "a fusion that is scheduled by hand cannot be sharded",
                        "leave it unscheduled, and give a scheduler in CompileOptions");
  }
  for (const TensorId tensor : graph->liveTensors()) {
    if (graph->isInput(tensor)) continue;
    const auto& custom = (*graph)[(*graph)[tensor].definition].custom;
    if (!custom) continue;
    fail<DefinitionError>(custom->where,
                          concat("the custom kernel `", custom->entry, "` cannot be sharded"),
                          "call it in a fusion of its own, on each rank's part");
  }
  return sharding.marks_;
}

}  // namespace detail::sharded

SINTER_DECL Mesh::Mesh(std::vector<MeshAxis> axes, Location where) : axes_(std::move(axes)) {
  using namespace detail;
  if (axes_.empty() || length(axes_) > maxRank) {
    fail<DefinitionError>(where, concat("a mesh has 1 to ", maxRank, " axes, not ", axes_.size()));
  }
  std::int64_t ranks = 1;
  for (const auto& [name, size] : axes_) {
    if (size < 1) {
      fail<DefinitionError>(where, concat("the mesh axis `", name, "` has ", size, " ranks"),
                            "give it 1 or more");
    }
    if (std::ranges::count(axes_, name, &MeshAxis::name) > 1) {
      fail<DefinitionError>(where, concat("two mesh axes are named `", name, "`"), "rename one");
    }
    ranks *= size;
    if (ranks > maxMeshSize) {
      fail<LimitError>(where, concat("a mesh has at most ", maxMeshSize, " ranks"));
    }
  }
}

SINTER_DECL int Mesh::size() const { return detail::sharded::strideOf(*this, -1); }

SINTER_DECL std::vector<int> Mesh::coordinates(int rank, Location where) const {
  using namespace detail;
  if (rank < 0 || rank >= size()) {
    fail<ArgumentError>(where, concat("a mesh of ", size(), " ranks has no rank ", rank));
  }
  std::vector<int> places;
  for (int axis = 0; axis < length(axes_); ++axis) {
    places.push_back(rank / sharded::strideOf(*this, axis) % axes_[axis].size);
  }
  return places;
}

SINTER_DECL Tensor Mesh::shard(const Tensor& whole, const MeshPlacement& placement, int rank,
                               Location where) const {
  using namespace detail;
  const auto isWrong = [&](int axis) {
    return axis < -1 || axis >= whole.rank() ||
           (axis >= 0 && std::ranges::count(placement, axis) > 1);
  };
  if (placement.size() != axes_.size() || std::ranges::any_of(placement, isWrong)) {
    fail<ArgumentError>(where,
                        concat("shard: [", join(placement, ", "), "] is no placement of a tensor ",
                               toString(whole.sizes()), " on this mesh"),
                        "give each mesh axis -1, or an axis of the tensor that no other has");
  }
  const Shape sizes = sharded::shardSizes(*this, whole.sizes(), placement, "the tensor", where);
  const std::vector<int> places = coordinates(rank, where);
  std::int64_t offset = 0;
  for (int meshAxis = 0; meshAxis < length(axes_) && whole.numel() > 0; ++meshAxis) {
    const int axis = placement[meshAxis];
    if (axis >= 0) offset += places[meshAxis] * sizes[axis] * whole.strides()[axis];
  }
  return whole.asStrided(sizes, whole.strides(), offset, where);
}

SINTER_DECL int Sharding::find(const std::string& meshAxis, Location where) const {
  using namespace detail;
  const auto found = std::ranges::find(mesh().axes(), meshAxis, &MeshAxis::name);
  if (found == mesh().axes().end()) {
    const auto nameOf = [](const MeshAxis& axis) { return axis.name; };
    fail<DefinitionError>(where, concat("the mesh has no axis `", meshAxis, "`"),
                          concat("name one of ", join(mesh().axes(), ", ", nameOf)));
  }
  return static_cast<int>(found - mesh().axes().begin());
}

SINTER_DECL void Sharding::mark(const TensorView& tensor, int axis, int meshAxis, Location where) {
  using namespace detail;
  Definer definer(axis < 0 ? "replicate" : "split", where);
  definer.join(graph_);
  const int id = definer.use(tensor).value;
  for (int other = 0; other < marks_.meshAxisCount(); ++other) {
    const auto earlier = marks_.axes.find({id, other});
    if (earlier == marks_.axes.end()) continue;
    if (other == meshAxis ? earlier->second == axis : axis < 0 || earlier->second != axis) continue;
    definer.refuse(
        [&](Message& m) {
          m << tensor << " is already "
            << (earlier->second < 0 ? "replicated" : concat("split along axis ", earlier->second))
            << " across `" << mesh().axes()[other].name << "`";
        },
        "pair an axis with one mesh axis at most; to move a tensor, mark a copy of it");
  }
  graph_ = Access::shared(tensor);
  marks_.axes[{id, meshAxis}] = axis;
}

SINTER_DECL Sharding& Sharding::split(const TensorView& tensor, int axis,
                                      const std::string& meshAxis, Location where) {
  detail::Definer definer("split", where);
  const int rank = detail::length(definer.shape(tensor));
  mark(tensor, definer.axis(axis, rank, tensor), find(meshAxis, where), where);
  return *this;
}

SINTER_DECL Sharding& Sharding::replicate(const TensorView& tensor, const std::string& meshAxis,
                                          Location where) {
  mark(tensor, -1, find(meshAxis, where), where);
  return *this;
}

SINTER_DECL Sharding& Sharding::sumProductsNarrow(bool narrow) {
  marks_.narrowProducts = narrow;
  return *this;
}

SINTER_DECL MeshPlacement Sharding::placement(const TensorView& tensor, Location where) const {
  detail::Definer definer("placement", where);
  definer.join(graph_);
  const int id = definer.use(tensor).value;
  MeshPlacement found(marks_.meshAxisCount(), -1);
  for (const auto& [key, axis] : marks_.axes) {
    if (key.first == id) found[key.second] = axis;
  }
  return found;
}

SINTER_DECL TensorView Sharding::allGather(const TensorView& x, const std::string& meshAxis,
                                           Location where) {
  TensorView result = copy(x, where);
  replicate(result, meshAxis, where);
  return result;
}

SINTER_DECL TensorView Sharding::sumOfBlocks(const TensorView& x, int axis,
                                             const std::string& meshAxis, Location where) {
  detail::Definer definer("allReduce", where);
  definer.join(graph_);
  const int rank = detail::length(definer.shape(x));
  axis = definer.axis(axis, rank, x);
  const int ranks = marks_.rankCount(find(meshAxis, where));
  std::vector<Scalar> sizes = x.sizes();
  sizes[axis] = definer.handle(detail::sharded::blockSize(definer, x, axis, ranks));
  sizes.insert(sizes.begin() + axis, ranks);
  const TensorView blocks = reshape(x, sizes, where);
  split(blocks, axis, meshAxis, where);
  return sum(blocks, {axis}, false, where);
}

SINTER_DECL TensorView Sharding::allReduce(const TensorView& x, int axis,
                                           const std::string& meshAxis, Location where) {
  TensorView result = sumOfBlocks(x, axis, meshAxis, where);
  replicate(result, meshAxis, where);
  return result;
}

SINTER_DECL TensorView Sharding::reduceScatter(const TensorView& x, int axis, int resultAxis,
                                               const std::string& meshAxis, Location where) {
  TensorView result = sumOfBlocks(x, axis, meshAxis, where);
  split(result, resultAxis, meshAxis, where);
  return result;
}

SINTER_DECL TensorView Sharding::exchangeHalos(const TensorView& x, int axis, std::int64_t before,
                                               std::int64_t after, const std::string& meshAxis,
                                               Location where) {
  using namespace detail;
  Definer definer("exchangeHalos", where);
  definer.join(graph_);
  std::vector<Axis> root = definer.axesLike(x);
  axis = definer.axis(axis, length(root), x);
  const int along = find(meshAxis, where);
  const int ranks = marks_.rankCount(along);
  const Expr size = root[axis].size();
  const Expr block = sharded::blockSize(definer, x, axis, ranks);
  if (std::min(before, after) < 0) definer.refuse("a halo's width is negative", "give 0 or more");
  definer.require(
      lessEqual(std::max(before, after), block),
      [&](Message& m) { m << "a halo is wider than the " << block << " elements of a block"; },
      "use fewer ranks: a halo comes from the next rank only");
  root[axis] = axisOfSize(block + before + after);
  root.insert(root.begin() + axis, axisOfSize(ranks));
  Operand operand = definer.operand(x);
  for (int later = axis + 1; later < length(operand.axes); ++later) ++operand.axes[later].root;
  const Expr index = indexAlong(root, axis) * block + indexAlong(root, axis + 1) - before;
  operand.axes[axis] = {.index = index};
  operand.condition = allOf({lessEqual(0, index), less(index, size)});
  TensorView result =
      definer.define({.kind = OpKind::View, .operands = {operand}}, x.dtype(), root);
  mark(result, axis, along, where);
  marks_.halos[Access::id(result).value] = {along, axis, before, after};
  return result;
}

}  // namespace sinter
