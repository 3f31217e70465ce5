// Matrix products and convolutions, as sums of products of two rows.
#pragma once

#include <algorithm>
#include <future>
#include <thread>

#include "sinter/harness/reference_indexing.hpp"
#include "sinter/harness/reference_templates.hpp"

namespace sinter::detail::reference {
namespace dots {

/// Hopper adds Float8 products with 13 bits of fraction, and kernels move the sum to Float32 after
/// this many.
inline constexpr std::size_t promotionInterval = 128;
inline constexpr double float8Step = 0x1p-13;

/// What a kernel may multiply in place of `x`: itself, or it cut or rounded to TF32.
SINTER_DECL Estimate asTf32(Estimate x) {
  for (const double end : {x.low, x.high}) {
    if (!std::isfinite(static_cast<float>(end))) continue;
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(end));
    for (const std::uint32_t carry : {0U, 0x1000U}) {
      const double kept = std::bit_cast<float>((bits + carry) & ~0x1fffU);
      x = {x.value, std::min(x.low, kept), std::max(x.high, kept)};
    }
  }
  return x;
}

/// The factor as kernels multiply it. Whatever was computed wider is rounded to its type.
SINTER_DECL std::vector<Estimate> factorOf(const Expected& operand, bool tf32) {
  std::vector<Estimate> values = converted(operand, operand.dtype).reals;
  if (tf32) std::ranges::transform(values, values.begin(), asTf32);
  return values;
}

/// The factors along the summed axis, and what holds for them all.
struct Row {
  explicit Row(std::span<const Estimate> factors) : factors(factors) {
    for (const Estimate& x : factors) {
      finite = finite && std::isfinite(x.low) && std::isfinite(x.high);
      exact = exact && x.low == x.high && x.low == x.value;
      if (finite && exact && x.low != 0) quantum = std::min(quantum, quantumOf(x.low));
    }
  }

  std::span<const Estimate> factors;
  bool finite = true, exact = true;
  double quantum = infinity;  // that divides each, if they are exact
};

/// How far apart the running totals of some terms lie, which bounds the sum of any run of them.
struct Excursion {
  void visit(double total) {
    lowest = std::min(lowest, total);
    highest = std::max(highest, total);
  }
  double width() const { return highest - lowest; }

  double lowest, highest;
};

class Multiplier {
 public:
  explicit Multiplier(const TemplateValues& values)
      : held_(computeType(values.operands[0]->dtype)),
        result_(values.results[0].dtype),
        float8_(sizeOf(values.operands[0]->dtype) == 1),
        truncates_(isNarrowFloat(values.operands[0]->dtype) || values.call.settings[0] != 0) {}

  Estimate operator()(const Row& a, const Row& b) const {
    const bool wide = held_.type == DataType::Float64;
    const Sums sums = wide ? add<long double>(a, b) : add<double>(a, b);
    if (!a.finite || !b.finite || !(2 * (sums.magnitude + sums.spread) < held_.greatest)) {
      return result_.settled(nearInfinity(a, b));
    }
    const double error = sums.spread + roundingError(sums, a, b);
    Estimate total = {sums.value, sums.centre - error, sums.centre + error};
    if (total.low == 0 && !a.factors.empty()) total.low = -0.0;
    return result_.settled(total);
  }

 private:
  struct Sums {
    double value = 0;
    double centre = 0, spread = 0;  // of the exact sums that the factors' intervals allow
    double magnitude = 0;           // the sum of the terms' absolute values
    double reach = 0;               // the most that a run of terms adds up to
    double float8Error = 0;
  };

