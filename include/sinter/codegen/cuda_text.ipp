#pragma once

#include <set>

#include "sinter/codegen/cuda_text.hpp"
#include "sinter/codegen/device_library.hpp"
#include "sinter/codegen/statement_text.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace cuda_text {

/// What the body of a kernel refers to.
struct Usage {
  std::vector<BufferId> shared;
  std::set<BufferId> read;
  bool chooses = false;              // between values, as `where` and a cat do
  std::map<Symbol, Expr> variables;  // block and thread indices, and last-block flags

  explicit Usage(const Kernel& kernel) {
    std::unordered_set<Expr> seen;
    forEachStatement(kernel.body, [&](const Statement& statement) {
      chooses = chooses || statement.op == Op::Where ||
                (statement.branches.size() > 1 && !statement.isolated);
      forEachAccess(statement, [&](const Element& access, bool writes) {
        if (!writes || statement.kind == StatementKind::Accumulate) read.insert(access.buffer);
        if (kernel.buffers[access.buffer].memory == MemoryType::Shared &&
            !contains(shared, access.buffer)) {
          shared.push_back(access.buffer);
        }
      });
      forEachIndex(statement, [&](const Expr& index) {
        if (!index.isUniform() && seen.insert(index).second)
          forEachVaryingNode(index, [&](const Expr& node) { note(node); });
      });
    });
  }

  void note(const Expr& node) {
    const Symbol& symbol = node->symbol;
    const bool launched = symbol.kind == SymbolKind::Block || symbol.kind == SymbolKind::Thread;
    if (node.kind() == ExprKind::Symbol && (launched || symbol.number < 0))
      variables.try_emplace(symbol, node);
  }
};

SINTER_DECL std::string heading(const Kernel& kernel, const Usage& usage,
                                const SourceWriter& source) {
  const Signature& signature = kernel.signature;
  std::vector<bool> exchanges(signature.parameters.size());
  for (const auto& [buffer, place] : kernel.pointers) {
    exchanges[place] = kernel.buffers[buffer].written && usage.read.contains(buffer);
  }
  // What is read after it is written must not be promised to be unaliased. Nor may anything else be
  // if the kernel chooses between loads: NVRTC 13.0 makes that one load of either address, and
  // takes it through the cache that is for read-only data.
  if (usage.chooses && contains(exchanges, true)) exchanges.assign(exchanges.size(), true);
  std::string text = concat("extern \"C\" __global__ void __launch_bounds__(", kernel.threadLimit,
                            kernel.residentBlocks > 0 ? concat(", ", kernel.residentBlocks) : "",
                            ") ", signature.entry, "(");
  for (int place = 0; place < length(signature.parameters); ++place) {
    const Parameter& parameter = signature.parameters[place];
    text +=
        concat("\n    ", cudaParameterType(parameter, !exchanges[place]), " ",
               source.parameterName(place), place + 1 < length(signature.parameters) ? "," : "");
    if (isDerived(parameter)) {
      text += "  " + commentText((parameter.kind == Parameter::Kind::Value ? "" : "divides by ") +
                                 parameter.name);
    }
  }
  return text + "\n)";
}

SINTER_DECL void writePreamble(const Kernel& kernel, const Usage& usage, SourceWriter& source) {
  for (const auto& [symbol, variable] : usage.variables) {
    const bool isFlag = symbol.kind == SymbolKind::Data;
    const std::string name = isFlag
                                 ? source.claim("isLastBlock")
                                 : source.claim(concat(symbol.kind == SymbolKind::Block ? "b" : "t",
                                                       "xyz"[symbol.number]));
    source.line(
        isFlag ? concat("bool ", name, " = false;")
               : concat("const ", source.indexType(), " ", name, " = ", defaultName(symbol), ";"));
    source.define(variable, name);
  }
  if (usage.shared.empty()) return;
  const std::string memory = source.claim("shared");
  source.line(concat("extern __shared__ __align__(128) unsigned char ", memory, "[];"));
  for (const BufferId id : usage.shared) {
    const Buffer& buffer = kernel.buffers[id];
    const std::string type = cudaTypeName(buffer.type) + "*";
    source.line(
        concat(type, " const ", source.nameOf(id), " = reinterpret_cast<", type, ">(", memory,
               buffer.offset == 0 ? "" : " + " + asOperand(source.index(buffer.offset)), ");"));
  }
}

}  // namespace cuda_text

SINTER_DECL std::string cudaParameterType(const Parameter& parameter, bool unaliased) {
  std::string type = cudaTypeName(parameter.type);
  switch (parameter.kind) {
    case Parameter::Kind::Buffer:
      return concat(parameter.written ? "" : "const ", type, unaliased ? "* __restrict__" : "*");
    case Parameter::Kind::Work:
      return type + "*";
    case Parameter::Kind::Counters:
    case Parameter::Kind::Fault:
      return "unsigned*";
    case Parameter::Kind::TensorMap:
      return "const __grid_constant__ TensorMap";
    case Parameter::Kind::Multiplier:
      return "unsigned";
    case Parameter::Kind::Value:
    case Parameter::Kind::Shift:
      break;
  }
  return type;
}

SINTER_DECL std::string cudaText(const Kernel& kernel) {
  const cuda_text::Usage usage(kernel);
  SourceWriter source(kernel);
  StatementWriter statements(kernel, source);
  const std::string function = source.braced(cuda_text::heading(kernel, usage, source), true, [&] {
    if (kernel.releasesNext) source.line("allowNextKernel();");
    cuda_text::writePreamble(kernel, usage, source);
    statements.write(kernel.body);
  });
  return withDeviceLibrary(concat(statements.definitions(), function, "\n"));
}

}  // namespace sinter::detail
