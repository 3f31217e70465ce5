// With SINTER_SEPARATE_COMPILATION defined throughout a program, include this in one source file.
#pragma once

// The warnings that a program asks for are for its own code. This covers what is included below.
#ifndef SINTER_SHOW_WARNINGS
#pragma GCC system_header
#endif

#ifndef SINTER_SEPARATE_COMPILATION
#error "<sinter/src.hpp> needs SINTER_SEPARATE_COMPILATION, defined for every source file"
#endif

#include "sinter/definitions.hpp"
#include "sinter/distributed/src.hpp"
#include "sinter/harness/src.hpp"
