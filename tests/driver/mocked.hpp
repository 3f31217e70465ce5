#pragma once

#include <dlfcn.h>

#include <filesystem>

#include "driver/mock_driver.hpp"
#include "sinter/sinter.hpp"
#include "support/test.hpp"

namespace sinter::test {

/// Once it is loaded, the name libcuda.so.1 means the mock, also on a machine with a GPU.
inline MockDriver& mock() {
  static MockDriver* const controls = [] {
    const std::filesystem::path here =
        std::filesystem::read_symlink("/proc/self/exe").parent_path();
    void* const library = ::dlopen((here / "libmock_driver.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
    REQUIRE(library != nullptr);
    return reinterpret_cast<MockDriver* (*)()>(::dlsym(library, "mockDriver"))();
  }();
  return *controls;
}

inline Device mockedGpu() {
  mock();
  return Device::cuda();
}

inline Fusion increment() {
  Fusion fusion;
  fusion.output((fusion.input("x", DataType::Float32, {dynamic}) + 1).setName("y %s"));
  return fusion;
}

/// It needs a workspace.
inline Fusion total() {
  Fusion fusion;
  fusion.output(sum(fusion.input("x", DataType::Float32, {dynamic})));
  return fusion;
}

}  // namespace sinter::test
