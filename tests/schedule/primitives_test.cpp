#include "schedule/domains.hpp"
#include "sinter/dsl/access.hpp"

using namespace sinter;
using namespace sinter::test;
using P = ParallelType;

TEST_CASE("split, merge and reorder edit the loop domain", "[schedule]") {
  Fusion fusion;
  const TensorView t = sum(floats(fusion, "x", {3, 20, 7}), {2}).setName("t");
  fusion.output(t);
  CHECK(loops(t.split(1, 8)) == "3, 3, 8, r(7)");
  CHECK(loops(t.merge(0)) == "9, 8, r(7)");
  CHECK(loops(t.reorder({{-1, 1}})) == "9, r(7), 8");
  CHECK_REFUSED(fusion, t.merge(1), "axis 1 of `t` is a reduction");
  CHECK(loops(t.split(-2, 2, SplitSide::Outer)) == "9, r(2), r(4), 8");
  CHECK(loops(t.merge(3, 0)) == "72, r(2), r(4)");
  CHECK(axesText(t.logicalDomain()) == "3, 20, r(7)");
}

TEST_CASE("a merge is a broadcast only if both its axes are", "[schedule]") {
  Fusion fusion;
  const TensorView t = broadcast(floats(fusion, "x", {5}), {0, 1});
  CHECK(loops(t.merge(0)) == "b(1), 5");
  CHECK(loops(t.merge(0)) == "5");
}

TEST_CASE("primitives refuse bad axes and factors", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {dynamic, 8});
  const TensorView t = exp(x).setName("t");
  fusion.output(t);
  CHECK_REFUSED(fusion, t.split(2, 4), "axis 2 of `t` is out of range");
  CHECK_REFUSED(fusion, t.axis(-3), "from -2 to 1");
  CHECK_REFUSED(fusion, t.split(0, 0), "not a positive integer");
  CHECK_REFUSED(fusion, t.split(0, 2.0), "not a positive integer");
  CHECK_REFUSED(fusion, t.merge(-1), "out of range");
  CHECK_REFUSED(fusion, t.merge(1, -1), "named twice");
  CHECK_REFUSED(fusion, t.reorder({{0, 1}, {0, 0}}), "moved twice");
  CHECK_REFUSED(fusion, t.reorder({{0, 1}, {1, 1}}), "two axes");
  CHECK_REFUSED(fusion, t.parallelize(0, P::Vectorize), "not constant");
  CHECK_REFUSED(fusion, t.parallelize(0, P::Unroll), "not constant");
  CHECK_REFUSED(fusion, t.setMemoryType(MemoryType::Shared), "is an output");
  CHECK_REFUSED(fusion, x.setMemoryType(MemoryType::Local), "is an input");
  CHECK_FALSE(detail::Access::graph(fusion).scheduled);

  const IterDomain replaced = t.axis(0);
  t.split(0, 4).parallelize(1, P::TIDx);
  CHECK(detail::Access::graph(fusion).scheduled);
  CHECK_REFUSED(fusion, t.split(1, 2), "bound to TIDx");
  CHECK_REFUSED(fusion, t.merge(1), "bound to TIDx");
  CHECK_REFUSED(fusion, replaced.parallelize(P::BIDx), "a transform has replaced it");
}

TEST_CASE("splits may not pad a tensor past what an index can count", "[schedule]") {
  Fusion fusion;
  const TensorView t =
      exp(floats(fusion, "x", {GENERATE(dynamic, std::int64_t{5}), 3})).setName("t");
  fusion.output(t);
  constexpr std::int64_t huge = std::int64_t{1} << 32;
  t.split(0, huge);
  CHECK_REFUSED(fusion, t.split(0, huge), "axis 0 of `t` by 4294967296");
  t.merge(0);
  CHECK_REFUSED(fusion, t.split(1, huge, SplitSide::Outer), "2^63 points");
}

