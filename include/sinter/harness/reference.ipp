#pragma once

#include <algorithm>
#include <deque>
#include <numeric>

#include "sinter/harness/reference_indexing.hpp"
#include "sinter/harness/reference_templates.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace reference {

/// Holds every tensor whole, with its broadcast axes at their full sizes, until its last use.
class Evaluator {
 public:
  Evaluator(const Graph& graph, const std::vector<HostArgument>& arguments)
      : graph_(graph),
        arguments_(arguments),
        uniforms_([this](const Symbol& symbol) { return valueOf(symbol); }),
        tensors_(graph.tensors.size()),
        usesLeft_(graph.tensors.size()) {}
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator() = default;

  Reference run() {
    bindInputs();
    for (const Requirement& requirement : graph_.requirements) check(requirement);
    for (const OpId id : plan()) {
      evaluateOperation(graph_[id]);
      for (const Operand& operand : graph_[id].operands) {
        if (operand.tensor && --usesLeft_[operand.tensor.value] == 0)
          tensors_[operand.tensor.value] = {};
      }
    }
    for (const TensorId output : graph_.outputs) result_.outputs.push_back(tensors_[output.value]);
    for (const Update& update : graph_.updates)
      result_.updates.push_back(tensors_[update.value.value]);
    return std::move(result_);
  }

 private:
  Number valueOf(const Symbol& symbol) const {
    const HostArgument& argument = arguments_[symbol.number];
    if (symbol.kind == SymbolKind::Size) return argument.sizes[symbol.axis];
    return convert(argument.values[0], graph_.inputs[symbol.number].dtype);
  }
  std::int64_t integerOf(const Expr& expr) const { return evaluate(expr, uniforms_).integer; }

  void bindInputs() {
    if (arguments_.size() != graph_.inputs.size()) {
      fail<ArgumentError>({}, concat("the fusion takes ", graph_.inputs.size(), " arguments, not ",
                                     arguments_.size()));
    }
    for (std::size_t place = 0; place < arguments_.size(); ++place) {
      const HostArgument& argument = arguments_[place];
      const TensorId tensor = graph_.inputs[place].tensor;
      const std::vector<AxisId> axes = tensor ? graph_.visibleAxes(tensor) : std::vector<AxisId>();
      if (axes.size() != argument.sizes.size() ||
          argument.values.size() != countOf(argument.sizes) ||
          Shape(sizesOf(graph_, axes, uniforms_)) != argument.sizes) {
        fail<ArgumentError>(
            {}, concat("argument ", place, ", with sizes ", toString(argument.sizes), " and ",
                       argument.values.size(), " values, does not fit its input"));
      }
      if (tensor) tensors_[tensor.value] = stored(argument, graph_[tensor].dtype);
    }
  }

  static Expected stored(const HostArgument& argument, DataType type) {
    Expected tensor = zeros(type, argument.values.size());
    tensor.sizes = argument.sizes;
    const Precision precision(isFloating(type) ? type : DataType::Float64);
    for (std::size_t k = 0; k < argument.values.size(); ++k) {
      const Number& value = argument.values[k];
      const bool quick = value.floating && !tensor.reals.empty();
      setExactly(tensor, k, quick ? Number(precision.rounded(value.real)) : convert(value, type));
    }
    return tensor;
  }

  void check(const Requirement& requirement) const {
    const std::int64_t a = integerOf(requirement.a);
    if (requirement.kind == Requirement::Kind::Holds ? a != 0 : a == integerOf(requirement.b))
      return;
    if (requirement.kind == Requirement::Kind::BroadcastsTo && a == 1) return;
    std::string text;
    for (const MessagePart& part : requirement.message) {
      text += part.text;
      if (part.tensor) text += graph_.nameOf(part.tensor);
      if (part.value) text += concat(integerOf(*part.value));
    }
    fail<ArgumentError>(requirement.where, text);
  }

  /// The operations to evaluate, in order.
  std::vector<OpId> plan() {
    std::vector<OpId> order;
    for (const TensorId tensor : graph_.liveTensors()) {
      // Any kernel might have no wider result than such a tensor.
      approximate_ = approximate_ || isNarrowFloat(graph_[tensor].dtype);
      const OpId definition = graph_[tensor].definition;
      if (!definition || tensor != graph_[definition].results[0]) continue;
      order.push_back(definition);
      for (const Operand& operand : graph_[definition].operands) {
        if (operand.tensor) ++usesLeft_[operand.tensor.value];
      }
    }
    for (const TensorId output : graph_.outputs) ++usesLeft_[output.value];
    for (const Update& update : graph_.updates) ++usesLeft_[update.value.value];
    return order;
  }

