// Checks fusions, schedules and schedulers against a reference evaluator. Needs no GPU.
#pragma once

#include "sinter/sinter.hpp"

#ifndef SINTER_SEPARATE_COMPILATION
#include "sinter/harness/src.hpp"
#endif
