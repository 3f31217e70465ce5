#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/dsl/kernel_template.hpp"
#include "sinter/templates/problem.hpp"

namespace sinter::detail {

/// Makes a kernel from a template's text. The text may use the device library, the type `Index`,
/// which is `int` wherever that is safe, and the names that it is given here.
class TemplateBuilder {
 public:
  explicit TemplateBuilder(const TemplateProblem& problem);

  /// Its grid, block, shared bytes and cluster size are the family's to set.
  Signature signature;
  int residentBlocks = 0;  // for the launch bounds

  // What the text is made of.

  /// Lines between `@if name` (or `@if !name`), `@else` and `@endif` are kept or dropped.
  void flag(const std::string& name, bool value);
  /// `$name` stands for `text`.
  void substitute(const std::string& name, std::string text);

  // Names at namespace scope.

  void constant(const std::string& name, std::int64_t value);
  void type(const std::string& name, DataType dtype);

  // Parameters. One that the text does not mention is left out.

  /// An `Index`, which is a constant if `value` is.
  void index(const std::string& name, const Expr& value);
  /// Of type Bool, Int32, Int64, Float32 or Float64.
  void value(const std::string& name, const Expr& value, DataType dtype);
  /// To the first element.
  void pointer(const std::string& name, const Layout& layout, DataType dtype, bool written = false);
  void tensorMap(const std::string& name, const Layout& layout, DataType dtype, TensorMapSpec spec,
                 bool written = false);
  /// Memory that lasts for the launch, aligned to 256 bytes. Returns its offset in bytes.
  Expr work(const std::string& name, DataType dtype, const Expr& count);
  /// `unsigned` words that start at zero, and that the kernel must leave so.
  void counters(const std::string& name, const Expr& count);
  void parameter(Parameter parameter);
  /// Says that the text computes values as large as `most` in the type `Index`.
  void reaches(const Expr& most);

  // Hooks.

  /// For `@load(name, ...)`, and for `@modify(name, ...)` with values of `valueTypes`.
  void bindOperand(const std::string& name, int operand, std::vector<DataType> valueTypes = {});
  /// For `@store(name, value..., index...)`, and for
  /// `@epilogue<lanes>(name, inside, to..., values..., index...)`, which has one `to` for each
  /// store and touches no other memory unless `inside`.
  void bindResult(const std::string& name, int result);

  /// `text` with its flags and substitutions applied.
  std::string expand(std::string_view text) const;
  TemplateKernel finish(std::string_view text, std::string scheduler, std::string parameters) const;
  TemplateKernel finish(const KernelTemplate& pattern, std::string scheduler,
                        std::string parameters) const;

 private:
  friend class TemplateRenderer;
  struct Binding {
    const HookCode* code;
    const std::vector<Expr>* sizes;
    std::vector<DataType> valueTypes;
  };

  const TemplateProblem& problem_;
  std::map<std::string, bool, std::less<>> flags_;
  std::map<std::string, std::string, std::less<>> substitutions_;
  std::vector<std::pair<std::string, std::string>> definitions_;  // a name, and its line
  std::vector<Parameter> parameters_;
  std::vector<std::string> indexNames_;  // of the parameters whose type is Index
  std::vector<Expr> magnitudes_;
  std::map<std::string, Binding> bindings_;
};

}  // namespace sinter::detail
