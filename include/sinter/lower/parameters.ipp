#pragma once

#include <unordered_set>

#include "sinter/lower/passes.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace parameters {

class Collector {
 public:
  Collector(Kernel& kernel, const SymbolNamer& symbolName)
      : kernel_(kernel),
        symbolName_(symbolName),
        indexType_(kernel.signature.indexBits == 32 ? DataType::Int32 : DataType::Int64) {}

  void addPointers() {
    for (const bool written : {false, true}) {
      for (const Statement& statement : kernel_.body) {
        forEachAccessWithin(statement, [&](const Element& access, bool) {
          const Buffer& buffer = kernel_.buffers[access.buffer];
          if (buffer.memory == MemoryType::Global && buffer.written == written &&
              !kernel_.pointers.contains(access.buffer)) {
            kernel_.pointers[access.buffer] = add(pointerTo(buffer));
          }
        });
      }
    }
    forEachStatement(kernel_.body, [&](const Statement& statement) {
      const auto searches = [](const Let& let) { return let.search.has_value(); };
      const bool faults =
          statement.op == Op::CheckIndex || std::ranges::any_of(statement.lets, searches);
      if (faults && kernel_.faultParameter < 0) {
        kernel_.faultParameter =
            add({.kind = Parameter::Kind::Fault, .name = "fault", .written = true});
      }
    });
  }

  void addValues() {
    forEachStatement(kernel_.body, [&](Statement& statement) {
      for (const Source& operand : statement.operands) {
        const bool isParameter = !operand.element.buffer && operand.scalar.isUniform() &&
                                 operand.scalar->symbolKinds != 0;
        if (isParameter && kernel_.parameterOf(operand) < 0) {
          add({.name = nameOf(operand.scalar),
               .type = parameterType(operand),
               .value = operand.scalar});
        }
      }
      forEachIndex(statement, [&](Expr& index) { addIndex(index); });
      forEachAccess(statement, [&](const Element& access, bool) {
        const Buffer& buffer = kernel_.buffers[access.buffer];
        if (buffer.memory == MemoryType::Shared) addIndex(buffer.offset);
      });
    });
  }

 private:
  int add(Parameter parameter) {
    kernel_.signature.parameters.push_back(std::move(parameter));
    return length(kernel_.signature.parameters) - 1;
  }

  static Parameter pointerTo(const Buffer& buffer) {
    using Kind = Parameter::Kind;
    const Kind kind = buffer.argument >= 0 ? Kind::Buffer
                      : buffer.zeroed      ? Kind::Counters
                                           : Kind::Work;
    return {.kind = kind,
            .name = buffer.name,
            .type = buffer.type,
            .buffer = std::max(buffer.argument, 0),
            .written = buffer.written,
            .value = buffer.offset,
            .bytes = kind == Kind::Buffer ? 0 : buffer.size * sizeOf(buffer.type)};
  }

  std::string nameOf(const Expr& value) const { return toString(value, symbolName_); }

  // Sums and products are cheap and fold into addresses. The host does all other uniform work.
  void addIndex(const Expr& expr) {
    if (expr.constant() || !seen_.insert(expr).second) return;
    const ExprKind kind = expr.kind();
    const bool spelledOut = kind == ExprKind::Sum || kind == ExprKind::Product || isCondition(expr);
    if (expr.isUniform() && !spelledOut) {
      kernel_.uniforms[expr] = add({.name = nameOf(expr), .type = indexType_, .value = expr});
      return;
    }
    if (kind == ExprKind::Symbol) return;
    for (const Expr& operand : expr->operands) addIndex(operand);
    if ((kind != ExprKind::Div && kind != ExprKind::Mod) || indexType_ != DataType::Int32) return;
    const Expr& divisor = expr.operand(1);
    if (expr.operand(0)->bounds.low < 0 || divisor.constant() || !divisor.isUniform() ||
        kernel_.divisors.contains(divisor)) {
      return;
    }
    kernel_.divisors[divisor] =
        add({.kind = Parameter::Kind::Multiplier, .name = nameOf(divisor), .value = divisor});
    add({.kind = Parameter::Kind::Shift, .name = nameOf(divisor), .value = divisor});
  }

  Kernel& kernel_;
  const SymbolNamer& symbolName_;
  DataType indexType_;
  std::unordered_set<Expr> seen_;
};

}  // namespace parameters

SINTER_DECL void collectParameters(Kernel& kernel, const SymbolNamer& symbolName) {
  parameters::Collector collector(kernel, symbolName);
  collector.addPointers();
  collector.addValues();
}

}  // namespace sinter::detail
