#include <set>
#include <sstream>
#include <unordered_set>

#include "sinter/dsl/access.hpp"
#include "sinter/sinter.hpp"
#include "support/test.hpp"

namespace sinter::test {
namespace {

constexpr DataType f32 = DataType::Float32;
constexpr DataType bf16 = DataType::BFloat16;
constexpr DataType i64 = DataType::Int64;

/// "[x.size0, 1b, 4e]", in which b marks a broadcast and e an expanded one.
std::string shapeOf(const TensorView& tensor) {
  const detail::Graph& graph = detail::Access::graph(tensor);
  std::string text;
  for (const detail::AxisId id : graph.visibleAxes(detail::Access::id(tensor))) {
    const detail::Axis& axis = graph[id];
    text += text.empty() ? "" : ", ";
    text +=
        toString(axis.size(), [&](const detail::Symbol& symbol) { return graph.nameOf(symbol); });
    if (axis.isBroadcast()) text += axis.expanded ? "e" : "b";
  }
  return "[" + text + "]";
}

std::size_t requirementsOf(const Fusion& fusion) {
  return detail::Access::graph(fusion).requirements.size();
}

std::size_t transformsOf(const TensorView& tensor) {
  const detail::Graph& graph = detail::Access::graph(tensor);
  const detail::TensorNode& node = graph[detail::Access::id(tensor)];
  return graph.transformsBetween(node.root, node.logical).size();
}

template <class Action>
void checkRefused(Action action, const std::vector<std::string>& parts,
                  Location where = Location::current()) {
  const std::string message = messageOf<DefinitionError>(action);
  CHECK_THAT(message, has(where.text() + ": "));
  CHECK_THAT(message, has("\n  fix: "));
  for (const std::string& part : parts) CHECK_THAT(message, has(part));
}

TEST_CASE("handles keep their fusion alive and compare by identity", "[dsl]") {
  TensorView y;
  {
    Fusion fusion;
    y = (fusion.input("x", f32, {3}) + 1).setName("y");
  }
  const TensorView z = exp(y);
  CHECK(y.name() == "y");
  CHECK(z.operation() == "exp");
  CHECK(z.producers().at(0).sameAs(y));
  CHECK(y.consumers().at(0).sameAs(z));
  CHECK(y.producers().at(0).operation() == "input");
  CHECK(std::set<TensorView>{y, z, y}.size() == 2);
  CHECK(std::unordered_set<TensorView>{y, z, y}.size() == 2);
}

TEST_CASE("a fusion lists its live tensors, and a clone has their twins", "[dsl]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const TensorView y = x * fusion.scalarInput("s", f32);
  const TensorView dead = -x;
  fusion.output(y);
  CHECK(fusion.inputs().size() == 1);
  CHECK(fusion.tensors().size() == 2);
  CHECK(y.memoryType() == MemoryType::Global);
  CHECK(dead.memoryType() == MemoryType::Local);

  const Fusion twin = fusion.clone().clone();
  twin.find(y).setName("renamed");
  CHECK(twin.outputs().at(0).name() == "renamed");
  CHECK(y.name() != "renamed");
  CHECK_NOTHROW(twin.find(x) + twin.find(x.size(0) * 2));
  checkRefused([&] { twin.find(fusion.scalarInput("late", f32)); }, {"no twin"});
  checkRefused([&] { twin.find(x + 1); }, {"no twin"});
  checkRefused([&] { twin.find(x) + x; }, {"different fusions"});
  checkRefused([&] { twin.find(x) + x.size(0); }, {"different fusions"});
  checkRefused([&] { twin.find(x).size(0) + x.size(0); }, {"different fusions"});
  checkRefused([&] { fusion.output(twin.find(y)); }, {"different fusions"});
}

TEST_CASE("operands broadcast by trailing axes", "[dsl]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, 1, 4});
  const TensorView row = fusion.input("row", f32, {1, 4});
  const TensorView open = fusion.input("open", f32, {dynamic});
  CHECK(shapeOf(x + row) == "[x.size0, 1b, 4]");
  CHECK((x + row).producers().at(1).operation() == "broadcast");
  CHECK(shapeOf(x + expand(row, {5, 4})) == "[x.size0, 5e, 4]");
  CHECK(shapeOf(x * x + x) == "[x.size0, 1b, 4]");
  CHECK(requirementsOf(fusion) == 0);
  CHECK(shapeOf(row + open) == "[1b, 4]");
  CHECK(shapeOf(open * x) == "[x.size0, 1b, 4]");
  CHECK(requirementsOf(fusion) == 1);
  const TensorView other = fusion.input("other", f32, {dynamic});
  CHECK(shapeOf((open + other) * open - other) == shapeOf(other + open));
  CHECK(requirementsOf(fusion) == 3);
}

TEST_CASE("a reshape touches only the axes that change", "[dsl]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, 6, 1, dynamic});
  const TensorView split = reshape(x, {-1, 2, 1, 3, x.size(3), 1});
  CHECK(shapeOf(split) == "[x.size0, 2, 1b, 3, x.size3, 1b]");
  CHECK(transformsOf(split) == 1);
  const TensorView flat = reshape(x, {x.size(0), -1});
  CHECK(transformsOf(flat) == 1);
  CHECK(shapeOf(reshape(flat, x.sizes())) == shapeOf(x));
  CHECK(requirementsOf(fusion) == 0);
  CHECK(transformsOf(reshape(x, {x.size(0), 6, -1, 8})) == 1);
  CHECK(requirementsOf(fusion) == 1);
  CHECK(shapeOf(reshape(fusion.input("empty", f32, {0, 3}), {5, -1})) == "[5, 0]");
  CHECK(shapeOf(reshape(fusion.input("one", f32, {}), {1, -1})) == "[1b, 1b]");
}

TEST_CASE("views and reductions have PyTorch's shapes", "[dsl]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", bf16, {dynamic, 5});
  const TensorView k = fusion.input("k", DataType::Int32, {2, 3});
  CHECK(shapeOf(broadcast(x, {0, -1})) == "[1b, x.size0, 5, 1b]");
  CHECK(shapeOf(squeeze(x, 1)) == "[x.size0, 5]");
  CHECK(shapeOf(slice(x, 0, 0, INT64_MAX)) == "[x.size0, 5]");
  CHECK(shapeOf(slice(x, 1, -1, 9)) == "[x.size0, 1b]");
  CHECK(shapeOf(slice(x, 1, 4, 2)) == "[x.size0, 0]");
  CHECK(chunk(x, 4, 1).size() == 3);
  CHECK(shapeOf(indexSelect(x, 0, k)) == "[2, 3, 5]");
  CHECK(shapeOf(sum(x, {0}, true)) == "[1b, 5]");
  CHECK(shapeOf(iotaLike(x, 1)) == "[x.size0e, 5]");
  CHECK(sum(x, {0}).operation() == "sum");
  CHECK(sum(x, {0}).dtype() == bf16);
  CHECK(sum(k).dtype() == i64);
  CHECK(softmax(x, -1).dtype() == bf16);
  const WelfordResult moments = welford(x, {1});
  CHECK(moments.mean.siblings().size() == 2);
  CHECK(moments.m2.dtype() == f32);
  CHECK(moments.count.dtype() == i64);
}

// Each call stays on one line, which its message must name.
// clang-format off
TEST_CASE("a shape that cannot fit is refused, with both shapes and the line", "[dsl]") {
  Fusion fusion;
  const TensorView a = fusion.input("a", f32, {3, 4});
  const TensorView b = fusion.input("b", f32, {dynamic, 5});
  const TensorView k = fusion.input("k", i64, {2});
  checkRefused([&] { a + b; }, {"add: `a` [3, 4] and `b` [b.size0, 5] do not broadcast"});
  checkRefused([&] { reshape(a, {5, 2}); }, {"`a` [3, 4] cannot take the shape [5, 2]"});
  checkRefused([&] { reshape(a, {5, -1}); }, {"[3, 4]", "[5, -1]"});
  checkRefused([&] { reshape(b, {b.size(0), 4}); }, {"[b.size0, 5]", "[b.size0, 4]"});
  checkRefused([&] { reshape(a, {-1, -1}); }, {"at most one"});
  checkRefused([&] { reshape(a, {0, -1}); }, {"size of 0"});
  checkRefused([&] { reshape(a, {-2, -6}); }, {"negative"});
  checkRefused([&] { cat({a, b}, 0); }, {"`a` [3, 4] and `b` [b.size0, 5]", "axis 0"});
  checkRefused([&] { expand(a, {3, 8}); }, {"[3, 4]", "[3, 8]"});
  checkRefused([&] { pad(a, 0, -2, -2); }, {"negative size"});
  checkRefused([&] { gather(a, 0, k); }, {"`k` [2]", "`a` [3, 4]"});
  checkRefused([&] { indexCopy(a, 0, k, a); }, {"must have the shape [2, 4]"});
  checkRefused([&] { layerNorm(a, b, b); }, {"layerNorm", "`b` [b.size0, 5]", "[3, 4]"});
  checkRefused([&] { crossEntropy(a, k); }, {"`k` [2] must have the shape [3]"});
  checkRefused([&] { fusion.update(a, b); }, {"`b` [b.size0, 5]", "`a` [3, 4]"});
  checkRefused([&] { max(slice(a, 0, 0, 0), {0}); }, {"max", "is empty"});
  // Several of these had required b.size0 to be 3 before they failed.
  CHECK(requirementsOf(fusion) == 0);
}

TEST_CASE("a wrong axis, type or handle is refused, with the line", "[dsl]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {3, 4});
  const TensorView k = fusion.input("k", i64, {3, 4});
  const TensorView mask = x > 0;
  checkRefused([&] { sum(x, {2}); }, {"axis 2 is out of range for `x` [3, 4]", "-2 to 1"});
  checkRefused([&] { sum(x, {1, -1}); }, {"listed twice"});
  checkRefused([&] { sum(x, {}); }, {"no axis"});
  checkRefused([&] { permute(x, {0}); }, {"has 2 axes, not 1"});
  checkRefused([&] { slice(x, 0, 0, 1, 0); }, {"step is 0"});
  checkRefused([&] { slice(x, 0, 0.5, 1); }, {"must be an integer"});
  checkRefused([&] { mean(k); }, {"`k` [3, 4] is Int64"});
  checkRefused([&] { -mask; }, {"neg", "Bool"});
  checkRefused([&] { 1 & x; }, {"bitwiseAnd", "Float32"});
  checkRefused([&] { where(x, 1, 2); }, {"not Bool"});
  checkRefused([&] { bitCast(x, i64); }, {"same size"});
  checkRefused([&] { indexSelect(x, 0, x); }, {"indices", "Float32"});
  checkRefused([&] { dropout(x, 1.5, 0); }, {"probability is 1.5"});
  checkRefused([&] { dropout(x, 0.5, k); }, {"seed"});
  checkRefused([&] { maximum(1, 2); }, {"no operand is a tensor"});
  checkRefused([&] { x.size(0) / 0; }, {"divided by zero"});
  checkRefused([&] { x + TensorView(); }, {"null"});
  checkRefused([&] { TensorView().dtype(); }, {"null"});
  checkRefused([&] { fusion.input("y", f32, {-2}); }, {"`y` [-2]"});
  checkRefused([&] { fusion.update(mask, mask); }, {"not an input"});
  checkRefused([&] { fusion.update(x, k); }, {"Float32", "Int64"});
  fusion.update(x, x + 1);
  checkRefused([&] { fusion.update(x, x + 2); }, {"updated twice"});
}
// clang-format on

TEST_CASE("a type error says which kind of type would do", "[dsl]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {3});
  const TensorView k = fusion.input("k", i64, {3});
  CHECK_THAT(messageOf<DefinitionError>([&] { geluBackward(k, k); }), has("a floating type"));
  CHECK_THAT(messageOf<DefinitionError>([&] { shiftLeft(x, 1); }), has("an integer type"));
}

TEST_CASE("a call must give ceilDiv a positive divisor", "[dsl]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  fusion.output(x * ceilDiv(x.size(0), fusion.scalarInput("k", i64)));
  const auto plan = [&](std::int64_t size, int k) {
    return makePlan(fusion, {TensorSpec{f32, {size}}, k}, Target::h100());
  };
  CHECK(plan(5, 2).kernels.size() == 1);
  CHECK(plan(0, 0).kernels.empty());
  CHECK_THAT(messageOf<ArgumentError>([&] { plan(5, -1); }), has("divisor -1 is not positive"));
}

TEST_CASE("a fusion past a limit gets a LimitError", "[dsl]") {
  Fusion fusion;
  TensorView x = fusion.input("x", f32, {});
  const std::vector<Scalar> ones(maxRank + 1, 1);
  CHECK_THAT(messageOf<LimitError>([&] { reshape(x, ones); }), has("12 axes"));
  CHECK_THAT(messageOf<LimitError>([&] { expand(x, ones); }), has("12 axes"));
  CHECK_THAT(messageOf<LimitError>([&] { expand(x, {INT64_MAX, 4}); }), has("elements"));
  for (int count = 1; count < maxInputs; ++count) fusion.scalarInput("s", f32);
  CHECK_THAT(messageOf<LimitError>([&] { fusion.input("y", f32, {}); }), has("4096 inputs"));
  for (int count = 0; count < maxOperations; ++count) x = -x;
  CHECK_THAT(messageOf<LimitError>([&] { -x; }), has("100000 operations"));
}

}  // namespace
}  // namespace sinter::test
