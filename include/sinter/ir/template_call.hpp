#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sinter/support/location.hpp"

namespace sinter::detail {

struct UserTemplate;

/// What a Template operation computes. No axis of its operands is paired with its results'.
///
/// - "matmul": a [batch..., M, K] and b [batch..., N, K] give [batch..., M, N]. Both have the
///   result's rank, and along a batch axis its size, or else are broadcasts. They have one type,
///   unless both are Float8. Settings: whether Float32 may be multiplied as TF32.
/// - "conv2d": x [N, C, H, W] and weight [K, C, R, S], of one type, give [N, K, P, Q]. Settings:
///   the same, then stride, padding and dilation, each along H and then along W.
///
/// Both round their operands to their types, and sum in the compute type.
struct TemplateCall {
  std::string family;
  std::vector<std::int64_t> settings = {};
  std::shared_ptr<const UserTemplate> user = {};  // of the family "template"
  Location where = {};
  std::shared_ptr<const void> parameters = {};  // the family's own struct, if the user forces them
};

}  // namespace sinter::detail
