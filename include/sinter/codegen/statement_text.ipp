#pragma once

#include "sinter/codegen/statement_text.hpp"
#include "sinter/scalar/tape.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace statement_text {

// Unrolling a serial loop is what keeps the arrays that it indexes in registers.
inline constexpr std::int64_t mostUnrolledSteps = 160;
inline constexpr std::int64_t mostUnrolledStatements = 2048;
inline constexpr std::int64_t mostRegisterElements = 256;

SINTER_DECL std::int64_t unrolledSize(const Kernel& kernel, const Block& block);

/// Whether the loop indexes a Local array that fits in registers, or else one that does not.
SINTER_DECL bool indexesLocal(const Kernel& kernel, const Statement& loop, bool inRegisters) {
  bool found = false;
  forEachAccessWithin(loop, [&](const Element& access, bool) {
    const Buffer& buffer = kernel.buffers[access.buffer];
    found = found || (buffer.memory == MemoryType::Local &&
                      (buffer.size->value <= mostRegisterElements) == inRegisters &&
                      dependsOn(access.index, {SymbolKind::Loop, loop.loop}));
  });
  return found;
}

SINTER_DECL bool mayUnroll(const Kernel& kernel, const Statement& loop) {
  const std::int64_t steps = loop.extent.constant().value_or(mostUnrolledSteps + 1);
  return steps <= mostUnrolledSteps &&
         steps * unrolledSize(kernel, loop.body()) <= mostUnrolledStatements;
}

SINTER_DECL std::int64_t unrolledSize(const Kernel& kernel, const Block& block) {
  std::int64_t size = 0;
  for (const Statement& statement : block) {
    std::int64_t inner = statement.kind == StatementKind::Declare ? 0 : 1;
    if (!statement.branches.empty()) inner = 0;
    // It shuffles and merges each word of its partial results a dozen times or more.
    if (statement.kind == StatementKind::Combine) inner = 4 * partialBytes(kernel, statement);
    for (const Branch& branch : statement.branches) inner += unrolledSize(kernel, branch.body);
    const std::int64_t steps =
        statement.kind == StatementKind::Loop ? statement.extent.constant().value_or(1) : 1;
    size += steps <= mostUnrolledSteps && steps * inner <= mostUnrolledStatements ? steps * inner
                                                                                  : inner;
  }
  return size;
}

/// Calls `visit(reducer, first slot)` for each reducer.
template <class Visit>
void forEachReducer(const Statement& statement, Visit visit) {
  int first = 0;
  for (const Reducer reducer : statement.reducers) {
    visit(reducer, first);
    first += slotCount(reducer);
  }
}

// NVRTC takes minutes over a thousand inlined sines.
inline constexpr int mostInlinedLongOperations = 48;

/// Whether the operation is a library routine of many instructions and branches.
SINTER_DECL bool isLong(const Statement& statement) {
  constexpr std::array always = {Op::Sin,  Op::Cos,       Op::Pow,         Op::Atan2,
                                 Op::Fmod, Op::Remainder, Op::FloorDivide, Op::Normal};
  if (statement.kind != StatementKind::Assign) return false;
  const bool transcendental = statement.op >= Op::Exp && statement.op <= Op::GeluTanhBackward;
  return contains(always, statement.op) || (transcendental && !statement.approximate);
}

SINTER_DECL Accuracy accuracyOf(const Statement& statement) {
  return statement.approximate ? Accuracy::Narrow : Accuracy::Full;
}

}  // namespace statement_text

SINTER_DECL std::string asOperand(std::string text) {
  int depth = 0;
  bool primary = !text.starts_with('-') && !text.starts_with('!') && !text.starts_with('~');
  for (std::size_t k = 0; k < text.size() && primary; ++k) {
    if (text[k] == '(' || text[k] == '[') ++depth;
    if (text[k] == ')' || text[k] == ']') --depth;
    // A space outside brackets belongs to an operator, and text after a leading bracket to a cast.
    primary = depth > 0 || (text[k] != ' ' && (text[0] != '(' || k + 1 == text.size()));
  }
  return primary ? text : "(" + text + ")";
}