  template <class Real>
  Sums add(const Row& a, const Row& b) const {
    Sums sums;
    Real total = 0;
    Excursion whole = {0, 0};
    const bool exact = a.exact && b.exact;
    for (std::size_t first = 0; first < a.factors.size(); first += promotionInterval) {
      const std::size_t end = std::min(first + promotionInterval, a.factors.size());
      Excursion run = {static_cast<double>(total), static_cast<double>(total)};
      std::size_t negatives = 0;
      for (std::size_t k = first; k < end; ++k) {
        const Estimate& x = a.factors[k];
        const Estimate& y = b.factors[k];
        const Real term = static_cast<Real>(x.value) * y.value;
        total += term;
        run.visit(static_cast<double>(total));
        sums.magnitude += std::fabs(static_cast<double>(term));
        negatives += term < 0;
        if (exact) continue;
        const std::array corners = {x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high};
        const double low =
            std::min(std::min(corners[0], corners[1]), std::min(corners[2], corners[3]));
        const double high =
            std::max(std::max(corners[0], corners[1]), std::max(corners[2], corners[3]));
        sums.centre += (low + high) / 2 - static_cast<double>(term);
        sums.spread += (high - low) / 2;
      }
      whole.visit(run.lowest);
      whole.visit(run.highest);
      // Cuts go towards zero, so those of opposite signs cancel. The running total is cut too.
      const auto cuts = static_cast<double>(std::max(negatives, end - first - negatives) + 8);
      sums.float8Error += cuts * float8Step * run.width();
    }
    sums.value = static_cast<double>(total);
    sums.centre += sums.value;
    sums.magnitude += 2 * sums.spread;
    sums.reach = whole.width() + 2 * sums.spread;
    return sums;
  }

  /// Tensor cores cut each term towards zero beside the running total, and such errors can all have
  /// one sign. In any other order of summing, they grow as the root of the count.
  double roundingError(const Sums& sums, const Row& a, const Row& b) const {
    const double quantum = a.exact && b.exact ? a.quantum * b.quantum : 0;
    const double step = float8_ ? float8Step : held_.epsilon;
    if (quantum >= held_.leastNormal && sums.magnitude * step < quantum) return 0;
    const auto count = static_cast<double>(a.factors.size());
    const double drift = (count + 2) * sums.reach * (truncates_ ? 1 : 0.5);
    return held_.epsilon * (drift + 2 * std::sqrt(count) * sums.magnitude) +
           count * held_.leastNormal + (float8_ ? sums.float8Error : 0);
  }

  Estimate nearInfinity(const Row& a, const Row& b) const {
    std::vector<Estimate> terms;
    for (std::size_t k = 0; k < a.factors.size(); ++k) {
      terms.push_back(productOf({a.factors[k], b.factors[k]}, held_));
    }
    const Estimate total = sumOf(terms, held_);
    const bool finite = std::isfinite(total.low) || std::isfinite(total.high);
    return finite ? undetermined(total.value) : total;
  }

  Precision held_, result_;
  bool float8_, truncates_;
};

SINTER_DECL std::vector<Row> rowsOf(const std::vector<Estimate>& factors, const Shape& sizes,
                                    int leadingAxes) {
  const std::size_t depth = countOf({sizes.begin() + leadingAxes, sizes.end()});
  std::vector<Row> rows;
  for (std::size_t row = 0; row < countOf({sizes.begin(), sizes.begin() + leadingAxes}); ++row) {
    rows.emplace_back(std::span(factors).subspan(row * depth, depth));
  }
  return rows;
}

/// Calls `visit` for each number below `count`, on several threads if `terms` are many.
SINTER_DECL void inParallel(std::size_t count, double terms,
                            const std::function<void(std::size_t)>& visit) {
  const std::size_t threads = terms < 1e8 ? 1 : std::max(std::thread::hardware_concurrency(), 1U);
  const auto share = [&](std::size_t thread) {
    for (std::size_t k = count * thread / threads; k < count * (thread + 1) / threads; ++k)
      visit(k);
  };
  std::vector<std::future<void>> others;
  for (std::size_t thread = 1; thread < threads; ++thread) {
    others.push_back(std::async(std::launch::async, share, thread));
  }
  share(0);
  for (std::future<void>& other : others) other.get();
}

/// The matrix of an operand of `sizes` that goes with matrix number `batch` of the result.
SINTER_DECL std::size_t matrixOf(std::size_t batch, const Shape& result, const Shape& sizes) {
  std::size_t matrix = 0;
  std::size_t stride = 1;
  for (int axis = length(sizes) - 3; axis >= 0; --axis) {
    if (sizes[axis] != 1) matrix += batch % result[axis] * stride;
    batch /= result[axis];
    stride *= sizes[axis];
  }
  return matrix;
}

/// From [N, C, H, W] to [N, H, W, C], the order in which kernels sum.
SINTER_DECL std::vector<Estimate> channelsLast(const std::vector<Estimate>& values,
                                               const Shape& sizes) {
  const std::size_t channels = sizes[1];
  const std::size_t pixels = sizes[2] * sizes[3];
  std::vector<Estimate> moved(values.size());
  for (std::size_t k = 0; k < values.size(); ++k) {
    moved[(k / pixels / channels * pixels + k % pixels) * channels + k / pixels % channels] =
        values[k];
  }
  return moved;
}

}  // namespace dots

