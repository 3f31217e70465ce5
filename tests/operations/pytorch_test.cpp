// Checks the reference evaluator and the kernels against values that PyTorch computed.
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "operations/host_values.hpp"
#include "operations/pytorch_operations.hpp"
#include "sinter/harness/reference_values.hpp"
#include "sinter/support/text.hpp"
#include "support/test.hpp"

namespace sinter::test {
namespace {

using detail::concat;
using Words = std::vector<std::string>;

struct Values {
  DataType dtype = DataType::Bool;
  HostArgument host;
};
struct Case {
  std::string operation;
  std::vector<Values> results;
};
struct Table {
  std::map<std::string, Values> tensors;
  std::map<Words, std::vector<Case>> byInputs;
  std::vector<Words> promotions;
};

DataType typeNamed(const std::string& name) {
  for (const DataType type : allTypes()) {
    if (toString(type) == name) return type;
  }
  throw std::runtime_error("the table names no type by " + name);
}

/// The words up to the next bar.
Words readWords(std::istream& line) {
  Words words;
  for (std::string word; line >> word && word != "|";) words.push_back(word);
  return words;
}

Values readValues(std::istream& line) {
  const Words words = readWords(line);
  Values values{typeNamed(words.at(0)), {}};
  const std::size_t rank = std::stoul(words.at(1));
  for (std::size_t k = 2; k < words.size(); ++k) {
    if (k < 2 + rank) {
      values.host.sizes.push_back(std::stoll(words[k]));
    } else if (isFloating(values.dtype)) {
      values.host.values.push_back(
          detail::convert(std::strtod(words[k].c_str(), nullptr), values.dtype));
    } else {
      values.host.values.emplace_back(std::stoll(words[k]));
    }
  }
  return values;
}

Table readTable() {
  const std::string here = __FILE__;
  std::ifstream file(here.substr(0, here.find_last_of('/') + 1) + "pytorch_table.txt");
  if (!file) file.open("tests/operations/pytorch_table.txt");
  REQUIRE(file.is_open());
  Table table;
  for (std::string text; std::getline(file, text);) {
    std::istringstream line(text);
    std::string kind;
    std::string name;
    line >> kind;
    if (kind == "promote") table.promotions.push_back(readWords(line));
    if (kind == "tensor" && line >> name) table.tensors[name] = readValues(line);
    if (kind != "case" || !(line >> name)) continue;
    Case& added = table.byInputs[readWords(line)].emplace_back(Case{name, {}});
    while (line) added.results.push_back(readValues(line));
  }
  return table;
}

/// The cases that share their inputs, as one fusion.
struct Batch {
  Fusion fusion;
  std::vector<HostArgument> arguments;
  std::vector<std::pair<std::string, const Values*>> results;
};

enum class Sizes { Constant, Dynamic };

Batch batchOf(const Table& table, const Words& names, Sizes sizes) {
  static const Operations operations = allOperations();
  Batch batch;
  for (const std::string& name : names) {
    const Values& values = table.tensors.at(name);
    Shape shape = values.host.sizes;
    if (sizes == Sizes::Dynamic) std::fill(shape.begin(), shape.end(), dynamic);
    batch.fusion.input(name, values.dtype, shape);
    batch.arguments.push_back(values.host);
  }
  for (const Case& next : table.byInputs.at(names)) {
    CAPTURE(next.operation);
    const Tensors results = operations.at(next.operation)(batch.fusion.inputs());
    REQUIRE(results.size() == next.results.size());
    for (std::size_t k = 0; k < results.size(); ++k) {
      batch.fusion.output(results[k]);
      batch.results.emplace_back(next.operation, &next.results[k]);
    }
  }
  return batch;
}

/// The differences on edge values that docs/operations.md lists.
bool differsByDesign(const std::string& operation, double ours, double theirs) {
  if (operation == "toFloat8E4M3") return std::isnan(ours) && std::fabs(theirs) == 448;
  static const std::set<std::string> eitherZero = {"maximum", "minimum", "relu",
                                                   "geluTanhBackward"};
  if (ours == 0 && theirs == 0) return eitherZero.contains(operation);
  return operation == "geluTanhBackward" && std::isnan(theirs) && (ours == 0 || ours == 1.5);
}

/// Whether `ours` is PyTorch's value, but for `bound` and for PyTorch's own rounding.
bool agrees(const std::string& operation, DataType type, Number ours, Number theirs, double bound) {
  if (!isFloating(type)) return ours.integer == theirs.integer;
  const double a = detail::convert(ours, type).real;
  const double b = theirs.real;
  if (differsByDesign(operation, a, b)) return true;
  if (a == b) return std::signbit(a) == std::signbit(b);
  if (!std::isfinite(a) || !std::isfinite(b)) return std::isnan(a) && std::isnan(b);
  // PyTorch folds batchNorm's four parameters into two, which rounds where sinter is exact.
  if (bound == 0 && type != DataType::Float64 && operation != "batchNorm") return false;
  const detail::reference::Precision precision(type);
  // Its GELU adds 1 to a value near -1.
  const double cancelled =
      operation.starts_with("gelu")
          ? 16 * detail::reference::Precision(detail::computeType(type)).epsilon
          : 0;
  return std::fabs(a - b) <=
         2 * bound + 2 * precision.epsilon * std::fabs(b) + precision.least + cancelled;
}

std::string textOf(Number value) {
  return value.floating ? concat(value.real) : concat(value.integer);
}

/// The elements at which `ours` is not PyTorch's result, or not what the reference allows.
std::string differences(const std::string& operation, const Values& theirs,
                        const Expected& expected, const std::vector<Number>& ours) {
  std::string text;
  for (std::size_t k = 0; k < ours.size(); ++k) {
    if (!expected.isDetermined(k)) continue;
    const Number wanted = theirs.host.values[k];
    if (expected.matches(k, ours[k]) &&
        agrees(operation, theirs.dtype, ours[k], wanted, expected.bound(k)))
      continue;
    text += concat("[", k, "] ", textOf(ours[k]), ", PyTorch ", textOf(wanted), ", reference ",
                   expected.describe(k), "\n");
  }
  return text;
}

TEST_CASE("the reference evaluator gives PyTorch's types, shapes and values", "[pytorch]") {
  const Table table = readTable();
  const Sizes sizes = GENERATE(Sizes::Constant, Sizes::Dynamic);
  std::size_t elements = 0;
  std::size_t undetermined = 0;
  for (const auto& entry : table.byInputs) {
    const Words& inputs = entry.first;
    CAPTURE(inputs);
    const Batch batch = batchOf(table, inputs, sizes);
    const std::vector<Expected> outputs = referenceOf(batch.fusion, batch.arguments);
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      const Expected& expected = outputs[output];
      const std::string& operation = batch.results[output].first;
      const Values& theirs = *batch.results[output].second;
      CAPTURE(operation);
      REQUIRE(expected.dtype == theirs.dtype);
      REQUIRE(expected.sizes == theirs.host.sizes);
      std::vector<Number> ours;
      for (std::size_t k = 0; k < expected.size(); ++k) {
        ours.push_back(expected.value(k));
        undetermined += expected.isDetermined(k) ? 0 : 1;
      }
      elements += ours.size();
      CHECK(differences(operation, theirs, expected, ours) == "");
    }
  }
  CHECK(elements > 30'000);
  CHECK(undetermined < elements / 50);
}

TEST_CASE("kernels give PyTorch's values", "[pytorch][kernels]") {
  const Table table = readTable();
  for (const auto& entry : table.byInputs) {
    const Words& inputs = entry.first;
    CAPTURE(inputs);
    const Batch batch = batchOf(table, inputs, Sizes::Constant);
    const std::vector<Expected> expected = referenceOf(batch.fusion, batch.arguments);
    std::vector<Tensor> outputs;
    CHECK_NOTHROW(outputs = runOn(batch.fusion, batch.arguments));
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      const std::string& operation = batch.results[output].first;
      const Values& theirs = *batch.results[output].second;
      CAPTURE(operation);
      REQUIRE(outputs[output].sizes() == theirs.host.sizes);
      CHECK(differences(operation, theirs, expected[output], download(outputs[output])) == "");
    }
  }
}

TEST_CASE("types promote as in PyTorch", "[pytorch]") {
  const Table table = readTable();
  REQUIRE(table.promotions.size() == 5 * allTypes().size());
  Fusion fusion;
  const auto operand = [&](const std::string& kind, DataType type) -> TensorOrScalar {
    if (kind == "scalar") return fusion.scalarInput("s", type);
    return fusion.input("t", type, kind == "tensor" ? Shape{2} : Shape{});
  };
  for (const Words& row : table.promotions) {
    const TensorOrScalar a = operand(row[0], typeNamed(row[1]));
    for (const DataType other : allTypes()) {
      const std::string& result = row.at(3 + static_cast<std::size_t>(other));
      if (result == "-") continue;
      CAPTURE(row[0], row[1], row[2], other);
      const TensorOrScalar b = operand(row[2], other);
      CHECK(toString(mul(a, b).dtype()) == result);
      CHECK(toString(mul(b, a).dtype()) == result);
    }
  }
}

}  // namespace
}  // namespace sinter::test
