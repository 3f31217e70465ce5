#include <array>
#include <optional>

#include "sinter/sinter.hpp"
// After sinter's header here, and before it in print_test.cpp.
#include "interop/dlpack_declarations.hpp"
#include "support/streams.hpp"

namespace sinter::test::dlpack {

using Values = std::vector<float>;

/// Another library's 2 x 3 tensor in host memory.
template <class Managed = DLManagedTensorVersioned>
struct Producer {
  Producer() {
    managed.dl_tensor = {values.data(), {1, 0}, 2, {2, 32, 1}, sizes.data(), nullptr, 0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; };
    if constexpr (requires { managed.version; }) managed.version = {1, 3};
  }

  std::array<float, 6> values = {0, 1, 2, 3, 4, 5};
  std::array<std::int64_t, 13> sizes = {2, 3};
  Managed managed = {};
  int deletions = 0;
};

Executable increment(Device device) {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, dynamic});
  fusion.update(x, x + 1);
  return compile(fusion, device);
}

template <class Managed>
void checkImport() {
  Producer<Managed> producer;
  std::optional<Tensor> tensor = fromDLPack(&producer.managed);
  CHECK(tensor->data() == producer.values.data());
  CHECK(tensor->strides() == Shape{3, 1});
  increment(tensor->device())({*tensor});
  CHECK(producer.values.back() == 6);

  CHECK_THROWS_AS(tensor->asStrided({7}, {1}), ArgumentError);
  tensor = tensor->asStrided({2}, {3});
  CHECK(producer.deletions == 0);
  tensor.reset();
  CHECK(producer.deletions == 1);
}

TEST_CASE("an imported tensor shares its memory, and its last view calls the deleter") {
  checkImport<DLManagedTensorVersioned>();
  checkImport<DLManagedTensor>();
}

TEST_CASE("an import takes offsets, any strides, no deleter and no elements") {
  Producer producer;
  DLTensor& view = producer.managed.dl_tensor;
  std::array<std::int64_t, 3> strides = {-1, INT64_MAX, 0};
  producer.sizes = {2, 1, 2};
  view.ndim = 3;
  view.strides = strides.data();
  view.byte_offset = 20;
  CHECK(fromDLPack(&producer.managed).toHost<float>() == Values{5, 5, 4, 4});

  producer.sizes = {0, 2, 2};
  view.data = nullptr;
  CHECK(fromDLPack(&producer.managed).sizes() == Shape{0, 2, 2});
  CHECK(producer.deletions == 2);

  view = {producer.values.data(), {1, 0}, 0, {2, 32, 1}, nullptr, nullptr, 8};
  producer.managed.deleter = nullptr;
  CHECK(fromDLPack(&producer.managed).toHost<float>() == Values{2});
}

TEST_CASE("a read-only tensor stays so in both directions") {
  Producer producer;
  producer.managed.flags = 1;
  const Tensor tensor = fromDLPack(&producer.managed);
  CHECK_THAT(messageOf<ArgumentError>([&] { increment(tensor.device())({tensor}); }),
             has("read-only"));
  CHECK_THROWS_AS(toLegacyDLPack(tensor), ArgumentError);
  DLManagedTensorVersioned* const exported = toDLPack(tensor);
  CHECK(exported->flags == 1);
  exported->deleter(exported);
}

