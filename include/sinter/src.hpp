// With SINTER_SEPARATE_COMPILATION defined throughout a program, include this in one source file.
#pragma once

#ifndef SINTER_SEPARATE_COMPILATION
#error "<sinter/src.hpp> needs SINTER_SEPARATE_COMPILATION, defined for every source file"
#endif

#include "sinter/definitions.hpp"
#include "sinter/harness/src.hpp"
