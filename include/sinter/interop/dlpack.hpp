// Tensors to and from other libraries, without copies. No dlpack.h is needed, and any will do.
#pragma once

#include "sinter/runtime/tensor.hpp"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace sinter {

/// A tensor with the memory of `managed`: on its GPU, or on the emulator if it is host memory.
///
/// sinter calls the deleter once, after the last handle has gone and its work on the memory has
/// ended. If this throws, `managed` is still the caller's.
Tensor fromDLPack(::DLManagedTensorVersioned* managed, Location where = Location::current());
Tensor fromDLPack(::DLManagedTensor* managed, Location where = Location::current());

/// Lends `tensor` until the consumer calls the deleter. `stream` is the consumer's, and must live
/// as long: it is made to wait for sinter's work on the tensor, and the memory is not reused before
/// the work that it holds when the deleter is called.
[[nodiscard]] ::DLManagedTensorVersioned* toDLPack(const Tensor& tensor, Stream stream = {},
                                                   Location where = Location::current());
/// For consumers older than DLPack 1.0. Refuses a read-only tensor, which that form cannot mark.
[[nodiscard]] ::DLManagedTensor* toLegacyDLPack(const Tensor& tensor, Stream stream = {},
                                                Location where = Location::current());

}  // namespace sinter
