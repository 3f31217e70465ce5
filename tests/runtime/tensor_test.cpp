#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <set>

#include "sinter/runtime/argument.hpp"
#include "sinter/runtime/elements.hpp"
#include "support/test.hpp"

namespace sinter::test::tensors {

using Integers = std::vector<std::int64_t>;

Tensor counting(const Shape& sizes, DataType dtype = DataType::Int32) {
  Integers values(detail::elementCount(sizes));
  std::iota(values.begin(), values.end(), 0);
  return Tensor::fromHost(Device::preferred(), dtype, sizes, values);
}

bool same(detail::Number a, detail::Number b) {
  if (!a.floating) return a.integer == b.integer;
  return std::isnan(a.real) ? std::isnan(b.real)
                            : a.real == b.real && std::signbit(a.real) == std::signbit(b.real);
}

/// The number of `values` that convertElements and detail::convert treat differently.
template <class T>
int disagreements(const std::vector<T>& values, DataType from, DataType to) {
  std::vector<std::byte> converted(values.size() * sizeOf(to));
  detail::convertElements(converted.data(), to, values.data(), from, std::ssize(values),
                          static_cast<std::int64_t>(sizeof(T)) / sizeOf(from));
  int count = 0;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const detail::Number expected = detail::convert(detail::loadNumber(&values[index], from), to);
    count += same(expected, detail::loadNumber(&converted[index * sizeOf(to)], to)) ? 0 : 1;
  }
  return count;
}

TEST_CASE("bulk conversion agrees with the conversion of one number") {
  std::vector<std::uint64_t> patterns = {0, 1, 0x80, 0x8000, 1U << 31, 1ULL << 63, ~0ULL};
  for (std::uint64_t bits = 1; patterns.size() < 300;) {
    patterns.push_back(bits = bits * 6364136223846793005U + 1442695040888963407U);
  }
  for (int from = 0; from < detail::dataTypeCount; ++from) {
    for (int to = 0; to < detail::dataTypeCount; ++to) {
      CAPTURE(from, to);
      CHECK(disagreements(patterns, static_cast<DataType>(from), static_cast<DataType>(to)) == 0);
    }
  }
}

