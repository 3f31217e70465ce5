#pragma once

#include <string>
#include <vector>

#include "sinter/schedulers/edits.hpp"
#include "sinter/segment/storage.hpp"

namespace sinter::detail {

/// What both ways of planning share.
struct Planning {
  Storages storages;
  Facts& facts;
  const Target& target;
  const ParamsEdits& edits;
  SymbolNamer symbolName;
  std::vector<ProgramKernel> kernels = {};
  std::vector<std::string> notes = {};
};

/// Adds kernels that make the deliveries from a working graph whose inputs have layouts.
void planAutomatically(Planning& planning, const Graph& graph, std::vector<Delivery> deliveries);

/// Memory to be copied into a storage of the same type and extents.
struct Transfer {
  Layout from;
  int storage;
};

/// Adds kernels for copies whose sources and destinations are all apart.
void planTransfers(Planning& planning, const std::vector<Transfer>& transfers,
                   const std::string& reason);

}  // namespace sinter::detail
