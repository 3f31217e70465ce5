// The definitions of this folder.
#pragma once

#include "sinter/support/dump.ipp"
#include "sinter/support/error.ipp"
#include "sinter/support/files.ipp"
#include "sinter/support/record.ipp"
#include "sinter/support/shape.ipp"
#include "sinter/support/text.ipp"
