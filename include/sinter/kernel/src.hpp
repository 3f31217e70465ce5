// The definitions of this folder.
#pragma once

#include "sinter/kernel/launch.ipp"
#include "sinter/kernel/signature.ipp"
