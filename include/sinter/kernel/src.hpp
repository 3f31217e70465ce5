// The definitions of this folder.
#pragma once

#include "sinter/kernel/collective.ipp"
#include "sinter/kernel/launch.ipp"
#include "sinter/kernel/signature.ipp"
