#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <tuple>

#include "sinter/exec/overlap.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace overlapping {

/// Modulo some period, a tensor's bytes lie within `bytes` of `begin`.
struct Footprint {
  std::int64_t begin, bytes;
};

SINTER_DECL Footprint footprint(const Binding& tensor, std::int64_t period) {
  const TensorSpec& spec = *tensor.spec;
  const std::int64_t element = sizeOf(spec.dtype);
  Footprint result = {tensor.bits, element};
  for (std::size_t axis = 0; axis < spec.sizes.size(); ++axis) {
    if (spec.sizes[axis] == 1 || spec.strides[axis] * element % period == 0) continue;
    const std::int64_t reach = (spec.sizes[axis] - 1) * spec.strides[axis] * element;
    result.begin += std::min<std::int64_t>(reach, 0);
    result.bytes += std::abs(reach);
  }
  return result;
}

SINTER_DECL bool disjointModulo(const Binding& a, const Binding& b, std::int64_t period) {
  if (period == 0) return false;
  const Footprint first = footprint(a, period);
  const Footprint second = footprint(b, period);
  const std::int64_t distance = ((second.begin - first.begin) % period + period) % period;
  return first.bytes <= distance && distance + second.bytes <= period;
}

SINTER_DECL bool identical(const Binding& a, const Binding& b) {
  if (a.bits != b.bits || a.spec->dtype != b.spec->dtype || a.spec->sizes != b.spec->sizes) {
    return false;
  }
  for (std::size_t axis = 0; axis < a.spec->sizes.size(); ++axis) {
    if (a.spec->sizes[axis] != 1 && a.spec->strides[axis] != b.spec->strides[axis]) return false;
  }
  return true;
}

[[noreturn]] SINTER_DECL void failDestinations(const Port& a, const Port& b, Location where) {
  fail<ArgumentError>(where, concat(a.title, " and ", b.title, " are both written, and overlap"),
                      "give each destination memory of its own");
}

}  // namespace overlapping

SINTER_DECL bool interleaveDisjointly(const Binding& a, const Binding& b) {
  std::int64_t common = 0;
  for (const TensorSpec* spec : {a.spec, b.spec}) {
    for (std::size_t axis = 0; axis < spec->sizes.size(); ++axis) {
      if (spec->sizes[axis] == 1) continue;
      const std::int64_t step = std::abs(spec->strides[axis]) * sizeOf(spec->dtype);
      if (overlapping::disjointModulo(a, b, step)) return true;
      common = std::gcd(common, step);
    }
  }
  return overlapping::disjointModulo(a, b, common);
}

SINTER_DECL void OverlapSweep::run(const Interface& interface, const Bindings& bound,
                                   std::vector<Overlap>& overlaps, Location where) {
  spans_.clear();
  for (int argument = 0; argument < length(bound); ++argument) {
    if (bound[argument].tensor == nullptr) continue;
    const ByteRange range = byteRange(*bound[argument].tensor);
    if (range.bytes == 0) continue;
    const std::int64_t begin = reinterpret_cast<std::intptr_t>(range.begin);
    spans_.push_back({begin, begin + static_cast<std::int64_t>(range.bytes), argument});
  }
  std::sort(spans_.begin(), spans_.end(),
            [](const Span& a, const Span& b) { return a.begin < b.begin; });
  const auto reaches = [](const Span& a, const Span& next) { return a.end > next.begin; };
  if (std::ranges::adjacent_find(spans_, reaches) == spans_.end()) return;

  const auto meet = [&](int other, int written) {
    if (interleaveDisjointly(bound[other], bound[written])) return;
    if (interface.ports[other].written) {
      overlapping::failDestinations(interface.ports[std::min(other, written)],
                                    interface.ports[std::max(other, written)], where);
    }
    overlaps.push_back({other, written, overlapping::identical(bound[other], bound[written])});
  };
  openReads_.clear();
  openWrites_.clear();
  for (const Span& span : spans_) {
    const auto ended = [&](const Span& open) { return open.end <= span.begin; };
    std::erase_if(openWrites_, ended);
    for (const Span& write : openWrites_) meet(span.argument, write.argument);
    if (!interface.ports[span.argument].written) {
      openReads_.push_back(span);
      continue;
    }
    std::erase_if(openReads_, ended);
    for (const Span& read : openReads_) meet(read.argument, span.argument);
    openWrites_.push_back(span);
  }
  std::sort(overlaps.begin(), overlaps.end(), [](const Overlap& a, const Overlap& b) {
    return std::tie(a.written, a.other) < std::tie(b.written, b.other);
  });
}

}  // namespace sinter::detail
