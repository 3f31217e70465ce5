#pragma once

#include "sinter/lower/passes.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace vectorization {

/// Rewrites one Vectorize loop, whose body is one guarded copy or a choice among copies.
class Vectorizer {
 public:
  Vectorizer(Kernel& kernel, Facts& facts, const Statement& loop)
      : kernel_(kernel),
        facts_(facts),
        loop_(loop),
        lane_(loop.variable),
        lanes_(loop.extent->value) {}

  Statement rewrite(Statement statement) {
    const auto varying = [&](const Let& let) {
      return let.search || varies(let.source.element.index);
    };
    if (std::ranges::any_of(statement.lets, varying)) {
      return byElements(statement, "its indices differ from lane to lane");
    }
    const Statement original = statement;
    std::vector<Expr> whole;  // what the kernel must test before it moves a vector
    for (Expr* guard : {&statement.bounds, &statement.predicate}) {
      if (!holdForAllLanes(*guard, whole)) return byElements(original, dividesCause());
    }
    if (statement.kind == StatementKind::If) {
      const auto straddles = [&](const Branch& branch) { return varies(branch.condition); };
      if (std::ranges::any_of(statement.branches, straddles)) return rewriteStraddling(original);
      for (Branch& branch : statement.branches) branch.body[0] = rewrite(branch.body[0]);
    } else if (!makeVector(statement, whole)) {
      return byElements(original, cause_);
    }
    const Expr test = allOf(whole);
    if (test == 1) return statement;
    Statement elements = byElements(original, cause_.empty() ? dividesCause() : cause_);
    // The test stands outside the statement, and so cannot read its variables.
    if (test == 0 || (test.uses(SymbolKind::Data) && !original.lets.empty())) return elements;
    return withFallback(test, std::move(statement), std::move(elements));
  }

 private:
  bool varies(const Expr& expr) const { return dependsOn(expr, lane_->symbol); }

  std::string dividesCause() const {
    return concat("an extent that it runs along is not a multiple of ", lanes_);
  }

  std::optional<Expr> forAllLanes(const Expr& condition) const {
    if (!varies(condition)) return condition;
    if (condition.kind() != ExprKind::NonNegative) return std::nullopt;
    const auto least =
        lowerBound(condition.operand(0), [&](const Symbol& s) { return s == lane_->symbol; });
    return least ? std::optional(lessEqual(0, *least)) : std::nullopt;
  }

  /// Moves the conjuncts of `guard` that depend on the lane to `whole`.
  bool holdForAllLanes(Expr& guard, std::vector<Expr>& whole) const {
    std::vector<Expr> kept;
    for (const Expr& conjunct : conjuncts(guard)) {
      const std::optional<Expr> all = forAllLanes(conjunct);
      if (!all) return false;
      (varies(conjunct) ? whole : kept).push_back(*all);
    }
    guard = allOf(kept);
    return true;
  }

  /// A choice whose boundary may fall inside a vector: its first branch can still move whole ones.
  Statement rewriteStraddling(const Statement& choice) {
    Statement elements = byElements(
        choice, concat("the edge of a slice, pad or cat is not at a multiple of ", lanes_));
    if (!choice.lets.empty()) return elements;
    std::vector<Expr> whole;
    Expr first = allOf({choice.bounds, choice.predicate, choice.branches[0].condition});
    if (!holdForAllLanes(first, whole)) return elements;
    whole.push_back(first);
    if (allOf(whole) == 0) return elements;
    return withFallback(allOf(whole), rewrite(choice.branches[0].body[0]), std::move(elements));
  }

  /// `index`, for the vectors in which no remainder wraps around, which `whole` then tests.
  Expr withoutWraps(const Expr& index, std::vector<Expr>& whole) const {
    return Rewriter::ofVaryingNodes([&](const Expr& node) {
      if (node.kind() != ExprKind::Div && node.kind() != ExprKind::Mod) return node;
      const Expr first = node.operand(0) - lane_;
      const Expr& divisor = node.operand(1);
      if (varies(first) || varies(divisor)) return node;
      whole.push_back(lessEqual(floorMod(first, divisor) + lanes_, divisor));
      return node.kind() == ExprKind::Div ? floorDiv(first, divisor)
                                          : floorMod(first, divisor) + lane_;
    })(index);
  }

