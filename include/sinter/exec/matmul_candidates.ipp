// The calls of matmul/params.hpp that need a plan.
#pragma once

#include "sinter/exec/plan.hpp"
#include "sinter/matmul/listing.hpp"
#include "sinter/support/error.hpp"

namespace sinter {

SINTER_DECL std::vector<MatmulParams> matmulCandidates(const Fusion& fusion,
                                                       const std::vector<ArgumentSpec>& arguments,
                                                       const Target& target, Location where) {
  detail::MatmulListing listing;
  makePlan(fusion, arguments, target, {}, where);
  if (!listing.candidates.empty()) return std::move(listing.candidates);
  detail::fail<ScheduleError>(where, "for these arguments the fusion runs no matmul or convolution",
                              "pass a fusion that has one, and tensors that are not empty");
}

SINTER_DECL MatmulParams matmulParams(const Fusion& fusion,
                                      const std::vector<ArgumentSpec>& arguments,
                                      const Target& target, Location where) {
  return matmulCandidates(fusion, arguments, target, where)[0];
}

}  // namespace sinter
