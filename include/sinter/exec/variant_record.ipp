#pragma once

#include <algorithm>
#include <limits>
#include <utility>

#include "sinter/exec/variant_record.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace variant_records {

template <class Kind>
using Named = std::pair<Kind, std::string_view>;

// clang-format off
inline constexpr Named<DataType> dataTypes[] = {
    {DataType::Bool, "bool"}, {DataType::Int8, "int8"}, {DataType::UInt8, "uint8"},
    {DataType::Int16, "int16"}, {DataType::Int32, "int32"}, {DataType::Int64, "int64"},
    {DataType::Float8E4M3, "float8e4m3"}, {DataType::Float8E5M2, "float8e5m2"},
    {DataType::Float16, "float16"}, {DataType::BFloat16, "bfloat16"},
    {DataType::Float32, "float32"}, {DataType::Float64, "float64"}};
inline constexpr Named<SymbolKind> symbolKinds[] = {
    {SymbolKind::Size, "size"}, {SymbolKind::Stride, "stride"}, {SymbolKind::Address, "address"},
    {SymbolKind::Integer, "integer"}, {SymbolKind::Real, "real"}};
inline constexpr Named<ExprKind> stepKinds[] = {
    {ExprKind::Sum, "addProduct"}, {ExprKind::Product, "product"}, {ExprKind::Div, "floorDiv"},
    {ExprKind::Mod, "floorMod"}, {ExprKind::Min, "min"}, {ExprKind::Max, "max"},
    {ExprKind::Xor, "xor"}, {ExprKind::Select, "select"}, {ExprKind::Common, "commonExtent"},
    {ExprKind::TruncDiv, "truncDiv"}, {ExprKind::TruncMod, "truncMod"},
    {ExprKind::NonNegative, "nonNegative"}, {ExprKind::Zero, "zero"},
    {ExprKind::NonZero, "nonZero"}, {ExprKind::And, "and"}, {ExprKind::Or, "or"},
    {ExprKind::RealConstant, "toReal"}, {ExprKind::RealAdd, "realAdd"},
    {ExprKind::RealSub, "realSub"}, {ExprKind::RealMul, "realMul"}, {ExprKind::RealDiv, "realDiv"},
    {ExprKind::RealMod, "realMod"}, {ExprKind::RealNeg, "realNeg"},
    {ExprKind::RealRsqrt, "realRsqrt"}, {ExprKind::RealAtMost, "realAtMost"}};
inline constexpr Named<Parameter::Kind> parameterKinds[] = {
    {Parameter::Kind::Buffer, "buffer"}, {Parameter::Kind::Work, "work"},
    {Parameter::Kind::Counters, "counters"}, {Parameter::Kind::Fault, "fault"},
    {Parameter::Kind::TensorMap, "tensorMap"}, {Parameter::Kind::Value, "value"},
    {Parameter::Kind::Multiplier, "multiplier"}, {Parameter::Kind::Shift, "shift"}};
// clang-format on
static_assert(std::size(dataTypes) == dataTypeCount);

using Int64 = std::numeric_limits<std::int64_t>;
using Int16 = std::numeric_limits<std::int16_t>;

// Writing and Reading have the same members, so one function describes a structure to both.

struct Writing {
  RecordWriter& out;

  void integer(std::string_view name, std::int64_t value, std::int64_t, std::int64_t) {
    out.number(name, value);
  }
  template <class Range>
  void integers(std::string_view name, const Range& values, std::int64_t, std::int64_t) {
    out.numbers(name, {values.begin(), values.end()});
  }
  void text(std::string_view name, const std::string& value) { out.text(name, value); }
  template <class Kind, class Names>
  void choice(std::string_view name, Kind kind, const Names& names) {
    const auto found = std::ranges::find(names, kind, &Named<Kind>::first);
    invariant(found != std::end(names), "a kind has no name under which to be saved");
    out.text(name, found->second);
  }
  /// `item(place)` describes the same place of each of `lists`.
  template <class Item, class List, class... Lists>
  void list(std::string_view name, Item item, const List& first, const Lists&...) {
    out.number(name, std::ssize(first));
    for (std::size_t place = 0; place < first.size(); ++place) item(place);
  }
  /// Whether an optional part follows.
  template <class T>
  bool has(std::string_view name, const std::optional<T>& part) {
    if (part) out.numbers(name, {});
    return part.has_value();
  }
  template <class T>
  static void derive(const T&, const T&) {}
  static void require(bool, std::string_view) {}
};

struct Reading {
  RecordReader& in;