TEST_CASE("scheduling calls reject null handles and other fusions' handles", "[schedule]") {
  Fusion fusion;
  Fusion other;
  const TensorView t = exp(floats(fusion, "x", {8}));
  const TensorView foreign = exp(floats(other, "y", {dynamic}));
  CHECK_THROWS_AS(TensorView().split(0, 2), DefinitionError);
  CHECK_THROWS_AS(IterDomain().parallelize(P::TIDx), DefinitionError);
  CHECK_THROWS_AS(t.split(0, foreign.size(0)), DefinitionError);
  CHECK_THROWS_AS(t.computeAt(foreign, 1), DefinitionError);
  CHECK_THROWS_AS(inlineMost({t, foreign}), DefinitionError);
}

TEST_CASE("a symbolic factor must be positive in each call", "[schedule]") {
  Fusion fusion;
  const TensorView t = exp(floats(fusion, "x", {64}));
  const Scalar threads = fusion.scalarInput("threads", DataType::Int64);
  const auto before = detail::Access::graph(fusion).requirements.size();
  CHECK(printed(t.split(0, threads).axis(1)) == "threads");
  CHECK(detail::Access::graph(fusion).requirements.size() == before + 1);
}

TEST_CASE("Group and cluster need suitable axes", "[schedule]") {
  Fusion fusion;
  const TensorView t = sum(floats(fusion, "x", {4, 1, 6}), {2});
  CHECK_REFUSED(fusion, t.parallelize(2, P::Group), "it is a reduction");
  CHECK_REFUSED(fusion, t.parallelize(1, P::Group), "it is a broadcast");
  CHECK_REFUSED(fusion, t.axis(2).cluster(), "not bound to BIDx");
  t.parallelize(0, P::Group).parallelize(2, P::BIDx).axis(2).cluster();
  CHECK(loops(t) == "4:Group, b(1), r(6):BIDx:cluster");
  CHECK_FALSE(t.parallelize(2, P::BIDy).axis(2).isClustered());
}

TEST_CASE("a swizzle is a transform of two axes", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {8, 8, 6, 6, 1});
  const TensorView t = copy(x);
  const TensorView out = sum(t, {3});
  fusion.output(out);
  CHECK_REFUSED(fusion, t.swizzle(SwizzleType::XOR, 2, 3), "power of two");
  CHECK_REFUSED(fusion, t.swizzle(SwizzleType::CyclicShift, 1, 2), "equal, constant extents");
  CHECK_REFUSED(fusion, t.swizzle(SwizzleType::ZShape, 0, 4), "broadcast");
  CHECK_REFUSED(fusion, out.swizzle(SwizzleType::ZShape, 2, 3, SwizzleMode::Loop), "reduction");
  CHECK_REFUSED(fusion, out.swizzle(SwizzleType::XOR, 0, 1), "Global");

  t.parallelize(1, P::TIDx).swizzle(SwizzleType::XOR, 0, 1);
  CHECK(loops(t) == "8, 8:TIDx, 6, 6, b(1)");
  CHECK_THAT(transformsText(fusion), has("XOR swizzle of data"));
  CHECK_REFUSED(fusion, t.swizzle(SwizzleType::ZShape, 1, 2), "already swizzled");
  CHECK_REFUSED(fusion, t.setMemoryType(MemoryType::Global), "Data swizzle");
}

