#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <ostream>
#include <utility>

#include "sinter/dsl/access.hpp"
#include "sinter/exec/binding.hpp"
#include "sinter/harness/reference.hpp"
#include "sinter/harness/validate.hpp"
#include "sinter/runtime/storage.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::validation {

using harness::Report;

SINTER_DECL std::vector<Number> download(const Tensor& tensor, Location where) {
  if (isFloating(tensor.dtype())) {
    const std::vector<double> values = tensor.toHost<double>(where);
    return {values.begin(), values.end()};
  }
  const std::vector<std::int64_t> values = tensor.toHost<std::int64_t>(where);
  return {values.begin(), values.end()};
}

SINTER_DECL std::vector<HostArgument> download(const std::vector<Argument>& arguments,
                                               Location where) {
  std::vector<HostArgument> host;
  host.reserve(arguments.size());
  for (const Argument& argument : arguments) {
    const Tensor* tensor = argument.tensor();
    host.push_back(tensor != nullptr ? HostArgument{tensor->sizes(), download(*tensor, where)}
                                     : HostArgument{{}, {numberOf(argument)}});
  }
  return host;
}

/// The bytes of the inputs that a call updates. Running on the caller's own tensors, and not on
/// copies, keeps their alignment and their overlaps.
class Backup {
 public:
  Backup(const Interface& interface, const Bindings& bound, Device device, Location where)
      : device_(device), where_(where) {
    for (int input = 0; input < interface.inputCount; ++input) {
      if (!interface.ports[input].written) continue;
      const ByteRange range = byteRange(*bound[input].tensor);
      if (range.bytes == 0) continue;
      saved_.emplace_back(range.begin, std::vector<std::byte>(range.bytes));
      copyToHost(device, saved_.back().second.data(), range.begin, range.bytes, where);
    }
  }

  void restore() const {
    for (const auto& [begin, bytes] : saved_) {
      copyToDevice(device_, begin, bytes.data(), bytes.size(), where_);
    }
  }

 private:
  Device device_;
  Location where_;
  std::vector<std::pair<std::byte*, std::vector<std::byte>>> saved_;
};

SINTER_DECL Shape indexOfElement(std::size_t element, const Shape& sizes) {
  Shape index = sizes;
  auto rest = static_cast<std::int64_t>(element);
  for (int axis = length(sizes) - 1; axis >= 0; --axis) {
    index[axis] = rest % sizes[axis];
    rest /= sizes[axis];
  }
  return index;
}

SINTER_DECL Report compare(const std::string& title, const Tensor& tensor, const Expected& expected,
                           Location where) {
  if (tensor.dtype() != expected.dtype || tensor.sizes() != expected.sizes) {
    return {false, concat(title, " is ", typeAndSizes(tensor.spec()), ", and the reference is ",
                          typeAndSizes({expected.dtype, expected.sizes}))};
  }
  const std::vector<Number> actual = download(tensor, where);
  std::size_t wrong = 0;
  std::size_t first = 0;
  for (std::size_t element = 0; element < actual.size(); ++element) {
    if (!expected.matches(element, actual[element]) && wrong++ == 0) first = element;
  }
  if (wrong == 0) return {};
  const Number& value = actual[first];
  return {false, concat(title, " is wrong in ", wrong, " of ", actual.size(), " elements: at ",
                        toString(indexOfElement(first, expected.sizes)), " it is ",
                        value.floating ? concat(value.real) : concat(value.integer),
                        ", and the reference is ", expected.describe(first))};
}

SINTER_DECL Report compareAll(const Graph& graph, const Interface& interface,
                              const std::vector<Argument>& arguments,
                              const std::vector<Tensor>& outputs, const Reference& reference,
                              Location where) {
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    Report report = compare(interface.ports[interface.inputCount + output].title, outputs[output],
                            reference.outputs[output], where);
    if (!report) return report;
  }
  for (std::size_t update = 0; update < graph.updates.size(); ++update) {
    const auto input =
        std::find_if(graph.inputs.begin(), graph.inputs.end(),
                     [&](const Input& it) { return it.tensor == graph.updates[update].input; }) -
        graph.inputs.begin();
    Report report = compare("updated " + interface.ports[input].title, *arguments[input].tensor(),
                            reference.updates[update], where);
    if (!report) return report;
  }
  return {};
}

/// A GPU hands freed memory to the next call, in which right values would hide a missed write.
SINTER_DECL void spoil(const std::vector<Tensor>& outputs, const std::vector<Argument>& arguments,
                       Location where) {
  for (const Tensor& output : outputs) {
    const ByteRange range = byteRange(output);
    const bool isView = std::any_of(arguments.begin(), arguments.end(), [&](const Argument& input) {
      return input.tensor() != nullptr && byteRange(*input.tensor()).overlaps(range);
    });
    if (isView || range.bytes == 0 || output.device().isEmulator()) continue;
    const std::vector<std::byte> ones(range.bytes, std::byte{0xff});
    copyToDevice(output.device(), range.begin, ones.data(), ones.size(), where);
  }
}

SINTER_DECL Report runAndCompare(const Graph& graph, const Interface& interface,
                                 const std::vector<Argument>& arguments,
                                 const std::vector<HostArgument>& host,
                                 const Executable& executable, Location where) {
  const std::vector<Tensor> outputs = executable(arguments, {}, where);
  if (length(outputs) != interface.outputCount()) {
    fail<ArgumentError>(where, "validate: the executable was not compiled from this fusion");
  }
  std::exception_ptr fault;
  try {
    executable.device().synchronize({}, where);
  } catch (const ArgumentError&) {
    fault = std::current_exception();
  }
  const Reference reference = evaluateReference(graph, host);
  if (fault && reference.faults) std::rethrow_exception(fault);
  if (fault && !reference.mayFault) return {false, "a kernel reports a bad index, but none is"};
  if (!fault && reference.faults) return {false, "an index is out of range, and is not reported"};
  Report report = compareAll(graph, interface, arguments, outputs, reference, where);
  spoil(outputs, arguments, where);
  return report;
}

}  // namespace detail::validation

namespace harness {

SINTER_DECL std::ostream& operator<<(std::ostream& out, const Report& report) {
  return out << (report.ok ? "ok" : "failed") << (report.message.empty() ? "" : ": ")
             << report.message;
}

SINTER_DECL Report validate(const Fusion& fusion, const std::vector<Argument>& arguments,
                            Device device, const CompileOptions& options, Location where) {
  return validate(fusion, arguments, compile(fusion, device, options, where), where);
}

SINTER_DECL Report validate(const Fusion& fusion, const std::vector<Argument>& arguments,
                            const Executable& executable, Location where) {
  using namespace detail;
  const Graph& graph = Access::graph(fusion, where);
  const Interface interface(graph);
  Bindings bound;
  bindInputs(interface, arguments, executable.device(), bound, where);
  const std::vector<HostArgument> host = validation::download(arguments, where);
  const validation::Backup backup(interface, bound, executable.device(), where);
  Report report;
  try {
    report = validation::runAndCompare(graph, interface, arguments, host, executable, where);
  } catch (...) {
    backup.restore();
    throw;
  }
  backup.restore();
  return report;
}

}  // namespace harness
}  // namespace sinter
