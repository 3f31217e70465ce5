// Checks fusions, schedules and schedulers against a reference evaluator. Needs no GPU.
#pragma once

// The warnings that a program asks for are for its own code. This covers what is included below.
#ifndef SINTER_SHOW_WARNINGS
#pragma GCC system_header
#endif

#include "sinter/harness/checks.hpp"
#include "sinter/harness/random_case.hpp"
#include "sinter/harness/sweep.hpp"
#include "sinter/harness/validate.hpp"
#include "sinter/sinter.hpp"

#ifndef SINTER_SEPARATE_COMPILATION
#include "sinter/harness/src.hpp"
#endif
