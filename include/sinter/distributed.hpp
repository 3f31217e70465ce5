// sinter, and fusions that are sharded over several GPUs.
#pragma once

// The warnings that a program asks for are for its own code. This covers what is included below.
#ifndef SINTER_SHOW_WARNINGS
#pragma GCC system_header
#endif

#include "sinter/distributed/communicator.hpp"
#include "sinter/distributed/sharded_executable.hpp"
#include "sinter/distributed/sharded_plan.hpp"
#include "sinter/distributed/sharding.hpp"
#include "sinter/sinter.hpp"

#ifndef SINTER_SEPARATE_COMPILATION
#include "sinter/distributed/src.hpp"
#endif
