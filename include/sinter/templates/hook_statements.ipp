#pragma once

#include <algorithm>

#include "sinter/analysis/trace_writer.hpp"
#include "sinter/lower/passes.hpp"
#include "sinter/templates/hook_statements.hpp"

namespace sinter::detail {
namespace hook_statements {

/// Gives each node a Local buffer and a statement, in a loop over the lanes if it varies with them.
class Lowering {
 public:
  Lowering(HookKernel& all, const Hook& hook, const HookCode& code, const std::vector<Expr>& sizes)
      : all_(all), kernel_(all.kernel), hook_(hook), code_(code), lanes_(std::max(hook.lanes, 1)) {
    if (lanes_ > 1) {
      made_.laneAxis = hook.axis < 0 ? hook.axis + length(sizes) : hook.axis;
      lane_ = newVariable(lanes_);
    }
    if (hook.kind == Hook::Kind::Epilogue) made_.inside = {newVariable(2), newVariable(2)};
    for (int axis = 0; axis < length(sizes); ++axis) {
      if (sizes[axis] != 1) allAxes_ |= axisBit(axis);
      const int step = axis == made_.laneAxis ? lanes_ : 1;
      made_.indices.push_back(newVariable(ceilDiv(maxOf(sizes[axis], 1), step)));
      index_.push_back(step == 1 ? made_.indices[axis] : made_.indices[axis] * step + lane_);
    }
  }

  HookStatements run(const std::vector<DataType>& valueTypes) {
    for (const DataType type : valueTypes) {
      made_.values.push_back(kernel_.buffers.add({"given", computeType(type), {}, lanes_}));
    }
    for (int node = 0; node < length(code_.trace); ++node) addNode(node);
    for (const HookCode::Result& result : code_.results) addResult(result);
    return std::move(made_);
  }

 private:
  Expr newVariable(const Expr& extent) {
    return variable(SymbolKind::Loop, kernel_.variableCount++, extent);
  }
  Expr placed(const Expr& expr) const { return substitute(expr, SymbolKind::Index, index_); }

  Expr whereInside() const {
    return made_.inside.empty() ? 1 : allOf({isSet(made_.inside[0]), isSet(made_.inside[1])});
  }
  static Expr isSet(const Expr& flag) { return negation(equal(flag, 0)); }

  /// Outside its range an epilogue reads a broadcast at 0. Such loads need no guard, and so the
  /// compiler merges them.
  Statement loadOf(int place, const Element& result) {
    const TraceNode& node = code_.trace[place];
    const BufferId buffer = global(code_.origins[place].memory, false);
    Expr offset = placed(node.index[0]);
    Expr condition = allOf({placed(node.condition), whereInside()});
    const bool isBroadcast = (axes_[place] & allAxes_) != allAxes_;
    if (!made_.inside.empty() && isBroadcast && node.condition == 1 && dataIn(offset).empty()) {
      for (int axis = 0; axis < length(index_); ++axis) {
        const Expr& index = made_.indices[axis];
        if (index.constant()) continue;
        const Expr& flag = made_.inside[axis == made_.laneAxis ? 1 : 0];
        offset = substitute(offset, index->symbol, select(isSet(flag), index, 0));
      }
      condition = 1;
    }
    Source loaded = scalar(0, node.dtype);
    loaded.element.buffer = buffer;
    loaded.element.index = offset;
    return guarded(condition, copy(result, node.dtype, std::move(loaded)));
  }

  bool varies(int place) const {
    if (lanes_ == 1) return false;
    const auto hasLanes = [&](int read) { return kernel_.buffers[locals_[read]].size != 1; };
    return code_.origins[place].argument >= 0 || hasAxis(axes_[place], made_.laneAxis) ||
           std::ranges::any_of(nodesReadBy(code_.trace[place]), hasLanes);
  }

  Element elementOf(BufferId local) const {
    return {local, kernel_.buffers[local].size == 1 ? Expr(0) : lane_};
  }

  Source sourceOf(int node, DataType as) const {
    return {elementOf(locals_[node]), {}, code_.trace[node].dtype, as};
  }
  Source sourceOf(const TraceOperand& operand) const {
    if (operand.node >= 0) return sourceOf(operand.node, operand.type);
    return scalar(placed(operand.scalar), operand.type);
  }

  BufferId global(const HookMemory& memory, bool written) {
    BufferId& id = all_.globals[{memory.buffer, memory.dtype}];
    if (!id) {
      id = kernel_.buffers.add({.name = memory.name,
                                .type = memory.dtype,
                                .memory = MemoryType::Global,
                                .argument = memory.buffer,
                                .address = memory.address});
    }
    kernel_.buffers[id].written = kernel_.buffers[id].written || written;
    return id;
  }

  static Statement copy(const Element& result, DataType dtype, Source value) {
    return {.results = {result}, .operands = {std::move(value)}, .dtype = dtype};
  }

  static Source scalar(const Expr& value, DataType dtype) {
    Source source;
    source.scalar = value;
    source.dtype = source.as = dtype;
    return source;
  }

