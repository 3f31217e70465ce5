#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <random>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "sinter/dsl/access.hpp"
#include "sinter/exec/requirements.hpp"
#include "sinter/harness/sweep.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"
#include "sinter/support/union_find.hpp"

namespace sinter {
namespace detail::sweeps {

using harness::SweepOptions;
using Random = std::mt19937_64;

enum class Arrangement : std::uint8_t {
  Misaligned,
  Padded,
  Transposed,
  Stepped,
  Reversed,
  Expanded,
  Dense
};
inline constexpr int awkwardArrangements = static_cast<int>(Arrangement::Dense);

struct Placement {
  Shape sizes, strides;
  std::int64_t offset = 0;
};

SINTER_DECL Placement place(const Shape& sizes, Arrangement arrangement) {
  Placement placed = {sizes, rowMajorStrides(sizes),
                      arrangement == Arrangement::Misaligned ? 1 : 0};
  if (sizes.empty() || elementCount(sizes) == 0) return placed;
  const std::size_t last = sizes.size() - 1;
  Shape stored = sizes;
  switch (arrangement) {
    case Arrangement::Padded:
      ++stored[last];
      placed.strides = rowMajorStrides(stored);
      break;
    case Arrangement::Transposed:
      std::reverse(stored.begin(), stored.end());
      placed.strides = rowMajorStrides(stored);
      std::reverse(placed.strides.begin(), placed.strides.end());
      break;
    case Arrangement::Stepped:
      for (std::int64_t& stride : placed.strides) stride *= 2;
      break;
    case Arrangement::Reversed:
      placed.strides[last] = -1;
      placed.offset = sizes[last] - 1;
      break;
    case Arrangement::Expanded:
      placed.strides[0] = 0;
      break;
    case Arrangement::Misaligned:
    case Arrangement::Dense:
      break;
  }
  return placed;
}

SINTER_DECL std::vector<double> valuesFor(const Port& port, const Shape& sizes,
                                          const SweepOptions& options, Random& random,
                                          Location where) {
  const auto count = static_cast<std::size_t>(elementCount(sizes));
  std::vector<double> values;
  if (options.values) values = options.values(port.name, sizes);
  if (!values.empty() && values.size() != count) {
    fail<ArgumentError>(where, concat("sweep: `values` gave ", values.size(), " elements for ",
                                      port.title, " of sizes ", toString(sizes)));
  }
  while (values.size() < count) {
    const auto bits = static_cast<double>(random() >> 44U);
    values.push_back(isFloating(port.dtype) ? bits / (1 << 18) - 2 : double(bits < (1 << 19)));
  }
  return values;
}

/// NaN lies between the elements, so that a stray read shows.
SINTER_DECL Tensor lay(Device device, DataType dtype, const Placement& placed,
                       const std::vector<double>& values) {
  const std::int64_t extent = placed.offset + offsetRange(placed.sizes, placed.strides).end;
  std::vector<double> memory(extent, std::numeric_limits<double>::quiet_NaN());
  for (std::size_t element = 0; element < values.size(); ++element) {
    auto rest = static_cast<std::int64_t>(element);
    std::int64_t offset = placed.offset;
    for (int axis = length(placed.sizes) - 1; axis >= 0; --axis) {
      offset += rest % placed.sizes[axis] * placed.strides[axis];
      rest /= placed.sizes[axis];
    }
    memory[offset] = values[element];
  }
  return Tensor::fromHost(device, dtype, {extent}, memory)
      .asStrided(placed.sizes, placed.strides, placed.offset);
}

/// Sorts the inputs' axes into sets that the fusion needs to be equal.
class Extents {
 public:
  Extents(const Graph& graph, const Interface& interface) : interface_(interface) {
    for (const Requirement& requirement : graph.requirements) {
      std::vector<int> members;
      if (requirement.kind == Requirement::Kind::Holds || !collect(requirement.a, members) ||
          !collect(requirement.b, members)) {
        continue;
      }
      for (const int member : members) sets_.join(members.front(), member);
    }
  }

