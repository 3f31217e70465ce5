#pragma once

#include <bit>
#include <limits>
#include <unordered_set>

#include "sinter/dsl/attention_functions.hpp"
#include "sinter/dsl/factories.hpp"
#include "sinter/dsl/matmul.hpp"
#include "sinter/dsl/reductions.hpp"
#include "sinter/dsl/template_calls.hpp"
#include "sinter/dsl/views.hpp"
#include "sinter/ir/attention_call.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail {

SINTER_DECL bool isElementwise(const Graph& graph, TensorId tensor) {
  const TensorNode& node = graph[tensor];
  if (!node.definition || graph[node.definition].kind != OpKind::Pointwise ||
      node.root != node.logical) {
    return false;
  }
  for (const Operand& operand : graph[node.definition].operands) {
    if (!operand.tensor) continue;
    const std::vector<AxisId> axes = graph.visibleAxes(operand.tensor);
    if (axes.size() != node.root.size()) return false;
    for (int axis = 0; axis < length(axes); ++axis) {
      // An axis is left unpaired where its dynamic extent is required to be 1.
      const AxisSource& source = operand.axes[axis];
      if (!graph[axes[axis]].isBroadcast() && source.isPaired() && source.root != axis)
        return false;
    }
  }
  return true;
}

SINTER_DECL std::vector<TensorView> defineAttentionCall(
    Definer& definer, std::string_view family, std::vector<Operand> operands,
    const std::vector<DataType>& types, const std::vector<std::vector<Expr>>& shapes) {
  Operation operation{.kind = OpKind::Template, .operands = std::move(operands)};
  for (Operand& operand : operation.operands) std::ranges::fill(operand.axes, AxisSource{});
  std::vector<TensorView> results;
  for (int place = 0; place < length(types); ++place) {
    std::vector<Axis> root;
    for (const Expr& size : shapes[place]) root.push_back(axisOfSize(size));
    operation.results.push_back(definer.addTensor(types[place], root));
    definer.graph()[operation.results.back()].memory = MemoryType::Global;
    results.push_back(definer.handle(operation.results.back()));
  }
  operation.call = std::make_shared<const TemplateCall>(
      TemplateCall{.family = std::string(family), .where = definer.where()});
  definer.addOperation(std::move(operation));
  return results;
}

namespace attending {

namespace call = attention_call;
inline constexpr double hidden = -std::numeric_limits<double>::infinity();

SINTER_DECL bool isPositiveLiteral(const Expr& value) {
  const Expr real = realOperation(ExprKind::RealMul, {value, realConstant(1)});
  return real.kind() == ExprKind::RealConstant && std::bit_cast<double>(real->value) > 1e-30;
}

/// Defines one attention, or its gradients: by templates, or else from matmuls and a softmax.
class Attention {
 public:
  Attention(std::string_view name, const TensorView& q, const TensorView& k, const TensorView& v,
            const AttentionOptions& options, Location where)
      : definer_(name, where), q_(q), k_(k), v_(v), options_(options), where_(where) {
    checkInputs();
    const std::vector<Expr> shape = definer_.shape(q);
    sizes_ = {shape[0], shape[1], shape[2], definer_.shape(k)[2]};
    scale_ = definer_.use(options.scale.value_or(rsqrt(q.size(3), where)));
    firstOwn_ = {definer_.graph().tensors.size()};
    const auto along = [&](int axis) { return hookIndex(definer_, sizes_, axis); };
    position_ = {along(0), along(1), along(2), along(3)};
  }

  AttentionResult forward() {
    if (!isFused()) return plainForward();
    const std::vector<TensorView> results =
        defineAttentionCall(definer_, call::forward, operands(false),
                            {q_.dtype(), DataType::Float32}, {outputShape(), rowShape()});
    return {results[0], results[1]};
  }

  AttentionGradients backward(const TensorView& gradient, const AttentionResult& result) {
    for (const TensorView& tensor : {gradient, result.output}) {
      definer_.requireShape(tensor, outputShape(), q_);
      needType(tensor, q_.dtype());
    }
    definer_.requireShape(result.logSumExp, rowShape(), q_);
    needType(result.logSumExp, computeType(q_.dtype()));
    const int draws = definer_.graph().randomOperations;
    AttentionGradients gradients =
        isFused() ? fusedBackward(gradient, result) : plainBackward(gradient, result);
    if (definer_.graph().randomOperations != draws) {
      definer_.refuse("a function draws random numbers, which would not be the forward pass's",
                      "draw them outside the function, and let both passes read that tensor");
    }
    return gradients;
  }

