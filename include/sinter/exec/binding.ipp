#pragma once

#include <bit>
#include <unordered_set>

#include "sinter/exec/binding.hpp"
#include "sinter/scalar/tape.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace bindings {

SINTER_DECL Port tensorPort(const Graph& graph, TensorId tensor, bool written) {
  Port port = {graph.nameOf(tensor), {}, graph[tensor].dtype, true, written};
  for (const Expr& size : graph.shape(tensor)) {
    port.declared.push_back(size.constant().value_or(dynamic));
  }
  return port;
}

SINTER_DECL std::string declaration(const Port& port) {
  const auto show = [](std::int64_t size) { return size == dynamic ? "dynamic" : concat(size); };
  return concat(toString(port.dtype), "[", join(port.declared, ", ", show), "]");
}

[[noreturn]] SINTER_DECL void failCount(const Interface& interface, int first, int count,
                                        std::size_t given, std::string_view noun, Location where) {
  std::vector<std::string> names;
  names.reserve(count);
  for (int place = first; place < first + count; ++place) {
    names.push_back(concat("`", interface.ports[place].name, "`"));
  }
  fail<ArgumentError>(where,
                      concat("the fusion has ", count, " ", noun, count == 1 ? "" : "s",
                             ", but the call gives ", given),
                      count == 0 ? "pass none" : "pass, in this order: " + join(names, ", "));
}

[[noreturn]] SINTER_DECL void failSpec(const Port& port, const TensorSpec& spec,
                                       std::string_view cause, std::string_view fix,
                                       Location where) {
  fail<ArgumentError>(where,
                      concat(port.title, " has ", cause, ": it is ", typeAndSizes(spec),
                             ", and the fusion needs ", declaration(port)),
                      fix);
}

SINTER_DECL void checkSpec(const Port& port, const TensorSpec& spec, bool isInput, Location where) {
  if (!port.isTensor) {
    fail<ArgumentError>(where, concat(port.title, " is a scalar, but the call gives a tensor"),
                        "pass a number; arguments come in the order of the fusion's inputs");
  }
  if (spec.dtype != port.dtype) {
    failSpec(port, spec, "the wrong type", "pass a tensor of that type, or cast in the fusion",
             where);
  }
  if (spec.sizes.size() != port.declared.size()) {
    failSpec(port, spec, "the wrong rank", "add or drop axes with Tensor::asStrided", where);
  }
  for (std::size_t axis = 0; isInput && axis < spec.sizes.size(); ++axis) {
    if (port.declared[axis] != dynamic && port.declared[axis] != spec.sizes[axis]) {
      failSpec(port, spec, concat("the wrong size along axis ", axis),
               "declare the axis `dynamic` if its size varies", where);
    }
  }
}

SINTER_DECL void checkDestination(const Port& port, const TensorSpec& spec, Location where) {
  if (!overlapsItself(spec.sizes, spec.strides)) return;
  fail<ArgumentError>(
      where,
      concat(port.title, " is written, but overlaps itself: with sizes ", toString(spec.sizes),
             " and strides ", toString(spec.strides), ", elements share memory"),
      "pass a tensor whose elements are distinct, not an expanded one");
}

SINTER_DECL Binding bindTensor(const Port& port, const Tensor& tensor, Device device, bool isInput,
                               Location where) {
  const TensorSpec& spec = specOf(tensor);
  checkSpec(port, spec, isInput, where);
  if (tensor.device() != device) {
    fail<ArgumentError>(where,
                        concat(port.title, " is on the wrong device: it is on ",
                               tensor.device().name(), ", and the fusion runs on ", device.name()),
                        "make the tensor on the device that was given to compile");
  }
  if (port.written) {
    if (!isWritable(tensor)) {
      fail<ArgumentError>(where, concat(port.title, " is written, but its tensor is read-only"),
                          "wrap a pointer that is not const");
    }
    checkDestination(port, spec, where);
  }
  return bindingOf(tensor);
}

SINTER_DECL Binding bindNumber(const Port& port, Number number, Location where) {
  if (port.isTensor) {
    fail<ArgumentError>(
        where,
        concat(port.title, " is a tensor, ", declaration(port), ", but the call gives a number"),
        "pass a Tensor; arguments come in the order of the fusion's inputs");
  }
  if (isFloating(port.dtype)) {
    return {nullptr, std::bit_cast<std::int64_t>(convert(number, port.dtype).real)};
  }
  if (number.floating) {
    fail<ArgumentError>(where,
                        concat(port.title, " has the type ", toString(port.dtype),
                               ", but the call gives the floating value ", number.real),
                        "pass an integer, or declare a floating scalar");
  }
  const DataTypeInfo& type = info(port.dtype);
  if (number.integer < type.lowest || number.integer > type.highest) {
    fail<ArgumentError>(where,
                        concat(port.title, " is ", number.integer, ", outside the range of ",
                               type.name, ", ", type.lowest, " to ", type.highest),
                        "declare the scalar with a wider type");
  }
  return {nullptr, number.integer};
}

}  // namespace bindings

