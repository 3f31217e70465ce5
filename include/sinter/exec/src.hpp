// The definitions of this folder.
#pragma once

#include "sinter/exec/binding.ipp"
#include "sinter/exec/executable.ipp"
#include "sinter/exec/frame.ipp"
#include "sinter/exec/inspect.ipp"
#include "sinter/exec/inspect_text.ipp"
#include "sinter/exec/launch_account.ipp"
#include "sinter/exec/overlap.ipp"
#include "sinter/exec/plan.ipp"
#include "sinter/exec/planning.ipp"
#include "sinter/exec/requirements.ipp"
#include "sinter/exec/variant.ipp"
#include "sinter/exec/variant_cache.ipp"