  void evaluateOperation(const Operation& operation) {
    root_ = sizesOf(graph_, graph_[operation.results[0]].root, uniforms_);
    data_.assign(operation.operands.size(), {});
    scratch_.clear();
    switch (operation.kind) {
      case OpKind::Pointwise:
        return keep(operation.results[0], pointwise(operation));
      case OpKind::View:
        return keep(operation.results[0], view(operation));
      case OpKind::IndexCopy:
        return keep(operation.results[0], indexCopy(operation));
      case OpKind::Reduction:
        return reduce(operation);
      case OpKind::Custom:
        fail<DefinitionError>(operation.custom->where,
                              concat("the reference evaluator cannot tell what the custom kernel `",
                                     operation.custom->entry, "` should compute"),
                              "run the fusion, and compare its results with values of your own");
      case OpKind::HookArgument:
        if (operation.operands.empty()) refuseUnknown(operation);
        return keep(operation.results[0], pointwise(operation));
      case OpKind::Template:
        return evaluateTemplate(operation);
      case OpKind::Scatter:
        internalError("a Scatter belongs to a plan, not to a fusion");
    }
  }

  [[noreturn]] void refuseUnknown(const Operation& operation) const {
    fail<DefinitionError>(
        graph_[operation.results[0]].definedAt,
        concat("the reference evaluator cannot tell what `", operation.name, "` should compute"),
        "run the fusion, and compare its results with values of your own");
  }

  void evaluateTemplate(const Operation& operation) {
    const TemplateRule rule = ruleOf(operation.call->family);
    if (rule == nullptr) refuseUnknown(operation);
    TemplateValues values{.call = *operation.call, .approximate = approximate_};
    for (const Operand& operand : operation.operands) {
      values.operands.push_back(operand.tensor ? &sourceOf(operand) : column(operand).values);
    }
    for (const TensorId result : operation.results) {
      const Coordinates sizes = sizesOf(graph_, graph_.visibleAxes(result), uniforms_);
      values.results.push_back(zeros(graph_[result].dtype, countOf(sizes)));
      values.results.back().sizes = sizes;
    }
    rule(values);
    for (std::size_t k = 0; k < values.results.size(); ++k) {
      tensors_[operation.results[k].value] = std::move(values.results[k]);
    }
  }

  const Expected& temporary(Expected values) { return scratch_.emplace_back(std::move(values)); }

  /// The operand's tensor, in the type that it is read as.
  const Expected& sourceOf(const Operand& operand) {
    if (!operand.tensor) return temporary({.dtype = operand.type});
    const Expected& tensor = tensors_[operand.tensor.value];
    return tensor.dtype == operand.type ? tensor : temporary(converted(tensor, operand.type));
  }

  static void read(const Walk& walk, const Walk::Reader& reader, const Operand& operand,
                   const Expected& source, Expected& to, std::size_t point) {
    if (operand.tensor) return copyElement(to, point, source, walk.element(reader));
    const std::int64_t bits = walk.value(reader.scalar);
    const Number value =
        operand.scalar.isReal() ? Number(std::bit_cast<double>(bits)) : Number(bits);
    setExactly(to, point, convert(value, operand.type));
  }

  bool liesLikeRoot(const Operand& operand, const Expected& source) const {
    for (int axis = 0; axis < length(operand.axes); ++axis) {
      if (operand.axes[axis].root != axis) return false;
    }
    return operand.tensor && Coordinates(source.sizes) == root_;
  }

  Column column(const Operand& operand) {
    const Expected& source = sourceOf(operand);
    if (liesLikeRoot(operand, source)) return {&source};
    const bool uniform = !operand.tensor && operand.scalar.isUniform();
    const Coordinates sizes = uniform ? Coordinates() : root_;
    Expected values = zeros(operand.type, countOf(sizes));
    Walk walk(sizes, uniforms_, data_);
    const Walk::Reader reader = walk.reader(graph_, operand, source.sizes);
    walk.run([&](std::size_t point) { read(walk, reader, operand, source, values, point); });
    return {&temporary(std::move(values)), uniform ? 0U : 1U};
  }

  std::vector<Column> columns(const Operation& operation) {
    std::vector<Column> all;
    all.reserve(operation.operands.size());
    for (const Operand& operand : operation.operands) all.push_back(column(operand));
    return all;
  }

  Expected pointwise(const Operation& operation) {
    const std::vector<Column> operands = columns(operation);
    Expected result = evaluatePointwise(operation.op, operands, graph_[operation.results[0]].dtype,
                                        countOf(root_), approximate_);
    for (std::size_t point = 0; operation.op == Op::CheckIndex && point < result.size(); ++point) {
      noteIndex(result.unknown[point] != 0,
                result.integers[point] < 0 && operands[2].integer(point) != 0);
    }
    return result;
  }

  void noteIndex(bool unknown, bool outside) {
    result_.faults = result_.faults || (outside && !unknown);
    result_.mayFault = result_.mayFault || unknown;
  }

