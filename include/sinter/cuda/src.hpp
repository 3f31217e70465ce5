// The definitions of this folder.
#pragma once

#include "sinter/cuda/driver.ipp"
#include "sinter/cuda/nvrtc.ipp"
#include "sinter/cuda/nvtx.ipp"
