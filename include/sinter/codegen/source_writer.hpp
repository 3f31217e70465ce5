#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "sinter/kernel/kernel.hpp"

namespace sinter::detail {

/// Whether the host computes the parameter, so that its name is a formula and belongs in a comment.
bool isDerived(const Parameter& parameter);
/// A line comment that shows `text`, which may be anything, and cannot reach past its line.
std::string commentText(std::string_view text);

/// The text of one kernel as it grows: its names, its open scopes, and its index arithmetic, whose
/// shared parts become constants in the outermost scope that can compute them.
class SourceWriter {
 public:
  /// It gives out none of the names in `reserved`.
  explicit SourceWriter(const Kernel& kernel, std::unordered_set<std::string> reserved = {});

  /// An identifier that resembles `wish`, which may be any text, and that nothing else has.
  std::string claim(std::string_view wish);
  /// The same, numbered from 0.
  std::string claimNumbered(const std::string& stem);
  const std::string& nameOf(BufferId buffer);
  const std::string& parameterName(int place) const { return parameters_[place]; }
  const char* indexType() const { return kernel_.signature.indexBits == 32 ? "int" : "long long"; }

  void line(std::string_view text);
  /// "head {\n...}" with what `fill` writes, for a later `line`. Nothing moves out of an isolated
  /// scope.
  std::string braced(std::string_view head, bool isolated, const std::function<void()>& fill);
  /// The same for a loop, whose variable `fill` can use.
  std::string loop(const Expr& variable, const Expr& extent, const std::function<void()>& fill);
  /// Gives a variable a name in the current scope.
  void define(const Expr& variable, const std::string& name);

  std::string index(const Expr& expr);
  /// "x[i]", or just the name of a Local scalar.
  std::string element(const Element& access);

 private:
  struct Scope {
    bool isolated = false;
    std::string text = {};
    std::map<Symbol, std::string> variables = {};
    std::unordered_map<Expr, std::string> constants = {};
  };

  std::optional<std::string> nodeText(const Expr& node);
  std::string constantFor(const Expr& expr, const std::string& stem,
                          const std::function<std::string()>& text);
  std::string spelledOut(const Expr& expr);
  int depthOf(const Expr& expr) const;
  void lineIn(int depth, std::string_view text);

  const Kernel& kernel_;
  std::vector<Scope> scopes_;
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> counts_;
  std::vector<std::string> buffers_, parameters_, loopNames_;
  int loopDepth_ = 0;
};

}  // namespace sinter::detail
