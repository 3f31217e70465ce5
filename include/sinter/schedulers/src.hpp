// The definitions of this folder.
#pragma once

#include "sinter/schedulers/reflection.ipp"
