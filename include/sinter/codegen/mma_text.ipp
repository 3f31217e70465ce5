// Tensor-core statements. A fragment is an array of 16-bit elements, or of pairs of them.
#pragma once

#include "sinter/codegen/statement_text.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL void StatementWriter::writeLoadMatrices(const Statement& load) {
  const std::string to = source_.element(load.results[0]);
  const std::string from = source_.element(load.operands[0].element);
  source_.line(concat("loadMatrices<", load.extent->value, load.transposed ? ", true" : ", false",
                      load.vectorMode == VectorMode::Ragged ? ", true" : "",
                      ">(reinterpret_cast<unsigned*>(&", to, "), &", from, ");"));
}

SINTER_DECL void StatementWriter::writeMma(const Statement& mma) {
  std::vector<std::string> sums;
  for (const Element& sum : mma.results) sums.push_back(source_.element(sum));
  std::vector<std::string> arguments = {source_.claimNumbered("sums")};
  for (const Source& fragment : mma.operands) {
    arguments.push_back(
        concat("reinterpret_cast<const unsigned*>(&", source_.element(fragment.element), ")"));
  }
  source_.line(concat("float ", arguments[0], "[] = {", join(sums, ", "), "};"));
  source_.line(
      concat(mma.dtype == DataType::Float16 ? "mmaF16(" : "mmaBf16(", join(arguments, ", "), ");"));
  for (int k = 0; k < length(sums); ++k) {
    source_.line(concat(sums[k], " = ", arguments[0], "[", k, "];"));
  }
}

}  // namespace sinter::detail
