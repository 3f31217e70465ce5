// The definitions of this folder.
#pragma once

#include "sinter/runtime/device.ipp"
#include "sinter/runtime/elements.ipp"
#include "sinter/runtime/foreign.ipp"
#include "sinter/runtime/gpu.ipp"
#include "sinter/runtime/lanes.ipp"
#include "sinter/runtime/layout.ipp"
#include "sinter/runtime/module.ipp"
#include "sinter/runtime/scope.ipp"
#include "sinter/runtime/scratch.ipp"
#include "sinter/runtime/storage.ipp"
#include "sinter/runtime/tensor.ipp"
#include "sinter/runtime/tensor_map.ipp"
#include "sinter/runtime/transfer.ipp"
