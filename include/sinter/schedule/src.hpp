// The definitions of this folder.
#pragma once

#include "sinter/schedule/caching.ipp"
#include "sinter/schedule/call.ipp"
#include "sinter/schedule/compute_at.ipp"
#include "sinter/schedule/describe.ipp"
#include "sinter/schedule/inlining.ipp"
#include "sinter/schedule/primitives.ipp"
#include "sinter/schedule/propagation.ipp"
#include "sinter/schedule/push_views.ipp"
#include "sinter/schedule/recompute.ipp"
#include "sinter/schedule/reductions.ipp"
#include "sinter/schedule/replay.ipp"
#include "sinter/schedule/spanning_tree.ipp"
