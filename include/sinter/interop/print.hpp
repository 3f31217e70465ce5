#pragma once

#include <iosfwd>
#include <string>

#include "sinter/runtime/tensor.hpp"

namespace sinter {

/// The type, sizes and device, and then the values with `digits` significant digits. Of more than
/// 1,000 values it fetches and shows only those at the ends of each axis. Waits as toHost does.
std::string toString(const Tensor& tensor, int digits = 6, Location where = Location::current());
/// With the stream's precision.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace sinter
