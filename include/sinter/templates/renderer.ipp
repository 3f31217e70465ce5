// Generates the code of a template's hooks, and its signature.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <set>
#include <unordered_set>

#include "sinter/codegen/cuda_text.hpp"
#include "sinter/codegen/device_library.hpp"
#include "sinter/codegen/source_text.hpp"
#include "sinter/codegen/statement_text.hpp"
#include "sinter/lower/passes.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"
#include "sinter/templates/builder.hpp"
#include "sinter/templates/hook_statements.hpp"
#include "sinter/templates/name_guard.hpp"

namespace sinter::detail {

class TemplateRenderer {
 public:
  TemplateRenderer(const TemplateBuilder& builder, const KernelTemplate& pattern)
      : builder_(builder), problem_(builder.problem_), pattern_(pattern) {
    TemplateText bare(pattern);
    for (const Hook& hook : pattern.hooks()) bare.finalize(hook.id);
    const std::string text = bare.text();
    for (const std::string_view word : tokensOf(text)) words_.emplace(word);
    if (problem_.call.user) guard_.emplace(text, problem_.entry);
    words_.insert({"Index", problem_.entry});
    lowerHooks();
    for (Parameter parameter : builder.parameters_) {
      if (contains(builder.indexNames_, parameter.name)) parameter.type = indexType();
      if (words_.contains(parameter.name)) own_.push_back(std::move(parameter));
    }
  }

  Signature signature() const {
    Signature whole = builder_.signature;
    whole.indexBits = all_.kernel.signature.indexBits;
    whole.parameters = own_;
    for (const Parameter& more : all_.kernel.signature.parameters) whole.parameters.push_back(more);
    return whole;
  }

  std::string source(bool named) const {
    Kernel kernel = all_.kernel;
    for (Parameter& parameter : kernel.signature.parameters) {
      if (!named) parameter.name.clear();
    }
    TemplateText text(pattern_);
    // Each hook's indices are its own, and must hide nothing that the others' code names.
    std::vector<std::vector<std::string>> indices(hooks_.size());
    std::unordered_set<std::string> reserved = words_;
    for (int place = 0; place < length(hooks_); ++place) {
      for (int axis = 0; axis < length(hooks_[place].indices); ++axis) {
        indices[place].push_back(text.select(pattern_.hooks()[place].id).temporary("at"));
        reserved.insert(indices[place].back());
      }
    }
    SourceWriter writer(kernel, std::move(reserved));
    StatementWriter statements(kernel, writer);
    for (int place = 0; place < length(hooks_); ++place) {
      const Hook& hook = pattern_.hooks()[place];
      const std::string code =
          hook.kind == Hook::Kind::Signature
              ? heading(kernel, writer)
              : guarded(lambda(hook, hooks_[place], indices[place], writer, statements));
      text.select(hook.id).append(code);
      text.finalize(hook.id);
    }
    std::string definitions = concat("using Index = ", writer.indexType(), ";\n");
    for (const auto& [name, line] : builder_.definitions_) {
      if (words_.contains(name)) definitions += line;
    }
    const std::string filled = guard_ ? guard_->resolve(text.text()) : text.text();
    return withDeviceLibrary(concat(statements.definitions(), definitions, filled, "\n"));
  }

 private:
  DataType indexType() const {
    return all_.kernel.signature.indexBits == 32 ? DataType::Int32 : DataType::Int64;
  }

  std::string guarded(const std::string& code) const { return guard_ ? guard_->mark(code) : code; }

  void lowerHooks() {
    Kernel& kernel = all_.kernel;
    kernel.target = problem_.target;
    kernel.signature.entry = problem_.entry;
    std::vector<Expr> magnitudes = builder_.magnitudes_;
    for (const Hook& hook : pattern_.hooks()) {
      if (hook.kind == Hook::Kind::Signature) {
        hooks_.emplace_back();
        continue;
      }
      const auto bound = builder_.bindings_.find(hook.target);
      if (bound == builder_.bindings_.end()) internalError("nothing is bound to " + hook.id);
      const auto& [code, sizes, valueTypes] = bound->second;
      for (const HookCode::Origin& origin : code->origins) {
        if (origin.argument < length(valueTypes)) continue;
        fail<DefinitionError>(problem_.call.where,
                              concat("`", hook.target, "` depends on the value of another hook"),
                              "use that value only in its own function");
      }
      hooks_.push_back(lowerHook(all_, problem_.facts, hook, *code, *sizes, valueTypes));
      append(kernel.body, hooks_.back().body);
      magnitudes.insert(magnitudes.end(), sizes->begin(), sizes->end());
    }
    chooseIndexWidth(kernel, problem_.facts, magnitudes);
    collectParameters(kernel, problem_.symbolName);
  }

