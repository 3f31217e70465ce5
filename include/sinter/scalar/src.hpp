// The definitions of this folder.
#pragma once

#include "sinter/scalar/data_type.ipp"
#include "sinter/scalar/number.ipp"
