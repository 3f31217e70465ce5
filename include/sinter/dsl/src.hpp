// The definitions of this folder.
#pragma once

#include "sinter/dsl/access.ipp"
#include "sinter/dsl/propagation.ipp"
#include "sinter/dsl/schedule_view.ipp"
#include "sinter/dsl/scheduling.ipp"
