// The definitions of this folder.
#pragma once

#include "sinter/cuda/cublas_lt.ipp"
#include "sinter/cuda/driver.ipp"
#include "sinter/cuda/nccl.ipp"
#include "sinter/cuda/nvrtc.ipp"
#include "sinter/cuda/nvtx.ipp"
