// The definitions of this folder.
#pragma once

#include "sinter/kernel/collective.ipp"
#include "sinter/kernel/kernel.ipp"
#include "sinter/kernel/launch.ipp"
#include "sinter/kernel/loop_text.ipp"
#include "sinter/kernel/report.ipp"
#include "sinter/kernel/signature.ipp"
#include "sinter/kernel/tensor_map.ipp"
