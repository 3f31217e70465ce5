#pragma once

#include <string>
#include <string_view>

#include "sinter/tune/options.hpp"

namespace sinter::detail::tuning {

/// Such as "timed out".
std::string_view nameOf(CandidateReport::Fate fate);

}  // namespace sinter::detail::tuning
