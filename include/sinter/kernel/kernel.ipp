#pragma once

#include "sinter/kernel/kernel.hpp"

namespace sinter::detail {

SINTER_DECL DataType parameterType(const Source& value) {
  if (value.as == DataType::Float64) return value.as;
  if (isFloating(value.as)) return DataType::Float32;
  return value.scalar.isReal() ? DataType::Float64 : DataType::Int64;
}

SINTER_DECL int Kernel::parameterOf(const Source& value) const {
  const auto found = std::ranges::find_if(signature.parameters, [&](const Parameter& parameter) {
    return parameter.kind == Parameter::Kind::Value && parameter.value == value.scalar &&
           parameter.type == parameterType(value);
  });
  return found == signature.parameters.end()
             ? -1
             : static_cast<int>(found - signature.parameters.begin());
}

SINTER_DECL int partialBytes(const Kernel& kernel, const Statement& combine) {
  int bytes = 0;
  int alignment = 4;
  for (const Element& slot : combine.results) {
    const Buffer& buffer = kernel.buffers[slot.buffer];
    bytes += static_cast<int>(buffer.size->value) * sizeOf(buffer.type);
    alignment = std::max(alignment, sizeOf(buffer.type));
  }
  return (bytes + alignment - 1) / alignment * alignment;
}

SINTER_DECL Statement loopOver(int number, Expr variable, Expr extent, ParallelType type,
                               Block body) {
  Statement loop{.kind = StatementKind::Loop,
                 .variable = std::move(variable),
                 .extent = std::move(extent),
                 .loop = number,
                 .loopType = type};
  loop.branches.push_back({1, std::move(body)});
  return loop;
}

SINTER_DECL Statement conditional(std::vector<Branch> branches) {
  return {.kind = StatementKind::If, .branches = std::move(branches)};
}

SINTER_DECL Statement withFallback(const Expr& test, Statement fast, Statement fallback) {
  Statement choice = conditional({{test, {}}, {1, {}}});
  choice.branches[0].body.push_back(std::move(fast));
  choice.branches[1].body.push_back(std::move(fallback));
  choice.hasFallback = choice.isolated = true;
  return choice;
}

SINTER_DECL void append(Block& block, Block more) {
  std::ranges::move(more, std::back_inserter(block));
}

SINTER_DECL void forEachStatement(const Block& block,
                                  const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : block) {
    visit(statement);
    for (const Branch& branch : statement.branches) forEachStatement(branch.body, visit);
  }
}

SINTER_DECL void forEachStatement(Block& block, const std::function<void(Statement&)>& visit) {
  for (Statement& statement : block) {
    visit(statement);
    for (Branch& branch : statement.branches) forEachStatement(branch.body, visit);
  }
}

SINTER_DECL void forEachBlock(Block& block, const std::function<void(Block&)>& visit) {
  for (Statement& statement : block) {
    for (Branch& branch : statement.branches) forEachBlock(branch.body, visit);
  }
  visit(block);
}

SINTER_DECL void forEachAccess(const Statement& statement,
                               const std::function<void(const Element&, bool)>& visit) {
  for (const Let& let : statement.lets) {
    if (let.source.element.buffer) visit(let.source.element, false);
  }
  for (const Source& operand : statement.operands) {
    if (operand.element.buffer) visit(operand.element, false);
  }
  if (statement.kind == StatementKind::Declare) return;
  for (const Element& result : statement.results) visit(result, true);
  if (!statement.exchange) return;
  const Exchange& exchange = *statement.exchange;
  for (const BufferId scratch : {exchange.shared, exchange.workspace, exchange.counters}) {
    if (scratch) visit({scratch}, true);
  }
}

SINTER_DECL void forEachAccessWithin(const Statement& statement,
                                     const std::function<void(const Element&, bool)>& visit) {
  forEachAccess(statement, visit);
  for (const Branch& branch : statement.branches) {
    for (const Statement& inner : branch.body) forEachAccessWithin(inner, visit);
  }
}

namespace kernel_walk {

template <class MaybeConstStatement, class Visit>
void visitIndices(MaybeConstStatement& statement, const Visit& visit) {
  for (auto* expr :
       {&statement.bounds, &statement.predicate, &statement.variable, &statement.extent}) {
    visit(*expr);
  }
  for (auto& let : statement.lets) {
    visit(let.variable);
    visit(let.source.element.buffer ? let.source.element.index : let.source.scalar);
    if (!let.search) continue;
    auto& search = *let.search;
    for (auto* expr : {&search.count, &search.stride, &search.wanted, &search.extent}) visit(*expr);
  }
  for (auto& branch : statement.branches) visit(branch.condition);
  for (auto& result : statement.results) visit(result.index);
  for (auto& operand : statement.operands) {
    if (operand.element.buffer) {
      visit(operand.element.index);
    } else if (!operand.scalar.isUniform()) {
      visit(operand.scalar);
    }
  }
  if (statement.exchange) visit(statement.exchange->entry);
}

}  // namespace kernel_walk

SINTER_DECL void forEachIndex(Statement& statement, const std::function<void(Expr&)>& visit) {
  kernel_walk::visitIndices(statement, visit);
}

SINTER_DECL void forEachIndex(const Statement& statement,
                              const std::function<void(const Expr&)>& visit) {
  kernel_walk::visitIndices(statement, visit);
}

SINTER_DECL void rewriteIndices(Block& block, const std::function<Expr(const Expr&)>& rewrite) {
  forEachStatement(block, [&](Statement& statement) {
    forEachIndex(statement, [&](Expr& expr) { expr = rewrite(expr); });
  });
}

SINTER_DECL bool isCollective(const Statement& statement) {
  if (statement.kind >= StatementKind::Combine && statement.kind <= StatementKind::GridBarrier) {
    return true;
  }
  return std::ranges::any_of(statement.branches, [](const Branch& branch) {
    return std::ranges::any_of(branch.body, isCollective);
  });
}

}  // namespace sinter::detail
