// A reshape merges, then splits, the smallest groups of axes that hold the same elements:
//
//     [a, 6, 4, 1] -> [a, 3, 8]      a is untouched, 1 is dropped, and 6 x 4 becomes 3 x 8
#pragma once

#include <numeric>
#include <span>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/views.hpp"

namespace sinter {
namespace detail::reshaping {

/// Places in the old shape and in the new one.
struct Group {
  std::vector<int> from, to;
};

SINTER_DECL Expr countOf(const std::vector<Expr>& sizes, std::span<const int> places) {
  std::vector<Expr> factors;
  for (const int place : places) factors.push_back(sizes[place]);
  return productOf(factors);
}

SINTER_DECL std::vector<int> placesOtherThanOne(const std::vector<Expr>& sizes) {
  std::vector<int> places;
  for (int place = 0; place < length(sizes); ++place) {
    if (sizes[place] != 1) places.push_back(place);
  }
  return places;
}

/// A product of sizes, taken apart so that factors can cancel.
struct Factors {
  std::int64_t constant = 1;
  std::vector<Expr> symbolic = {};

  explicit Factors(const std::vector<Expr>& sizes) {
    for (Expr size : sizes) {
      if (size.kind() == ExprKind::Sum && size->value == 0 && size->operands.size() == 1) {
        constant *= size->coefficients[0];
        size = Expr(size.operand(0));
      }
      if (size.constant()) {
        constant *= size->value;
      } else if (size.kind() == ExprKind::Product) {
        symbolic.insert(symbolic.end(), size->operands.begin(), size->operands.end());
      } else {
        symbolic.push_back(size);
      }
    }
  }
};

class Reshaper {
 public:
  Reshaper(const TensorView& x, const std::vector<Scalar>& sizes, Location where)
      : definer_("reshape", where), x_(x), from_(definer_.shape(x)) {
    for (const Scalar& size : sizes) {
      asked_.push_back(Access::expr(size) == -1 ? Expr(-1) : definer_.extent(size));
    }
    checkShapeLimits("reshape", asked_, where);
    to_ = asked_;
    if (const int open = indexOf(asked_, Expr(-1)); open >= 0) to_[open] = infer(open);
  }

  TensorView define() {
    if (from_ == to_) {
      return definer_.define({.operands = {definer_.operand(x_)}}, x_.dtype(),
                             definer_.axesLike(x_));
    }
    if (contains(from_, Expr(0)) || contains(to_, Expr(0))) return defineEmpty();
    const std::vector<Group> groups = findGroups();
    for (const Group& group : groups)
      requireEqual(countOf(from_, group.from), countOf(to_, group.to));
    return defineFrom(groups);
  }

 private:
  Definer::Explanation explanation() const {
    return [this](Message& m) { m << x_ << " cannot take the shape " << asked_; };
  }

  void requireEqual(const Expr& a, const Expr& b) {
    constexpr std::string_view fix = "give sizes whose product is its number of elements";
    const auto isPlain = [](const Expr& size) { return size.kind() <= ExprKind::Symbol; };
    if (isPlain(a) && isPlain(b)) {
      definer_.require(Requirement::Kind::Equal, a, b, explanation(), fix);
    } else {
      definer_.require(equal(a, b), explanation(), fix);
    }
  }

  Expr infer(int open) {
    std::vector<Expr> others = asked_;
    others.erase(others.begin() + open);
    if (contains(others, Expr(-1))) definer_.refuse(explanation(), "give -1 for at most one size");
    constexpr std::string_view fix = "beside a size of 0, give a number in place of -1";
    Factors whole(from_);
    Factors part(others);
    if (part.constant == 0) definer_.refuse(explanation(), fix);
    std::erase_if(part.symbolic, [&](const Expr& factor) {
      const int place = indexOf(whole.symbolic, factor);
      if (place >= 0) whole.symbolic.erase(whole.symbolic.begin() + place);
      return place >= 0;
    });
    const std::int64_t shared = std::gcd(whole.constant, part.constant);
    const Expr divisor = productOf(part.symbolic) * (part.constant / shared);
    definer_.require(less(0, divisor), explanation(), fix);
    return floorDiv(productOf(whole.symbolic) * (whole.constant / shared), divisor);
  }