  bool makeContiguous(Element& access, std::vector<Expr>& whole) {
    if (!access.buffer || kernel_.buffers[access.buffer].memory == MemoryType::Local) return true;
    const Buffer& buffer = kernel_.buffers[access.buffer];
    const std::string name = buffer.name.empty() ? "its memory" : "`" + buffer.name + "`";
    if (varies(access.index - lane_)) {
      cause_ =
          concat("the elements of a vector are not adjacent in ", name,
                 ", whose innermost stride is not 1 or whose rows are not a multiple of ", lanes_);
      access.index = withoutWraps(access.index, whole);
      if (varies(access.index - lane_)) return false;
    }
    const Expr skew = floorMod(floorDiv(buffer.address, sizeOf(buffer.type)), lanes_);
    const Expr start = access.index - lane_;
    if (!facts_.alwaysMultiple(start + skew, lanes_)) {
      if (cause_.empty())
        cause_ = concat("the address, an offset or a stride of ", name, " is not a multiple of ",
                        lanes_ * sizeOf(buffer.type), " bytes");
      whole.push_back(equal(floorMod(start + skew, lanes_), 0));
    }
    return true;
  }

  bool makeVector(Statement& copy, std::vector<Expr>& whole) {
    if (!makeContiguous(copy.results[0], whole) ||
        !makeContiguous(copy.operands[0].element, whole)) {
      return false;
    }
    copy.kind = StatementKind::Vector;
    copy.variable = lane_;
    copy.extent = lanes_;
    forEachAccess(copy, [&](const Element& access, bool) {
      Buffer& buffer = kernel_.buffers[access.buffer];
      buffer.alignment =
          std::max(buffer.alignment, std::min(16, static_cast<int>(lanes_) * sizeOf(buffer.type)));
    });
    return true;
  }

  Statement byElements(const Statement& statement, const std::string& cause) const {
    if (loop_.vectorMode == VectorMode::Strict) {
      std::string names;
      forEachAccessWithin(statement, [&](const Element& access, bool) {
        const Buffer& buffer = kernel_.buffers[access.buffer];
        if (buffer.memory != MemoryType::Local && !buffer.name.empty() && names.empty()) {
          names = " of `" + buffer.name + "`";
        }
      });
      fail<ArgumentError>(
          {}, concat("the schedule moves ", lanes_, " elements", names, " at a time, but ", cause),
          "pass dense, aligned tensors of such sizes, vectorize by less, or call "
          "setVectorMode(VectorMode::Ragged) on the copy");
    }
    return loopOver(loop_.loop, lane_, lanes_, ParallelType::Unroll, {statement});
  }

  Kernel& kernel_;
  Facts& facts_;
  const Statement& loop_;
  Expr lane_;
  std::int64_t lanes_;
  std::string cause_;
};

SINTER_DECL bool leavesRegisters(const Kernel& kernel, const Statement& loop) {
  bool leaves = false;
  forEachAccessWithin(loop, [&](const Element& access, bool) {
    leaves = leaves || kernel.buffers[access.buffer].memory != MemoryType::Local;
  });
  return leaves;
}

SINTER_DECL bool isInnermost(const Statement& loop) {
  bool innermost = true;
  // A Vector statement was a loop a moment ago.
  forEachStatement(loop.body(), [&](const Statement& inner) {
    innermost =
        innermost && inner.kind != StatementKind::Loop && inner.kind != StatementKind::Vector;
  });
  return innermost;
}

}  // namespace vectorization

SINTER_DECL void vectorize(KernelPart& part, Kernel& kernel, Facts& facts) {
  using namespace vectorization;
  bool anyVector = false;
  forEachStatement(part.body, [&](const Statement& statement) {
    anyVector = anyVector || (statement.kind == StatementKind::Loop &&
                              statement.loopType == ParallelType::Vectorize);
  });
  if (!anyVector) return;
  forEachBlock(part.body, [&](Block& block) {
    for (Statement& loop : block) {
      const std::int64_t lanes = loop.extent.constant().value_or(0);
      if (loop.kind != StatementKind::Loop || lanes < 2 || lanes > 16 || (lanes & (lanes - 1)) != 0)
        continue;
      // The arithmetic between a vector's load and its store gains from the same facts.
      if (!isInnermost(loop)) continue;
      std::unordered_map<Expr, Expr> done;
      rewriteIndices(loop.body(), [&](const Expr& expr) {
        const auto [place, isNew] = done.try_emplace(expr);
        return isNew ? place->second = facts.linearize(expr, loop.variable) : place->second;
      });
      if (loop.loopType != ParallelType::Vectorize || !leavesRegisters(kernel, loop)) continue;
      Statement vector = Vectorizer(kernel, facts, loop).rewrite(loop.body()[0]);
      loop = std::move(vector);
    }
  });
}

}  // namespace sinter::detail