 private:
  void needType(const TensorView& tensor, DataType type) const {
    if (tensor.dtype() == type) return;
    definer_.refuse(
        [&](Message& m) {
          m << tensor << " is " << toString(tensor.dtype()) << ", but must be " << toString(type)
            << " to go with " << q_;
        },
        "cast it");
  }

  void checkInputs() {
    for (const TensorView& tensor : {q_, k_, v_}) {
      definer_.needFloating(tensor);
      if (tensor.rank() != 4) {
        definer_.refuse([&](Message& m) { m << tensor << " does not have four axes"; },
                        "give it the sizes [batch, heads, length, depth]");
      }
      needType(tensor, q_.dtype());
    }
    if (sizeOf(q_.dtype()) == 1) {
      definer_.refuse(concat("it is not defined for ", toString(q_.dtype())),
                      "cast the inputs to Float16 or BFloat16");
    }
    const std::vector<Expr> q = definer_.shape(q_);
    const std::vector<Expr> k = definer_.shape(k_);
    definer_.requireShape(k_, {q[0], k[1], k[2], q[3]}, q_);
    definer_.requireShape(v_, {q[0], k[1], k[2], definer_.shape(v_)[3]}, k_);
    definer_.require(
        equal(groupSize() * k[1], q[1]),
        [&](Message& m) { m << "the heads of " << q_ << " are no multiple of those of " << k_; },
        "give each key head the same number of query heads");
    for (const TensorView& tensor : {q_, v_}) {
      definer_.require(
          less(0, definer_.shape(tensor)[3]), [&](Message& m) { m << tensor << " has no depth"; },
          "give a depth of 1 or more");
    }
  }

  bool isFused() const {
    const auto fits = [](const TensorView& tensor) {
      return Access::expr(tensor.size(3)).constant().value_or(0) <= call::maxDepth;
    };
    return isNarrowFloat(q_.dtype()) && fits(q_) && fits(v_);
  }

  Expr groupSize() const {
    const Expr heads = Access::expr(q_.size(1));
    const Expr keyHeads = Access::expr(k_.size(1));
    return heads == keyHeads ? Expr(1) : floorDiv(heads, maxOf(keyHeads, 1));
  }
  std::vector<Expr> rowShape() const { return {sizes_[0], sizes_[1], sizes_[2]}; }
  std::vector<Expr> outputShape() const {
    return {sizes_[0], sizes_[1], sizes_[2], Access::expr(v_.size(3))};
  }
  std::vector<Scalar> scalars(const std::vector<Expr>& sizes) const {
    std::vector<Scalar> handles;
    for (const Expr& size : sizes) handles.push_back(definer_.handle(size));
    return handles;
  }

  /// What the user's `function` returned, with the sizes of the scores.
  TensorView fitted(const TensorView& result, std::string_view function) {
    if (result.sameAs({})) {
      definer_.refuse(concat("the ", function, " function returned a null TensorView"),
                      "return a tensor");
    }
    const std::vector<Expr> shape = definer_.shape(result);
    const auto explain = [&](Message& m) {
      m << "the " << function << " function's result " << result
        << " does not broadcast to the scores " << sizes_;
    };
    constexpr std::string_view fix = "give it axes among [batch, heads, queries, keys]";
    if (length(shape) > 4) definer_.refuse(explain, fix);
    for (int fromEnd = 1; fromEnd <= length(shape); ++fromEnd) {
      definer_.require(Requirement::Kind::BroadcastsTo, shape[length(shape) - fromEnd],
                       sizes_[4 - fromEnd], explain, fix);
    }
    return expand(result, scalars(sizes_), where_);
  }

  std::optional<TensorView> mask() {
    std::optional<TensorView> visible;
    if (options_.mask) {
      visible = fitted(options_.mask(position_), "mask");
      if (visible->dtype() != DataType::Bool) {
        definer_.refuse(concat("the mask function's result is ", toString(visible->dtype())),
                        "return Bool; to add to the scores, use the score function");
      }
    }
    if (!options_.causal) return visible;
    const TensorView earlier =
        position_.key <= position_.query + definer_.handle(sizes_[3] - sizes_[2]);
    return visible ? *visible & earlier : fitted(earlier, "mask");
  }

