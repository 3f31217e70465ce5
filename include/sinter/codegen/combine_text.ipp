// A Combine packs its accumulators into one struct, which the device library's reductions move.
#pragma once

#include <numeric>

#include "sinter/codegen/collective_text.hpp"
#include "sinter/codegen/statement_text.hpp"
#include "sinter/support/stable_order.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace combine_text {

/// Whether the partial is an array of structs, one for each result, and not a struct of arrays.
SINTER_DECL bool isByItems(const Statement& combine) {
  return blockStepOf(combine.exchange->collective).kind == BlockStep::Kind::Cells;
}

}  // namespace combine_text

SINTER_DECL std::string StatementWriter::definePartial(const Statement& combine) {
  const auto bufferOf = [&](int slot) -> const Buffer& {
    return kernel_.buffers[combine.results[slot].buffer];
  };
  const bool byItems = combine_text::isByItems(combine);
  const std::int64_t count = byItems ? 1 : bufferOf(0).size->value;
  std::vector<int> slots(combine.results.size());
  std::iota(slots.begin(), slots.end(), 0);
  std::vector<std::string> into;
  std::vector<std::string> from;
  for (const int slot : slots) {
    into.push_back(concat("slot", slot, "[k]"));
    from.push_back("later." + into.back());
  }
  // The widest first, so that there is no padding between them.
  stableSort(slots, std::greater<>(), [&](int slot) { return sizeOf(bufferOf(slot).type); });
  std::string fields;
  for (const int slot : slots) {
    fields += concat("  ", cudaTypeName(bufferOf(slot).type), " slot", slot, "[", count, "];\n");
  }
  const std::string merges = concat(
      "& later) {\n    #pragma unroll\n    for (int k = 0; k < ", count, "; ++k) {\n      ",
      join(mergeStatements(kernel_, combine, into, from), "\n      "), "\n    }\n  }\n};\n\n");
  std::string& name = defined_[fields + merges];
  if (name.empty()) {
    name = source_.claimNumbered("Partial");
    definitions_ +=
        concat("struct __align__(", std::max(4, sizeOf(bufferOf(slots[0]).type)), ") ", name,
               " {\n", fields, "  __device__ __forceinline__ void merge(const ", name, merges);
  }
  return byItems ? concat("PartialItems<", name, ", ", bufferOf(0).size->value, ">") : name;
}

SINTER_DECL void StatementWriter::writeCombine(const Statement& combine) {
  const Exchange& exchange = *combine.exchange;
  const std::string type = definePartial(combine);
  const Expr count = kernel_.buffers[combine.results[0].buffer].size;
  const Expr step = variable(SymbolKind::Loop, kernel_.variableCount, count);
  // Writes `statement(field, accumulator, slot)` for every element of every slot.
  const auto forEachValue = [&](const auto& statement) {
    const auto body = [&] {
      for (int slot = 0; slot < length(combine.results); ++slot) {
        const std::string place = concat("[", source_.index(step), "]");
        const std::string field = combine_text::isByItems(combine)
                                      ? concat(".item", place, ".slot", slot, "[0]")
                                      : concat(".slot", slot, place);
        source_.line(statement(field, source_.element({combine.results[slot].buffer, step}), slot));
      }
    };
    if (count == 1) return body();
    const std::string loop = source_.loop(step, count, body);
    source_.line("#pragma unroll");
    source_.line(loop);
  };

  CollectiveArguments arguments{.value = source_.claimNumbered("partial"),
                                .entry = source_.index(exchange.entry)};
  source_.line(concat(type, " ", arguments.value, " = {};"));
  forEachValue([&](const std::string& field, const std::string& accumulator, int) {
    return concat(arguments.value, field, " = ", accumulator, ";");
  });
  if (exchange.shared) arguments.shared = source_.nameOf(exchange.shared);
  if (exchange.workspace) {
    arguments.workspace = source_.nameOf(exchange.workspace);
    arguments.counters = source_.nameOf(exchange.counters);
    arguments.identity = source_.claimNumbered("identity");
    source_.line(concat(type, " ", arguments.identity, " = {};"));
    const std::vector<std::string> values = identities(kernel_, combine);
    forEachValue([&](const std::string& field, const std::string&, int slot) {
      return concat(arguments.identity, field, " = ", values[slot], ";");
    });
  }
  const bool setsFlag = exchange.collective.form == CollectiveForm::LastBlock;
  source_.line(concat(setsFlag ? source_.index(combine.variable) + " = " : "",
                      collectiveCall(exchange.collective, arguments), ";"));
  forEachValue([&](const std::string& field, const std::string& accumulator, int) {
    return concat(accumulator, " = ", arguments.value, field, ";");
  });
}

}  // namespace sinter::detail
