#pragma once

#include <string>

#include "sinter/kernel/collective.hpp"

namespace sinter::detail {

/// CUDA expressions. Those that the form does not use are ignored.
struct CollectiveArguments {
  /// A variable of a trivially copyable type with `__device__ void merge(const T& later)`. It holds
  /// the thread's partial before the call, and the result after it.
  std::string value = {};
  std::string identity = {};       // of the same type; LastBlock and GridAll
  std::string shared = "nullptr";  // any pointer to sharedBytes; ignored if that is 0
  std::string workspace = {};      // any pointer to workspaceBytes for each entry
  std::string counters = {};       // an unsigned* to counterCount for each entry
  std::string entry = "0";         // from 0; only where needsEntries
};

/// The call, with no semicolon. For LastBlock it is a bool, the same in all of a block's threads:
/// whether `value` holds the result.
std::string collectiveCall(const Collective& collective, const CollectiveArguments& arguments);

}  // namespace sinter::detail