SINTER_DECL std::string cudaTypeName(DataType type) { return std::string(info(type).cudaName); }

SINTER_DECL std::vector<std::string> mergeStatements(const Kernel& kernel,
                                                     const Statement& statement,
                                                     const std::vector<std::string>& into,
                                                     const std::vector<std::string>& from) {
  std::vector<std::string> merges;
  statement_text::forEachReducer(statement, [&](Reducer reducer, int first) {
    const int end = first + slotCount(reducer);
    std::vector<DataType> types;
    for (int slot = first; slot < end; ++slot)
      types.push_back(kernel.buffers[statement.results[slot].buffer].type);
    merges.push_back(mergeText(reducer, types, {into.begin() + first, into.begin() + end},
                               {from.begin() + first, from.begin() + end},
                               statement_text::accuracyOf(statement)) +
                     ";");
  });
  return merges;
}

SINTER_DECL std::vector<std::string> identities(const Kernel& kernel, const Statement& statement) {
  std::vector<std::string> all;
  statement_text::forEachReducer(statement, [&](Reducer reducer, int first) {
    for (int slot = 0; slot < slotCount(reducer); ++slot) {
      all.push_back(
          identityText(reducer, slot, kernel.buffers[statement.results[first + slot].buffer].type));
    }
  });
  return all;
}

SINTER_DECL StatementWriter::StatementWriter(const Kernel& kernel, SourceWriter& source)
    : kernel_(kernel), source_(source) {
  int count = 0;
  forEachStatement(kernel.body, [&](const Statement& statement) {
    count += statement_text::isLong(statement) ? 1 : 0;
  });
  outlinesLongOperations_ = count > statement_text::mostInlinedLongOperations;
}

SINTER_DECL std::string StatementWriter::outlined(const Statement& statement,
                                                  const std::vector<DataType>& types) {
  std::vector<std::string> names;
  std::vector<std::string> parameters;
  for (const DataType type : types) {
    names.push_back(concat("x", names.size()));
    parameters.push_back(concat(cudaTypeName(computeType(type)), " ", names.back()));
  }
  const std::string result = cudaTypeName(computeType(statement.dtype));
  const std::string rest = concat("(", join(parameters, ", "), ") {\n  return ",
                                  pointwiseText(statement.op, types, statement.dtype, names,
                                                statement_text::accuracyOf(statement)),
                                  ";\n}\n\n");
  std::string& name = defined_[result + rest];
  if (name.empty()) {
    name = source_.claim(concat(info(statement.op).name, "Outlined"));
    definitions_ += concat("__device__ __noinline__ ", result, " ", name, rest);
  }
  return name;
}

SINTER_DECL void StatementWriter::write(const Block& block) {
  for (int k = 0; k < length(block); ++k) {
    const Statement& statement = block[k];
    // A scalar is declared by the statement that sets it, if that comes next.
    const bool joins = statement.kind == StatementKind::Declare && k + 1 < length(block) &&
                       kernel_.buffers[statement.results[0].buffer].size == 1 &&
                       (block[k + 1].kind == StatementKind::Assign ||
                        block[k + 1].kind == StatementKind::Initialize) &&
                       block[k + 1].lets.empty() && block[k + 1].results.size() == 1 &&
                       block[k + 1].results[0].buffer == statement.results[0].buffer;
    if (joins) {
      write(block[++k], cudaTypeName(kernel_.buffers[statement.results[0].buffer].type) + " ");
    } else {
      write(statement, "");
    }
  }
}