  /// The last free axis of the first input that has one gets `inner`.
  std::vector<Shape> choose(std::int64_t inner, const SweepOptions& options, Random& random) {
    std::map<int, std::int64_t> chosen;
    for (const auto& [expr, member] : members_) {
      if (expr.constant()) chosen[sets_.find(member)] = *expr.constant();
    }
    std::int64_t elements = 0;
    std::vector<Shape> shapes;
    for (int input = 0; input < interface_.inputCount; ++input) {
      if (!interface_.ports[input].isTensor) continue;
      Shape& shape = shapes.emplace_back(interface_.ports[input].declared);
      for (int axis = length(shape) - 1; axis >= 0; --axis) {
        if (shape[axis] != dynamic) continue;
        const int set = sets_.find(memberFor(argumentSymbol(SymbolKind::Size, input, axis)));
        if (!chosen.contains(set)) {
          chosen[set] =
              elements == 0 ? inner : draw(options, options.maxElements / elements, random);
          elements = std::max<std::int64_t>(elements, 1) * std::max<std::int64_t>(chosen[set], 1);
        }
        shape[axis] = chosen[set];
      }
    }
    return shapes;
  }

 private:
  int memberFor(const Expr& extent) {
    const auto [entry, added] = members_.emplace(extent, sets_.size());
    if (added) sets_.add();
    return entry->second;
  }

  /// False unless `extent` is just some inputs' sizes and constants, broadcast together.
  bool collect(const Expr& extent, std::vector<int>& members) {
    bool plain = true;
    forEachNode(extent, [&](const Expr& node) {
      if (node.constant() ||
          (node.kind() == ExprKind::Symbol && node->symbol.kind == SymbolKind::Size)) {
        members.push_back(memberFor(node));
      } else if (node.kind() != ExprKind::Common) {
        plain = false;
      }
    });
    return plain;
  }

  /// Seldom 0, since an empty case shows little.
  static std::int64_t draw(const SweepOptions& options, std::int64_t limit, Random& random) {
    const bool empty = random() % 4 == 0;
    std::vector<std::int64_t> fitting;
    for (const std::int64_t size : options.sizes) {
      if (size <= limit && (size > 0 || empty)) fitting.push_back(size);
    }
    return fitting.empty() ? 1 : fitting[random() % fitting.size()];
  }

  const Interface& interface_;
  std::map<Expr, int> members_;
  UnionFind sets_;
};

SINTER_DECL std::string describe(const Interface& interface,
                                 const std::vector<Argument>& arguments) {
  std::string text;
  for (std::size_t input = 0; input < arguments.size(); ++input) {
    const Tensor* tensor = arguments[input].tensor();
    if (tensor == nullptr) continue;
    text +=
        concat("\n  ", interface.ports[input].name, ": ", typeAndSizes(tensor->spec()),
               ", strides ", toString(tensor->strides()), ", aligned to ", alignmentOf(*tensor));
  }
  return text;
}

SINTER_DECL int choiceCount(const SweepOptions& options) {
  return options.shapes.empty() ? length(options.sizes) : length(options.shapes);
}

/// One type's fusion.
class Subject {
 public:
  Subject(Fusion fusion, const CompileOptions& compiling, const SweepOptions& options,
          Location where)
      : fusion_(std::move(fusion)),
        interface_(Access::graph(fusion_, where)),
        executable_(compile(fusion_, options.device ? *options.device : Device::preferred(),
                            compiling, where)),
        options_(options),
        where_(where) {}

  /// Every size is met dense first. After that, most cases have some inputs arranged awkwardly.
  std::vector<Argument> arguments(int number, Random& random) const {
    const int choices = choiceCount(options_);
    const std::vector<Shape> shapes =
        options_.shapes.empty() ? Extents(Access::graph(fusion_), interface_)
                                      .choose(options_.sizes[number % choices], options_, random)
                                : options_.shapes[number % choices];
    const int round = number / choices;
    const int position = number % choices;
    // The extra step keeps an arrangement from always meeting the same type.
    const auto awkward = static_cast<Arrangement>(
        (position + position / awkwardArrangements + round) % awkwardArrangements);
    const std::size_t singledOut = random() % std::max<std::size_t>(shapes.size(), 1);
    std::vector<Argument> made;
    std::size_t tensors = 0;
    for (int input = 0; input < interface_.inputCount; ++input) {
      const Port& port = interface_.ports[input];
      if (!port.isTensor) {
        made.push_back(entry(options_.scalars, input - tensors, "scalars", port));
        continue;
      }
      const bool dense = round == 0 || (round % 2 == 0 && tensors != singledOut) ||
                         (port.written && awkward == Arrangement::Expanded);
      const Shape sizes =
          checkedSpec({port.dtype, entry(shapes, tensors++, "shapes", port)}, where_).sizes;
      made.emplace_back(lay(executable_.device(), port.dtype,
                            place(sizes, dense ? Arrangement::Dense : awkward),
                            valuesFor(port, sizes, options_, random, where_)));
    }
    return made;
  }