TEST_CASE("caches take over uses, definitions and outputs", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {6, 16});
  const TensorView y = exp(x).setName("y");
  const TensorView total = sum(y, {1}).setName("total");
  fusion.output(y);
  fusion.output(total);
  x.split(1, 4);
  total.split(0, 2).split(-1, 8);

  const TensorView loaded = x.cacheAfter();
  CHECK(printed(loaded) == "x_cache Float32 Local [6, 4, 4]");
  CHECK(y.producers().front().sameAs(loaded));
  CHECK(x.consumers().size() == 1);

  const TensorView fork = y.cacheFork();
  CHECK(fusion.outputs().front().sameAs(fork));
  CHECK(fork.memoryType() == MemoryType::Global);
  CHECK(y.memoryType() == MemoryType::Local);
  CHECK(total.producers().front().sameAs(y));

  const TensorView accumulator = total.cacheBefore();
  CHECK(printed(accumulator) == "total_cache Float32 Local [3, 2, r(2), r(8)]");
  CHECK(printed(total) == "total Float32 Global [3, 2]");
  CHECK(accumulator.operation() == "sum");
  CHECK(total.operation() == "copy");

  CHECK_REFUSED(fusion, x.cacheBefore(), "is an input");
  CHECK_REFUSED(fusion, total.cacheAfter(), "no operation reads `total`");
  CHECK_REFUSED(fusion, total.cacheFork(), "no operation reads `total`");
  CHECK_REFUSED(fusion, y.cacheFork(), "not an output");
  loaded.inlineAt(1);
  CHECK_REFUSED(fusion, loaded.cacheAfter(), "already inlined");
  CHECK_REFUSED(fusion, x.cacheAfter(), "the consumer `x_cache`");
  CHECK_REFUSED(fusion, y.cacheBefore(), "the producer `x_cache`");
}

TEST_CASE("a cache can serve only some consumers", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {6});
  const TensorView a = exp(x);
  const TensorView b = x * x;
  fusion.output(a + b);
  const TensorView cache = x.cacheAfter({b});
  CHECK(a.producers().front().sameAs(x));
  REQUIRE(b.producers().size() == 1);
  CHECK(b.producers().front().sameAs(cache));
  CHECK_REFUSED(fusion, x.cacheAfter({b}), "does not read `x`");
}

TEST_CASE("caches handle reshapes, siblings and updates", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {4, 6});
  const TensorView flat = reshape(exp(x), {24});
  const WelfordResult stats = welford(x, {1});
  const TensorView next = x + 1;
  fusion.output(flat);
  fusion.output(stats.mean);
  fusion.output(next * 2);
  fusion.update(x, next);

  const TensorView reshaped = flat.split(0, 8).cacheBefore();
  CHECK(axesText(reshaped.rootDomain()) == "4, 6");
  CHECK(axesText(flat.rootDomain()) == "24");
  CHECK(loops(flat) == "3, 8");

  const TensorView mean = stats.mean.cacheBefore();
  CHECK(stats.mean.siblings().empty());
  CHECK(stats.m2.siblings().front().sameAs(mean));

  const TensorView fork = next.cacheFork();
  CHECK(detail::Access::graph(fusion).updates.front().value == detail::Access::id(fork));
}

TEST_CASE("rFactor splits a reduction into stages, again and again", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {5, 1000});
  const TensorView t = sum(x, {1}).setName("t");
  fusion.output(t);
  t.split(1, 64).split(2, 16).parallelize(3, P::TIDx);
  CHECK_REFUSED(fusion, t.rFactor({}), "no reduction axis");
  CHECK_REFUSED(fusion, t.rFactor({0}), "not a reduction axis");
  CHECK_REFUSED(fusion, t.rFactor({1, 2, 3}), "every reduction axis");
  CHECK_REFUSED(fusion, x.rFactor({1}), "not the result of a reduction");

  const TensorView first = t.rFactor({1});
  CHECK(first.name() == "t_partial");
  CHECK(axesText(first.rootDomain()) == "5, r(1000)");
  CHECK(axesText(first.logicalDomain()) == "5, r(16), 4, 16:TIDx");
  CHECK(loops(first) == "5, r(16), 4, 16:TIDx");
  CHECK(axesText(t.rootDomain()) == "5, r(4), r(16):TIDx");
  CHECK_REFUSED(fusion, first.rFactor({1}), "first stage");

  const TensorView second = t.rFactor({1});
  CHECK(loops(second) == "5, r(4), 16:TIDx");
  CHECK(loops(t) == "5, r(16):TIDx");
  CHECK(second.producers().front().sameAs(first));
  CHECK(fusion.outputs().front().sameAs(t));
}

