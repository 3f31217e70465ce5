#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/codegen/device_library.hpp"

namespace sinter::detail::emulator {

/// Host C++ that stands for a name which NVRTC or the PTX library defines.
struct Twin {
  std::string name, text;
};

/// All of the following.
std::span<const Twin> twins();

/// For the functions of ptxLibrary.
std::span<const DeviceDefinition> ptxTwins();
/// For those of tileLibrary and mmaLibrary.
std::vector<Twin> tensorCoreTwins();
/// For CUDA's barriers, warp operations, atomics and vector types.
std::vector<Twin> builtInTwins();
/// For CUDA's mathematics and integer intrinsics.
std::vector<Twin> mathTwins();

/// One twin for each of `names`, from a text in which @ stands for the name.
void addTwins(std::vector<Twin>& all, std::string_view names, std::string_view pattern);
/// Constructors that let a struct be initialised like an aggregate, but copy it field by field.
std::string copyingMembers(std::string_view name, std::string_view fieldType,
                           const std::vector<std::string_view>& fields);

}  // namespace sinter::detail::emulator
