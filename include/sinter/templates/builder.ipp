#pragma once

#include <algorithm>

#include "sinter/codegen/source_text.hpp"
#include "sinter/codegen/statement_text.hpp"
#include "sinter/kernel/hardware.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"
#include "sinter/templates/builder.hpp"

namespace sinter::detail {
namespace template_building {

template <class Map>
const auto& lookUp(const Map& map, std::string_view name) {
  const auto found = map.find(name);
  if (found == map.end()) internalError(concat("a template is not told of `", name, "`"));
  return found->second;
}

}  // namespace template_building

SINTER_DECL TemplateBuilder::TemplateBuilder(const TemplateProblem& problem) : problem_(problem) {
  signature.entry = problem.entry;
}

SINTER_DECL void TemplateBuilder::flag(const std::string& name, bool value) {
  flags_[name] = value;
}

SINTER_DECL void TemplateBuilder::substitute(const std::string& name, std::string text) {
  substitutions_[name] = std::move(text);
}

SINTER_DECL void TemplateBuilder::constant(const std::string& name, std::int64_t value) {
  const char* const type = value == static_cast<int>(value) ? "int" : "long long";
  definitions_.emplace_back(name, concat("constexpr ", type, " ", name, " = ", value, ";\n"));
}

SINTER_DECL void TemplateBuilder::type(const std::string& name, DataType dtype) {
  definitions_.emplace_back(name, concat("using ", name, " = ", cudaTypeName(dtype), ";\n"));
}

SINTER_DECL void TemplateBuilder::index(const std::string& name, const Expr& value) {
  reaches(value);
  if (value.constant()) {
    definitions_.emplace_back(name, concat("constexpr Index ", name, " = ", value->value, ";\n"));
  } else {
    indexNames_.push_back(name);
    parameter({.name = name, .value = value});
  }
}

SINTER_DECL void TemplateBuilder::value(const std::string& name, const Expr& value,
                                        DataType dtype) {
  parameter({.name = name, .type = dtype, .value = value});
}

SINTER_DECL void TemplateBuilder::pointer(const std::string& name, const Layout& layout,
                                          DataType dtype, bool written) {
  parameter({.kind = Parameter::Kind::Buffer,
             .name = name,
             .type = dtype,
             .buffer = layout.buffer,
             .written = written,
             .value = layout.offset * sizeOf(dtype)});
}

SINTER_DECL void TemplateBuilder::tensorMap(const std::string& name, const Layout& layout,
                                            DataType dtype, TensorMapSpec spec, bool written) {
  pointer(name, layout, dtype, written);
  parameters_.back().kind = Parameter::Kind::TensorMap;
  parameters_.back().map = std::move(spec);
}

SINTER_DECL Expr TemplateBuilder::work(const std::string& name, DataType dtype, const Expr& count) {
  Expr offset = roundUp(signature.workBytes, workAlignment);
  const Expr bytes = count * sizeOf(dtype);
  parameter({Parameter::Kind::Work, name, dtype, 0, true, offset, bytes});
  signature.workBytes = offset + bytes;
  return offset;
}

SINTER_DECL void TemplateBuilder::counters(const std::string& name, const Expr& count) {
  const Expr bytes = count * sizeOf(DataType::Int32);
  parameter(
      {Parameter::Kind::Counters, name, DataType::Int32, 0, true, signature.zeroedBytes, bytes});
  signature.zeroedBytes = signature.zeroedBytes + bytes;
}

SINTER_DECL void TemplateBuilder::parameter(Parameter parameter) {
  parameters_.push_back(std::move(parameter));
}

SINTER_DECL void TemplateBuilder::reaches(const Expr& most) { magnitudes_.push_back(most); }

SINTER_DECL void TemplateBuilder::bindOperand(const std::string& name, int operand,
                                              std::vector<DataType> valueTypes) {
  const TemplateOperand& bound = problem_.operands[operand];
  bindings_[name] = {&bound.code, &bound.sizes, std::move(valueTypes)};
}

SINTER_DECL void TemplateBuilder::bindResult(const std::string& name, int result) {
  const TemplateResult& bound = problem_.results[result];
  bindings_[name] = {&bound.code, &bound.sizes,
                     std::vector<DataType>(result == 0 ? problem_.operationCount : 1, bound.dtype)};
}

SINTER_DECL std::string TemplateBuilder::expand(std::string_view text) const {
  using template_building::lookUp;
  std::string expanded;
  std::vector<bool> kept;
  while (!text.empty()) {
    std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    const std::vector<std::string_view> words = tokensOf(line);
    const std::string_view directive = words.size() > 1 && words[0] == "@" ? words[1] : "";
    if (directive == "if") {
      kept.push_back(!contains(kept, false) && lookUp(flags_, words.back()) != (words[2] == "!"));
    } else if (directive == "else") {
      kept.back() = !kept.back();
    } else if (directive == "endif") {
      kept.pop_back();
    } else if (!contains(kept, false)) {
      for (std::size_t at = line.find('$'); at != std::string_view::npos; at = line.find('$')) {
        const std::string_view name = tokensOf(line.substr(at + 1)).at(0);
        expanded += concat(line.substr(0, at), expand(lookUp(substitutions_, name)));
        line.remove_prefix(at + 1 + name.size());
      }
      expanded += line;
    }
  }
  return expanded;
}

SINTER_DECL TemplateKernel TemplateBuilder::finish(std::string_view text, std::string scheduler,
                                                   std::string parameters) const {
  return finish(KernelTemplate(problem_.entry, expand(text)), std::move(scheduler),
                std::move(parameters));
}

}  // namespace sinter::detail
