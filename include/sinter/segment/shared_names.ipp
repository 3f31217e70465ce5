#pragma once

#include <string>
#include <unordered_map>

#include "sinter/codegen/cuda_text.hpp"
#include "sinter/segment/shared_names.hpp"

namespace sinter::detail {
namespace shared_names {

SINTER_DECL std::vector<std::string*> namesOf(Kernel& kernel) {
  std::vector<std::string*> names;
  for (Buffer& buffer : kernel.buffers) names.push_back(&buffer.name);
  for (Parameter& parameter : kernel.signature.parameters) names.push_back(&parameter.name);
  return names;
}

SINTER_DECL std::string namelessText(Kernel kernel) {
  const std::vector<std::string*> names = namesOf(kernel);
  for (std::string* name : names) *name = "n";
  return std::to_string(names.size()) + cudaText(kernel);
}

}  // namespace shared_names

SINTER_DECL void shareNames(Program& program) {
  std::unordered_map<std::string, int> uses;  // by entry, which equal kernels share
  for (const ProgramKernel& planned : program.kernels) ++uses[planned.kernel.signature.entry];
  std::unordered_map<std::string, Kernel*> models;
  std::unordered_map<std::string, std::string> texts;  // of templates
  for (ProgramKernel& planned : program.kernels) {
    Kernel& kernel = planned.kernel;
    if (std::optional<RenderedSource>& source = planned.rendered) {
      source->text = texts.emplace(source->nameless, source->text).first->second;
      continue;
    }
    if (planned.custom || uses[kernel.signature.entry] == 1) continue;
    Kernel& model = *models.emplace(shared_names::namelessText(kernel), &kernel).first->second;
    const std::vector<std::string*> from = shared_names::namesOf(model);
    const std::vector<std::string*> to = shared_names::namesOf(kernel);
    for (std::size_t place = 0; place < to.size(); ++place) *to[place] = *from[place];
  }
}

}  // namespace sinter::detail
