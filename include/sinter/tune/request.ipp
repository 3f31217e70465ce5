#pragma once

#include <bit>
#include <limits>

#include "sinter/support/record.hpp"
#include "sinter/tune/request.hpp"

namespace sinter::detail::tuning {
namespace requests {

inline constexpr RecordFormat workloadFormat = {"workload", 1};
inline constexpr RecordFormat requestFormat = {"request", 1};
inline constexpr RecordFormat outcomeFormat = {"outcome", 1};

SINTER_DECL std::int64_t anyNumber(RecordReader& in, std::string_view name) {
  using Limits = std::numeric_limits<std::int64_t>;
  return in.number(name, Limits::min(), Limits::max());
}

SINTER_DECL int count(RecordReader& in, std::string_view name) {
  return static_cast<int>(in.number(name, 0, std::numeric_limits<int>::max()));
}

template <class Enum>
Enum upTo(Enum last, RecordReader& in, std::string_view name) {
  return static_cast<Enum>(in.number(name, 0, static_cast<int>(last)));
}

SINTER_DECL void write(RecordWriter& out, const Dummy& dummy) {
  out.number("role", static_cast<int>(dummy.role));
  out.text("name", dummy.name);
  out.number("type", static_cast<int>(dummy.spec.dtype));
  out.numbers("sizes", {dummy.spec.sizes.begin(), dummy.spec.sizes.end()});
  out.numbers("strides", {dummy.spec.strides.begin(), dummy.spec.strides.end()});
  out.number("value", dummy.value);
  out.text("contents", dummy.contents);
  if (dummy.tolerance) out.number("tolerance", std::bit_cast<std::int64_t>(*dummy.tolerance));
}

SINTER_DECL Dummy readDummy(RecordReader& in) {
  Dummy dummy;
  dummy.role = upTo(Dummy::Role::View, in, "role");
  dummy.name = in.text("name");
  dummy.spec.dtype = upTo(DataType::Float64, in, "type");
  dummy.spec.sizes = in.numbers("sizes");
  dummy.spec.strides = in.numbers("strides");
  dummy.value = anyNumber(in, "value");
  dummy.contents = in.text("contents");
  if (in.nextIs("tolerance")) dummy.tolerance = std::bit_cast<double>(anyNumber(in, "tolerance"));
  return dummy;
}

}  // namespace requests

SINTER_DECL void writeImage(RecordWriter& out, const KernelImage& image) {
  out.text("source", image.source);
  out.text("entry", image.entry);
  out.text("code", image.code);
  out.text("symbol", image.symbol);
}

SINTER_DECL KernelImage readImage(RecordReader& in) {
  const auto text = [&](std::string_view name) { return std::string(in.text(name)); };
  return {text("source"), text("entry"), text("code"), text("symbol")};
}

SINTER_DECL std::string encode(const Workload& workload) {
  RecordWriter out;
  for (const Dummy& dummy : workload.arguments) requests::write(out, dummy);
  out.number("bytes", workload.bytes);
  out.text("reference", workload.reference);
  writeImage(out, workload.tools);
  out.number("power", workload.drawsPower ? 1 : 0);
  return sealRecord(requests::workloadFormat, out.fields());
}

SINTER_DECL Workload decodeWorkload(std::string_view message) {
  RecordReader in(requests::workloadFormat, message);
  Workload workload;
  while (in.nextIs("role")) workload.arguments.push_back(requests::readDummy(in));
  workload.bytes = requests::anyNumber(in, "bytes");
  workload.reference = in.text("reference");
  workload.tools = readImage(in);
  workload.drawsPower = in.number("power", 0, 1) != 0;
  return workload;
}

SINTER_DECL std::string encode(const Request& request) {
  RecordWriter out;
  out.text("program", request.program);
  out.number("first", request.timed.skipFirst);
  out.number("last", request.timed.skipLast);
  out.number("check", request.check ? 1 : 0);
  return sealRecord(requests::requestFormat, out.fields());
}

SINTER_DECL Request decodeRequest(std::string_view message) {
  RecordReader in(requests::requestFormat, message);
  return {std::string(in.text("program")),
          {requests::count(in, "first"), requests::count(in, "last")},
          in.number("check", 0, 1) != 0};
}

SINTER_DECL std::string encode(const Outcome& outcome) {
  RecordWriter out;
  out.number("fate", static_cast<int>(outcome.fate));
  out.number("time", std::bit_cast<std::int64_t>(outcome.microseconds));
  out.text("detail", outcome.detail);
  out.number("poisoned", outcome.poisoned ? 1 : 0);
  return sealRecord(requests::outcomeFormat, out.fields());
}

SINTER_DECL Outcome decodeOutcome(std::string_view message) {
  RecordReader in(requests::outcomeFormat, message);
  return {requests::upTo(Fate::Skipped, in, "fate"),
          std::bit_cast<double>(requests::anyNumber(in, "time")), std::string(in.text("detail")),
          in.number("poisoned", 0, 1) != 0};
}

}  // namespace sinter::detail::tuning
