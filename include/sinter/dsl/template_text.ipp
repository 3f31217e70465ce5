// Finds a template's markers, and puts their bodies in their places.
#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <string_view>
#include <unordered_set>

#include "sinter/dsl/kernel_template.hpp"
#include "sinter/support/characters.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail {

struct ParsedTemplate {
  /// Text, then the body of a hook if there is one.
  struct Piece {
    std::string text;
    int hook = -1;
  };
  std::string name;
  std::vector<Hook> hooks;
  std::vector<Piece> pieces;
  std::unordered_set<std::string> words;
};

namespace template_text {

inline constexpr int mostLanes = 16;

class Parser {
 public:
  Parser(ParsedTemplate& parsed, std::string_view text, Location where)
      : parsed_(parsed), text_(text), where_(where) {}

  void run() {
    parsed_.pieces.emplace_back();
    while (at_ < text_.size()) step();
    if (!open_.empty()) refuse(parsed_.hooks[open_.back().hook].line, "a marker is not closed");
    if (uses_["signature"] != 1) refuse(1, "it must have exactly one @signature");
  }

 private:
  /// A marker whose arguments are being read.
  struct Open {
    int hook, depth;
  };

  static constexpr std::string_view syntax =
      "write @signature, @load(input, i...), @modify(name, value, i...) or "
      "@store(output, value, i...)";

  [[noreturn]] void refuse(int line, std::string_view cause, std::string_view fix = syntax) const {
    fail<DefinitionError>(
        where_, concat("the template `", parsed_.name, "`, line ", line, ": ", cause), fix);
  }

  bool sees(std::string_view start) const { return text_.substr(at_).starts_with(start); }

  std::string_view take(std::size_t end) {
    const std::string_view taken = text_.substr(at_, end - at_);
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    at_ += taken.size();
    return taken;
  }
  void keep(std::size_t end) { parsed_.pieces.back().text += take(end); }
  void skipSpace() { take(text_.find_first_not_of(" \t\r\n", at_)); }
  bool skip(std::string_view mark) {
    skipSpace();
    return sees(mark) && !take(at_ + mark.size()).empty();
  }

  /// A number may hold quotes, which separate its digits.
  std::size_t endOfWord() const {
    std::size_t end = at_;
    const bool isNumber = end < text_.size() && isDigit(text_[end]);
    while (end < text_.size() && (isWordCharacter(text_[end]) || (isNumber && text_[end] == '\'')))
      ++end;
    return end;
  }

  std::size_t endOfQuotation() const {
    std::size_t end = at_ + 1;
    while (end < text_.size() && text_[end] != text_[at_] && text_[end] != '\n') {
      end += text_[end] == '\\' ? 2 : 1;
    }
    return end + 1;
  }

  void step() {
    const char next = text_[at_];
    if (sees("//")) return keep(text_.find('\n', at_));
    if (sees("/*")) return keep(std::min(text_.find("*/", at_ + 2), text_.size()) + 2);
    if (next == '"' || next == '\'') return keep(endOfQuotation());
    if (next == '@') return readMarker();
    if (sees("\\\n")) return keep(at_ + 2);
    if (sees("\\\r\n")) return keep(at_ + 3);
    if (next == '#' || next == '\n') inDirective_ = next == '#';
    if (isWordCharacter(next)) {
      parsed_.words.emplace(text_.substr(at_, endOfWord() - at_));
      return keep(endOfWord());
    }
    const bool atMarkerDepth = !open_.empty() && open_.back().depth == depth_;
    if (next == ',' && atMarkerDepth) ++parsed_.hooks[open_.back().hook].argumentCount;
    if (next == ')' && atMarkerDepth) open_.pop_back();
    if (next == '(' || next == '[' || next == '{') ++depth_;
    if (next == ')' || next == ']' || next == '}') --depth_;
    keep(at_ + 1);
  }

  int readNumber() {
    skipSpace();
    int number = 0;
    const auto [end, error] =
        std::from_chars(text_.data() + at_, text_.data() + text_.size(), number);
    if (error != std::errc()) refuse(line_, "lanes and axes must be literal numbers");
    take(end - text_.data());
    return number;
  }

  void readLanes(Hook& hook) {
    hook.lanes = readNumber();
    if (skip(",")) hook.axis = readNumber();
    if (!skip(">") || hook.kind == Hook::Kind::Modify) refuse(line_, "a marker is malformed");
    if (hook.lanes < 1 || hook.lanes > mostLanes || (hook.lanes & (hook.lanes - 1)) != 0) {
      refuse(line_, concat("a hook has 1, 2, 4, 8 or 16 lanes, not ", hook.lanes));
    }
  }