  /// Whether no buffer is both read and written. See `heading` in cuda_text.ipp.
  bool keepsBuffersApart() const {
    std::array<std::set<int>, 2> touched;
    forEachStatement(all_.kernel.body, [&](const Statement& statement) {
      forEachAccess(statement, [&](const Element& access, bool writes) {
        touched[writes ? 1 : 0].insert(all_.kernel.buffers[access.buffer].argument);
      });
    });
    for (const Parameter& parameter : own_) {
      if (parameter.addressesBuffer()) touched[parameter.written ? 1 : 0].insert(parameter.buffer);
    }
    return std::ranges::none_of(touched[1],
                                [&](int b) { return b >= 0 && touched[0].contains(b); });
  }

  std::string heading(const Kernel& kernel, const SourceWriter& writer) const {
    const Signature& launch = builder_.signature;
    const Expr threads = launch.block[0] * launch.block[1] * launch.block[2];
    // The compiler may move a load through a restricted pointer above `griddepcontrol.wait`.
    const bool apart = keepsBuffersApart() && !launch.dependentLaunch;
    std::vector<std::string> parameters;
    for (const Parameter& parameter : own_) {
      parameters.push_back(
          concat(cudaParameterType(parameter, apart && !parameter.written), " ", parameter.name));
    }
    for (int place = 0; place < length(kernel.signature.parameters); ++place) {
      parameters.push_back(
          concat(guarded(cudaParameterType(kernel.signature.parameters[place], apart)), " ",
                 writer.parameterName(place)));
    }
    return concat("extern \"C\" __global__ void __launch_bounds__(", threads->value,
                  builder_.residentBlocks > 0 ? concat(", ", builder_.residentBlocks) : "", ") ",
                  guarded(problem_.entry), "(\n    ", join(parameters, ",\n    "), "\n)");
  }

  std::string lambda(const Hook& hook, const HookStatements& made,
                     const std::vector<std::string>& indices, SourceWriter& writer,
                     StatementWriter& statements) const {
    const auto typeOf = [&](BufferId id) { return cudaTypeName(all_.kernel.buffers[id].type); };
    std::vector<std::string> parameters;
    std::vector<std::string> preamble;
    std::vector<std::string> flags;
    for (int flag = 0; flag < length(made.inside); ++flag) {
      flags.push_back(writer.claim(flag == 0 ? "restInside" : "lanesInside"));
      parameters.push_back("bool " + flags.back());
    }
    for (const BufferId target : made.targets) {
      // sinter's own templates load into packed words. A user's wrong type must not compile.
      if (problem_.call.user) {
        parameters.push_back(concat(typeOf(target), "* ", writer.nameOf(target)));
        continue;
      }
      const std::string raw = writer.claim("memory");
      parameters.push_back("void* " + raw);
      preamble.push_back(concat("auto* const ", writer.nameOf(target), " = static_cast<",
                                typeOf(target), "*>(", raw, ");"));
    }
    for (const BufferId value : made.values) {
      // A lone lane is named like a scalar, although it comes by a pointer.
      const std::string name = hook.lanes == 1 ? writer.claim("lanes") : writer.nameOf(value);
      parameters.push_back(concat("const ", typeOf(value), hook.lanes > 0 ? "* " : " ", name));
      if (hook.lanes == 1)
        preamble.push_back(concat("auto ", writer.nameOf(value), " = *", name, ";"));
    }
    for (const std::string& index : indices) parameters.push_back("Index " + index);
    return writer.braced(concat("[&](", join(parameters, ", "), ")"), true, [&] {
      for (const std::string& line : preamble) writer.line(line);
      for (int flag = 0; flag < length(flags); ++flag)
        writer.define(made.inside[flag], flags[flag]);
      for (int axis = 0; axis < length(indices); ++axis) {
        const int shift = axis == made.laneAxis ? std::countr_zero(0U + hook.lanes) : 0;
        if (shift > 0) writer.line(concat(indices[axis], " >>= ", shift, ";"));
        writer.define(made.indices[axis], indices[axis]);
      }
      statements.write(made.body);
      if (made.returned) writer.line(concat("return ", writer.nameOf(made.returned), ";"));
    });
  }

  const TemplateBuilder& builder_;
  const TemplateProblem& problem_;
  const KernelTemplate& pattern_;
  std::unordered_set<std::string> words_;  // of the template's own text
  std::optional<NameGuard> guard_;         // for a text of the user's
  HookKernel all_;
  std::vector<HookStatements> hooks_;
  std::vector<Parameter> own_;
};

SINTER_DECL TemplateKernel TemplateBuilder::finish(const KernelTemplate& pattern,
                                                   std::string scheduler,
                                                   std::string parameters) const {
  const TemplateRenderer renderer(*this, pattern);
  return {renderer.signature(), renderer.source(true), renderer.source(false), std::move(scheduler),
          std::move(parameters)};
}

}  // namespace sinter::detail
