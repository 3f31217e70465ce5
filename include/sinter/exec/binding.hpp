// Checks a call's arguments against a fusion's inputs, and gives its symbols their values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sinter/ir/graph.hpp"
#include "sinter/runtime/argument.hpp"

namespace sinter::detail {

/// One input or output of a fusion, as its callers see it.
struct Port {
  std::string name;
  std::string title;  // for messages: "input `x`"
  DataType dtype = DataType::Float32;
  bool isTensor = true;
  bool written = false;
  Shape declared = {};  // each a number or `dynamic`
};

/// A fusion's inputs, then its outputs.
struct Interface {
  Interface() = default;
  explicit Interface(const Graph& graph);
  /// Derives the titles and `updates`.
  void complete();

  int outputCount() const { return length(ports) - inputCount; }

  std::vector<Port> ports;
  int inputCount = 0;
  bool updates = false;
};

/// One checked argument. It borrows from what it was made of.
struct Binding {
  const TensorSpec* spec = nullptr;  // null for a scalar
  std::int64_t bits = 0;             // an address, an integer, or the bits of a double
  const Tensor* tensor = nullptr;    // null when only planning
};
using Bindings = std::vector<Binding>;

inline Binding bindingOf(const Tensor& tensor) {
  return {&specOf(tensor), reinterpret_cast<std::intptr_t>(tensor.data()), &tensor};
}

// These throw ArgumentError for a wrong count, kind, device, type, rank, static size or scalar
// range, and for a destination that cannot be written. They append to `bound`.
void bindInputs(const Interface& interface, ListRef<Argument> arguments, Device device,
                Bindings& bound, Location where);
void bindOutputs(const Interface& interface, ListRef<Tensor> outputs, Device device,
                 Bindings& bound, Location where);
/// Each tensor gets an address with just the alignment that its spec promises.
Bindings bindSpecs(const Interface& interface, const std::vector<ArgumentSpec>& specs,
                   Location where, bool withOutputs = false);

/// Plans ask of an address only how it is aligned, up to 256 bytes, so that is all they are told.
inline std::int64_t bitsOf(const Bindings& bound, const Symbol& symbol) {
  const Binding& argument = bound[symbol.number];
  if (symbol.kind == SymbolKind::Size) return argument.spec->sizes[symbol.axis];
  if (symbol.kind == SymbolKind::Stride) return argument.spec->strides[symbol.axis];
  return symbol.kind == SymbolKind::Address ? 256 + (argument.bits & 255) : argument.bits;
}
Number numberOf(const Bindings& bound, const Symbol& symbol);
Number valueOf(const Bindings& bound, const Expr& uniform);

/// "Float32[3, 4]"
std::string typeAndSizes(const TensorSpec& spec);

}  // namespace sinter::detail
