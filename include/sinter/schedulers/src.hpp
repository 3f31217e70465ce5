// The definitions of this folder.
#pragma once

#include "sinter/schedulers/axis_labels.ipp"
#include "sinter/schedulers/fallback.ipp"
#include "sinter/schedulers/in_place.ipp"
#include "sinter/schedulers/inner_outer.ipp"
#include "sinter/schedulers/inner_outer_rules.ipp"
#include "sinter/schedulers/inner_persistent.ipp"
#include "sinter/schedulers/inner_persistent_rules.ipp"
#include "sinter/schedulers/pointwise.ipp"
#include "sinter/schedulers/pointwise_rules.ipp"
#include "sinter/schedulers/problem.ipp"
#include "sinter/schedulers/reflection.ipp"
#include "sinter/schedulers/routines.ipp"
#include "sinter/schedulers/row_passes.ipp"
#include "sinter/schedulers/scheduler.ipp"
#include "sinter/schedulers/transpose.ipp"
#include "sinter/schedulers/transpose_rules.ipp"