  template <class T>
  void integer(std::string_view name, T& value, std::int64_t low, std::int64_t high) {
    value = static_cast<T>(in.number(name, low, high));
  }
  template <class Range>
  void integers(std::string_view name, Range& values, std::int64_t low, std::int64_t high) {
    const std::vector<std::int64_t> read = in.numbers(name);
    if constexpr (std::is_same_v<Range, Shape>) {
      if (std::ssize(read) <= maxRank) values = read;
    } else if constexpr (requires { values.resize(0); }) {
      values.resize(read.size());
    }
    require(values.size() == read.size(), "has the wrong length");
    for (std::size_t place = 0; place < read.size(); ++place) {
      require(low <= read[place] && read[place] <= high, "holds an integer out of range");
      values[place] = static_cast<typename Range::value_type>(read[place]);
    }
  }
  void text(std::string_view name, std::string& value) { value = in.text(name); }
  template <class Kind, class Names>
  void choice(std::string_view name, Kind& kind, const Names& names) {
    const auto found = std::ranges::find(names, in.text(name), &Named<Kind>::second);
    require(found != std::end(names), "names a kind that this release of sinter does not know");
    kind = found->first;
  }
  /// The lists grow as items are read, so a false count costs no memory.
  template <class Item, class... Lists>
  void list(std::string_view name, Item item, Lists&... lists) {
    const std::int64_t count = in.number(name, 0, std::numeric_limits<int>::max());
    for (std::size_t place = 0; std::cmp_less(place, count); ++place) {
      (lists.emplace_back(), ...);
      item(place);
    }
  }
  template <class T>
  bool has(std::string_view name, std::optional<T>& part) {
    if (!in.nextIs(name)) return false;
    require(in.numbers(name).empty(), "has the wrong length");
    part.emplace();
    return true;
  }
  /// Sets what repeats another field.
  template <class T>
  static void derive(T& copy, const T& original) {
    copy = original;
  }
  void require(bool holds, std::string_view why) const {
    if (!holds) in.refuse(why);
  }
};

template <class Archive, class Described>
void describeInterface(Archive archive, Described& interface) {
  const auto item = [&](std::size_t place) {
    auto& port = interface.ports[place];
    archive.text("name", port.name);
    archive.choice("type", port.dtype, dataTypes);
    archive.integer("tensor", port.isTensor, std::cmp_less(place, interface.inputCount) ? 0 : 1, 1);
    archive.integer("written", port.written, std::cmp_less(place, interface.inputCount) ? 0 : 1,
                    port.isTensor ? 1 : 0);
    archive.integers("sizes", port.declared, dynamic, Int64::max());
  };
  archive.integer("inputs", interface.inputCount, 0, std::numeric_limits<int>::max());
  archive.list("arguments", item, interface.ports);
  archive.require(interface.inputCount <= length(interface.ports), "is fewer than the inputs");
}

}  // namespace variant_records

/// `Described` is const when it is written.
template <class Archive, class Described>
class VariantFields {
 public:
  VariantFields(Archive archive, const Interface& interface, Described& variant)
      : archive_(archive), interface_(interface), variant_(variant) {}

  void describe() {
    archive_.text("plannedFor", variant_.plannedFor);
    archive_.integer("outputsGiven", variant_.form.outputsGiven, 0, 1);
    each("overlaps", variant_.form.overlaps, [&](auto& overlap) {
      archive_.integer("other", overlap.other, 0, boundArguments() - 1);
      archive_.integer("written", overlap.written, 0, boundArguments() - 1);
      archive_.integer("identical", overlap.identical, 0, 1);
    });
    tape(variant_.tape);
    slots("guards", variant_.guards);
    slot("arenaBytes", variant_.arenaBytes);
    ranges("intermediates", variant_.intermediates);
    each("outputs", variant_.outputs, [&](auto& output) { this->output(output); });
    archive_.require(
        length(variant_.outputs) == (variant_.form.outputsGiven ? 0 : interface_.outputCount()),
        "leaves out an output");
    each("tensorMaps", variant_.tensorMaps, [&](auto& map) { tensorMap(map); });
    each("launches", variant_.launches, [&](auto& launch) { this->launch(launch); });
  }

 private:
  using Int16 = variant_records::Int16;
  using Int64 = variant_records::Int64;

  int boundArguments() const {
    return variant_.form.outputsGiven ? length(interface_.ports) : interface_.inputCount;
  }
  template <class List, class Item>
  void each(std::string_view name, List& list, Item item) {
    archive_.list(name, [&](std::size_t place) { item(list[place]); }, list);
  }
  void slot(std::string_view name, auto& value) {
    archive_.integer(name, value, 0, variant_.tape.slotCount() - 1);
  }
  void slots(std::string_view name, auto& values) {
    archive_.integers(name, values, 0, variant_.tape.slotCount() - 1);
  }
  void ranges(std::string_view name, auto& list) {
    each(name, list, [&](auto& range) {
      archive_.text("name", range.name);
      slot("offset", range.offset);
      slot("bytes", range.bytes);
    });
  }

  void tape(auto& described) {
    archive_.integers("slots", described.initial_, Int64::min(), Int64::max());
    each("symbols", described.symbols_, [&](auto& entry) {
      auto& symbol = entry.first;
      archive_.choice("symbol", symbol.kind, variant_records::symbolKinds);
      archive_.integer("argument", symbol.number, 0, boundArguments() - 1);
      const Port& port = interface_.ports[symbol.number];
      archive_.require(port.isTensor == (symbol.kind <= SymbolKind::Address),
                       "names the wrong kind of argument");
      if (symbol.kind <= SymbolKind::Stride) {
        archive_.integer("axis", symbol.axis, 0, length(port.declared) - 1);
      }
      slot("to", entry.second);
    });
    each("steps", described.steps_, [&](auto& step) {
      archive_.choice("step", step.kind, variant_records::stepKinds);
      slot("to", step.result);
      slot("a", step.a);
      slot("b", step.b);
      slot("c", step.c);
    });
  }

