#pragma once

#include <algorithm>
#include <charconv>

#include "sinter/interop/header_text.hpp"
#include "sinter/support/text.hpp"
#include "sinter/support/utf8.hpp"

namespace sinter::detail::interop {

SINTER_DECL HeaderText::HeaderText(const InputFile& file, std::int64_t offset, std::int64_t bytes,
                                   Location where)
    : file_(file),
      where_(where),
      text_(file.textAt(offset, bytes, where)),
      end_(offset + bytes),
      rest_(text_) {
  if (end_ > file.size()) {
    file.refuse(where,
                concat("it is cut short: its header ends at byte ", end_, ", but it has only ",
                       file.size()),
                "copy or download it again");
  }
}

SINTER_DECL void HeaderText::damaged(std::string_view cause) const {
  file_.refuse(where_,
               concat("its header is damaged at byte ", end_ - std::ssize(rest_), ": ", cause));
}

SINTER_DECL void HeaderText::unexpected(std::string_view wanted) const {
  damaged(concat("expected ", wanted, ", but ",
                 rest_.empty() ? "the header ends" : "found " + shown(rest_, 16)));
}

SINTER_DECL void HeaderText::skipSpace() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
}

SINTER_DECL bool HeaderText::startsWith(std::string_view token) {
  skipSpace();
  return rest_.starts_with(token);
}

SINTER_DECL bool HeaderText::accept(std::string_view token) {
  if (!startsWith(token)) return false;
  rest_.remove_prefix(token.size());
  return true;
}

SINTER_DECL void HeaderText::expect(std::string_view token) {
  if (!accept(token)) unexpected(shown(token));
}

SINTER_DECL void HeaderText::expectEnd() {
  skipSpace();
  if (!rest_.empty()) unexpected("the end of the header");
}

SINTER_DECL std::int64_t HeaderText::count() {
  if (startsWith("-")) damaged("a size or offset is negative");
  std::int64_t value = 0;
  const auto [next, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
  if (error == std::errc::result_out_of_range) damaged("a number does not fit in 63 bits");
  if (error != std::errc()) unexpected("a whole number");
  rest_.remove_prefix(next - rest_.data());
  return value;
}

SINTER_DECL std::string HeaderText::pythonString() {
  accept("u");  // Python 2's
  if (!startsWith("'") && !startsWith("\"")) unexpected("a string");
  const std::size_t end = rest_.find(rest_.front(), 1);
  if (end == std::string_view::npos) damaged("a string does not end");
  std::string text(rest_.substr(1, end - 1));
  rest_.remove_prefix(end + 1);
  return text;
}

SINTER_DECL unsigned HeaderText::utf16Unit() {
  unsigned unit = 0;
  if (!rest_.starts_with("\\u") || rest_.size() < 6 ||
      std::from_chars(rest_.data() + 2, rest_.data() + 6, unit, 16).ptr != rest_.data() + 6) {
    unexpected("an escape such as \\n or \\u00e9");
  }
  rest_.remove_prefix(6);
  return unit;
}

SINTER_DECL void HeaderText::appendEscape(std::string& to) {
  constexpr std::string_view letters = "\"\\/bfnrt", meanings = "\"\\/\b\f\n\r\t";
  if (const std::size_t place = letters.find(rest_.size() > 1 ? rest_[1] : 'u');
      place != std::string_view::npos) {
    to += meanings[place];
    rest_.remove_prefix(2);
    return;
  }
  unsigned point = utf16Unit();
  if (point >> 10 == 0x36 && rest_.starts_with("\\u")) {
    const unsigned low = utf16Unit();
    if (low >> 10 == 0x37) point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
  }
  if (!isCharacter(point)) damaged("an escape is half of a surrogate pair");
  to += utf8Of(point);
}

SINTER_DECL std::string HeaderText::jsonString() {
  if (!accept("\"")) unexpected("a string");
  std::string text;
  while (!rest_.starts_with('"')) {
    if (rest_.empty()) damaged("a string does not end");
    if (static_cast<unsigned char>(rest_.front()) < ' ') damaged("a string holds a control byte");
    if (rest_.starts_with('\\')) {
      appendEscape(text);
      continue;
    }
    const std::string_view character = firstCharacter(rest_);
    if (character.empty()) damaged("a string is not UTF-8");
    text += character;
    rest_.remove_prefix(character.size());
  }
  rest_.remove_prefix(1);
  return text;
}

SINTER_DECL void HeaderText::skipJsonValue(int depth) {
  if (depth > 64) damaged("values are nested more than 64 deep");
  if (startsWith("{")) {
    members([&](const std::string& /*key*/) { skipJsonValue(depth + 1); });
  } else if (startsWith("[")) {
    items("[", "]", [&] { skipJsonValue(depth + 1); });
  } else if (startsWith("\"")) {
    jsonString();
  } else if (!accept("true") && !accept("false") && !accept("null")) {
    const std::size_t length = std::min(rest_.find_first_not_of("0123456789+-.eE"), rest_.size());
    if (length == 0) unexpected("a value");
    rest_.remove_prefix(length);
  }
}

}  // namespace sinter::detail::interop
