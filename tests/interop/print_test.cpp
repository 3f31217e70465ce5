#include <cmath>
#include <iomanip>
#include <numeric>
#include <sstream>

#include "interop/dlpack_declarations.hpp"
#include "sinter/interop/dlpack.hpp"
#include "sinter/interop/print.hpp"
#include "support/test.hpp"

namespace sinter::test::printing {

using enum DataType;

Tensor counting(const Shape& sizes) {
  std::vector<int> values(detail::elementCount(sizes));
  std::iota(values.begin(), values.end(), 0);
  return Tensor::fromHost(Device::preferred(), Int32, sizes, values);
}

std::string valuesText(const Tensor& tensor) {
  const std::string text = toString(tensor);
  return text.substr(text.find('\n') + 1);
}

TEST_CASE("a small tensor prints whole, with its points in line") {
  const Device device = Device::preferred();
  const Tensor x =
      Tensor::fromHost(device, Float32, {2, 3}, {1, -0.25, 1e9, 100.5, -NAN, -INFINITY});
  CHECK(toString(x) == "Float32[2, 3] on " + device.name() +
                           "\n[[   1       -0.25     1e+09]\n [ 100.5    nan     -inf    ]]");
  CHECK(valuesText(counting({2, 2, 2})) == "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
  CHECK(valuesText(counting({})) == "0");
  CHECK(valuesText(counting({1 << 30, 0})) == "[]");
  CHECK(valuesText(Tensor::fromHost(device, Bool, {2}, {1, 0})) == "[ true false]");
  CHECK(valuesText(Tensor::fromHost(device, Int64, {1}, std::vector{INT64_MAX})) ==
        "[9223372036854775807]");
  CHECK_THAT(toString(counting({3}).asStrided({3}, {-1}, 2)),
             has("Int32[3] with strides [-1] on ") && has("[2 1 0]"));

  std::ostringstream out;
  out << std::setprecision(3) << Tensor::fromHost(device, Float64, {1}, {3.14159});
  CHECK_THAT(out.str(), has("\n[3.14]"));
}

TEST_CASE("a long row wraps") {
  std::istringstream lines(valuesText(counting({1000})));
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) CHECK(line.size() <= 100);
  CHECK(count == 42);
}

TEST_CASE("a large tensor prints only the ends of its axes") {
  CHECK(valuesText(counting({2, 1000})) ==
        "[[   0    1    2 ...  997  998  999]\n [1000 1001 1002 ... 1997 1998 1999]]");
  CHECK(valuesText(counting({1001, 1})) ==
        "[[   0]\n [   1]\n [   2]\n ...\n [ 998]\n [ 999]\n [1000]]");
  CHECK(valuesText(counting({1}).asStrided({1LL << 50}, {0})) == "[0 0 0 ... 0 0 0]");
  const Tensor deep =
      counting({1}).asStrided(std::vector<std::int64_t>(12, 6), std::vector<std::int64_t>(12, 0));
  CHECK(std::ranges::count(valuesText(deep), '0') == 1 << 12);
}

}  // namespace sinter::test::printing
