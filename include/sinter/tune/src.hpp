// The definitions of this folder.
#pragma once

#include "sinter/tune/bench.ipp"
#include "sinter/tune/child.ipp"
#include "sinter/tune/compile_pool.ipp"
#include "sinter/tune/report.ipp"
#include "sinter/tune/request.ipp"
#include "sinter/tune/search.ipp"
#include "sinter/tune/timing.ipp"
#include "sinter/tune/tools.ipp"
#include "sinter/tune/winners.ipp"
#include "sinter/tune/worker.ipp"
#include "sinter/tune/worker_command.ipp"