  /// Removes the shortest runs that are known to hold as many elements from one end of `rest`.
  std::optional<Group> takeGroup(Group& rest, bool fromBack) const {
    const auto run = [&](const std::vector<int>& places, int count) {
      return fromBack ? std::span(places).last(count) : std::span(places).first(count);
    };
    for (int old = 1; old <= length(rest.from); ++old) {
      const auto from = run(rest.from, old);
      const Expr count = countOf(from_, from);
      for (int made = 1; made <= length(rest.to); ++made) {
        const auto to = run(rest.to, made);
        if (countOf(to_, to) != count) continue;
        Group group{{from.begin(), from.end()}, {to.begin(), to.end()}};
        std::erase_if(rest.from, [&](int place) { return contains(group.from, place); });
        std::erase_if(rest.to, [&](int place) { return contains(group.to, place); });
        return group;
      }
    }
    return std::nullopt;
  }

  std::vector<Group> findGroups() const {
    Group rest{placesOtherThanOne(from_), placesOtherThanOne(to_)};
    std::vector<Group> groups;
    while (auto group = takeGroup(rest, false)) groups.push_back(std::move(*group));
    const int middle = length(groups);
    while (auto group = takeGroup(rest, true))
      groups.insert(groups.begin() + middle, std::move(*group));
    groups.insert(groups.begin() + middle, std::move(rest));
    return groups;
  }

  TensorView defineEmpty() {
    requireEqual(productOf(from_), productOf(to_));
    std::vector<Axis> root;
    root.reserve(to_.size());
    for (const Expr& size : to_) root.push_back(axisOfSize(size));
    return definer_.define({.operands = {{.scalar = 0, .type = x_.dtype()}}}, x_.dtype(), root);
  }

  TensorView defineFrom(std::vector<Group> groups) {
    // The axes of a group with an empty side are all 1.
    std::erase_if(groups,
                  [](const Group& group) { return group.from.empty() || group.to.empty(); });
    const std::vector<Axis> old = definer_.axesLike(x_);
    Operand operand{
        .tensor = Access::id(x_), .axes = std::vector<AxisSource>(old.size()), .type = x_.dtype()};
    std::vector<Axis> root;
    std::vector<int> firstRoot;  // for each new axis that is not split off another
    for (int place = 0; place < length(to_); ++place) {
      firstRoot.push_back(length(root));
      const auto group =
          std::ranges::find_if(groups, [&](const Group& g) { return contains(g.to, place); });
      if (group == groups.end()) {
        root.push_back(axisOfSize(1));
      } else if (group->to[0] == place) {
        const bool untouched = group->from.size() == 1 && group->to.size() == 1;
        for (const int source : group->from) {
          operand.axes[source].root = length(root);
          const Expr& size = untouched ? to_[place] : from_[source];
          root.push_back(untouched && old[source].isBroadcast() ? broadcastOfSize(size)
                                                                : axisOfSize(size));
        }
      }
    }
    const TensorId result = definer_.addTensor(x_.dtype(), {});
    Graph& graph = definer_.graph();
    for (const Axis& axis : root) graph[result].root.push_back(graph.axes.add(axis));
    std::vector<AxisId> logical(to_.size());
    for (int place = 0; place < length(to_); ++place) {
      if (firstRoot[place] < length(root)) logical[place] = graph[result].root[firstRoot[place]];
    }
    for (const Group& group : groups) {
      regroup(std::span(graph[result].root).subspan(firstRoot[group.to[0]], group.from.size()),
              group.to, logical);
    }
    graph[result].logical = graph[result].loop = logical;
    definer_.addOperation({.operands = {operand}, .results = {result}});
    return definer_.handle(result);
  }

  /// Derives the members `places` of `logical` from `roots`.
  void regroup(std::span<const AxisId> roots, std::span<const int> places,
               std::vector<AxisId>& logical) {
    Graph& graph = definer_.graph();
    AxisId rest = roots[0];
    for (const AxisId inner : roots.subspan(1)) rest = graph.merge(rest, inner);
    for (int last = length(places) - 1; last > 0; --last) {
      std::tie(rest, logical[places[last]]) =
          graph.split(rest, to_[places[last]], SplitSide::Inner);
      graph[rest].extent = countOf(to_, places.first(last));
    }
    if (graph[rest].definition) graph[rest].extent = to_[places[0]];
    logical[places[0]] = rest;
  }

  Definer definer_;
  TensorView x_;
  std::vector<Expr> from_, asked_, to_;
};

}  // namespace detail::reshaping

SINTER_DECL TensorView reshape(const TensorView& x, const std::vector<Scalar>& sizes,
                               Location where) {
  return detail::reshaping::Reshaper(x, sizes, where).define();
}

}  // namespace sinter
