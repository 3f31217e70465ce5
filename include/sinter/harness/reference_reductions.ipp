#pragma once

#include <algorithm>
#include <bitset>

#include "sinter/harness/reference_values.hpp"
#include "sinter/ir/host_math.hpp"

namespace sinter::detail::reference {

using Points = std::span<const std::size_t>;
using Estimates = std::vector<Estimate>;

SINTER_DECL Estimates realsAt(const Column& column, Points points) {
  Estimates values;
  values.reserve(points.size());
  for (const std::size_t point : points) values.push_back(column.real(point));
  return values;
}

SINTER_DECL double magnitudeOf(const Estimate& x) {
  return std::fmax(std::fabs(x.low), std::fabs(x.high));
}
SINTER_DECL double radiusOf(const Estimate& x) {
  return std::fmax(x.high - x.value, x.value - x.low);
}

SINTER_DECL double quantumOf(double x) {
  int exponent = 0;
  const auto digits = static_cast<std::uint64_t>(std::fabs(std::frexp(x, &exponent)) * 0x1p53);
  return std::ldexp(1.0, exponent - 53 + std::countr_zero(digits));
}

/// Whether every partial sum is exact, in any order.
SINTER_DECL bool sumsExactly(const Estimates& terms, double magnitude, const Precision& held) {
  return std::ranges::all_of(terms, [&](const Estimate& x) {
    return x.low == x.high &&
           (x.low == 0 || std::isinf(x.low) || magnitude * held.epsilon < 2 * quantumOf(x.low));
  });
}

/// The rounding error of a sum in any order. Errors mostly cancel, and grow as the root of the
/// count. They add up where terms repeat, or are too small to change the running total.
SINTER_DECL double sumError(const Estimates& terms, double magnitude, const Precision& held) {
  if (sumsExactly(terms, magnitude, held)) return 0;
  const double unit = held.epsilon / 2 * magnitude;
  std::bitset<1024> seen;
  double swamped = 0;
  for (const Estimate& x : terms) {
    seen.set((std::bit_cast<std::uint64_t>(x.value) * 0x9e3779b97f4a7c15U) >> 54U);
    if (magnitudeOf(x) < 2 * unit) swamped += magnitudeOf(x);
  }
  const auto count = static_cast<double>(terms.size());
  const auto distinct = static_cast<double>(seen.count());
  const double repeats = distinct < 1000 ? count / (2 * std::sqrt(distinct)) : 0;
  return std::fmin(count * unit, (4 * std::sqrt(count) + repeats) * unit + swamped);
}

/// The most that a finite value within `x` can add in the direction `sign`.
SINTER_DECL double reachOf(const Estimate& x, double sign) {
  const auto finite = [sign](double end) { return std::isfinite(end) ? sign * end : 0; };
  return std::max({finite(x.low), finite(x.high), 0.0});
}

SINTER_DECL Estimate sumOf(const Estimates& terms, const Precision& held) {
  long double value = 0;
  long double low = 0;
  long double high = 0;
  double upwards = 0;
  double downwards = 0;
  for (const Estimate& x : terms) {
    if (isNan(x)) return x;
    value += x.value;
    low += x.low;
    high += x.high;
    upwards += reachOf(x, 1);
    downwards += reachOf(x, -1);
  }
  const auto centre = static_cast<double>(value);
  if (std::isnan(low) && std::isnan(high)) return exactly(notANumber);
  const double magnitude = upwards + downwards;
  const double error = std::isfinite(magnitude) ? sumError(terms, magnitude, held) : 0;
  // A partial sum can overflow where the whole does not.
  if (upwards + error > held.greatest) high += infinity;
  if (downwards + error > held.greatest) low -= infinity;
  if (std::isnan(low) || std::isnan(high)) return undetermined(centre);
  Estimate total = {centre, static_cast<double>(low - error), static_cast<double>(high + error)};
  if (downwards == 0 && low >= 0) total.low = std::fmax(total.low, 0);
  // A sum of one element need not start from 0.
  if (terms.size() == 1 && total.low == 0) total.low = terms[0].low;
  return total;
}

SINTER_DECL Estimate productOf(const Estimates& factors, const Precision& held) {
  Estimate product = exactly(1);
  double large = 1;  // the extremes of a partial product
  double small = 1;
  double digits = 0;
  for (const Estimate& x : factors) {
    if (isNan(x)) return x;
    Estimate next = exactly(product.low * x.low);
    for (const double corner :
         {product.low * x.high, product.high * x.low, product.high * x.high}) {
      next = either(next, exactly(corner));
    }
    next.value = product.value * x.value;
    product = isUndetermined(x) || isUndetermined(product) ? undetermined(next.value) : next;
    if (!isExact(x)) digits = infinity;
    if (isExact(x) && (x.low == 0 || std::isinf(x.low))) continue;
    large *= std::fmax(magnitudeOf(x), 1);
    small *= x.low <= 0 && x.high >= 0
                 ? 0
                 : std::fmin(std::fmin(std::fabs(x.low), std::fabs(x.high)), 1);
    if (isExact(x)) digits += std::log2(std::fabs(x.low) / quantumOf(x.low));
  }
  if (isNan(product)) return product;
  const auto count = static_cast<double>(factors.size());
  const bool underflows = small < held.leastNormal;
  if (large * (1 + count * held.epsilon) > held.greatest) return undetermined(product.value);
  if (std::isinf(magnitudeOf(product))) return underflows ? undetermined(product.value) : product;
  const double error = (digits < held.digits ? 0 : count * held.epsilon * magnitudeOf(product)) +
                       (underflows ? count * held.least * large : 0);
  return error == 0 ? product : Estimate{product.value, product.low - error, product.high + error};
}

SINTER_DECL Estimate extremeOf(const Estimates& values, bool greatest) {
  const auto pick = greatest ? host_math::maximum : host_math::minimum;
  Estimate best = exactly(greatest ? -infinity : infinity);
  bool open = false;
  for (const Estimate& x : values) {
    if (isNan(x)) return x;
    open = open || isUndetermined(x);
    best = {pick(best.value, x.value), pick(best.low, x.low), pick(best.high, x.high)};
  }
  return open ? undetermined(best.value) : best;
}

SINTER_DECL void reduceIntegers(Reducer reducer, const Column& column, Points points,
                                Expected& result, std::size_t element) {
  const bool greatest =
      reducer == Reducer::Max || reducer == Reducer::Any || reducer == Reducer::ArgMax;
  const bool arithmetic = reducer == Reducer::Sum || reducer == Reducer::Product;
  const DataTypeInfo& range = info(result.dtype);
  std::int64_t total = greatest ? range.lowest : range.highest;
  Op op = greatest ? Op::Maximum : Op::Minimum;
  if (arithmetic) {
    total = reducer == Reducer::Sum ? 0 : 1;
    op = reducer == Reducer::Sum ? Op::Add : Op::Mul;
  }
  const auto merge = info(op).integer;
  bool unknown = false;
  bool decided = false;
  for (const std::size_t point : points) {
    const std::array pair = {total, column.integer(point)};
    total = merge(pair.data());
    unknown = unknown || column.unknown(point);
    decided = decided || (!arithmetic && !column.unknown(point) &&
                          pair[1] == (greatest ? range.highest : range.lowest));
  }
  setExactly(result, element, convert(total, result.dtype));
  if (unknown && !decided) setUndetermined(result, element);
}

/// The index slot of an ArgMax or an ArgMin.
SINTER_DECL void findExtreme(bool greatest, const Column& values, const Column& indices,
                             Points points, Expected& result, std::size_t element) {
  result.integers[element] = info(result.dtype).highest;
  if (points.empty()) return;
  // How the worst that `a` may be compares with the best that `b` may be.
  const auto order = [&](std::size_t a, std::size_t b) -> std::partial_ordering {
    if (!values.isReal()) {
      return greatest ? values.integer(a) <=> values.integer(b)
                      : values.integer(b) <=> values.integer(a);
    }
    const Estimate& x = values.real(a);
    const Estimate& y = values.real(b);
    if (isNan(x) || isNan(y)) return isNan(x) <=> isNan(y);
    return greatest ? x.low <=> y.high : y.low <=> x.high;
  };
  const auto beats = [&](std::size_t a, std::size_t b) {
    const std::partial_ordering outcome = order(a, b);
    return std::is_gt(outcome) ||
           (std::is_eq(outcome) && !indices.unknown(b) && indices.integer(a) <= indices.integer(b));
  };
  // An element that beats all others ends this scan as the winner.
  std::size_t winner = points[0];
  for (const std::size_t point : points) winner = beats(point, winner) ? point : winner;
  copyElement(result, element, *indices.values, winner * indices.step);
  for (const std::size_t point : points) {
    const bool open = !values.values->isDetermined(point * values.step);
    if (point != winner ? open || !beats(winner, point) : open && points.size() > 1) {
      setUndetermined(result, element);
    }
  }
}

/// The mean and m2 of a Welford.
SINTER_DECL std::array<Estimate, 2> momentsOf(std::span<const Column> slots, Points points,
                                              const Precision& held) {
  Estimates means;
  std::vector<double> counts;
  long double total = 0;
  long double weighted = 0;
  for (const std::size_t point : points) {
    if (slots[2].integer(point) == 0) continue;
    means.push_back(slots[0].real(point));
    counts.push_back(static_cast<double>(slots[2].integer(point)));
    total += counts.back();
    weighted += static_cast<long double>(counts.back()) * means.back().value;
  }
  if (means.empty()) return {exactly(0), exactly(0)};
  const auto mean = static_cast<double>(weighted / total);
  const double lowest = extremeOf(means, false).low;
  const double highest = extremeOf(means, true).high;
  if (std::isnan(lowest)) return {exactly(notANumber), exactly(notANumber)};
  if (!(highest - lowest <= held.greatest)) {
    const bool infinite = std::ranges::any_of(
        means, [](const Estimate& x) { return isExact(x) && std::isinf(x.low); });
    return {undetermined(mean), infinite ? exactly(notANumber) : undetermined(notANumber)};
  }
  // Each step rounds the running mean, which never leaves the range of the elements.
  const double steps = 4 + std::sqrt(static_cast<double>(total));
  const double drift = std::fmin(steps * (held.epsilon * std::fmax(highest, -lowest) + held.least),
                                 highest - lowest);
  double meanError = drift;
  Estimates squares = realsAt(slots[1], points);
  for (std::size_t k = 0; k < means.size(); ++k) {
    const double distance = std::fabs(means[k].value - mean);
    const double blur = radiusOf(means[k]) + drift;
    const double square = counts[k] * distance * distance;
    const double error = counts[k] * blur * (2 * distance + blur) + 8 * held.epsilon * square +
                         (highest > lowest ? 4 * counts[k] * held.least : 0);
    squares.push_back({square, square - error, square + error});
    meanError += counts[k] * radiusOf(means[k]) / static_cast<double>(total);
  }
  Estimate m2 = sumOf(squares, held);
  if (m2.low < 0 && !isUndetermined(m2)) m2.low = 0;
  return {Estimate{mean, mean - meanError, mean + meanError}, m2};
}

/// The second slot of a MaxSumExp whose first is `top`.
SINTER_DECL Estimate sumOfPowers(std::span<const Column> slots, Points points, const Estimate& top,
                                 const Precision& held) {
  if (isNan(top) || isUndetermined(top)) return top;
  const auto power = [](double x, double most) { return x >= most ? 1 : std::exp(x - most); };
  const double rescalings = 2 + std::log2(static_cast<double>(points.size()) + 1);
  Estimates terms = realsAt(slots[1], points);
  for (std::size_t k = 0; k < terms.size(); ++k) {
    const Estimate& x = slots[0].real(points[k]);
    const double error = 4 * held.epsilon * (rescalings + std::fmin(top.high - x.low, 1000));
    terms[k] = {terms[k].value * power(x.value, top.value),
                terms[k].low * power(x.low, top.high) * (1 - error),
                terms[k].high * power(x.high, top.low) * (1 + error)};
    if (std::isnan(terms[k].low) != std::isnan(terms[k].high) || std::isinf(terms[k].low))
      return undetermined(terms[k].value);
  }
  return sumOf(terms, held);
}

SINTER_DECL void evaluateReduction(Reducer reducer, std::span<const Column> slots, Points points,
                                   std::span<Expected> results, std::size_t element) {
  if (reducer == Reducer::ArgMax || reducer == Reducer::ArgMin) {
    findExtreme(reducer == Reducer::ArgMax, slots[0], slots[1], points, results[1], element);
  }
  if (!slots[0].isReal()) return reduceIntegers(reducer, slots[0], points, results[0], element);
  const Precision held(computeType(results[0].dtype));
  const auto set = [&](int slot, const Estimate& value) {
    results[slot].reals[element] = Precision(results[slot].dtype).settled(value);
  };
  if (reducer == Reducer::Welford) {
    const auto [mean, m2] = momentsOf(slots, points, held);
    set(0, mean);
    set(1, m2);
    return reduceIntegers(Reducer::Sum, slots[2], points, results[2], element);
  }
  const Estimates values = realsAt(slots[0], points);
  if (reducer == Reducer::Sum) return set(0, sumOf(values, held));
  if (reducer == Reducer::Product) return set(0, productOf(values, held));
  const Estimate extreme = extremeOf(values, reducer != Reducer::Min && reducer != Reducer::ArgMin);
  set(0, extreme);
  if (reducer == Reducer::MaxSumExp) set(1, sumOfPowers(slots, points, extreme, held));
}

}  // namespace sinter::detail::reference