SINTER_DECL void StatementWriter::write(const Statement& statement,
                                        const std::string& declaration) {
  if (statement.lets.empty()) return writeBare(statement, declaration);
  source_.line(source_.braced("", statement.isolated, [&] {
    for (const Let& let : statement.lets) writeLet(let);
    const bool certain =
        statement.kind == StatementKind::If && statement.branches[0].condition == 1;
    certain ? write(statement.body()) : writeBare(statement, "");
  }));
}

SINTER_DECL void StatementWriter::writeBare(const Statement& statement,
                                            const std::string& declaration) {
  switch (statement.kind) {
    case StatementKind::Loop:
      return writeLoop(statement);
    case StatementKind::If:
      return writeChoice(statement);
    case StatementKind::Declare:
      return source_.line(declarationOf(statement.results[0].buffer));
    case StatementKind::Assign:
      if (!writeAsynchronous(statement)) {
        const std::string value = assigned(statement);
        source_.line(concat(declaration, source_.element(statement.results[0]), " = ", value, ";"));
      }
      return;
    case StatementKind::Vector:
      if (!writeAsynchronous(statement)) writeVector(statement);
      return;
    case StatementKind::Initialize: {
      const std::vector<std::string> values = identities(kernel_, statement);
      for (int slot = 0; slot < length(values); ++slot) {
        source_.line(concat(declaration, source_.element(statement.results[slot]), " = ",
                            values[slot], ";"));
      }
      return;
    }
    case StatementKind::Accumulate:
      return writeReducing(statement);
    case StatementKind::Combine:
      return writeCombine(statement);
    case StatementKind::LoadMatrices:
      return writeLoadMatrices(statement);
    case StatementKind::Mma:
      return writeMma(statement);
    case StatementKind::BulkCopy:
      return writeBulkCopy(statement);
    case StatementKind::WaitBulk:
      return source_.line(concat("awaitBulkCopy<", statement.extent == 1 ? "true" : "false", ">(",
                                 source_.nameOf(statement.results[0].buffer), ");"));
    case StatementKind::Barrier:
      return source_.line("__syncthreads();");
    case StatementKind::GridBarrier:
      return source_.line(
          concat("gridBarrier(", source_.nameOf(statement.results[0].buffer), ");"));
    case StatementKind::CommitCopies:
      return source_.line("commitAsyncCopies();");
    case StatementKind::WaitCopies:
      return source_.line(concat("waitAsyncCopies<", statement.extent->value, ">();"));
  }
}

SINTER_DECL void StatementWriter::writeLet(const Let& let) {
  const Source& from = let.source;
  std::string value =
      from.element.buffer ? source_.element(from.element) : source_.index(from.scalar);
  if (const auto& search = let.search) {
    std::vector<std::string> arguments = {"&" + value};
    for (const Expr& index : {search->count, search->stride, search->wanted, search->extent}) {
      arguments.push_back(source_.index(index));
    }
    value = concat("findLast(", join(arguments, ", "), ", ",
                   source_.parameterName(kernel_.faultParameter), ")");
  }
  const std::string name = source_.claimNumbered(from.element.buffer ? "place" : "block");
  source_.line(concat("const ", source_.indexType(), " ", name, " = ", value, ";"));
  source_.define(let.variable, name);
}

SINTER_DECL void StatementWriter::writeLoop(const Statement& loop) {
  using namespace statement_text;
  const std::string text = source_.loop(loop.variable, loop.extent, [&] { write(loop.body()); });
  const bool asked =
      loop.loopType != ParallelType::Serial && loop.loopType != ParallelType::Unswitch;
  if (loop.unrollFactor > 0) {
    source_.line(concat("#pragma unroll ", loop.unrollFactor));
  } else if (asked || (mayUnroll(kernel_, loop) && indexesLocal(kernel_, loop, true))) {
    source_.line("#pragma unroll");
  } else if (indexesLocal(kernel_, loop, false)) {
    // Left alone, NVRTC unrolls the whole nest in search of registers, and takes minutes.
    source_.line("#pragma unroll 1");
  }
  source_.line(text);
}

