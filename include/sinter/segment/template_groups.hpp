// How a Template operation fits into a plan. It is a task, and its elementwise users join its
// group.
#pragma once

#include <optional>
#include <string>

#include "sinter/segment/group.hpp"
#include "sinter/templates/problem.hpp"

namespace sinter::detail {

const TemplateFamily& familyOf(const Operation& operation);

/// The members that are Template operations.
std::vector<const Member*> templatesIn(const Segmentation& segmentation, const Group& group);

/// Fills in what the template of a group of one task reads and writes, and lays out its storages.
void describeTemplate(Segmentation& segmentation, Group& group);

/// Why a union that holds a template cannot be one kernel.
std::optional<std::string> whyNotOneTemplate(const Segmentation& segmentation, const Group& merged);

/// Whether the group's kernel reads the old contents of `storage` only where it then writes them.
bool overwritesSafely(const TemplateProblem& problem, const Residence& storage);

}  // namespace sinter::detail