TEST_CASE("16-bit floats convert exactly at every value and on both sides of every tie") {
  const DataType type = GENERATE(DataType::Float16, DataType::BFloat16);
  std::vector<std::uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  CHECK(disagreements(all, type, DataType::Float32) == 0);

  std::vector<float> probes = {65519.99F, 65520, -65536, std::numeric_limits<float>::max()};
  for (std::size_t index = 1; index < all.size(); ++index) {
    const double low = detail::loadNumber(&all[index - 1], type).real;
    const auto tie = static_cast<float>((low + detail::loadNumber(&all[index], type).real) / 2);
    probes.insert(probes.end(), {tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
  }
  CHECK(disagreements(probes, DataType::Float32, type) == 0);
}

TEST_CASE("values survive the way to the device and back") {
  const Device device = Device::preferred();
  for (int code = 1; code < detail::dataTypeCount; ++code) {
    CAPTURE(code);
    CHECK(counting({2, 3}, static_cast<DataType>(code)).toHost<double>() ==
          std::vector<double>{0, 1, 2, 3, 4, 5});
  }
  const Integers wide = {(std::int64_t{1} << 53) + 1, std::numeric_limits<std::int64_t>::min()};
  CHECK(Tensor::fromHost(device, DataType::Int64, {2}, wide).toHost<std::int64_t>() == wide);
  const std::vector<bool> flags = {true, false, true};
  CHECK(Tensor::fromHost(device, DataType::Bool, {3}, flags).toHost<bool>() == flags);
  CHECK(Tensor::fromHost(device, DataType::Float32, {3}, {256, 0, 0.5}).toHost<bool>() == flags);
  const std::vector<unsigned> large = {4000000000U};
  CHECK(Tensor::fromHost(device, DataType::Float64, {}, large).toHost<unsigned>() == large);
  CHECK(Tensor::zeros(device, DataType::BFloat16, {2}).toHost<float>() == std::vector<float>{0, 0});
}

TEST_CASE("a tensor of several chunks arrives whole") {
  std::vector<std::uint8_t> values((1 << 23) + 1001);
  for (std::size_t index = 0; index < values.size(); index += 997) values[index] = index % 251;
  const Tensor tensor =
      Tensor::fromHost(Device::preferred(), DataType::UInt8, {std::ssize(values)}, values);
  const bool equal = tensor.toHost<std::uint8_t>() == values;
  CHECK(equal);
}

TEST_CASE("views take any strides") {
  const Tensor base = counting({12});
  const auto view = [&](const Shape& sizes, const Shape& strides, std::int64_t offset) {
    return base.asStrided(sizes, strides, offset).toHost<std::int64_t>();
  };
  CHECK(view({2, 3}, {1, 2}, 0) == Integers{0, 2, 4, 1, 3, 5});
  CHECK(view({2, 2}, {0, 0}, 5) == Integers{5, 5, 5, 5});
  CHECK(view({2, 3}, {1, 1}, 0) == Integers{0, 1, 2, 1, 2, 3});
  CHECK(view({3, 1}, {1, std::numeric_limits<std::int64_t>::min()}, 0) == Integers{0, 1, 2});
  CHECK(view({3, 2}, {-4, 1}, 8) == Integers{8, 9, 4, 5, 0, 1});
  CHECK(view({2, 2}, {-2, -1}, 3) == Integers{3, 2, 1, 0});
  CHECK(view({}, {}, 11) == Integers{11});
  CHECK(base.asStrided({2}, {1}, 6).asStrided({2}, {1}, -6).toHost<std::int64_t>() ==
        Integers{0, 1});
  CHECK(counting({300000}).asStrided({2, 3}, {1, -140000}, 280000).toHost<std::int64_t>() ==
        Integers{280000, 140000, 0, 280001, 140001, 1});
}

TEST_CASE("a view knows its address, and keeps its memory") {
  const Tensor view = counting({12}).asStrided({3, 2}, {-4, 1}, 9);
  CHECK(view.spec() == TensorSpec{DataType::Int32, {3, 2}, {-4, 1}, 4});
  CHECK(detail::byteRange(view).begin == static_cast<std::byte*>(view.data()) - 32);
  CHECK(detail::byteRange(view).bytes == 40);
  CHECK(detail::alignmentOf(counting({12}, DataType::Float32)) == 256);
  CHECK(view.toHost<int>() == std::vector{9, 10, 5, 6, 1, 2});

  const Tensor made = Tensor::empty(Device::preferred(), {DataType::Int32, {3, 2}, {-4, 1}});
  CHECK_NOTHROW(made.asStrided({10}, {1}, -8));
  CHECK_THROWS_AS(made.asStrided({11}, {1}, -8), ArgumentError);
}

TEST_CASE("a view may not leave its memory") {
  const Tensor base = counting({12});
  CHECK_THAT(messageOf<ArgumentError>([&] { base.asStrided({12}, {1}, 1); }),
             has("tensor_test.cpp:") && has("[0, 12)"));
  CHECK_THROWS_AS(base.asStrided({2}, {-1}), ArgumentError);
  CHECK_THROWS_AS(base.asStrided({2}, {1}, std::numeric_limits<std::int64_t>::max()),
                  ArgumentError);
  CHECK_THROWS_AS(base.asStrided({2}, {1}, std::numeric_limits<std::int64_t>::min()),
                  ArgumentError);
  CHECK_THROWS_AS(base.asStrided({2, 2}, {1}), ArgumentError);
  CHECK_THROWS_AS(base.asStrided({5}, {std::int64_t{1} << 62}), LimitError);
  CHECK_THROWS_AS(counting({0}).asStrided({1}, {1}), ArgumentError);
}

TEST_CASE("empty tensors have no memory") {
  const Device device = Device::preferred();
  for (const Tensor& tensor : {Tensor::empty(device, DataType::Float32, {7, 0}), counting({0}),
                               Tensor::randn(device, DataType::Float32, {0, 3}),
                               Tensor::zeros(device, DataType::Bool, {0}),
                               Tensor::wrap(device, nullptr, {DataType::Float32, {0}}),
                               counting({4}).asStrided({0}, {1}, 4)}) {
    CHECK(tensor.data() == nullptr);
    CHECK(tensor.numel() == 0);
    CHECK(tensor.toHost<float>().empty());
  }
}

TEST_CASE("a tensor that has been moved from has no elements") {
  std::vector<Tensor> tensors = {counting({2, 2}), counting({3})};
  Tensor taken = std::move(tensors[0]);
  CHECK(taken.toHost<int>() == std::vector{0, 1, 2, 3});
  taken = std::move(tensors[1]);
  CHECK(taken.toHost<int>() == std::vector{0, 1, 2});
  for (const Tensor& left : tensors) {
    CHECK(left.spec() == counting({0}).spec());
    CHECK(left.data() == nullptr);
  }
}

TEST_CASE("a tensor that no device has room for is a DeviceError", "[exhausts]") {
  const Shape sizes = {std::int64_t{1} << 32, 1 << 20};
  CHECK_THROWS_AS(Tensor::empty(Device::preferred(), DataType::Int8, sizes), DeviceError);
}

TEST_CASE("impossible tensors are refused") {
  const Device device = Device::preferred();
  constexpr std::int64_t huge = std::int64_t{1} << 32;
  CHECK_THROWS_AS(Tensor::empty(device, DataType::Int8, {huge, huge}), LimitError);
  CHECK_THROWS_AS(Tensor::empty(device, DataType::Int8, {2, dynamic}), ArgumentError);
  CHECK_THAT(
      messageOf<ArgumentError>([&] { Tensor::fromHost(device, DataType::Int8, {3}, {1, 2}); }),
      has("need 3 values, but got 2"));
  CHECK_THROWS_AS(Tensor::wrap(device, nullptr, {DataType::Int8, {1}}), ArgumentError);
  const Tensor base = counting({4});
  CHECK_THROWS_AS(Tensor::wrap(device, static_cast<char*>(base.data()) + 2, {DataType::Int32, {1}}),
                  ArgumentError);
  CHECK_THROWS_AS(ArgumentSpec(TensorSpec{DataType::Int8, {1}, {}, 3}), ArgumentError);
}

TEST_CASE("borrowed memory is read-only if its pointer is") {
  const Tensor base = counting({4});
  const Tensor constant =
      Tensor::wrap(base.device(), static_cast<const void*>(base.data()), base.spec());
  CHECK(constant.toHost<int>() == std::vector{0, 1, 2, 3});
  CHECK_FALSE(detail::isWritable(constant));
  CHECK_FALSE(detail::isWritable(constant.asStrided({2}, {2})));
  CHECK(detail::isWritable(Tensor::wrap(base.device(), base.data(), base.spec())));
}

TEST_CASE("overlapsItself agrees with counting the elements reached") {
  int wrong = 0;
  for (int code = 0; code < 15 * 15 * 15; ++code) {
    const Shape strides = {code % 15 - 7, code / 15 % 15 - 7, code / 225 - 7};
    for (const Shape& sizes : {Shape{2, 3, 2}, Shape{3, 1, 4}}) {
      std::set<std::int64_t> reached;
      for (std::int64_t index = 0; index < 12; ++index) {
        reached.insert(index % sizes[0] * strides[0] + index / sizes[0] % sizes[1] * strides[1] +
                       index / sizes[0] / sizes[1] * strides[2]);
      }
      wrong += detail::overlapsItself(sizes, strides) == (reached.size() < 12) ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
  CHECK_FALSE(detail::overlapsItself({0, 5}, {0, 0}));
  CHECK_FALSE(detail::overlapsItself({1 << 24, 1 << 24}, {1, 1 << 24}));
}

TEST_CASE("randn is normal, and depends on the seed alone") {
  const auto draw = [](Device device, std::int64_t count, std::uint64_t seed) {
    return Tensor::randn(device, DataType::Float32, {count}, seed).toHost<double>();
  };
  const std::vector<double> values = draw(Device::preferred(), (1 << 20) + 1, 7);
  const auto count = static_cast<double>(values.size());
  CHECK(std::abs(std::accumulate(values.begin(), values.end(), 0.0) / count) < 0.005);
  CHECK(std::abs(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count -
                 1) < 0.007);
  const std::vector<double> start(values.begin(), values.begin() + 5);
  CHECK(draw(Device::emulator(), 5, 7) == start);
  CHECK(draw(Device::emulator(), 5, 8) != start);
}

TEST_CASE("an argument is a tensor or a number") {
  const Tensor tensor = counting({2, 3});
  const std::vector<Argument> arguments = {tensor, 2.5, (std::int64_t{1} << 53) + 1};
  const std::vector<ArgumentSpec> specs(arguments.begin(), arguments.end());
  CHECK(arguments[0].tensor()->data() == tensor.data());
  CHECK(specs[0].tensor()->strides == Shape{3, 1});
  CHECK(specs[1].tensor() == nullptr);
  CHECK(specs[1].number() == 2.5);
  CHECK(ArgumentSpec(3).number() == 3);
  CHECK(detail::numberOf(specs[2]).integer == (std::int64_t{1} << 53) + 1);
}

TEST_CASE("a device that is not there is an error, never the emulator") {
  CHECK_THAT(messageOf<DeviceError>([] { Device::cuda(1000); }), has("tensor_test.cpp:"));
  CHECK(Device::preferred() == Device::preferred());
  CHECK(Device::emulator().name() == "emulator");

  const char* before = std::getenv("SINTER_DEVICE");
  const std::string saved = before == nullptr ? "" : before;
  setenv("SINTER_DEVICE", "cuda:first", 1);
  CHECK_THROWS_WITH(Device::preferred(), has("`cuda:first`"));
  setenv("SINTER_DEVICE", "emulator", 1);
  CHECK(Device::preferred().isEmulator());
  setenv("SINTER_DEVICE", saved.c_str(), 1);
}

}  // namespace sinter::test::tensors
