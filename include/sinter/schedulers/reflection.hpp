#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail {

// A scheduler's parameters are a plain public struct, with a defaulted ==, whose fields are
// integers, bools, or enums that have a toString. Its .ipp file names the fields once:
//
//     BOOST_HANA_ADAPT_STRUCT(sinter::PointwiseParams, threads, unroll);
//
// `describeParams` is defined in reflection.ipp, which those files include.

/// "threads=128 unroll=2"
template <class Params>
std::string describeParams(const Params& params);

/// Adds `params` to a list of candidates, unless it is there already.
template <class Params>
void addCandidate(std::vector<Params>& candidates, const Params& params) {
  if (std::ranges::find(candidates, params) == candidates.end()) candidates.push_back(params);
}

}  // namespace sinter::detail
