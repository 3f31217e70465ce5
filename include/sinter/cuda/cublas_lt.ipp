#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <utility>

#include "sinter/cuda/cublas_lt.hpp"
#include "sinter/cuda/driver.hpp"
#include "sinter/cuda/nvrtc.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::cuda {
namespace cublas_lt {

// The library's own numbers.
inline constexpr int computeFloat32 = 68, computeFloat64 = 70, computeTf32 = 77;
inline constexpr int transposesA = 3, transposesB = 4;
inline constexpr int batchCount = 5, batchOffset = 6;
inline constexpr int workLimit = 1, reductionSchemes = 3, firstAlignment = 5;
inline constexpr std::uint32_t reducesInComputeType = 2;

struct Choice {
  std::array<std::uint64_t, 8> algorithm;
  std::size_t workBytes;
  std::array<int, 6> unused;
};

/// Never closed.
SINTER_DECL void* library() {
  static void* const handle = [] {
    // The driver is known to run NVRTC's release, and may not run a later one.
    const bool isOld = nvrtcRelease() < 13000;
    void* const own = openCompanion(isOld ? "libcublasLt.so.12" : "libcublasLt.so.13");
    return own != nullptr ? own : openCompanion(isOld ? "libcublasLt.so.13" : "libcublasLt.so.12");
  }();
  return handle;
}

/// Calls a function of the library, and throws if it fails.
template <class... Parameters>
class Function {
 public:
  explicit Function(const char* name)
      : name_(name), call_(reinterpret_cast<int (*)(Parameters...)>(dlsym(library(), name))) {
    if (call_ == nullptr) fail<DeviceError>({}, concat("cuBLASLt has no function ", name));
  }

  int status(Parameters... arguments) const { return call_(arguments...); }
  void operator()(Parameters... arguments) const {
    if (const int failure = status(arguments...); failure != 0) {
      fail<DeviceError>({}, concat(name_, " failed with status ", failure),
                        "leave this product to sinter's own kernels");
    }
  }

 private:
  const char* name_;
  int (*call_)(Parameters...);
};

using Object = std::shared_ptr<void>;
using Destroy = Function<void*>;
using SetAttribute = Function<void*, int, const void*, std::size_t>;

struct Functions {
  Function<void**> createHandle{"cublasLtCreate"};
  Function<void**, int, int> createOperation{"cublasLtMatmulDescCreate"};
  Function<void**, int, std::uint64_t, std::uint64_t, std::int64_t> createLayout{
      "cublasLtMatrixLayoutCreate"};
  Function<void**> createPreference{"cublasLtMatmulPreferenceCreate"};
  Destroy destroyOperation{"cublasLtMatmulDescDestroy"};
  Destroy destroyLayout{"cublasLtMatrixLayoutDestroy"};
  Destroy destroyPreference{"cublasLtMatmulPreferenceDestroy"};
  SetAttribute setOperation{"cublasLtMatmulDescSetAttribute"};
  SetAttribute setLayout{"cublasLtMatrixLayoutSetAttribute"};
  SetAttribute setPreference{"cublasLtMatmulPreferenceSetAttribute"};
  Function<void*, void*, void*, void*, void*, void*, void*, int, Choice*, int*> choose{
      "cublasLtMatmulAlgoGetHeuristic"};
  Function<void*, void*, const void*, const void*, void*, const void*, void*, const void*,
           const void*, void*, void*, void*, const void*, void*, std::size_t, ::CUstream_st*>
      multiply{"cublasLtMatmul"};
};

SINTER_DECL const Functions& functions() {
  static const Functions table;
  return table;
}

template <class Create, class... Arguments>
Object make(const Create& create, const Destroy& destroy, Arguments... arguments) {
  void* object = nullptr;
  create(&object, arguments...);
  return {object, [&destroy](void* dead) { destroy.status(dead); }};
}

template <class Value>
void set(const SetAttribute& setter, const Object& object, int attribute, Value value) {
  setter(object.get(), attribute, &value, sizeof value);
}

SINTER_DECL int codeOf(DataType type) {
  switch (type) {
    case DataType::Float8E4M3:
      return 28;
    case DataType::Float8E5M2:
      return 29;
    case DataType::Float16:
      return 2;
    case DataType::BFloat16:
      return 14;
    default:
      return type == DataType::Float64 ? 1 : 0;
  }
}

SINTER_DECL std::uint32_t alignmentOf(const void* data) {
  return 1U << static_cast<unsigned>(
             std::countr_zero(reinterpret_cast<std::uintptr_t>(data) | 256U));
}

/// The library's description of a product, and the algorithm that it chose for it.
struct Prepared {
  Prepared(const LibraryProduct& product, void* libraryHandle);

