// The definitions of this folder.
#pragma once

#include "sinter/tune/report.ipp"
