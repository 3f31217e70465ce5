#pragma once

#include <memory>

#include "sinter/emulator/program.hpp"
#include "sinter/interop/dlpack_layout.hpp"
#include "sinter/runtime/foreign.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::dlpack {

SINTER_DECL Code codeOf(DataType type) {
  switch (type) {
    case DataType::Bool:
      return Code::Bool;
    case DataType::UInt8:
      return Code::UInt;
    case DataType::BFloat16:
      return Code::BFloat;
    case DataType::Float8E4M3:
      return Code::Float8E4M3;
    case DataType::Float8E5M2:
      return Code::Float8E5M2;
    default:
      return isFloating(type) ? Code::Float : Code::Int;
  }
}

SINTER_DECL DataType typeOf(const View& view, Location where) {
  if (view.lanes != 1) {
    fail<ArgumentError>(where, concat("fromDLPack: an element has ", view.lanes, " lanes, not 1"),
                        "make the lanes an axis of the tensor");
  }
  for (int index = 0; index < dataTypeCount; ++index) {
    const auto type = static_cast<DataType>(index);
    if (codeOf(type) == view.code && sizeOf(type) * 8 == view.bits) return type;
  }
  const std::string kind = view.code == Code::UInt ? "unsigned"
                           : view.code == Code::Complex
                               ? "complex"
                               : concat("type code ", static_cast<int>(view.code));
  fail<ArgumentError>(
      where,
      concat("fromDLPack: sinter has no type for elements of ", view.bits, " bits (", kind, ")"),
      "convert the tensor before you export it");
}

SINTER_DECL Device deviceOf(const View& view, Location where) {
  switch (view.memory) {
    case Memory::Host:
    case Memory::Pinned:
      return Device::emulator();
    case Memory::Cuda:
    case Memory::Managed:
      return Device::cuda(view.ordinal, where);
  }
  fail<ArgumentError>(where,
                      concat("fromDLPack: the device type ", static_cast<int>(view.memory),
                             " is neither CUDA nor the host"),
                      "move the tensor to one of them");
}

SINTER_DECL Tensor borrow(const View& view, bool writable, Location where) {
  if (view.rank > maxRank) {
    fail<LimitError>(
        where, concat("fromDLPack: the tensor has ", view.rank, " axes; the limit is ", maxRank),
        "merge neighbouring axes before you export it");
  }
  if (view.rank < 0 || (view.rank > 0 && view.sizes == nullptr)) {
    fail<ArgumentError>(where, concat("fromDLPack: the rank is ", view.rank,
                                      view.rank < 0 ? "" : ", but the shape is null"));
  }
  TensorSpec spec = {typeOf(view, where), {}};
  for (int axis = 0; axis < view.rank; ++axis) spec.sizes.push_back(view.sizes[axis]);
  spec = checkedSpec(spec, where);
  for (int axis = 0; view.strides != nullptr && axis < view.rank; ++axis) {
    // Producers put anything at all in the strides that no index uses.
    if (spec.sizes[axis] > 1 && elementCount(spec.sizes) > 0) {
      spec.strides[axis] = view.strides[axis];
    }
  }
  const Device device = deviceOf(view, where);
  void* const first =
      view.data == nullptr ? nullptr : static_cast<std::byte*>(view.data) + view.byteOffset;
  return writable ? Tensor::wrap(device, first, spec, where)
                  : Tensor::wrap(device, static_cast<const void*>(first), spec, where);
}

template <class Managed>
Managed* layoutOf(typename Managed::Public* managed, Location where) {
  if (managed == nullptr) fail<ArgumentError>(where, "fromDLPack: the pointer is null");
  return reinterpret_cast<Managed*>(managed);
}

/// Calls a producer's deleter, if it has been given one.
template <class Managed>
struct Ownership {
  Managed* managed = nullptr;

  ~Ownership() {
    if (managed == nullptr || managed->deleter == nullptr) return;
    managed->deleter(reinterpret_cast<typename Managed::Public*>(managed));
  }
};

