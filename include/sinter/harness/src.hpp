// The definitions of this folder.
#pragma once

#include "sinter/harness/checks.ipp"
#include "sinter/harness/reference.ipp"
#include "sinter/harness/reference_indexing.ipp"
#include "sinter/harness/reference_pointwise.ipp"
#include "sinter/harness/reference_reductions.ipp"
#include "sinter/harness/reference_values.ipp"
#include "sinter/harness/sweep.ipp"
#include "sinter/harness/validate.ipp"
