// The definitions of this folder.
#pragma once

#include "sinter/harness/checks.ipp"
#include "sinter/harness/sweep.ipp"
#include "sinter/harness/validate.ipp"
