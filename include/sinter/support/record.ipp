#pragma once

#include <charconv>

#include "sinter/support/record.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL std::string checksumOf(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  std::string digits;
  for (int shift = 60; shift >= 0; shift -= 4) digits += "0123456789abcdef"[(hash >> shift) & 15U];
  return digits;
}

SINTER_DECL void RecordWriter::numbers(std::string_view name,
                                       const std::vector<std::int64_t>& values) {
  fields_ += concat(name, values.empty() ? "" : " ", join(values, " "), "\n");
}

SINTER_DECL void RecordWriter::text(std::string_view name, std::string_view bytes) {
  fields_ += concat(name, " ", bytes.size(), ":", bytes, "\n");
}

SINTER_DECL std::string sealRecord(RecordFormat format, std::string_view fields) {
  return concat("sinter ", format.kind, " ", format.version, " ", fields.size(), " ",
                checksumOf(fields), "\n", fields);
}

SINTER_DECL RecordReader::RecordReader(RecordFormat format, std::string_view file) : rest_(file) {
  if (!skip(concat("sinter ", format.kind, " "))) {
    throw BadRecord(file.empty() ? "it is empty" : concat("it is not a sinter ", format.kind));
  }
  const std::int64_t version = integer();
  if (version < 1 || version > format.version) {
    throw BadRecord(concat("its format has version ", version,
                           ", and this release of sinter reads up to ", format.version));
  }
  skip(" ");
  const std::int64_t bytes = integer();
  const std::size_t end = rest_.find('\n');
  if (end == std::string_view::npos) throw BadRecord("it is cut short");
  const std::string_view checksum = rest_.substr(0, end);
  rest_.remove_prefix(end + 1);
  if (std::ssize(rest_) != bytes) {
    throw BadRecord(concat(std::ssize(rest_) < bytes ? "it is cut short" : "it is too long", ": ",
                           rest_.size(), " bytes follow a header that says ", bytes));
  }
  if (checksum != " " + checksumOf(rest_)) throw BadRecord("it is damaged: its checksum differs");
}

SINTER_DECL bool RecordReader::nextIs(std::string_view name) const {
  return rest_.size() > name.size() && rest_.starts_with(name) &&
         (rest_[name.size()] == ' ' || rest_[name.size()] == '\n');
}

SINTER_DECL std::vector<std::int64_t> RecordReader::numbers(std::string_view name) {
  enter(name);
  std::vector<std::int64_t> values;
  while (skip(" ")) values.push_back(integer());
  if (!skip("\n")) refuse("is not a list of integers");
  return values;
}

SINTER_DECL std::int64_t RecordReader::number(std::string_view name, std::int64_t low,
                                              std::int64_t high) {
  const std::vector<std::int64_t> values = numbers(name);
  if (values.size() != 1 || values[0] < low || values[0] > high) {
    refuse(concat("is not an integer from ", low, " to ", high));
  }
  return values[0];
}

SINTER_DECL std::string_view RecordReader::text(std::string_view name) {
  enter(name);
  skip(" ");
  const std::int64_t size = integer();
  if (!skip(":") || size < 0 || size >= std::ssize(rest_) || rest_[size] != '\n') {
    refuse("does not have the length that it states");
  }
  const std::string_view bytes = rest_.substr(0, size);
  rest_.remove_prefix(size + 1);
  return bytes;
}

SINTER_DECL void RecordReader::finish() const {
  if (!rest_.empty()) refuse("is followed by an unknown one");
}

SINTER_DECL void RecordReader::refuse(std::string_view why) const {
  throw BadRecord(concat("its field `", field_, "` ", why));
}

SINTER_DECL void RecordReader::enter(std::string_view name) {
  field_ = name;
  if (!nextIs(name)) refuse("is missing");
  rest_.remove_prefix(name.size());
}

SINTER_DECL bool RecordReader::skip(std::string_view expected) {
  if (!rest_.starts_with(expected)) return false;
  rest_.remove_prefix(expected.size());
  return true;
}

SINTER_DECL std::int64_t RecordReader::integer() {
  std::int64_t value = 0;
  const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
  if (parsed.ec != std::errc()) refuse("lacks an integer");
  rest_.remove_prefix(parsed.ptr - rest_.data());
  return value;
}

}  // namespace sinter::detail