  Expected view(const Operation& operation) {
    const std::vector<Operand>& operands = operation.operands;
    std::size_t choices = operands.size();
    for (; operands[choices - 1].isIndex; --choices)
      data_[choices - 1] = column(operands[choices - 1]);
    Walk walk(root_, uniforms_, data_);
    std::vector<const Expected*> sources;
    std::vector<Walk::Reader> readers;
    for (std::size_t k = 0; k < choices; ++k) {
      sources.push_back(&sourceOf(operands[k]));
      readers.push_back(walk.reader(graph_, operands[k], sources[k]->sizes));
    }
    Expected result = zeros(graph_[operation.results[0]].dtype, countOf(root_));
    walk.run([&](std::size_t point) {
      std::size_t k = 0;
      while (k < choices && walk.value(readers[k].condition) == 0) ++k;
      if (k < choices) read(walk, readers[k], operands[k], *sources[k], result, point);
      for (k = choices; k < operands.size(); ++k) {
        if (data_[k].unknown(point)) setUndetermined(result, point);
      }
    });
    return result;
  }

  Expected indexCopy(const Operation& operation) {
    const Expected& indices = sourceOf(operation.operands[2]);
    const Expected& rows = sourceOf(operation.operands[1]);
    const Column old = column(operation.operands[0]);
    const std::int64_t extent = root_[operation.axis];
    const std::size_t inner = countOf({root_.begin() + operation.axis + 1, root_.end()});
    const std::size_t outer = countOf({root_.begin(), root_.begin() + operation.axis});
    Expected result = *old.values;
    for (std::size_t row = 0; row < indices.size(); ++row) {
      const std::int64_t index = indices.integers[row];
      const bool outside = index < 0 || index >= extent;
      noteIndex(indices.unknown[row] != 0, outside);
      for (std::size_t k = 0; !outside && k < outer * inner; ++k) {
        copyElement(result, (k / inner * extent + index) * inner + k % inner, rows,
                    (k / inner * indices.size() + row) * inner + k % inner);
      }
    }
    if (contains(indices.unknown, 1)) {
      for (std::size_t element = 0; element < result.size(); ++element)
        setUndetermined(result, element);
    }
    return result;
  }

  void reduce(const Operation& operation) {
    const std::vector<Column> slots = columns(operation);
    const Coordinates sizes = sizesOf(graph_, graph_.visibleAxes(operation.results[0]), uniforms_);
    // Sorts the points by their element.
    const std::vector<std::size_t> elements =
        elementsOfPoints(graph_, operation.results[0], uniforms_);
    std::vector<std::size_t> starts(countOf(sizes) + 1);
    for (const std::size_t element : elements) ++starts[element];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<std::size_t> points(elements.size());
    for (std::size_t point = elements.size(); point-- > 0;)
      points[--starts[elements[point]]] = point;

    std::vector<Expected> results;
    results.reserve(slots.size());
    for (const TensorId result : operation.results)
      results.push_back(zeros(graph_[result].dtype, countOf(sizes)));
    std::size_t first = 0;
    for (const Reducer reducer : operation.reducers) {
      for (std::size_t element = 0; element + 1 < starts.size(); ++element) {
        evaluateReduction(
            reducer, std::span(slots).subspan(first),
            std::span(points).subspan(starts[element], starts[element + 1] - starts[element]),
            std::span(results).subspan(first), element);
      }
      first += slotCount(reducer);
    }
    for (std::size_t k = 0; k < results.size(); ++k) {
      results[k].sizes = sizes;
      tensors_[operation.results[k].value] = std::move(results[k]);
    }
  }

  /// Stores a tensor whose `values` are in the order of its root.
  void keep(TensorId tensor, Expected values) {
    Expected& kept = tensors_[tensor.value];
    if (graph_[tensor].root == graph_[tensor].logical) {
      kept = std::move(values);
    } else {
      kept = zeros(values.dtype, values.size());
      std::size_t point = 0;
      for (const std::size_t element : elementsOfPoints(graph_, tensor, uniforms_)) {
        copyElement(kept, element, values, point++);
      }
    }
    kept.sizes = sizesOf(graph_, graph_.visibleAxes(tensor), uniforms_);
  }

  const Graph& graph_;
  const std::vector<HostArgument>& arguments_;
  Uniforms uniforms_;
  std::vector<Expected> tensors_;
  std::vector<int> usesLeft_;
  bool approximate_ = false;
  Reference result_;
  // Of the operation in hand.
  Coordinates root_;
  std::vector<Column> data_;
  std::deque<Expected> scratch_;
};

}  // namespace reference

SINTER_DECL Reference evaluateReference(const Graph& graph,
                                        const std::vector<HostArgument>& arguments) {
  return reference::Evaluator(graph, arguments).run();
}

}  // namespace sinter::detail
