// The definitions of this folder.
#pragma once

#include "sinter/analysis/accuracy.ipp"
#include "sinter/analysis/axis_classes.ipp"
#include "sinter/analysis/axis_map.ipp"
#include "sinter/analysis/dataflow.ipp"
#include "sinter/analysis/index_algebra.ipp"
#include "sinter/analysis/input_extents.ipp"
#include "sinter/analysis/linear.ipp"
#include "sinter/analysis/trace_writer.ipp"
#include "sinter/analysis/tracer.ipp"