  /// Refuses a score function in which one score affects another.
  void checkElementwise(const TensorView& modified, const TensorView& scores) const {
    const Graph& graph = definer_.graph();
    std::unordered_set<TensorId> dependent = {Access::id(scores)};
    const auto depends = [&](TensorId tensor) { return dependent.contains(tensor); };
    for (const TensorId tensor : graph.ancestry({Access::id(modified)})) {
      if (!std::ranges::any_of(graph.producers(tensor), depends)) continue;
      dependent.insert(tensor);
      const Operation& operation = graph[graph[tensor].definition];
      const bool looksUp = operation.kind == OpKind::View && operation.operands.back().isIndex &&
                           !depends(operation.operands[0].tensor);
      if (looksUp || isElementwise(graph, tensor)) continue;
      definer_.refuse(concat("the score function applies `", operation.name,
                             "` to the scores, and may apply only elementwise operations"),
                      "for anything else, write the attention with matmul and softmax");
    }
  }

  TensorView modified(const TensorView& scores) {
    if (!options_.score) return scores;
    const TensorView result = fitted(options_.score(scores, position_), "score");
    checkElementwise(result, scores);
    return result.dtype() == scores.dtype() ? result : cast(result, scores.dtype(), where_);
  }

  TensorView slopeOf(const TensorView& modified, const TensorView& scores) {
    const std::optional<TensorView> slope = derivative(modified, scores);
    return fitted(slope ? *slope : fullLike(scores, 0, where_), "score");
  }

  // The fused form.

  /// Marks what this operation has added on the way to `results`, but for the inputs of kernels.
  void keepInHooks(const std::vector<TensorId>& results) {
    Graph& graph = definer_.graph();
    std::vector<TensorId> order = graph.ancestry(results);
    std::unordered_set<TensorId> stored;
    for (auto tensor = order.rbegin(); tensor != order.rend(); ++tensor) {
      if (*tensor < firstOwn_ || graph.isInput(*tensor)) continue;
      const Operation& operation = graph[graph[*tensor].definition];
      if (operation.call && operation.call->family == call::blockBounds) continue;
      if (!stored.contains(*tensor) &&
          (operation.kind == OpKind::Pointwise || operation.kind == OpKind::View)) {
        graph[*tensor].inHook = true;
      } else {
        for (const TensorId producer : graph.producers(*tensor)) stored.insert(producer);
      }
    }
    std::erase_if(order, [&](TensorId tensor) { return !graph[tensor].inHook; });
    foldHooks(definer_, order);
  }

  /// Stands for the scaled scores in a score function.
  TensorView placeholder(const std::vector<Operand>& inputs) {
    const TensorView scores =
        defineAttentionCall(definer_, call::scores, inputs, {DataType::Float32}, {sizes_})[0];
    return hookArgument(definer_, 0, DataType::Float32, sizes_, &scores);
  }

  /// Those up to Blocks, or to Slope.
  std::vector<Operand> operands(bool withSlope) {
    for (const TensorView& tensor : {q_, k_, v_}) refuseForeignValues(definer_, tensor);
    std::vector<Operand> all = {definer_.operand(q_),
                                definer_.operand(k_),
                                definer_.operand(v_),
                                {.scalar = scale_, .type = DataType::Float32}};
    std::vector<std::optional<TensorView>> hooks(withSlope ? 4 : 3);
    // Without a score function, kernels take the maximum before they scale.
    if (options_.score || (options_.scale && !isPositiveLiteral(scale_))) {
      const TensorView scores = placeholder(all);
      hooks[0] = modified(scores);
      refuseForeignValues(definer_, *hooks[0], {scores});
      if (withSlope) hooks[3] = slopeOf(*hooks[0], scores);
    }
    hooks[1] = mask();
    if (hooks[1]) {
      refuseForeignValues(definer_, *hooks[1]);
      hooks[2] = classifyBlocks(*hooks[1], position_, sizes_, where_);
    }
    std::vector<TensorId> results;
    for (const std::optional<TensorView>& hook : hooks) {
      all.push_back(hook ? definer_.operand(*hook) : Operand{});
      if (hook) results.push_back(Access::id(*hook));
    }
    keepInHooks(results);
    return all;
  }

  AttentionGradients fusedBackward(const TensorView& gradient, const AttentionResult& result) {
    std::vector<Operand> all = operands(true);
    for (const TensorView& tensor : {gradient, result.logSumExp, result.output}) {
      refuseForeignValues(definer_, tensor);
      all.push_back(definer_.operand(tensor));
    }
    const DataType type = q_.dtype();
    const std::vector<TensorView> first =
        defineAttentionCall(definer_, call::queryGradient, all, {type, DataType::Float32},
                            {definer_.shape(q_), rowShape()});
    all[call::Output] = {};
    all.push_back(definer_.operand(first[1]));
    const std::vector<TensorView> rest = defineAttentionCall(
        definer_, call::keyGradients, all, {type, type}, {definer_.shape(k_), definer_.shape(v_)});
    return {first[0], rest[0], rest[1]};
  }

