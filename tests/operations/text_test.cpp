#include <algorithm>

#include "operations/pytorch_operations.hpp"
#include "sinter/codegen/device_library.hpp"
#include "sinter/codegen/operation_text.hpp"
#include "sinter/cuda/nvrtc.hpp"
#include "sinter/support/text.hpp"
#include "support/test.hpp"

namespace sinter::test {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)

std::string heldAt(DataType type, int place) {
  return concat("((", info(computeType(type)).cudaName, "*)p)[", place, "]");
}

std::string everyOperation(DataType type, Accuracy accuracy) {
  std::string text;
  for (const OpInfo& row : opTable()) {
    if (row.rule == TypeRule::Special ||
        (isFloating(type) ? row.cuda.real : row.cuda.integer).empty())
      continue;
    if (type == DataType::Bool && (row.rule == TypeRule::Numeric || row.rule == TypeRule::Integer))
      continue;
    const std::vector<std::string> operands = {heldAt(type, 0), heldAt(type, 1),
                                               literalText(1, type)};
    text += concat(operands[0], " = ",
                   pointwiseText(row.op, {type, type, type}, type, operands, accuracy), ";\n");
  }
  for (const DataType to : allTypes()) {
    text += concat(heldAt(to, 1), " = ", castText(type, to, heldAt(type, 2)), ";\n");
    if (sizeOf(to) != sizeOf(type) || to == DataType::Bool) continue;
    text += concat(heldAt(to, 2), " = ",
                   pointwiseText(Op::BitCast, {type}, to, {heldAt(type, 3)}, accuracy), ";\n");
  }
  return text;
}

std::string everyMerge(DataType type, Accuracy accuracy) {
  std::string text;
  for (int number = 0; number <= static_cast<int>(Reducer::MaxSumExp); ++number) {
    const auto reducer = static_cast<Reducer>(number);
    const bool logical = reducer == Reducer::Any || reducer == Reducer::All;
    const bool real = reducer == Reducer::Welford || reducer == Reducer::MaxSumExp;
    if ((logical && type != DataType::Bool) || (real && !isFloating(type))) continue;
    std::vector<DataType> types(slotCount(reducer), type);
    if (types.size() > 1 && reducer != Reducer::MaxSumExp) types.back() = DataType::Int64;
    std::vector<std::string> into;
    std::vector<std::string> from;
    for (int slot = 0; slot < slotCount(reducer); ++slot) {
      into.push_back(heldAt(types[slot], 8 * slot));
      from.push_back(identityText(reducer, slot, types[slot]));
    }
    text += mergeText(reducer, types, into, from, accuracy) + ";\n";
  }
  return text;
}

TEST_CASE("NVRTC accepts every operation in every type", "[text]") {
  std::string body = everyOperation(DataType::BFloat16, Accuracy::Narrow) +
                     everyMerge(DataType::BFloat16, Accuracy::Narrow);
  for (const DataType type : allTypes())
    body += everyOperation(type, Accuracy::Full) + everyMerge(type, Accuracy::Full);
  body +=
      "((float*)p)[0] = drawNormal(p[0], p[1], p[2], p[3]) + checkedIndex(p[0], p[1], true, "
      "(unsigned*)p);\n";
  // Checking a device function that nothing calls is much quicker than optimising it.
  const std::string source =
      withDeviceLibrary(concat("static __device__ void all(char* p) {\n", body,
                               "}\nextern \"C\" __global__ void kernel() {}\n"));
  CHECK_FALSE(cuda::compileCubin(source, GENERATE(80, 90)).empty());
}

TEST_CASE("a literal keeps its exact value", "[text]") {
  CHECK(literalText(1.0 / 3, DataType::Float32) == "0.33333334f");
  CHECK(literalText(0.1, DataType::BFloat16) == "0.100097656f");
  CHECK(literalText(-0.0, DataType::Float64) == "(-0.0)");
  CHECK(literalText(1e20, DataType::Float32) == "1e+20f");
  CHECK(literalText(-1e20, DataType::Float16) == "(-infinityOf<float>())");
  CHECK(literalText(300, DataType::UInt8) == "((unsigned char)44)");
  CHECK(literalText(INT64_MIN, DataType::Int64) == "(-9223372036854775807LL - 1)");
}

}  // namespace
}  // namespace sinter::test