  /// `statement` where `condition` holds; elsewhere its result is `otherwise`.
  static Statement guarded(const Expr& condition, Statement statement, int otherwise = 0) {
    if (condition == 1) return statement;
    const DataType dtype = statement.dtype;
    Statement other = copy(statement.results[0], dtype, scalar(otherwise, dtype));
    return conditional({{condition, {std::move(statement)}}, {1, {std::move(other)}}});
  }

  Statement statementOf(int place, const Element& result) {
    const TraceNode& node = code_.trace[place];
    const HookCode::Origin& origin = code_.origins[place];
    if (node.kind == TraceNode::Kind::Load) {
      if (origin.argument < 0) return loadOf(place, result);
      const Element given = elementOf(made_.values[origin.argument]);
      return guarded(placed(node.condition),
                     copy(result, node.dtype, {given, {}, node.dtype, node.dtype}));
    }
    if (node.kind == TraceNode::Kind::Select) {
      std::vector<Branch> branches;
      for (const TraceOperand& operand : node.operands) {
        branches.push_back(
            {placed(operand.condition), {copy(result, node.dtype, sourceOf(operand))}});
      }
      branches.push_back({1, {copy(result, node.dtype, scalar(0, node.dtype))}});
      return conditional(std::move(branches));
    }
    Statement statement{.results = {result}, .op = node.op, .dtype = node.dtype};
    for (const TraceOperand& operand : node.operands)
      statement.operands.push_back(sourceOf(operand));
    statement.approximate = code_.mayApproximate[place];
    return node.op == Op::CheckIndex ? guarded(whereInside(), std::move(statement), -1) : statement;
  }

  /// Defines the Data symbols that it uses.
  void addLets(Statement& statement) const {
    Block block = {statement};
    forEachStatement(block, [&](Statement& inner) {
      forEachIndex(inner, [&](Expr& index) {
        for (const Expr& data : dataIn(index)) {
          if (std::ranges::count(statement.lets, data, &Let::variable) > 0) continue;
          statement.lets.push_back({data, sourceOf(data->symbol.number, DataType::Int64)});
        }
      });
    });
  }

  void add(Statement statement, bool hasLanes, bool movesMemory) {
    addLets(statement);
    if (hasLanes) {
      statement = loopOver(lane_->symbol.number, lane_, lanes_,
                           movesMemory ? ParallelType::Vectorize : ParallelType::Unroll,
                           {std::move(statement)});
      statement.vectorMode = VectorMode::Ragged;
    }
    made_.body.push_back(std::move(statement));
  }

  BufferId declare(DataType type, int size) {
    const BufferId id = kernel_.buffers.add({.type = type, .size = size});
    made_.body.push_back({.kind = StatementKind::Declare, .results = {{id}}});
    return id;
  }

  void addNode(int place) {
    const TraceNode& node = code_.trace[place];
    const HookCode::Origin& origin = code_.origins[place];
    if (origin.argument >= 0 && node.condition == 1) {
      locals_.push_back(made_.values[origin.argument]);
      return;
    }
    const bool loads = node.kind == TraceNode::Kind::Load && origin.argument < 0;
    const bool hasLanes = varies(place);
    locals_.push_back(
        declare(loads ? origin.memory.dtype : computeType(node.dtype), hasLanes ? lanes_ : 1));
    add(statementOf(place, elementOf(locals_[place])), hasLanes, loads);
  }

  void addResult(const HookCode::Result& result) {
    const DataType dtype = code_.trace[result.node].dtype;
    const DataType stored = result.memory.dtype;
    const Source value = sourceOf(result.node, dtype);
    Element to;
    if (hook_.kind == Hook::Kind::Store) {
      to = {global(result.memory, true), placed(result.offset)};
    } else if (hook_.lanes > 0) {
      // The template's memory is written as Shared memory is: in whole, aligned vectors.
      to = {kernel_.buffers.add({"to", stored, MemoryType::Shared, lanes_}), lane_};
      made_.targets.push_back(to.buffer);
    } else {
      made_.returned = declare(computeType(stored), 1);
      to = {made_.returned};
    }
    // A Float32 home keeps a narrow value wide.
    const bool widens = isNarrowFloat(dtype) && stored == DataType::Float32;
    add(copy(to, widens ? dtype : stored, value), lanes_ > 1, true);
  }

  HookKernel& all_;
  Kernel& kernel_;
  const Hook& hook_;
  const HookCode& code_;
  std::vector<AxisSet> axes_ = axesOfNodes(code_.trace);
  AxisSet allAxes_ = 0;
  int lanes_;
  Expr lane_;
  std::vector<Expr> index_;
  std::vector<BufferId> locals_;  // by node
  HookStatements made_;
};

}  // namespace hook_statements

SINTER_DECL HookStatements lowerHook(HookKernel& all, Facts& facts, const Hook& hook,
                                     const HookCode& code, const std::vector<Expr>& sizes,
                                     const std::vector<DataType>& valueTypes) {
  HookStatements made = hook_statements::Lowering(all, hook, code, sizes).run(valueTypes);
  KernelPart part{};
  part.body = std::move(made.body);
  vectorize(part, all.kernel, facts);
  made.body = std::move(part.body);
  return made;
}

}  // namespace sinter::detail
