// Vector copies. Where the two sides differ in type, or registers are not in order, the lanes pass
// through a small array, which costs nothing once the compiler has it in registers.
#pragma once

#include "sinter/codegen/statement_text.hpp"
#include "sinter/kernel/hardware.hpp"
#include "sinter/scalar/polynomial.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace vector_text {

SINTER_DECL Element atLane(Element access, const Statement& copy, int lane) {
  if (copy.kind == StatementKind::Vector)
    access.index = substitute(access.index, copy.variable->symbol, lane);
  return access;
}

SINTER_DECL bool isWhole(const Kernel& kernel, const Statement& copy, const Element& access) {
  if (kernel.buffers[access.buffer].memory != MemoryType::Local) return true;
  const Expr start = access.index - copy.variable;
  return !dependsOn(start, copy.variable->symbol) && exactQuotient(start, copy.extent);
}

/// Whether a copy leaves its bits as they are.
SINTER_DECL bool keepsBits(const Kernel& kernel, const Statement& copy) {
  const Source& from = copy.operands[0];
  return copy.op == Op::Copy && from.element.buffer && from.dtype == from.as &&
         from.as == copy.dtype &&
         kernel.buffers[from.element.buffer].type == kernel.buffers[copy.results[0].buffer].type;
}

}  // namespace vector_text

SINTER_DECL bool StatementWriter::writeAsynchronous(const Statement& copy) {
  using namespace vector_text;
  if (!copy.asynchronous || !keepsBits(kernel_, copy)) return false;
  const std::int64_t lanes = copy.kind == StatementKind::Vector ? copy.extent->value : 1;
  const std::int64_t bytes = lanes * sizeOf(kernel_.buffers[copy.results[0].buffer].type);
  if (bytes < 4 || bytes > vectorBytes) return false;
  const std::string to = source_.element(atLane(copy.results[0], copy, 0));
  const std::string from = source_.element(atLane(copy.operands[0].element, copy, 0));
  source_.line(concat("copyAsync<", bytes, ">(&", to, ", &", from, ");"));
  return true;
}

SINTER_DECL void StatementWriter::writeBulkCopy(const Statement& copy) {
  const std::string to = source_.element(copy.results[0]);
  const std::string from = source_.element(copy.operands[0].element);
  const std::string count = source_.index(copy.extent);
  source_.line(concat("startBulkCopy(&", to, ", &", from, ", ", count, ", ",
                      source_.nameOf(copy.results[1].buffer), ");"));
}

SINTER_DECL void StatementWriter::writeWholeCopy(const std::string& to, const std::string& from,
                                                 int bytes) {
  for (int done = 0; done < bytes; done += vectorBytes) {
    const auto past = [&](const std::string& pointer, const char* type) {
      return done == 0 ? pointer : concat("reinterpret_cast<", type, "*>(", pointer, ") + ", done);
    };
    source_.line(concat("copyVector<", std::min(bytes, vectorBytes), ">(", past(to, "char"), ", ",
                        past(from, "const char"), ");"));
  }
}

SINTER_DECL void StatementWriter::writeVector(const Statement& copy) {
  using namespace vector_text;
  const auto lanes = static_cast<int>(copy.extent->value);
  const Element& result = copy.results[0];
  const Source& operand = copy.operands[0];
  const DataType stored = kernel_.buffers[result.buffer].type;
  const auto pointerTo = [&](const Element& access) {
    return "&" + source_.element(atLane(access, copy, 0));
  };
  if (keepsBits(kernel_, copy) && isWhole(kernel_, copy, result) &&
      isWhole(kernel_, copy, operand.element)) {
    const std::string to = pointerTo(result);
    return writeWholeCopy(to, pointerTo(operand.element), lanes * sizeOf(stored));
  }

  const auto array = [&](DataType type, const std::string& typeName, const std::string& name,
                         int count) {
    return concat("__align__(", std::min(vectorBytes, lanes * sizeOf(type)), ") ", typeName, " ",
                  name, "[", count, "]");
  };
  const BufferId from = operand.element.buffer;
  std::string loaded;
  if (from && kernel_.buffers[from].memory != MemoryType::Local) {
    const DataType type = kernel_.buffers[from].type;
    loaded = source_.claimNumbered("loaded");
    source_.line(array(type, cudaTypeName(type), loaded, lanes) + ";");
    writeWholeCopy(loaded, pointerTo(operand.element), lanes * sizeOf(type));
  }
  const auto laneText = [&](int lane, bool asStored) {
    Source value = operand;
    value.element = atLane(value.element, copy, lane);
    value.scalar = substitute(value.scalar, copy.variable->symbol, lane);
    std::string element = !loaded.empty() ? concat(loaded, "[", lane, "]")
                          : from          ? source_.element(value.element)
                                          : "";
    if (asStored && keepsBits(kernel_, copy)) return element;
    std::string text = from ? converted(value, element) : held(value);
    if (value.as != copy.dtype) text = castText(value.as, copy.dtype, asOperand(text));
    return asStored && isNarrowFloat(stored) ? storeText(stored, asOperand(text)) : text;
  };
  if (kernel_.buffers[result.buffer].memory == MemoryType::Local) {
    for (int lane = 0; lane < lanes; ++lane) {
      const std::string value = laneText(lane, true);
      source_.line(concat(source_.element(atLane(result, copy, lane)), " = ", value, ";"));
    }
    return;
  }
  // One instruction rounds two values.
  const bool inPairs = isNarrowFloat(stored) && sizeOf(stored) == 2 && !keepsBits(kernel_, copy);
  std::vector<std::string> values;
  for (int lane = 0; lane < lanes; lane += inPairs ? 2 : 1) {
    const std::string first = laneText(lane, !inPairs);
    values.push_back(
        inPairs ? concat(packFunction(stored), "(", first, ", ", laneText(lane + 1, false), ")")
                : first);
  }
  const std::string packed = source_.claimNumbered("packed");
  source_.line(array(stored, inPairs ? "unsigned" : cudaTypeName(stored), packed, length(values)) +
               ";");
  for (int k = 0; k < length(values); ++k)
    source_.line(concat(packed, "[", k, "] = ", values[k], ";"));
  writeWholeCopy(pointerTo(result), packed, lanes * sizeOf(stored));
}

}  // namespace sinter::detail
