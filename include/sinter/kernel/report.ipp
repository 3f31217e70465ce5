#pragma once

#include <map>
#include <set>

#include "sinter/kernel/hardware.hpp"
#include "sinter/kernel/loop_text.hpp"
#include "sinter/kernel/report.hpp"
#include "sinter/scalar/polynomial.hpp"
#include "sinter/scalar/tape.hpp"

namespace sinter::detail {
namespace reporting {

inline constexpr int banks = 32;
inline constexpr int bankBytes = 4;
inline constexpr int sampledWarps = 4;
inline constexpr int sampledSteps = 8;

class Reporter {
 public:
  Reporter(const Kernel& kernel, const std::function<std::int64_t(const Expr&)>& uniformValue)
      : kernel_(kernel), uniformValue_(uniformValue) {
    for (int k = 0; k < 3; ++k) block_[k] = uniformValue(kernel.signature.block[k]);
  }

  void walk(const Block& block, const Expr& active) {
    for (const Statement& statement : block) {
      if (statement.kind == StatementKind::Barrier) ++report.blockBarriers;
      if (statement.kind == StatementKind::WaitBulk)
        report.blockBarriers += statement.extent == 1 ? 2 : 1;
      if (statement.kind == StatementKind::BulkCopy) noteBulk(statement);
      if (statement.kind == StatementKind::LoadMatrices)
        note(statement, statement.operands[0].element, false, active);
      if (statement.kind == StatementKind::GridBarrier) ++report.gridBarriers;
      if (statement.exchange) report.blockBarriers += barrierCount(statement.exchange->collective);
      if (statement.kind >= StatementKind::Combine) continue;
      forEachAccess(statement, [&](const Element& access, bool write) {
        note(statement, access, write, active);
      });
      for (const Branch& branch : statement.branches) {
        walk(branch.body, statement.isolated ? active : allOf({active, branch.condition}));
        if (statement.hasFallback) break;
      }
    }
  }

  KernelReport report;

 private:
  void noteBulk(const Statement& copy) {
    for (const Element& side : {copy.operands[0].element, copy.results[0]}) {
      const Buffer& buffer = kernel_.buffers[side.buffer];
      report.accesses.push_back({buffer.name, buffer.memory, buffer.written, 16, 1});
    }
  }

  void note(const Statement& statement, const Element& access, bool write, const Expr& active) {
    const Buffer& buffer = kernel_.buffers[access.buffer];
    if (buffer.memory == MemoryType::Local) return;
    Expr index = access.index;
    int bytes = statement.kind == StatementKind::LoadMatrices ? 16 : sizeOf(buffer.type);
    if (statement.kind == StatementKind::Vector) {
      index = substitute(index, statement.variable->symbol, 0);
      bytes = std::min(16, bytes * static_cast<int>(statement.extent->value));
    }
    const bool shared = buffer.memory == MemoryType::Shared;
    report.accesses.push_back(
        {buffer.name, buffer.memory, write, bytes,
         shared ? worstConflict(index * sizeOf(buffer.type), bytes, active) : 1});
  }

  int worstConflict(const Expr& address, int bytes, const Expr& active) const {
    Tape tape;
    const int addressSlot = tape.add(address);
    const int activeSlot = tape.add(active);
    std::vector<std::int64_t> slots(tape.slotCount());
    std::map<Symbol, std::int64_t> steps;  // of each loop
    for (const Expr& expr : {address, active}) {
      forEachNode(expr, [&](const Expr& node) {
        if (node.kind() == ExprKind::Symbol && node->symbol.kind == SymbolKind::Loop) {
          steps[node->symbol] = std::max<std::int64_t>(1, uniformValue_(node.operand(0)));
        }
      });
    }
    // Wide accesses are served for half or a quarter of a warp at a time.
    const int together = std::min(warp, banks * bankBytes / bytes);
    const std::int64_t threads = std::min<std::int64_t>(block_[0] * block_[1] * block_[2],
                                                        std::int64_t{sampledWarps} * warp);
    int worst = 1;
    for (int step = 0; step < sampledSteps; ++step) {
      for (std::int64_t first = 0; first < threads; first += together) {
        std::map<std::int64_t, std::set<std::int64_t>> words;  // by bank
        for (std::int64_t thread = first; thread < std::min(threads, first + together); ++thread) {
          tape.run(slots, [&](const Symbol& symbol) {
            return symbol.kind == SymbolKind::Loop ? step % steps.at(symbol)
                                                   : valueOf(symbol, thread);
          });
          if (slots[activeSlot] == 0) continue;
          const std::int64_t word = floorQuotient(slots[addressSlot], bankBytes);
          auto& inBank = words[floorRemainder(word, banks)];
          inBank.insert(word);
          worst = std::max(worst, length(inBank));
        }
      }
    }
    return worst;
  }

  std::int64_t valueOf(const Symbol& symbol, std::int64_t thread) const {
    if (!isVariable(symbol))
      return uniformValue_(argumentSymbol(symbol.kind, symbol.number, symbol.axis));
    // A negative Data symbol says whether this is the last block.
    if (symbol.kind != SymbolKind::Thread) return symbol.number < 0 ? 1 : 0;
    for (int k = 0; k < symbol.number; ++k) thread /= block_[k];
    return thread % block_[symbol.number];
  }

  const Kernel& kernel_;
  const std::function<std::int64_t(const Expr&)>& uniformValue_;
  std::array<std::int64_t, 3> block_{};
};

}  // namespace reporting

SINTER_DECL KernelReport report(const Kernel& kernel,
                                const std::function<std::int64_t(const Expr&)>& uniformValue) {
  reporting::Reporter reporter(kernel, uniformValue);
  reporter.walk(kernel.body, 1);
  reporter.report.loopNest = loopText(kernel, kernel.body);
  return std::move(reporter.report);
}

}  // namespace sinter::detail
