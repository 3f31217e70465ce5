#pragma once

#include <string_view>
#include <vector>

#include "sinter/harness/reference_values.hpp"

namespace sinter::detail::reference {

/// One Template operation to evaluate.
struct TemplateValues {
  const TemplateCall& call;
  /// Each tensor whole, and each scalar as one element. An operand that is a broadcast, or has a
  /// dynamic extent of 1, has that size along the axis.
  std::vector<const Expected*> operands = {};
  /// They come with their types and sizes, and full of zeros.
  std::vector<Expected> results = {};
  bool approximate = false;  // whether the error of Accuracy::Narrow is allowed
};

using TemplateRule = void (*)(TemplateValues&);
/// Null for a family whose meaning is unknown, such as a user's template.
TemplateRule ruleOf(std::string_view family);

// One rule for each family. ruleOf lists them.
void multiplyMatrices(TemplateValues& values);
void convolve(TemplateValues& values);
void attend(TemplateValues& values);  // all of ir/attention_call.hpp

}  // namespace sinter::detail::reference