SINTER_DECL void StatementWriter::writeChoice(const Statement& choice) {
  std::string text;
  for (const Branch& branch : choice.branches) {
    std::string head = text.empty() ? "" : " else";
    if (branch.condition != 1) {
      head += concat(text.empty() ? "" : " ", "if (", source_.index(branch.condition), ")");
    }
    text += source_.braced(head, choice.isolated, [&] { write(branch.body); });
    if (branch.condition == 1) break;
  }
  source_.line(text);
}

SINTER_DECL void StatementWriter::writeReducing(const Statement& statement) {
  std::vector<std::string> into;
  std::vector<std::string> from;
  for (int slot = 0; slot < length(statement.results); ++slot) {
    const Source& operand = statement.operands[slot];
    const DataType type = kernel_.buffers[statement.results[slot].buffer].type;
    const std::string value = asOperand(held(operand));
    into.push_back(source_.element(statement.results[slot]));
    from.push_back(computeType(operand.as) == type ? value
                                                   : asOperand(castText(operand.as, type, value)));
  }
  for (const std::string& merge : mergeStatements(kernel_, statement, into, from))
    source_.line(merge);
}

SINTER_DECL std::string StatementWriter::declarationOf(BufferId id) {
  const Buffer& buffer = kernel_.buffers[id];
  const std::string variable = cudaTypeName(buffer.type) + " " + source_.nameOf(id);
  if (buffer.size == 1) return variable + ";";
  return concat(buffer.alignment > 0 ? concat("__align__(", buffer.alignment, ") ") : "", variable,
                "[", std::max<std::int64_t>(buffer.size->value, 1), "];");
}

SINTER_DECL std::string StatementWriter::converted(const Source& value,
                                                   const std::string& element) const {
  const std::string text = loadText(kernel_.buffers[value.element.buffer].type, element);
  return value.dtype == value.as ? text : castText(value.dtype, value.as, asOperand(text));
}

SINTER_DECL std::string StatementWriter::held(const Source& value) {
  if (value.element.buffer) return converted(value, source_.element(value.element));
  if (value.scalar->symbolKinds == 0) return literalText(evaluate(value.scalar, {}), value.as);
  // An index is widened before anything uses it as data.
  const int parameter = value.scalar.isUniform() ? kernel_.parameterOf(value) : -1;
  const DataType type = parameter >= 0 ? parameterType(value) : DataType::Int64;
  const std::string text =
      parameter >= 0 ? source_.parameterName(parameter)
                     : concat("static_cast<long long>(", source_.index(value.scalar), ")");
  return type == value.as ? text : castText(type, value.as, asOperand(text));
}

SINTER_DECL std::string StatementWriter::assigned(const Statement& statement) {
  const DataType stored = kernel_.buffers[statement.results[0].buffer].type;
  const Source& first = statement.operands[0];
  std::string text;
  if (statement.op == Op::Copy) {
    if (first.element.buffer && kernel_.buffers[first.element.buffer].type == stored &&
        first.dtype == first.as && first.as == statement.dtype) {
      return source_.element(first.element);
    }
    text = held(first);
    if (first.as != statement.dtype) text = castText(first.as, statement.dtype, asOperand(text));
  } else {
    std::vector<DataType> types;
    std::vector<std::string> arguments;
    for (const Source& operand : statement.operands) {
      types.push_back(operand.as);
      arguments.push_back(asOperand(held(operand)));
    }
    if (statement.op == Op::CheckIndex)
      arguments.push_back(source_.parameterName(kernel_.faultParameter));
    text = outlinesLongOperations_ && statement_text::isLong(statement)
               ? concat(outlined(statement, types), "(", join(arguments, ", "), ")")
               : pointwiseText(statement.op, types, statement.dtype, arguments,
                               statement_text::accuracyOf(statement));
  }
  return isNarrowFloat(stored) ? storeText(stored, asOperand(text)) : text;
}

}  // namespace sinter::detail