  bool allows(const std::vector<Argument>& arguments) const {
    Bindings bound;
    bindInputs(interface_, arguments, executable_.device(), bound, where_);
    try {
      checkRequirements(Access::graph(fusion_), interface_, bound, where_);
    } catch (const ArgumentError&) {
      return false;
    }
    return true;
  }

  harness::Report validate(const std::vector<Argument>& arguments) const {
    harness::Report report;
    try {
      report = harness::validate(fusion_, arguments, executable_, where_);
    } catch (const Error& error) {
      report = {false, error.what()};
    }
    if (!report) report.message += "\nwith the inputs" + describe(interface_, arguments);
    return report;
  }

 private:
  template <class T>
  T entry(const std::vector<T>& list, std::size_t place, std::string_view option,
          const Port& port) const {
    if (place >= list.size()) {
      fail<ArgumentError>(where_, concat("sweep: nothing is given for ", port.title),
                          concat("add it to SweepOptions::", option));
    }
    return list[place];
  }

  Fusion fusion_;
  Interface interface_;
  Executable executable_;
  const SweepOptions& options_;
  Location where_;
};

/// Ends a call whose scheduler has declined, before the automatic path compiles anything.
struct Declined : std::runtime_error {
  using runtime_error::runtime_error;
};

SINTER_DECL harness::SweepReport run(const harness::Definition& define,
                                     const CompileOptions& compiling, const SweepOptions& options,
                                     Location where) {
  if (options.types.empty() || (options.sizes.empty() && options.shapes.empty())) {
    fail<ArgumentError>(where, "sweep: there are no types or no sizes to try");
  }
  std::vector<Subject> subjects;
  subjects.reserve(options.types.size());
  for (const DataType type : options.types) {
    subjects.emplace_back(define(type), compiling, options, where);
  }
  harness::SweepReport report;
  std::string lastReason;
  Random random(options.seed);
  const int choices = choiceCount(options);
  for (int number = 0; number < options.cases; ++number) {
    // Each round meets a size with the next type.
    const Subject& subject = subjects[(number % choices + number / choices) % length(subjects)];
    const std::vector<Argument> arguments = subject.arguments(number, random);
    if (!subject.allows(arguments)) {
      ++report.skipped;
      continue;
    }
    try {
      const harness::Report outcome = subject.validate(arguments);
      if (!outcome) {
        report.ok = false;
        report.message = concat("case ", number, ": ", outcome.message);
        return report;
      }
      ++report.passed;
    } catch (const Declined& declined) {
      ++report.declined;
      lastReason = concat(" (the last because ", declined.what(), ")");
    }
  }
  report.ok = report.passed > 0;
  report.message = concat(report.passed, " passed, ", report.declined, " declined", lastReason,
                          ", ", report.skipped, " skipped for their sizes");
  return report;
}

}  // namespace detail::sweeps

namespace harness {

SINTER_DECL SweepReport sweep(const Definition& define, const CustomScheduler& scheduler,
                              const SweepOptions& options, Location where) {
  CustomScheduler insisting = scheduler;
  if (scheduler.schedule) {
    insisting.schedule = [&](Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                             const Target& target) {
      Verdict verdict = scheduler.schedule(fusion, arguments, target);
      if (!verdict.accepted) throw detail::sweeps::Declined(verdict.reason);
      return verdict;
    };
  }
  const auto unscheduled = [&](DataType type) {
    Fusion fusion = define(type);
    if (detail::Access::graph(fusion, where).scheduled) {
      detail::fail<ScheduleError>(where, "sweep: the definition returns a scheduled fusion",
                                  "leave the scheduling to the scheduler, or pass no scheduler");
    }
    return fusion;
  };
  return detail::sweeps::run(unscheduled, {.schedulers = {insisting}}, options, where);
}

SINTER_DECL SweepReport sweep(const Definition& define, const SweepOptions& options,
                              Location where) {
  return detail::sweeps::run(define, {}, options, where);
}

}  // namespace harness
}  // namespace sinter
