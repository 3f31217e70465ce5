// The whole of sinter but <sinter/distributed.hpp>, <sinter/tunable.hpp> and <sinter/harness.hpp>.
#pragma once

// The warnings that a program asks for are for its own code. This covers what is included below.
#ifndef SINTER_SHOW_WARNINGS
#pragma GCC system_header
#endif

#include "sinter/dsl/attention.hpp"
#include "sinter/dsl/custom_kernel.hpp"
#include "sinter/dsl/factories.hpp"
#include "sinter/dsl/fusion.hpp"
#include "sinter/dsl/kernel_template.hpp"
#include "sinter/dsl/matmul.hpp"
#include "sinter/dsl/mma.hpp"
#include "sinter/dsl/normalizations.hpp"
#include "sinter/dsl/pointwise.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/dsl/reductions.hpp"
#include "sinter/dsl/schedule_view.hpp"
#include "sinter/dsl/views.hpp"
#include "sinter/exec/ahead_of_time.hpp"
#include "sinter/exec/executable.hpp"
#include "sinter/exec/inspect.hpp"
#include "sinter/exec/plan.hpp"
#include "sinter/exec/tuning.hpp"
#include "sinter/interop/dlpack.hpp"
#include "sinter/interop/print.hpp"
#include "sinter/interop/tensor_files.hpp"
#include "sinter/kernel/target.hpp"
#include "sinter/matmul/params.hpp"
#include "sinter/runtime/allocator.hpp"
#include "sinter/runtime/argument.hpp"
#include "sinter/runtime/cuda_graph.hpp"
#include "sinter/runtime/device.hpp"
#include "sinter/runtime/tensor.hpp"
#include "sinter/scalar/data_type.hpp"
#include "sinter/schedulers/inner_outer.hpp"
#include "sinter/schedulers/inner_persistent.hpp"
#include "sinter/schedulers/outer_persistent.hpp"
#include "sinter/schedulers/pointwise.hpp"
#include "sinter/schedulers/reduction.hpp"
#include "sinter/schedulers/transpose.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/shape.hpp"
#include "sinter/version.hpp"

#ifndef SINTER_SEPARATE_COMPILATION
#include "sinter/definitions.hpp"
#endif