SINTER_DECL void multiplyMatrices(TemplateValues& values) {
  const Expected& a = *values.operands[0];
  const Expected& b = *values.operands[1];
  Expected& result = values.results[0];
  if (result.size() == 0) return;
  const bool tf32 = values.call.settings[0] != 0;
  const int rank = length(result.sizes);
  const std::vector<Estimate> left = dots::factorOf(a, tf32);
  const std::vector<Estimate> right = dots::factorOf(b, tf32);
  const std::vector<dots::Row> rows = dots::rowsOf(left, a.sizes, rank - 1);
  const std::vector<dots::Row> columns = dots::rowsOf(right, b.sizes, rank - 1);
  const dots::Multiplier multiply(values);
  const std::size_t height = result.sizes[rank - 2];
  const std::size_t width = result.sizes[rank - 1];
  const double terms = static_cast<double>(result.size()) * static_cast<double>(a.sizes.back());
  dots::inParallel(result.size() / width, terms, [&](std::size_t line) {
    const std::size_t batch = line / height;
    const dots::Row& row =
        rows[dots::matrixOf(batch, result.sizes, a.sizes) * height + line % height];
    const std::size_t first = dots::matrixOf(batch, result.sizes, b.sizes) * width;
    for (std::size_t column = 0; column < width; ++column) {
      result.reals[line * width + column] = multiply(row, columns[first + column]);
    }
  });
}

SINTER_DECL void convolve(TemplateValues& values) {
  const Shape& image = values.operands[0]->sizes;
  const Shape& filter = values.operands[1]->sizes;
  const std::vector<std::int64_t>& settings = values.call.settings;
  Expected& result = values.results[0];
  if (result.size() == 0) return;
  const std::vector<Estimate> pixels =
      dots::channelsLast(dots::factorOf(*values.operands[0], settings[0] != 0), image);
  const std::vector<Estimate> weights =
      dots::channelsLast(dots::factorOf(*values.operands[1], settings[0] != 0), filter);
  const std::vector<dots::Row> filters = dots::rowsOf(weights, filter, 1);
  const dots::Multiplier multiply(values);
  const std::int64_t channels = image[1];
  const std::int64_t width = result.sizes[3];
  const std::int64_t area = result.sizes[2] * width;
  const std::size_t depth = filters[0].factors.size();
  const double terms = static_cast<double>(result.size()) * static_cast<double>(depth);
  dots::inParallel(image[0] * area, terms, [&](std::size_t place) {
    const auto sample = static_cast<std::int64_t>(place) / area;
    const auto pixel = static_cast<std::int64_t>(place) % area;
    std::vector<Estimate> patch(depth);
    for (std::int64_t tap = 0; tap < filter[2] * filter[3]; ++tap) {
      const std::int64_t y =
          pixel / width * settings[1] - settings[3] + tap / filter[3] * settings[5];
      const std::int64_t x =
          pixel % width * settings[2] - settings[4] + tap % filter[3] * settings[6];
      if (y < 0 || y >= image[2] || x < 0 || x >= image[3]) continue;
      std::copy_n(pixels.begin() + ((sample * image[2] + y) * image[3] + x) * channels, channels,
                  patch.begin() + tap * channels);
    }
    const dots::Row row(patch);
    for (std::int64_t k = 0; k < filter[0]; ++k) {
      result.reals[(sample * filter[0] + k) * area + pixel] = multiply(row, filters[k]);
    }
  });
}

}  // namespace sinter::detail::reference
