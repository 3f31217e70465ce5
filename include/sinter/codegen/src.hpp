// The definitions of this folder.
#pragma once

#include "sinter/codegen/access_library.ipp"
#include "sinter/codegen/collective_library.ipp"
#include "sinter/codegen/collective_text.ipp"
#include "sinter/codegen/combine_text.ipp"
#include "sinter/codegen/cuda_text.ipp"
#include "sinter/codegen/custom_text.ipp"
#include "sinter/codegen/device_library.ipp"
#include "sinter/codegen/math_library.ipp"
#include "sinter/codegen/mma_library.ipp"
#include "sinter/codegen/operation_text.ipp"
#include "sinter/codegen/ptx_library.ipp"
#include "sinter/codegen/source_text.ipp"
#include "sinter/codegen/source_writer.ipp"
#include "sinter/codegen/statement_text.ipp"
#include "sinter/codegen/tile_library.ipp"
#include "sinter/codegen/vector_text.ipp"