  void* handle;
  bool isDouble;
  Object operation, inner, outer, result;
  Choice choice = {};
};

SINTER_DECL Prepared::Prepared(const LibraryProduct& product, void* libraryHandle)
    : handle(libraryHandle),
      isDouble(static_cast<DataType>(product.result.type) == DataType::Float64) {
  const Functions& lt = functions();
  const int single = product.allowTf32 != 0 ? computeTf32 : computeFloat32;
  operation = make(lt.createOperation, lt.destroyOperation, isDouble ? computeFloat64 : single,
                   codeOf(isDouble ? DataType::Float64 : DataType::Float32));
  set<int>(lt.setOperation, operation, transposesA, product.inner.alongDepth != 0);
  set<int>(lt.setOperation, operation, transposesB, product.outer.alongDepth == 0);
  const auto describe = [&](const LibraryProduct::Matrix& matrix, std::int64_t run,
                            std::int64_t runs) {
    if (matrix.alongDepth != 0) std::swap(run, runs);
    Object layout = make(lt.createLayout, lt.destroyLayout,
                         codeOf(static_cast<DataType>(matrix.type)), run, runs, matrix.leading);
    set(lt.setLayout, layout, batchCount, static_cast<std::int32_t>(product.batches));
    set(lt.setLayout, layout, batchOffset, matrix.batchStride);
    return layout;
  };
  inner = describe(product.inner, product.innerSize, product.depth);
  outer = describe(product.outer, product.outerSize, product.depth);
  result = describe(product.result, product.innerSize, product.outerSize);

  const Object wishes = make(lt.createPreference, lt.destroyPreference);
  set<std::uint64_t>(lt.setPreference, wishes, workLimit, libraryWorkBytes);
  // The other ways of dividing the sum round its parts to the result's type.
  set(lt.setPreference, wishes, reductionSchemes, reducesInComputeType);
  int attribute = firstAlignment;
  for (const auto* matrix : {&product.inner, &product.outer, &product.result, &product.result}) {
    const auto batchBytes = static_cast<std::uint64_t>(matrix->batchStride *
                                                       sizeOf(static_cast<DataType>(matrix->type)));
    set(lt.setPreference, wishes, attribute++,
        std::min(alignmentOf(matrix->data),
                 1U << static_cast<unsigned>(std::countr_zero(batchBytes | 256U))));
  }
  int found = 0;
  const int status = lt.choose.status(handle, operation.get(), inner.get(), outer.get(),
                                      result.get(), result.get(), wishes.get(), 1, &choice, &found);
  if (status != 0 || found == 0) {
    fail<DeviceError>(
        {},
        concat("cuBLASLt has no kernel for a product of ", product.outerSize, " by ",
               product.innerSize, " by ", product.depth, " in this layout (status ", status, ")"),
        "leave this product to sinter's own kernels");
  }
}

/// Asking the library to choose takes far longer than a launch.
class Memory {
 public:
  std::shared_ptr<const Prepared> find(const LibraryProduct& product, const void* device) {
    LibraryProduct shape = product;
    shape.inner.data = shape.outer.data = shape.result.data = shape.work = nullptr;
    const Key key = {device,
                     {alignmentOf(product.inner.data), alignmentOf(product.outer.data),
                      alignmentOf(product.result.data)},
                     std::bit_cast<Words>(shape)};
    const std::lock_guard lock(mutex_);
    if (const auto known = prepared_.find(key); known != prepared_.end()) return known->second;
    void*& handle = handles_[device];
    if (handle == nullptr) functions().createHandle(&handle);
    if (prepared_.size() == mostRemembered) prepared_.clear();
    const auto made = std::make_shared<const Prepared>(product, handle);
    return prepared_[key] = made;
  }

 private:
  static constexpr std::size_t mostRemembered = 4096;
  using Words = std::array<std::uint64_t, sizeof(LibraryProduct) / sizeof(std::uint64_t)>;
  using Key = std::tuple<const void*, std::array<std::uint32_t, 3>, Words>;

  std::mutex mutex_;
  std::map<const void*, void*> handles_;
  std::map<Key, std::shared_ptr<const Prepared>> prepared_;
};

}  // namespace cublas_lt

SINTER_DECL std::optional<std::string> cublasLtAbsence() {
  if (cublas_lt::library() != nullptr) return std::nullopt;
  return "neither libcublasLt.so.13 nor libcublasLt.so.12 can be opened";
}

SINTER_DECL void multiplyByCublasLt(const LibraryProduct& product, const void* device,
                                    ::CUstream_st* stream) {
  if (const std::optional<std::string> absence = cublasLtAbsence()) {
    fail<DeviceError>({}, concat("this product is to run in cuBLASLt, but ", *absence),
                      "put the library on the loader's path, or choose another MatmulKernel");
  }
  // The library may be gone by the time that statics are destroyed.
  static auto* const memory = new cublas_lt::Memory();
  const RelaxedCapture relaxed;  // Its first uses allocate, and load kernels.
  const std::shared_ptr<const cublas_lt::Prepared> prepared = memory->find(product, device);
  static constexpr float singleOne = 1;
  static constexpr double doubleOne = 1;
  static constexpr double zero = 0;  // in either type
  const void* const one = prepared->isDouble ? static_cast<const void*>(&doubleOne) : &singleOne;
  cublas_lt::functions().multiply(
      prepared->handle, prepared->operation.get(), one, product.inner.data, prepared->inner.get(),
      product.outer.data, prepared->outer.get(), &zero, product.result.data, prepared->result.get(),
      product.result.data, prepared->result.get(), &prepared->choice.algorithm, product.work,
      libraryWorkBytes, stream);
}

}  // namespace sinter::detail::cuda
