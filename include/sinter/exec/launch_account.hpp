// Accounts of one launch, for the dumps. The frame holds its packed parameters.
#pragma once

#include <string>

#include "sinter/exec/frame.hpp"

namespace sinter::detail {

std::string describeLaunch(const Variant::Launch& launch, const LaunchConfig& config);
std::string describeArguments(const Variant& variant, const Variant::Launch& launch,
                              const Frame& frame);

}  // namespace sinter::detail