  // The plain form. The query heads of one key head are stacked as rows.

  TensorView stacked(const TensorView& x) const {
    const Expr rows = groupSize() * sizes_[2];
    return reshape(widened(x, where_), {k_.size(0), k_.size(1), definer_.handle(rows), x.size(3)},
                   where_);
  }
  TensorView unstacked(const TensorView& x) const {
    return reshape(x, scalars({sizes_[0], sizes_[1], sizes_[2], Access::expr(x.size(3))}), where_);
  }
  /// The product of each row of `a`, which is like the queries, with each of `b`.
  TensorView rowProducts(const TensorView& a, const TensorView& b) const {
    return unstacked(matmul(stacked(a), transpose(widened(b, where_), 2, 3, where_), {}, where_));
  }
  TensorView weightedRows(const TensorView& weights, const TensorView& b) const {
    return unstacked(matmul(stacked(weights), widened(b, where_), {}, where_));
  }
  TensorView narrow(const TensorView& x) const {
    return x.dtype() == q_.dtype() ? x : cast(x, q_.dtype(), where_);
  }
  TensorView plainScores() const {
    return mul(rowProducts(q_, k_), definer_.handle(scale_), where_);
  }

  AttentionResult plainForward() {
    TensorView scores = modified(plainScores());
    if (const std::optional<TensorView> visible = mask()) scores = where(*visible, scores, hidden);
    const TensorView top = maxOrLowest(scores, {3}, true, where_);
    const TensorView powers = exp(scores - where(top == hidden, 0, top));
    const TensorView total = sum(powers, {3}, true);
    const TensorView weights = powers * where(total == 0, 0, reciprocal(total));
    return {narrow(weightedRows(weights, v_)), squeeze(top + log(total), 3)};
  }

  AttentionGradients plainBackward(const TensorView& gradient, const AttentionResult& result) {
    const TensorView& logSumExp = result.logSumExp;
    const TensorView overlap = sum(
        mul(widened(gradient, where_), widened(result.output, where_), where_), {3}, false, where_);
    const TensorView raw = plainScores();
    const TensorView scores = modified(raw);
    const TensorView shift = unsqueeze(where(logSumExp == hidden, -hidden, logSumExp), 3);
    TensorView weights = exp(scores - shift);
    TensorView change = weights * (rowProducts(gradient, v_) - unsqueeze(overlap, 3)) *
                        slopeOf(scores, raw) * definer_.handle(scale_);
    if (const std::optional<TensorView> visible = mask()) {
      weights = where(*visible, weights, 0);
      change = where(*visible, change, 0);
    }
    const auto byKey = [&](const TensorView& a, const TensorView& b) {
      return narrow(matmul(transpose(stacked(a), 2, 3), stacked(b), {}, where_));
    };
    return {narrow(weightedRows(change, k_)), byKey(change, q_), byKey(weights, gradient)};
  }

  Definer definer_;
  TensorView q_, k_, v_;
  const AttentionOptions& options_;
  Location where_;
  std::vector<Expr> sizes_;  // of the scores
  Expr scale_;
  TensorId firstOwn_;
  ScorePosition position_;
};

}  // namespace attending
}  // namespace detail

SINTER_DECL AttentionResult attentionWithLogSumExp(const TensorView& q, const TensorView& k,
                                                   const TensorView& v,
                                                   const AttentionOptions& options,
                                                   Location where) {
  return detail::attending::Attention("attention", q, k, v, options, where).forward();
}

SINTER_DECL TensorView attention(const TensorView& q, const TensorView& k, const TensorView& v,
                                 const AttentionOptions& options, Location where) {
  return attentionWithLogSumExp(q, k, v, options, where).output;
}

SINTER_DECL AttentionGradients attentionBackward(const TensorView& gradient, const TensorView& q,
                                                 const TensorView& k, const TensorView& v,
                                                 const AttentionResult& result,
                                                 const AttentionOptions& options, Location where) {
  return detail::attending::Attention("attentionBackward", q, k, v, options, where)
      .backward(gradient, result);
}

}  // namespace sinter
