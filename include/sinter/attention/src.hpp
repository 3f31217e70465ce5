// The definitions of this folder.
#pragma once

#include "sinter/attention/block_bounds.ipp"
#include "sinter/attention/consumer_text.ipp"
#include "sinter/attention/family.ipp"
#include "sinter/attention/skeleton_text.ipp"
#include "sinter/attention/tile_text.ipp"
#include "sinter/attention/tiling.ipp"
