// The definitions of this folder.
#pragma once

#include "sinter/dsl/access.ipp"
