// The definitions of this folder.
#pragma once

#include "sinter/emulator/allocations.ipp"
#include "sinter/emulator/built_in_twins.ipp"
#include "sinter/emulator/fiber.ipp"
#include "sinter/emulator/hooks.ipp"
#include "sinter/emulator/host_text.ipp"
#include "sinter/emulator/machine_copies.ipp"
#include "sinter/emulator/machine_memory.ipp"
#include "sinter/emulator/machine_sync.ipp"
#include "sinter/emulator/machine_threads.ipp"
#include "sinter/emulator/math_twins.ipp"
#include "sinter/emulator/ordering.ipp"
#include "sinter/emulator/program.ipp"
#include "sinter/emulator/ptx_twins.ipp"
#include "sinter/emulator/shadow.ipp"
#include "sinter/emulator/shared_object.ipp"
#include "sinter/emulator/twins.ipp"
