#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sinter/interop/file.hpp"

namespace sinter::detail::interop {

/// Reads a file's header, which is JSON or a Python literal, from left to right. Each call skips
/// white space first. Anything unexpected is a FileError that gives its place in the file.
class HeaderText {
 public:
  HeaderText(const InputFile& file, std::int64_t offset, std::int64_t bytes, Location where);

  bool startsWith(std::string_view token);
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void expectEnd();

  /// A whole number that is not negative.
  std::int64_t count();
  /// In either kind of quotes. Escapes are left as they are.
  std::string pythonString();
  /// As UTF-8.
  std::string jsonString();
  void skipJsonValue(int depth = 0);

  /// Calls `item` for each of the items between the brackets, which commas separate.
  template <class Item>
  void items(std::string_view open, std::string_view close, Item item, bool lastComma = false) {
    expect(open);
    if (accept(close)) return;
    do {
      if (lastComma && accept(close)) return;
      item();
    } while (accept(","));
    expect(close);
  }
  /// Calls `member(key)` for each member of a JSON object, to read its value.
  template <class Member>
  void members(Member member) {
    items("{", "}", [&] {
      const std::string key = jsonString();
      expect(":");
      member(key);
    });
  }

  [[noreturn]] void damaged(std::string_view cause) const;

 private:
  [[noreturn]] void unexpected(std::string_view wanted) const;
  void skipSpace();
  unsigned utf16Unit();
  void appendEscape(std::string& to);

  const InputFile& file_;
  Location where_;
  std::string text_;
  std::int64_t end_;  // in the file
  std::string_view rest_;
};

}  // namespace sinter::detail::interop