  void readMarker() {
    static constexpr std::array<std::string_view, 5> kinds = {"signature", "load", "modify",
                                                              "store", "epilogue"};
    if (inDirective_) {
      refuse(line_, "a hook's code has several lines, so it cannot stand in a macro",
             "put it in a lambda instead");
    }
    take(at_ + 1);
    Hook hook{.id = std::string(take(endOfWord())), .line = line_};
    if (!contains(kinds, hook.id)) refuse(line_, concat("there is no hook @", hook.id));
    hook.kind = static_cast<Hook::Kind>(indexOf(kinds, hook.id));
    const bool isCalled = hook.kind != Hook::Kind::Signature;
    if (isCalled) {
      if (skip("<")) readLanes(hook);
      if (!skip("(")) refuse(line_, concat("@", hook.id, " needs arguments"));
      skipSpace();
      hook.target = take(endOfWord());
      hook.argumentCount = skip(",") ? 1 : 0;
      skipSpace();
      if (hook.target.empty() || (hook.argumentCount == 0 && !sees(")"))) {
        refuse(line_, concat("the first argument of @", hook.id, " must be a name"));
      }
      hook.id += concat('(', hook.target, ')');
      open_.push_back({length(parsed_.hooks), ++depth_});
    }
    if (const int use = ++uses_[hook.id]; use > 1) hook.id += concat('#', use);
    parsed_.pieces.back().text += isCalled ? "(" : "";
    parsed_.pieces.back().hook = length(parsed_.hooks);
    parsed_.pieces.push_back({isCalled ? ")(" : ""});
    parsed_.hooks.push_back(std::move(hook));
  }

  ParsedTemplate& parsed_;
  std::string_view text_;
  Location where_;
  std::size_t at_ = 0;
  int line_ = 1, depth_ = 0;
  bool inDirective_ = false;
  std::vector<Open> open_;
  std::map<std::string, int> uses_;
};

[[noreturn]] SINTER_DECL void refuseFinal(const ParsedTemplate& parsed, const std::string& hook,
                                          Location where) {
  fail<DefinitionError>(
      where, concat("the hook ", hook, " of the template `", parsed.name, "` is already final"),
      "finalize each hook once, when its body is whole");
}

}  // namespace template_text
}  // namespace detail

SINTER_DECL KernelTemplate::KernelTemplate(std::string name, const std::string& text,
                                           Location where) {
  using namespace detail;
  if (!isPlainName(name)) {
    fail<DefinitionError>(where, concat("the template's name, '", name, "', is not an identifier"),
                          "use letters, digits and underscores");
  }
  if (text.find('\0') != std::string::npos) {
    fail<DefinitionError>(where, concat("the template `", name, "` holds a null character"),
                          "remove it");
  }
  auto parsed = std::make_shared<ParsedTemplate>();
  parsed->name = std::move(name);
  template_text::Parser(*parsed, text, where).run();
  parsed_ = std::move(parsed);
}

SINTER_DECL const std::string& KernelTemplate::name() const { return parsed_->name; }
SINTER_DECL const std::vector<Hook>& KernelTemplate::hooks() const { return parsed_->hooks; }

SINTER_DECL void HookBody::append(const std::string& code, Location where) {
  if (isFinal_) detail::template_text::refuseFinal(*parsed_, id_, where);
  code_ += code;
}

SINTER_DECL std::string HookBody::temporary(const std::string& stem) {
  for (int number = 0;; ++number) {
    std::string name = detail::concat(stem, number);
    if (!parsed_->words.contains(name) && !detail::contains(temporaries_, name)) {
      return temporaries_.emplace_back(std::move(name));
    }
  }
}

SINTER_DECL TemplateText::TemplateText(const KernelTemplate& pattern) : parsed_(pattern.parsed_) {
  for (const Hook& hook : parsed_->hooks) {
    bodies_.push_back(HookBody());
    bodies_.back().parsed_ = parsed_;
    bodies_.back().id_ = hook.id;
  }
}

SINTER_DECL HookBody& TemplateText::select(const std::string& hook, Location where) {
  using namespace detail;
  const auto found = std::ranges::find(bodies_, hook, &HookBody::id_);
  if (found == bodies_.end()) {
    fail<DefinitionError>(
        where, concat("the template `", parsed_->name, "` has no hook ", hook),
        concat("choose among ", join(parsed_->hooks, ", ", [](const Hook& h) { return h.id; })));
  }
  if (found->isFinal_) template_text::refuseFinal(*parsed_, hook, where);
  return *found;
}

SINTER_DECL void TemplateText::finalize(const std::string& hook, Location where) {
  select(hook, where).isFinal_ = true;
}

SINTER_DECL std::string TemplateText::text(Location where) const {
  using namespace detail;
  std::string text;
  for (const ParsedTemplate::Piece& piece : parsed_->pieces) {
    text += piece.text;
    if (piece.hook < 0) continue;
    const HookBody& body = bodies_[piece.hook];
    if (!body.isFinal_) {
      fail<DefinitionError>(
          where,
          concat("the hook ", body.id_, " of the template `", parsed_->name, "` is not final"),
          "finalize every hook before asking for the text");
    }
    const std::string_view line = std::string_view(text).substr(text.rfind('\n') + 1);
    const std::string indent(line.substr(0, line.find_first_not_of(' ')));
    for (const char c : body.code_) text += c == '\n' ? c + indent : std::string(1, c);
  }
  return text;
}

}  // namespace sinter
