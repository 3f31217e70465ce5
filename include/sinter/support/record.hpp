// The layout that sinter's files of kernels share. A header line,
//
//     sinter <kind> <version> <bytes of the rest> <checksum of the rest>
//
// is followed by fields, each a name and either integers or counted bytes:
//
//     grid 4 7 7
//     entry 9:pointwise
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail {

/// 64-bit FNV-1a, as 16 hexadecimal digits.
std::string checksumOf(std::string_view bytes);

struct RecordFormat {
  std::string_view kind;
  int version;  // that is written, and the newest that is read
};

class RecordWriter {
 public:
  void numbers(std::string_view name, const std::vector<std::int64_t>& values);
  void number(std::string_view name, std::int64_t value) { numbers(name, {value}); }
  void text(std::string_view name, std::string_view bytes);

  const std::string& fields() const { return fields_; }

 private:
  std::string fields_;
};

/// The header, and then `fields`.
std::string sealRecord(RecordFormat format, std::string_view fields);

/// Says what is wrong with a record, as a clause such as "it is cut short".
struct BadRecord : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Reads fields in the order in which they were written. Everything throws BadRecord.
class RecordReader {
 public:
  /// Checks the header and the checksum. Borrows `file`.
  RecordReader(RecordFormat format, std::string_view file);

  bool nextIs(std::string_view name) const;
  std::vector<std::int64_t> numbers(std::string_view name);
  /// One integer, from `low` to `high`.
  std::int64_t number(std::string_view name, std::int64_t low, std::int64_t high);
  std::string_view text(std::string_view name);
  /// Checks that no field is left.
  void finish() const;

  /// Refuses the field that was read last.
  [[noreturn]] void refuse(std::string_view why) const;

 private:
  void enter(std::string_view name);
  bool skip(std::string_view expected);
  std::int64_t integer();

  std::string_view rest_;
  std::string field_ = "header";
};

}  // namespace sinter::detail
