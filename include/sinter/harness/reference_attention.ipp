#pragma once

#include <algorithm>
#include <span>

#include "sinter/harness/reference_templates.hpp"
#include "sinter/ir/attention_call.hpp"

namespace sinter::detail::reference {
namespace attention {

namespace call = attention_call;

/// A value in Float64, and how far from it a kernel's may lie.
struct Ball {
  double value = 0, radius = 0;

  double magnitude() const { return std::fabs(value) + radius; }
};

inline constexpr double floatEpsilon = 0x1p-23;

SINTER_DECL Ball ballOf(const Estimate& x) {
  return {x.value, isExact(x) ? 0 : std::fmax(x.high - x.value, x.value - x.low)};
}

SINTER_DECL Estimate estimateOf(const Ball& x) {
  if (x.radius == 0) return exactly(x.value);
  if (!(x.magnitude() < std::numeric_limits<float>::max())) return undetermined(x.value);
  return {x.value, x.value - x.radius, x.value + x.radius};
}

SINTER_DECL Ball times(const Ball& a, const Ball& b) {
  return {a.value * b.value, a.magnitude() * b.radius + std::fabs(b.value) * a.radius +
                                 floatEpsilon * a.magnitude() * b.magnitude()};
}

/// exp(score - shift), as a kernel that works in powers of two may find it.
SINTER_DECL Ball power(const Ball& score, const Ball& shift) {
  if (score.value == -infinity && score.radius == 0) return {};
  const double slack =
      score.radius + shift.radius + 2 * floatEpsilon * (4 + score.magnitude() + shift.magnitude());
  const double value = std::exp(score.value - shift.value);
  return {value, std::exp(score.value - shift.value + slack) - value + 0x1p-126};
}

/// `x` as an operand of a tensor core.
SINTER_DECL Ball narrowed(const Ball& x, const Precision& type) {
  if (x.magnitude() > type.greatest) return {x.value, infinity};
  return {x.value, x.radius + type.epsilon / 2 * x.magnitude() + type.least};
}

/// A sum of products in Float32. Tensor cores truncate, so its errors need not cancel.
class Total {
 public:
  void add(const Ball& a, const Ball& b) {
    const Ball term = times(a, b);
    sum_.value += term.value;
    sum_.radius += term.radius;
    magnitude_ += term.magnitude();
    ++count_;
  }
  Ball ball() const {
    return {sum_.value, sum_.radius + (4 + count_ / 8) * floatEpsilon * magnitude_};
  }

 private:
  Ball sum_;
  double magnitude_ = 0, count_ = 0;
};

class Evaluator {
 public:
  Evaluator(std::span<const Expected* const> operands, std::span<Expected> results)
      : operands_(operands),
        results_(results),
        precision_(operands[call::Query]->dtype),
        scale_{operands[call::Scale]->reals[0].value,
               floatEpsilon * std::fabs(operands[call::Scale]->reals[0].value)},
        queries_(size(call::Query, 2)),
        keys_(size(call::Key, 2)),
        depth_(size(call::Query, 3)),
        valueDepth_(size(call::Value, 3)),
        rows_(size(call::Query, 0) * size(call::Query, 1) * queries_) {}

  void scores() {
    for (std::size_t row = 0; row < rows_; ++row) {
      for (std::size_t key = 0; key < keys_; ++key) put(0, row * keys_ + key, scaled(row, key));
    }
  }

  void forward() {
    for (std::size_t row = 0; row < rows_; ++row) attend(row);
  }

  /// Those of the queries, with the overlaps, or else of the keys and values.
  void gradients(bool ofQueries) {
    std::vector<Total> first(results_[0].size());
    std::vector<Total> values(ofQueries ? 0 : results_[1].size());
    for (std::size_t row = 0; row < rows_; ++row) {
      const Ball overlap =
          ofQueries ? dot(call::Gradient, row, call::Output, row) : at(call::Overlap, row);
      if (ofQueries) put(1, row, overlap);
      for (std::size_t key = 0; key < keys_; ++key) {
        const auto [weight, change] = weightAndChange(row, key, overlap);
        const std::size_t source = keyRow(row, key);
        for (std::size_t d = 0; d < depth_; ++d) {
          first[(ofQueries ? row : source) * depth_ + d].add(
              change,
              ofQueries ? at(call::Key, source * depth_ + d) : at(call::Query, row * depth_ + d));
        }
        for (std::size_t d = 0; !ofQueries && d < valueDepth_; ++d) {
          values[source * valueDepth_ + d].add(weight, at(call::Gradient, row * valueDepth_ + d));
        }
      }
    }
    for (std::size_t k = 0; k < first.size(); ++k) put(0, k, times(first[k].ball(), scale_));
    for (std::size_t k = 0; k < values.size(); ++k) put(1, k, values[k].ball());
  }

 private:
  std::size_t size(int operand, int axis) const { return operands_[operand]->sizes[axis]; }
  bool has(int operand) const { return operands_[operand]->sizes.size() > 0; }
  Ball at(int operand, std::size_t element) const {
    return ballOf(operands_[operand]->reals[element]);
  }
  void put(int result, std::size_t element, const Ball& x) {
    results_[result].reals[element] = Precision(results_[result].dtype).settled(estimateOf(x));
  }

