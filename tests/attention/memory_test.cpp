// Counts the device memory that attention really takes.
#include "attention/cases.hpp"
#include "support/streams.hpp"

namespace sinter::test::attention_memory {

/// While one lives, all memory is cut from one tensor, and none is used twice.
class Meter {
 public:
  Meter(Device device, std::int64_t capacity)
      : memory_(Tensor::empty(device, DataType::UInt8, {capacity})) {
    const auto allocate = [this, capacity](std::size_t bytes, Stream) -> void* {
      const auto rounded = static_cast<std::int64_t>((bytes + 255) / 256 * 256);
      if (used_ + rounded > capacity) return nullptr;
      used_ += rounded;
      return static_cast<std::byte*>(memory_.data()) + (used_ - rounded);
    };
    setAllocator(device, {allocate, [](void*, std::size_t, Stream) {}});
  }
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { setAllocator(memory_.device(), {}); }

  std::int64_t used() const { return used_; }

 private:
  Tensor memory_;
  std::int64_t used_ = 0;
};

TEST_CASE("the memory that attention allocates is linear in the length", "[attention]") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  const std::string name = GENERATE("causal", "documents");
  const bool backward = GENERATE(false, true);
  const auto allocatedAt = [&](std::int64_t length) {
    AttentionCase c({1, 4, 4, length, length, 128});
    if (backward) {
      c.backward(c.variant(name));
    } else {
      c.forward(c.variant(name));
    }
    const Meter meter(device, std::int64_t{1} << 29);
    c.run();
    device.synchronize();
    // The results themselves must have been counted.
    CHECK(meter.used() >= (backward ? 3 : 1) * 4 * length * 128 * 2);
    return meter.used();
  };
  const std::int64_t shorter = allocatedAt(4096);
  const std::int64_t longer = allocatedAt(40960);
  WARN(name << (backward ? ", forward and backward: " : ", forward: ") << shorter
            << " bytes at a length of 4,096, and " << longer << " at 40,960");
  CHECK(longer <= 10 * shorter);
}

}  // namespace sinter::test::attention_memory