TEST_CASE("a refused import names its cause, and is still the caller's") {
  const auto refusal = [](auto damage) {
    Producer producer;
    damage(producer.managed, producer.managed.dl_tensor);
    std::string message = messageOf<Error>([&] { fromDLPack(&producer.managed); });
    CHECK(producer.deletions == 0);
    return message;
  };
  CHECK_THAT(refusal([](auto& managed, auto&) { managed.version = {2, 0}; }), has("DLPack 2.0"));
  CHECK_THAT(refusal([](auto&, auto& view) { view.dtype.lanes = 4; }), has("4 lanes"));
  CHECK_THAT(refusal([](auto&, auto& view) { view.dtype.code = 5; }), has("32 bits (complex)"));
  CHECK_THAT(refusal([](auto&, auto& view) { view.dtype.code = 1; }), has("32 bits (unsigned)"));
  CHECK_THAT(refusal([](auto&, auto& view) { view.device.device_type = 10; }), has("type 10"));
  CHECK_THAT(refusal([](auto&, auto& view) { view.ndim = 13; }), has("13 axes"));
  CHECK_THAT(refusal([](auto&, auto& view) { view.ndim = -1; }), has("rank is -1"));
  CHECK_THAT(refusal([](auto&, auto& view) { view.shape = nullptr; }), has("shape is null"));
  CHECK_THAT(refusal([](auto&, auto& view) { view.shape[0] = -2; }), has("negative"));
  CHECK_THAT(refusal([](auto&, auto& view) { view.data = nullptr; }), has("is null"));
  CHECK_THAT(refusal([](auto&, auto& view) { view.byte_offset = 2; }), has("not aligned"));
  CHECK_THROWS_AS(fromDLPack(static_cast<DLManagedTensor*>(nullptr)), ArgumentError);
}

TEST_CASE("an export describes the tensor, and keeps its memory") {
  const Device device = Device::preferred();
  const std::array<int, 12> codes = {6, 0, 1, 0, 0, 0, 10, 12, 2, 4, 2, 2};
  for (std::size_t index = 0; index < codes.size(); ++index) {
    const auto type = static_cast<DataType>(index);
    CAPTURE(type);
    DLManagedTensorVersioned* const exported =
        toDLPack(Tensor::fromHost(device, type, {6}, {0, 1, 1, 1, 0, 0}).asStrided({3, 2}, {1, 3}));
    const DLTensor& view = exported->dl_tensor;
    CHECK(exported->version.major == 1);
    CHECK(exported->flags == 0);
    CHECK(view.device.device_type == (device.isEmulator() ? 1 : 2));
    CHECK(view.dtype.code == codes[index]);
    CHECK(view.dtype.bits == 8 * sizeOf(type));
    CHECK(Shape{view.shape[0], view.shape[1], view.strides[0], view.strides[1]} ==
          Shape{3, 2, 1, 3});
    const Tensor back = fromDLPack(toLegacyDLPack(fromDLPack(exported)));
    CHECK(back.data() == view.data);
    CHECK(back.dtype() == type);
    CHECK(back.device() == device);
    CHECK(back.toHost<float>() == Values{0, 1, 1, 0, 1, 0});
  }
}

TEST_CASE("the emulator reads what a consumer wrote into an empty tensor") {
  const Tensor tensor = Tensor::empty(Device::emulator(), DataType::Float32, {1, 1});
  DLManagedTensor* const exported = toLegacyDLPack(tensor);
  *static_cast<float*>(exported->dl_tensor.data) = 4;
  exported->deleter(exported);
  increment(tensor.device())({tensor});
  CHECK(tensor.toHost<float>() == Values{5});
}

TEST_CASE("a consumer's stream waits for sinter, and a deleter for sinter's work") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  const OwnedStream first(device), second(device);
  const Executable run = increment(device);
  const Tensor memory = Tensor::zeros(device, DataType::Float32, {8192, 8192});
  run({memory}, first);
  device.synchronize();
  for (int call = 1; call < 100; ++call) run({memory}, first);

  Producer producer;
  DLManagedTensorVersioned* const exported = toDLPack(memory, second);
  producer.managed.dl_tensor = exported->dl_tensor;
  {
    const Tensor imported = fromDLPack(&producer.managed);
    for (int call = 0; call < 100; ++call) run({imported}, second);
  }
  CHECK(producer.deletions == 0);
  device.synchronize(second);
  device.synchronize();
  CHECK(producer.deletions == 1);
  exported->deleter(exported);
  CHECK(memory.asStrided({8192}, {8193}).toHost<float>() == Values(8192, 200));
}

}  // namespace sinter::test::dlpack
