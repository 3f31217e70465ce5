// Every definition behind <sinter/sinter.hpp>. Each folder lists its own in its src.hpp.
#pragma once

// They are host code, on which nvcc would spend minutes for each GPU architecture.
#ifndef __CUDA_ARCH__
#include "sinter/analysis/src.hpp"
#include "sinter/attention/src.hpp"
#include "sinter/codegen/src.hpp"
#include "sinter/cuda/src.hpp"
#include "sinter/dsl/src.hpp"
#include "sinter/emulator/src.hpp"
#include "sinter/exec/src.hpp"
#include "sinter/interop/src.hpp"
#include "sinter/ir/src.hpp"
#include "sinter/kernel/src.hpp"
#include "sinter/lower/src.hpp"
#include "sinter/matmul/src.hpp"
#include "sinter/runtime/src.hpp"
#include "sinter/scalar/src.hpp"
#include "sinter/schedule/src.hpp"
#include "sinter/schedulers/src.hpp"
#include "sinter/segment/src.hpp"
#include "sinter/support/src.hpp"
#include "sinter/templates/src.hpp"
#include "sinter/tune/src.hpp"
#endif
