#pragma once

#include "sinter/codegen/device_library.hpp"
#include "sinter/dsl/template_calls.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"
#include "sinter/templates/builder.hpp"
#include "sinter/templates/user_family.hpp"

namespace sinter::detail {
namespace user_templates {

/// A value is a parameter of its name, so the text could not tell it from another meaning.
SINTER_DECL void checkValueName(const TemplateProblem& problem, const std::string& name) {
  const UserTemplate& user = *problem.call.user;
  const bool isProvided = name == "Index" || (name == "work" && user.workBytes != 0) ||
                          (name == "counters" && user.counterCount != 0);
  if (!isProvided && ownerOfName(name) != NameOwner::Language) return;
  fail<DefinitionError>(
      problem.call.where,
      concat("call: `", name, "` cannot name a value of `", user.pattern.name(), "`, since ",
             isProvided ? "sinter gives the template" : "CUDA keeps", " that name"),
      "give the value another name");
}

SINTER_DECL TemplateKernel build(const TemplateProblem& problem) {
  const UserTemplate& user = *problem.call.user;
  Facts& facts = problem.facts;
  TemplateBuilder builder(problem);
  for (int place = 0; place < length(problem.operands); ++place) {
    const TemplateOperand& operand = problem.operands[place];
    if (operand.scalar) {
      checkValueName(problem, user.operands[place]);
      builder.value(user.operands[place], *operand.scalar, operand.dtype);
    } else {
      builder.bindOperand(user.operands[place], place, user.valueTypes[place]);
    }
  }
  for (int place = 0; place < length(problem.results); ++place) {
    builder.bindResult(user.results[place], place);
  }
  if (user.workBytes != 0) builder.work("work", DataType::UInt8, facts.specialize(user.workBytes));
  if (user.counterCount != 0) builder.counters("counters", facts.specialize(user.counterCount));
  for (int axis = 0; axis < 3; ++axis) {
    builder.signature.grid[axis] = facts.specialize(user.grid[axis]);
    builder.signature.block[axis] = user.block[axis];
    builder.reaches(builder.signature.grid[axis] * user.block[axis]);
  }
  builder.signature.sharedBytes = facts.specialize(user.sharedBytes);
  return builder.finish(user.pattern, "template", "");
}

}  // namespace user_templates

SINTER_DECL TemplateFamily userTemplateFamily() {
  return {"template", [](const TemplateProblem&) { return std::vector<Packing>(); },
          user_templates::build};
}

}  // namespace sinter::detail
