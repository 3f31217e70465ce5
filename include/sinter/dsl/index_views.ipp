// The views that compute an index along one axis.
#pragma once

#include <algorithm>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/promotion.hpp"
#include "sinter/dsl/views.hpp"

namespace sinter {
namespace detail::index_views {

/// Along `axis`, the `count` elements first, first + step and so on.
SINTER_DECL TensorView strided(Definer& definer, const TensorView& x, int axis, const Expr& first,
                               const Expr& count, std::int64_t step) {
  std::vector<Axis> root = definer.axesLike(x);
  Operation operation{.operands = {definer.operand(x)}};
  if (root[axis].isBroadcast() && count == root[axis].size()) {
    return definer.define(std::move(operation), x.dtype(), root);
  }
  if (first != 0 || count != root[axis].size() || step != 1) {
    root[axis] = axisOfSize(count);
    operation.kind = OpKind::View;
    operation.operands[0].axes[axis] = {.index = first + step * indexAlong(root, axis)};
  }
  return definer.define(std::move(operation), x.dtype(), root);
}

/// Python's reading of a bound, within [low, size + low].
SINTER_DECL Expr clampedBound(const Expr& bound, const Expr& size, int low) {
  // No axis is this long, and sums of such bounds do not wrap.
  constexpr std::int64_t far = std::int64_t{1} << 60U;
  if (bound.constant() && (bound->value > far || bound->value < -far)) {
    return bound->value > 0 ? size + low : Expr(low);
  }
  return select(less(bound, 0), maxOf(bound + size, low), minOf(bound, size + low));
}

/// Where `piece` supplies the `size` elements from `offset` along `axis`.
SINTER_DECL void place(Operand& piece, const std::vector<Axis>& root, int axis, const Expr& offset,
                       const Expr& size) {
  const Expr index = indexAlong(root, axis) - offset;
  piece.axes[axis] = {.index = index};
  piece.condition = allOf({lessEqual(0, index), less(index, size)});
}

/// The result's axis where two axes that are required to be equal meet.
SINTER_DECL Axis eitherOf(const Axis& a, const Axis& b) {
  const Expr& size = b.size().constant() ? b.size() : a.size();
  return a.isBroadcast() && b.isBroadcast() ? broadcastOfSize(size) : axisOfSize(size);
}

SINTER_DECL void needIndices(Definer& definer, const TensorView& indices) {
  definer.use(indices);
  if (isInteger(indices.dtype())) return;
  definer.refuse(
      [&](Message& m) { m << "the indices " << indices << " are " << toString(indices.dtype()); },
      "cast them to an integer type");
}

/// A View of `table`, whose source along `axis` is the value of the index operand.
SINTER_DECL TensorView lookUp(Definer& definer, Operand table, int axis, const TensorView& indices,
                              const TensorOrScalar& active, int firstIndexAxis,
                              const std::vector<Axis>& root) {
  const Expr extent = definer.graph().shape(table.tensor)[axis];
  Definer checker("checkIndex", definer.where());
  Operand checked = definer.operand(
      pointwise(checker, Op::CheckIndex, {indices, definer.handle(extent), active},
                {DataType::Int64, DataType::Int64, DataType::Bool}, DataType::Int64));
  checked.isIndex = true;
  for (AxisSource& source : checked.axes) source.root += firstIndexAxis;
  const Expr index = variable(SymbolKind::Data, 1, extent, -1);
  table.axes[axis] = {.index = index};
  table.condition = lessEqual(0, index);
  return definer.define({.kind = OpKind::View, .operands = {table, checked}}, table.type, root);
}

enum class OtherAxes : std::uint8_t { Equal, NoLonger };

SINTER_DECL TensorView gathered(const TensorView& x, int axis, const TensorView& indices,
                                const TensorOrScalar& active, OtherAxes others, Location where) {
  Definer definer("gather", where);
  const std::vector<Axis> old = definer.axesLike(x);
  needIndices(definer, indices);
  std::vector<Axis> root = definer.axesLike(indices);
  axis = definer.axis(axis, length(old), x);
  const auto explain = [&](Message& m) { m << "the indices " << indices << " do not fit " << x; };
  if (root.size() != old.size()) definer.refuse(explain, "give both the same number of axes");
  Operand table = definer.operand(x);
  for (int other = 0; other < length(root); ++other) {
    if (other == axis) continue;
    const Expr size = root[other].size();
    if (others == OtherAxes::Equal || size == old[other].size()) {
      root[other] = eitherOf(root[other], old[other]);
      continue;
    }
    definer.require(lessEqual(size, old[other].size()), explain,
                    "along the other axes, give no more indices than there are elements");
    root[other] = axisOfSize(size);
    table.axes[other] = {.index = indexAlong(root, other)};
  }
  return lookUp(definer, std::move(table), axis, indices, active, 0, root);
}

}  // namespace detail::index_views

SINTER_DECL TensorView flip(const TensorView& x, int axis, Location where) {
  detail::Definer definer("flip", where);
  const std::vector<detail::Expr> shape = definer.shape(x);
  axis = definer.axis(axis, detail::length(shape), x);
  return detail::index_views::strided(definer, x, axis, shape[axis] - 1, shape[axis], -1);
}

SINTER_DECL TensorView slice(const TensorView& x, int axis, const Scalar& start, const Scalar& stop,
                             std::int64_t step, Location where) {
  using namespace detail;
  Definer definer("slice", where);
  const std::vector<Expr> shape = definer.shape(x);
  axis = definer.axis(axis, length(shape), x);
  if (step == 0) definer.refuse("the step is 0", "give a positive or a negative step");
  constexpr std::int64_t longest = std::int64_t{1} << 60U;
  step = std::clamp(step, -longest, longest);
  const int low = step > 0 ? 0 : -1;
  const Expr first =
      index_views::clampedBound(definer.integer(start, "the start"), shape[axis], low);
  const Expr end = index_views::clampedBound(definer.integer(stop, "the stop"), shape[axis], low);
  const Expr count =
      detail::ceilDiv(maxOf(step > 0 ? end - first : first - end, 0), std::abs(step));
  return index_views::strided(definer, x, axis, first, count, step);
}

SINTER_DECL std::vector<TensorView> chunk(const TensorView& x, int count, int axis,
                                          Location where) {
  using namespace detail;
  Definer definer("chunk", where);
  const std::vector<Expr> shape = definer.shape(x);
  axis = definer.axis(axis, length(shape), x);
  if (count < 1) definer.refuse("the number of chunks is not positive", "ask for 1 or more");
  const Expr& size = shape[axis];
  const Expr each = detail::ceilDiv(size, count);
  std::vector<TensorView> chunks;
  for (int place = 0; place < count; ++place) {
    const Expr first = minOf(each * place, size);
    if (size.constant() && size != 0 && first == size) break;
    chunks.push_back(index_views::strided(definer, x, axis, first, minOf(each, size - first), 1));
  }
  return chunks;
}

SINTER_DECL TensorView pad(const TensorView& x, int axis, const Scalar& before, const Scalar& after,
                           const Scalar& value, Location where) {
  using namespace detail;
  Definer definer("pad", where);
  std::vector<Axis> root = definer.axesLike(x);
  axis = definer.axis(axis, length(root), x);
  const Operand fill{.scalar = definer.element(value, x.dtype()), .type = x.dtype()};
  const Expr left = definer.integer(before, "the padding");
  const Expr right = definer.integer(after, "the padding");
  const Expr size = root[axis].size();
  definer.require(
      lessEqual(0, left + size + right),
      [&](Message& m) {
        m << "padding axis " << axis << " of " << x << " by " << left << " and " << right
          << " leaves a negative size";
      },
      "remove no more elements than there are");
  root[axis] = axisOfSize(left + size + right);
  Operand inside = definer.operand(x);
  index_views::place(inside, root, axis, left, size);
  return definer.define({.kind = OpKind::View, .operands = {inside, fill}}, x.dtype(), root);
}

SINTER_DECL TensorView cat(const std::vector<TensorView>& pieces, int axis, Location where) {
  using namespace detail;
  Definer definer("cat", where);
  if (pieces.empty()) definer.refuse("there is nothing to join", "give at least one tensor");
  std::vector<Axis> root = definer.axesLike(pieces[0]);
  axis = definer.axis(axis, length(root), pieces[0]);
  DataType type = pieces[0].dtype();
  std::vector<Expr> sizes;
  std::vector<Expr> offsets = {0};
  for (const TensorView& piece : pieces) {
    const std::vector<Axis> axes = definer.axesLike(piece);
    const auto explain = [&](Message& m) {
      m << pieces[0] << " and " << piece << " cannot be joined along axis " << axis;
    };
    if (axes.size() != root.size()) definer.refuse(explain, "give both the same number of axes");
    for (int other = 0; other < length(root); ++other) {
      if (other == axis) continue;
      definer.require(Requirement::Kind::Equal, axes[other].size(), root[other].size(), explain,
                      "make their other sizes equal");
      root[other] = index_views::eitherOf(root[other], axes[other]);
    }
    sizes.push_back(axes[axis].size());
    offsets.push_back(abbreviated(offsets.back() + sizes.back()));
    type = promote(type, piece.dtype());
  }
  root[axis] = axisOfSize(offsets.back());
  Operation operation{.kind = OpKind::View, .axis = axis};
  for (int place = 0; place < length(pieces); ++place) {
    if (sizes[place] == 0 && root[axis].size() != 0) continue;
    Operand& piece = operation.operands.emplace_back(definer.operand(pieces[place]));
    piece.type = type;
    index_views::place(piece, root, axis, offsets[place], sizes[place]);
  }
  return definer.define(std::move(operation), type, root);
}

SINTER_DECL TensorView indexSelect(const TensorView& x, int axis, const TensorView& indices,
                                   Location where) {
  using namespace detail;
  Definer definer("indexSelect", where);
  std::vector<Axis> root = definer.axesLike(x);
  axis = definer.axis(axis, length(root), x);
  index_views::needIndices(definer, indices);
  const TensorView list = indices.rank() == 0 ? unsqueeze(indices, 0, where) : indices;
  const std::vector<Axis> picked = definer.axesLike(list);
  Operand table = definer.operand(x);
  for (int later = axis + 1; later < length(root); ++later)
    table.axes[later].root += length(picked) - 1;
  root.insert(root.erase(root.begin() + axis), picked.begin(), picked.end());
  return index_views::lookUp(definer, std::move(table), axis, list, true, axis, root);
}

SINTER_DECL TensorView gather(const TensorView& x, int axis, const TensorView& indices,
                              Location where) {
  return detail::index_views::gathered(x, axis, indices, true,
                                       detail::index_views::OtherAxes::NoLonger, where);
}

SINTER_DECL TensorView detail::gatherWhere(const TensorView& x, int axis, const TensorView& indices,
                                           const TensorView& active, Location where) {
  return index_views::gathered(x, axis, indices, active, index_views::OtherAxes::Equal, where);
}

SINTER_DECL TensorView indexCopy(const TensorView& x, int axis, const TensorView& indices,
                                 const TensorView& rows, Location where) {
  using namespace detail;
  Definer definer("indexCopy", where);
  std::vector<Expr> shape = definer.shape(x);
  axis = definer.axis(axis, length(shape), x);
  index_views::needIndices(definer, indices);
  definer.use(rows);
  if (indices.rank() > 1) {
    definer.refuse(
        [&](Message& m) { m << "the indices " << indices << " have more than one axis"; },
        "flatten them with reshape");
  }
  if (rows.dtype() != x.dtype()) {
    definer.refuse(
        [&](Message& m) {
          m << x << " is " << toString(x.dtype()) << ", but " << rows << " is "
            << toString(rows.dtype());
        },
        "cast the rows");
  }
  std::vector<Axis> root;
  root.reserve(shape.size());
  for (const Expr& size : shape) root.push_back(axisOfSize(size));
  const TensorView list = indices.rank() == 0 ? unsqueeze(indices, 0, where) : indices;
  shape[axis] = definer.shape(list)[0];
  definer.requireShape(rows, shape, x);
  Operand source = definer.operand(rows);
  source.axes[axis] = {.index = variable(SymbolKind::Data, 2, shape[axis], -1)};
  const Operand places{
      .tensor = Access::id(list), .axes = {{}}, .type = DataType::Int64, .isIndex = true};
  return definer.define(
      {.kind = OpKind::IndexCopy, .operands = {definer.operand(x), source, places}, .axis = axis},
      x.dtype(), root);
}

}  // namespace sinter