  /// The row of the keys and values that the queries' `row` meets as its `key`.
  std::size_t keyRow(std::size_t row, std::size_t key) const {
    return row / queries_ / (size(call::Query, 1) / size(call::Key, 1)) * keys_ + key;
  }

  Ball dot(int a, std::size_t rowOfA, int b, std::size_t rowOfB) const {
    const std::size_t depth = size(a, 3);
    Total total;
    for (std::size_t d = 0; d < depth; ++d) {
      total.add(at(a, rowOfA * depth + d), at(b, rowOfB * depth + d));
    }
    return total.ball();
  }

  Ball scaled(std::size_t row, std::size_t key) const {
    return times(dot(call::Query, row, call::Key, keyRow(row, key)), scale_);
  }

  /// Exactly -infinity where the key is hidden.
  Ball score(std::size_t row, std::size_t key) const {
    const std::size_t element = row * keys_ + key;
    if (has(call::Mask)) {
      if (operands_[call::Mask]->unknown[element] != 0) return {0, infinity};
      if (operands_[call::Mask]->integers[element] == 0) return {-infinity, 0};
    }
    return has(call::Score) ? at(call::Score, element) : scaled(row, key);
  }

  void attend(std::size_t row) {
    std::vector<Ball> weights(keys_);
    Ball top = {-infinity, 0};
    for (std::size_t key = 0; key < keys_; ++key) {
      weights[key] = score(row, key);
      top.value = std::fmax(top.value, weights[key].value);
    }
    Total sum;
    for (Ball& weight : weights) sum.add(weight = power(weight, top), {1, 0});
    const Ball total = sum.ball();
    const bool blind = total.value == 0 && total.radius == 0;
    const double doubt =
        total.radius < total.value / 2 ? total.radius / (total.value - total.radius) : infinity;
    const double logSum = top.value + std::log(total.value);
    put(1, row, {logSum, blind ? 0 : doubt + 4 * floatEpsilon * (4 + std::fabs(logSum))});
    for (std::size_t d = 0; d < valueDepth_; ++d) {
      Total mixed;
      for (std::size_t key = 0; key < keys_; ++key) {
        mixed.add(blind ? Ball() : narrowed(weights[key], precision_),
                  at(call::Value, keyRow(row, key) * valueDepth_ + d));
      }
      const Ball share = {1 / total.value, (doubt + 4 * floatEpsilon) / total.value};
      put(0, row * valueDepth_ + d, blind ? mixed.ball() : times(mixed.ball(), share));
    }
  }

  /// A score's weight, and the gradient of its scaled score.
  std::pair<Ball, Ball> weightAndChange(std::size_t row, std::size_t key,
                                        const Ball& overlap) const {
    const Ball logSum = at(call::LogSumExp, row);
    const std::size_t element = row * keys_ + key;
    if (has(call::Mask) && operands_[call::Mask]->unknown[element] == 0 &&
        operands_[call::Mask]->integers[element] == 0) {
      return {};
    }
    const Ball weight = logSum.value == -infinity ? Ball() : power(score(row, key), logSum);
    const Ball product = dot(call::Gradient, row, call::Value, keyRow(row, key));
    Ball change = times(weight, {product.value - overlap.value, product.radius + overlap.radius});
    if (has(call::Slope)) change = times(change, at(call::Slope, element));
    return {narrowed(weight, precision_), narrowed(change, precision_)};
  }

  std::span<const Expected* const> operands_;
  std::span<Expected> results_;
  Precision precision_;
  Ball scale_;
  std::size_t queries_, keys_, depth_, valueDepth_, rows_;
};

SINTER_DECL void blockBounds(const Expected& x, Expected& least, Expected& greatest) {
  std::ranges::fill(least.integers, info(x.dtype).highest);
  std::ranges::fill(greatest.integers, info(x.dtype).lowest);
  const std::size_t rows = x.sizes[2];
  const std::size_t columns = x.sizes[3];
  for (std::size_t element = 0; element < x.size(); ++element) {
    const std::size_t row = element / columns;
    const std::size_t block =
        (row / rows * least.sizes[2] + row % rows / call::blockLength) * least.sizes[3] +
        element % columns / call::blockLength;
    least.integers[block] = std::min(least.integers[block], x.integers[element]);
    greatest.integers[block] = std::max(greatest.integers[block], x.integers[element]);
  }
}

}  // namespace attention

SINTER_DECL void attend(TemplateValues& values) {
  const std::string& family = values.call.family;
  if (family == attention_call::blockBounds) {
    return attention::blockBounds(*values.operands[0], values.results[0], values.results[1]);
  }
  attention::Evaluator evaluator(values.operands, values.results);
  if (family == attention_call::scores) return evaluator.scores();
  if (family == attention_call::forward) return evaluator.forward();
  evaluator.gradients(family == attention_call::queryGradient);
}

}  // namespace sinter::detail::reference
