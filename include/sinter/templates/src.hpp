// The definitions of this folder.
#pragma once

#include "sinter/templates/builder.ipp"
#include "sinter/templates/hook_statements.ipp"
#include "sinter/templates/name_guard.ipp"
#include "sinter/templates/problem.ipp"
#include "sinter/templates/renderer.ipp"
#include "sinter/templates/user_family.ipp"
