// The definitions of this folder.
#pragma once

#include "sinter/interop/dlpack.ipp"
#include "sinter/interop/file.ipp"
#include "sinter/interop/header_text.ipp"
#include "sinter/interop/npy.ipp"
#include "sinter/interop/print.ipp"
#include "sinter/interop/safetensors.ipp"
#include "sinter/interop/stored_array.ipp"
