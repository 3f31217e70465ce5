// The definitions of this folder.
#pragma once

#include "sinter/harness/checks.ipp"
#include "sinter/harness/random_calls.ipp"
#include "sinter/harness/random_case.ipp"
#include "sinter/harness/random_draft.ipp"
#include "sinter/harness/random_features.ipp"
#include "sinter/harness/random_fusion.ipp"
#include "sinter/harness/random_nest.ipp"
#include "sinter/harness/random_schedule.ipp"
#include "sinter/harness/random_shrink.ipp"
#include "sinter/harness/reference.ipp"
#include "sinter/harness/reference_indexing.ipp"
#include "sinter/harness/reference_pointwise.ipp"
#include "sinter/harness/reference_reductions.ipp"
#include "sinter/harness/reference_values.ipp"
#include "sinter/harness/sweep.ipp"
#include "sinter/harness/validate.ipp"
