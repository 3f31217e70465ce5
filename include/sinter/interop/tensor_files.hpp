// Tensors in NumPy's .npy files and in safetensors files.
//
// Each loader moves the data in pieces, so the host never holds a second copy, and its result is
// ready for any stream. Given a `dtype`, it converts as `cast` would. Without one, unsigned types
// that sinter lacks load as the next wider signed type. A bad file is a FileError.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sinter/runtime/tensor.hpp"

namespace sinter {

namespace detail {
struct SafetensorsIndex;
}

/// An array in Fortran order gets column-major strides. NumPy saves BFloat16 and Float8E4M3 as
/// untyped bytes, so there `dtype` says which type they are.
Tensor loadNpy(Device device, const std::string& path, std::optional<DataType> dtype = {},
               Location where = Location::current());

/// Writes the values in row-major order. The types that NumPy lacks become Float32, which holds
/// them exactly. An existing file is replaced only once the new one is whole.
void saveNpy(const Tensor& tensor, const std::string& path, Location where = Location::current());

/// An open safetensors file, whose header has been checked. A copy is another handle, and any
/// thread may load from it.
class Safetensors {
 public:
  explicit Safetensors(const std::string& path, Location where = Location::current());

  /// In the order of their data in the file.
  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  const std::map<std::string, std::string>& metadata() const;
  /// Of what `load` gives without a `dtype`.
  TensorSpec spec(const std::string& name, Location where = Location::current()) const;
  Tensor load(Device device, const std::string& name, std::optional<DataType> dtype = {},
              Location where = Location::current()) const;

 private:
  std::shared_ptr<const detail::SafetensorsIndex> index_;
};

/// Every tensor of the file.
std::map<std::string, Tensor> loadSafetensors(Device device, const std::string& path,
                                              Location where = Location::current());

}  // namespace sinter
