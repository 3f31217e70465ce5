// The definitions of this folder.
#pragma once

#include "sinter/matmul/family.ipp"
#include "sinter/matmul/hopper_kernel.ipp"
#include "sinter/matmul/hopper_rules.ipp"
#include "sinter/matmul/hopper_tiling.ipp"
#include "sinter/matmul/library.ipp"
#include "sinter/matmul/params.ipp"
#include "sinter/matmul/portable.ipp"
#include "sinter/matmul/portable_rules.ipp"
#include "sinter/matmul/portable_tiling.ipp"
#include "sinter/matmul/product.ipp"
