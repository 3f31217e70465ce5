#pragma once

#include "sinter/kernel/loop_text.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace loop_text {

class Printer {
 public:
  explicit Printer(const Kernel& kernel) : kernel_(kernel) {}

  void print(const Block& block, const std::string& indent) {
    for (const Statement& statement : block) {
      std::string inner = indent;
      const Expr guard = allOf({statement.bounds, statement.predicate});
      if (guard != 1) {
        text += concat(indent, "if ", toString(guard), ":\n");
        inner += "  ";
      }
      for (const Let& let : statement.lets) {
        text += concat(inner, toString(let.variable), let.search ? " = search " : " = ",
                       show(let.source), "\n");
      }
      if (statement.branches.empty()) text += concat(inner, line(statement), "\n");
      for (const Branch& branch : statement.branches) {
        text += concat(inner, heading(statement, branch), ":\n");
        print(branch.body, inner + "  ");
      }
    }
  }

  std::string text;

 private:
  std::string nameOf(BufferId id) const {
    const std::string& name = kernel_.buffers[id].name;
    return name.empty() ? concat("t", id.value) : name;
  }
  std::string show(const Element& access) const {
    const Buffer& buffer = kernel_.buffers[access.buffer];
    const bool scalar = buffer.memory == MemoryType::Local && buffer.size == 1;
    return nameOf(access.buffer) + (scalar ? "" : "[" + toString(access.index) + "]");
  }
  std::string show(const Source& value) const {
    return value.element.buffer ? show(value.element) : toString(value.scalar);
  }

  static std::string heading(const Statement& statement, const Branch& branch) {
    if (statement.kind == StatementKind::Loop) {
      const bool serial = statement.loopType == ParallelType::Serial;
      return concat("for i", statement.loop, " < ", toString(statement.extent),
                    serial ? "" : " (" + toString(statement.loopType) + ")");
    }
    if (&branch == statement.branches.data()) return "if " + toString(branch.condition);
    return branch.condition == 1 ? "else" : "else if " + toString(branch.condition);
  }

  std::string line(const Statement& statement) const {
    const auto shown = [&](const auto& item) { return show(item); };
    const std::string results = join(statement.results, ", ", shown);
    const std::string operands = join(statement.operands, ", ", shown);
    switch (statement.kind) {
      case StatementKind::Declare: {
        const Buffer& buffer = kernel_.buffers[statement.results[0].buffer];
        return concat("local ", toString(buffer.type), " ", nameOf(statement.results[0].buffer),
                      buffer.size == 1 ? "" : "[" + toString(buffer.size) + "]");
      }
      case StatementKind::Assign:
        if (statement.op == Op::Copy) return concat(results, " = ", operands);
        return concat(results, " = ", info(statement.op).name, "(", operands, ")");
      case StatementKind::Vector:
        return concat(results, " = ", operands, " for the vector ", toString(statement.variable),
                      " < ", toString(statement.extent));
      case StatementKind::Initialize:
        return results + " = identity";
      case StatementKind::Accumulate:
        return concat(results, " accumulates ", operands);
      case StatementKind::Combine: {
        const bool block = statement.exchange->collective.form == CollectiveForm::Block;
        return concat(
            "combine ",
            join(statement.results, ", ", [&](const Element& slot) { return nameOf(slot.buffer); }),
            block ? " across threads" : " across blocks");
      }
      case StatementKind::LoadMatrices:
        return concat(results, " = ", toString(statement.extent),
                      statement.transposed ? " transposed" : "", " matrices from ", operands);
      case StatementKind::Mma:
        return concat(show(statement.results[0]), "... accumulates mma(", operands, ")");
      case StatementKind::BulkCopy:
        return concat(results, " = ", toString(statement.extent), " elements in bulk from ",
                      operands);
      case StatementKind::WaitBulk:
        return "wait for " + results;
      case StatementKind::Barrier:
        return "barrier";
      case StatementKind::GridBarrier:
        return "grid barrier";
      case StatementKind::CommitCopies:
        return "commit copies";
      case StatementKind::WaitCopies:
        return concat("wait until ", toString(statement.extent), " groups of copies are pending");
      case StatementKind::Loop:
      case StatementKind::If:
        break;
    }
    return {};
  }

  const Kernel& kernel_;
};

}  // namespace loop_text

SINTER_DECL std::string loopText(const Kernel& kernel, const Block& block) {
  loop_text::Printer printer(kernel);
  printer.print(block, "");
  return std::move(printer.text);
}

}  // namespace sinter::detail