TEST_CASE("rFactor takes siblings along", "[schedule]") {
  Fusion fusion;
  const WelfordResult stats = welford(floats(fusion, "x", {6, 40}), {1});
  fusion.output(stats.m2);
  const TensorView first = stats.m2.split(0, 2).split(-1, 8).rFactor({2});
  CHECK(first.siblings().size() == 2);
  for (const TensorView& sibling : first.siblings()) CHECK(loops(sibling) == "3, 2, r(5), 8");
  CHECK(loops(stats.count) == "3, 2, r(8)");
  CHECK(stats.count.producers().size() == 3);
  CHECK(stats.mean.producers()[1].sameAs(first));
}

TEST_CASE("groupReductions makes siblings of like, independent reductions", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {dynamic, dynamic});
  const TensorView a = sum(x, {1}).setName("a");
  const TensorView b = max(exp(x), {1}).setName("b");
  const TensorView split = min(x, {1}).split(1, 4);
  const TensorView later = sum(x - broadcast(a, {1}), {1}).setName("later");
  const TensorView columns = sum(x, {0});
  const TensorView unrelated = sum(floats(fusion, "y", {dynamic, dynamic}), {1});
  CHECK_REFUSED(fusion, groupReductions({a, columns}), "reduces");
  CHECK_REFUSED(fusion, groupReductions({a, unrelated}), "reduces");
  CHECK_REFUSED(fusion, groupReductions({a, split}), "transformed differently");
  CHECK_REFUSED(fusion, groupReductions({a, later}), "`later` depends on `a`");
  CHECK_REFUSED(fusion, groupReductions({a, x}), "not the result of a reduction");

  groupReductions({a, b});
  REQUIRE(a.siblings().size() == 1);
  CHECK(a.siblings().front().sameAs(b));
  CHECK(b.producers().size() == 2);
}

TEST_CASE("a circular buffer is a copy that is inlined into a serial loop", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {8, 16});
  const TensorView out = exp(x);
  fusion.output(out);
  const TensorView staged = x.cacheAfter().setMemoryType(MemoryType::Shared);
  const TensorView held = staged.cacheAfter();
  CHECK_REFUSED(fusion, out.circularBuffer(2), "not a copy");
  CHECK_REFUSED(fusion, staged.circularBuffer(2), "not inlined into a serial loop");
  inlineAllAt(out, 1);
  CHECK_REFUSED(fusion, staged.circularBuffer(1), "1 stages");
  CHECK_REFUSED(fusion, held.circularBuffer(2), "cannot be read ahead");
  CHECK_THAT(printed(staged.circularBuffer(3)), has("stages=3"));
  CHECK_THAT(printed(held.inlineAt(2).circularBuffer(2)), has("stages=2"));
}

TEST_CASE("recompute moves a persistent buffer back to its source", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {8, 16});
  const TensorView held = copy(x).setName("held");
  const TensorView powers = exp(-held).setName("powers");
  const TensorView total = sum(powers, {1});
  const TensorView doubled = powers * 2;
  const TensorView out = doubled / broadcast(total, {1});
  fusion.output(out);
  CHECK_REFUSED(fusion, recompute({held}, {powers}), "reads nothing that is computed from");

  const std::vector<TensorView> made = recompute({out}, {held});
  REQUIRE(made.size() == 2);
  CHECK(made[1].name() == "powers_again");
  CHECK(doubled.producers().front().sameAs(made[1]));
  CHECK(total.producers().front().sameAs(powers));
  CHECK(held.consumers().size() == 2);

  inlineMost(fusion);
  CHECK(held.computeAtPosition() == 1);
  CHECK(powers.computeAtPosition() == 2);
  CHECK_REFUSED(fusion, recompute({total}, {held}), "already inlined");
}