SINTER_DECL Interface::Interface(const Graph& graph) : inputCount(length(graph.inputs)) {
  std::unordered_set<TensorId> updated;
  for (const Update& update : graph.updates) updated.insert(update.input);
  for (const Input& input : graph.inputs) {
    ports.push_back(input.tensor
                        ? bindings::tensorPort(graph, input.tensor, updated.contains(input.tensor))
                        : Port{input.name, {}, input.dtype, false});
  }
  for (const TensorId output : graph.outputs)
    ports.push_back(bindings::tensorPort(graph, output, true));
  complete();
}

SINTER_DECL void Interface::complete() {
  for (int place = 0; place < length(ports); ++place) {
    Port& port = ports[place];
    port.title = place < inputCount ? concat("input `", port.name, "`")
                                    : concat("output ", place - inputCount, " (`", port.name, "`)");
    updates = updates || (place < inputCount && port.written);
  }
}

SINTER_DECL void bindInputs(const Interface& interface, ListRef<Argument> arguments, Device device,
                            Bindings& bound, Location where) {
  if (length(arguments) != interface.inputCount) {
    bindings::failCount(interface, 0, interface.inputCount, arguments.size(), "input", where);
  }
  for (std::size_t place = 0; place < arguments.size(); ++place) {
    const Port& port = interface.ports[place];
    const Tensor* tensor = arguments[place].tensor();
    bound.push_back(tensor != nullptr
                        ? bindings::bindTensor(port, *tensor, device, true, where)
                        : bindings::bindNumber(port, numberOf(arguments[place]), where));
  }
}

SINTER_DECL void bindOutputs(const Interface& interface, ListRef<Tensor> outputs, Device device,
                             Bindings& bound, Location where) {
  if (length(outputs) != interface.outputCount()) {
    bindings::failCount(interface, interface.inputCount, interface.outputCount(), outputs.size(),
                        "output", where);
  }
  for (std::size_t place = 0; place < outputs.size(); ++place) {
    const Port& port = interface.ports[interface.inputCount + place];
    bound.push_back(bindings::bindTensor(port, outputs[place], device, false, where));
  }
}

SINTER_DECL Bindings bindSpecs(const Interface& interface, const std::vector<ArgumentSpec>& specs,
                               Location where, bool withOutputs) {
  if (length(specs) != (withOutputs ? length(interface.ports) : interface.inputCount)) {
    bindings::failCount(interface, 0, interface.inputCount, specs.size(), "input", where);
  }
  Bindings bound;
  for (std::size_t place = 0; place < specs.size(); ++place) {
    const Port& port = interface.ports[place];
    const TensorSpec* spec = specs[place].tensor();
    if (spec == nullptr) {
      bound.push_back(bindings::bindNumber(port, numberOf(specs[place]), where));
      continue;
    }
    bindings::checkSpec(port, *spec, length(bound) < interface.inputCount, where);
    if (port.written) bindings::checkDestination(port, *spec, where);
    if (spec->alignment < sizeOf(spec->dtype)) {
      fail<ArgumentError>(where,
                          concat(port.title, " has the alignment ", spec->alignment,
                                 ", less than one ", toString(spec->dtype), " element"),
                          "give the alignment in bytes");
    }
    bound.push_back({spec, spec->alignment});
  }
  return bound;
}

SINTER_DECL Number numberOf(const Bindings& bound, const Symbol& symbol) {
  invariant(symbol.kind <= SymbolKind::Real && symbol.number < length(bound),
            "an expression uses a symbol that the call does not give");
  const std::int64_t bits = bitsOf(bound, symbol);
  return symbol.kind == SymbolKind::Real ? Number(std::bit_cast<double>(bits)) : Number(bits);
}

SINTER_DECL Number valueOf(const Bindings& bound, const Expr& uniform) {
  return evaluate(uniform, [&](const Symbol& symbol) { return numberOf(bound, symbol); });
}

SINTER_DECL std::string typeAndSizes(const TensorSpec& spec) {
  return toString(spec.dtype) + toString(spec.sizes);
}

}  // namespace sinter::detail
