// A fusion that Python calls on another library's tensors and stream. It links no part of Python
// or PyTorch: DLPack's structures are all that cross.
#include <map>
#include <sinter/sinter.hpp>
#include <string>

using namespace sinter;

namespace {

/// residual += x, in place, and the result is the softmax of the sum's rows.
Fusion addSoftmax() {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, dynamic});
  const TensorView residual = fusion.input("residual", DataType::Float32, {dynamic, dynamic});
  const TensorView total = x + residual;
  fusion.update(residual, total);
  fusion.output(softmax(total, -1));
  return fusion;
}

const Executable& executableFor(Device device) {
  static std::map<std::string, Executable> compiled;
  const auto found = compiled.find(device.name());
  if (found != compiled.end()) return found->second;
  return compiled.emplace(device.name(), compile(addSoftmax(), device)).first->second;
}

/// Clears the pointer once sinter owns what it points to.
Tensor take(DLManagedTensorVersioned*& managed) {
  const Tensor tensor = fromDLPack(managed);
  managed = nullptr;
  return tensor;
}

/// Null, or the message of what `action` threw.
template <class Action>
const char* errorOf(Action action) {
  static std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace

/// Queues the fusion on `stream` and returns at once. `tensors` holds x, the residual, and a place
/// for the result. An input that is not null afterwards is still the caller's.
extern "C" const char* addSoftmaxOn(DLManagedTensorVersioned** tensors, CUstream_st* stream) {
  return errorOf([&] {
    const Tensor x = take(tensors[0]);
    const Tensor residual = take(tensors[1]);
    tensors[2] = toDLPack(executableFor(x.device())({x, residual}, stream).at(0), stream);
  });
}

/// Waits for the GPU, and so gives back every tensor that sinter has finished with.
extern "C" const char* synchronizeGpu(int ordinal) {
  return errorOf([&] { Device::cuda(ordinal).synchronize(); });
}