template <class Managed>
Tensor take(Managed* managed, bool writable, Location where) {
  const auto ownership = std::make_shared<Ownership<Managed>>();
  std::shared_ptr<void> owner = ownership;
  Tensor tensor = adopt(borrow(managed->view, writable, where), owner);
  ownership->managed = managed;  // Nothing can throw any more.
  return tensor;
}

/// What an exported structure points into.
template <class Managed>
struct Loan {
  Tensor tensor;
  Stream stream;
  Shape sizes = tensor.sizes(), strides = tensor.strides();
  Managed managed = {};

  static void end(typename Managed::Public* managed) {
    const std::unique_ptr<Loan> loan(
        static_cast<Loan*>(reinterpret_cast<Managed*>(managed)->context));
    try {
      noteUse(loan->tensor, loan->stream, false);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the driver has gone, and its work too
    }
  }
};

template <class Managed>
Managed* give(const Tensor& tensor, Stream stream, Location where) {
  const bool onHost = tensor.device().isEmulator();
  lend(tensor, stream, where);
  if (onHost) {
    // The consumer's writes go unseen.
    const ByteRange range = byteRange(tensor);
    emulator::markWritten(range.begin, range.bytes);
  }
  auto* const loan = new Loan<Managed>{tensor, stream};
  loan->managed.view = {.data = tensor.data(),
                        .memory = onHost ? Memory::Host : Memory::Cuda,
                        .ordinal = onHost ? 0 : ordinalOf(tensor.device()),
                        .rank = tensor.rank(),
                        .code = codeOf(tensor.dtype()),
                        .bits = static_cast<std::uint8_t>(8 * sizeOf(tensor.dtype())),
                        .lanes = 1,
                        .sizes = loan->sizes.begin(),
                        .strides = loan->strides.begin(),
                        .byteOffset = 0};
  loan->managed.context = loan;
  loan->managed.deleter = Loan<Managed>::end;
  return &loan->managed;
}

}  // namespace detail::dlpack

SINTER_DECL Tensor fromDLPack(::DLManagedTensorVersioned* managed, Location where) {
  using detail::dlpack::Versioned;
  Versioned* const known = detail::dlpack::layoutOf<Versioned>(managed, where);
  if (known->majorVersion != 1) {
    detail::fail<ArgumentError>(where,
                                detail::concat("fromDLPack: the tensor is of DLPack ",
                                               known->majorVersion, ".", known->minorVersion),
                                "ask the producer for version 1");
  }
  return detail::dlpack::take(known, (known->flags & Versioned::readOnly) == 0, where);
}

SINTER_DECL Tensor fromDLPack(::DLManagedTensor* managed, Location where) {
  return detail::dlpack::take(detail::dlpack::layoutOf<detail::dlpack::Legacy>(managed, where),
                              true, where);
}

SINTER_DECL ::DLManagedTensorVersioned* toDLPack(const Tensor& tensor, Stream stream,
                                                 Location where) {
  using detail::dlpack::Versioned;
  Versioned* const managed = detail::dlpack::give<Versioned>(tensor, stream, where);
  managed->majorVersion = 1;
  managed->minorVersion = 1;  // the first with the Float8 types
  managed->flags = detail::isWritable(tensor) ? 0 : Versioned::readOnly;
  return reinterpret_cast<::DLManagedTensorVersioned*>(managed);
}

SINTER_DECL ::DLManagedTensor* toLegacyDLPack(const Tensor& tensor, Stream stream, Location where) {
  if (!detail::isWritable(tensor)) {
    detail::fail<ArgumentError>(where, "toLegacyDLPack: this form cannot mark a tensor read-only",
                                "use toDLPack, or export a copy");
  }
  return reinterpret_cast<::DLManagedTensor*>(
      detail::dlpack::give<detail::dlpack::Legacy>(tensor, stream, where));
}

}  // namespace sinter