  void output(auto& described) {
    const int argument =
        interface_.inputCount + static_cast<int>(&described - variant_.outputs.data());
    archive_.require(argument < length(interface_.ports), "has too many outputs");
    const Port& port = interface_.ports[argument];
    archive_.derive(described.dtype, port.dtype);
    slots("sizes", described.sizes);
    slots("strides", described.strides);
    archive_.require(described.sizes.size() == port.declared.size() &&
                         described.strides.size() == port.declared.size(),
                     "has the wrong length");
    archive_.integer("viewOf", described.viewOf, -1, argument - 1);
    archive_.require(described.viewOf < 0 || interface_.ports[described.viewOf].isTensor,
                     "names a scalar");
    slot("offset", described.offset);
  }

  void tensorMap(auto& map) {
    archive_.choice("type", map.fixed.type, variant_records::dataTypes);
    archive_.integer("rank", map.fixed.rank, 1, maxTensorMapRank);
    slots("sizes", map.sizes);
    slots("strideBytes", map.strideBytes);
    archive_.require(
        map.sizes.size() == map.fixed.rank && map.strideBytes.size() + 1 == map.fixed.rank,
        "has the wrong length");
    archive_.integers("box", map.fixed.box, 0, Int16::max());
    archive_.integer("swizzleBytes", map.fixed.swizzleBytes, 0, 128);
    if (archive_.has("im2col", map.fixed.im2col)) {
      archive_.integers("lower", map.fixed.im2col->lower, Int16::min(), Int16::max());
      archive_.integers("upper", map.fixed.im2col->upper, Int16::min(), Int16::max());
      archive_.integers("strides", map.fixed.im2col->strides, 1, Int16::max());
    }
  }

  void parameter(auto& value, auto& described, auto& bytes) {
    archive_.choice("parameter", value.kind, variant_records::parameterKinds);
    archive_.text("name", described.name);
    archive_.choice("type", value.type, variant_records::dataTypes);
    archive_.integer("real", value.real, 0, 1);
    slot("value", value.slot);
    slot("bytes", bytes);
    const bool isMap = value.kind == Parameter::Kind::TensorMap;
    if (isMap) archive_.integer("map", value.tensorMap, 0, length(variant_.tensorMaps) - 1);
    if (isMap || value.kind == Parameter::Kind::Buffer) {
      const int arguments = length(interface_.ports);
      archive_.integer("buffer", value.buffer, isMap ? Parameter::workMemory : 0,
                       arguments + length(variant_.intermediates) - 1);
      archive_.require(
          value.buffer < 0 || value.buffer >= arguments || interface_.ports[value.buffer].isTensor,
          "names a scalar");
      archive_.integer("written", described.written, 0, 1);
    }
    archive_.derive(described.kind, value.kind);
    archive_.derive(described.type, value.type);
    archive_.derive(described.buffer, value.buffer);
  }

  void launch(auto& described) {
    archive_.text("entry", described.entry);
    archive_.has("custom", described.customAt);
    slots("grid", described.grid);
    slots("block", described.block);
    slot("sharedBytes", described.sharedBytes);
    slot("workBytes", described.workBytes);
    slot("zeroedBytes", described.zeroedBytes);
    archive_.integer("clusterSize", described.clusterSize, 1, Int16::max());
    archive_.integer("cooperative", described.cooperative, 0, 1);
    archive_.integer("dependent", described.dependent, 0, 1);
    const auto item = [&](std::size_t place) {
      parameter(described.values[place], described.parameters[place],
                described.parameterBytes[place]);
    };
    archive_.list("parameters", item, described.values, described.parameters,
                  described.parameterBytes);
    ranges("sharedRanges", described.sharedRanges);
  }

  Archive archive_;
  const Interface& interface_;
  Described& variant_;
};

SINTER_DECL void writeInterface(RecordWriter& out, const Interface& interface) {
  variant_records::describeInterface(variant_records::Writing{out}, interface);
}

SINTER_DECL void writeVariant(RecordWriter& out, const Interface& interface,
                              const Variant& variant) {
  VariantFields(variant_records::Writing{out}, interface, variant).describe();
}

SINTER_DECL Interface readInterface(RecordReader& in) {
  Interface read;
  variant_records::describeInterface(variant_records::Reading{in}, read);
  read.complete();
  return read;
}

SINTER_DECL std::shared_ptr<Variant> readVariant(RecordReader& in, const Interface& interface) {
  auto variant = std::make_shared<Variant>();
  VariantFields(variant_records::Reading{in}, interface, *variant).describe();
  variant->residency = std::vector<std::atomic<std::uint64_t>>(variant->launches.size());
  return variant;
}

}  // namespace sinter::detail
