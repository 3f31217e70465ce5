// The definitions of this folder.
#pragma once

#include "sinter/ir/graph.ipp"
#include "sinter/ir/op_table.ipp"
#include "sinter/ir/print.ipp"
#include "sinter/ir/schedule_types.ipp"
