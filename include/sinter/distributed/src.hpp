// The definitions of this folder.
#pragma once

#include "sinter/distributed/agreement.ipp"
#include "sinter/distributed/axis_labels.ipp"
#include "sinter/distributed/communicator.ipp"
#include "sinter/distributed/emulated_transport.ipp"
#include "sinter/distributed/local_graph.ipp"
#include "sinter/distributed/nccl_transport.ipp"
#include "sinter/distributed/partition.ipp"
#include "sinter/distributed/sharded_executable.ipp"
#include "sinter/distributed/sharded_plan.ipp"
#include "sinter/distributed/sharding.ipp"
#include "sinter/distributed/stages.ipp"
#include "sinter/distributed/unfolding.ipp"
