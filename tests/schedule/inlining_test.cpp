#include "schedule/domains.hpp"

using namespace sinter;
using namespace sinter::test;
using P = ParallelType;
using Mode = ComputeAtMode;

namespace {

std::vector<int> positions(const std::vector<TensorView>& tensors) {
  std::vector<int> found;
  found.reserve(tensors.size());
  for (const TensorView& tensor : tensors) found.push_back(tensor.computeAtPosition());
  return found;
}

using List = std::vector<int>;

struct Normalization {
  Fusion fusion;
  TensorView x = floats(fusion, "x", {12, 7});
  TensorView exps = exp(x).setName("exps");
  TensorView total = sum(exps, {1}).setName("total");
  TensorView wide = broadcast(total, {1});
  TensorView out = (exps / wide).setName("out");

  Normalization() {
    fusion.output(out);
    propagateTransforms(out.split(0, 4));
  }
};

struct Chain {
  Fusion fusion;
  TensorView x = floats(fusion, "x", {12, 8});
  TensorView a = exp(x).setName("a");
  TensorView b = sin(a).setName("b");
  TensorView c = cos(b).setName("c");

  Chain() { fusion.output(c); }
  void inlineFromEnd(int position, Mode mode, const std::vector<TensorView>& selected = {}) const {
    MaxRootDomainInfoSpanningTree(c).traverse(InlinePropagator(c, position, mode, selected));
  }
};

}  // namespace

TEST_CASE_METHOD(Normalization, "inlineMost stops at each tensor's limit", "[schedule]") {
  SECTION("reductions, persistent axes and broadcasts") {
    inlineMost(fusion);
    CHECK(positions({x, exps, total, wide, out}) == List{0, 2, 2, 2, 3});
    CHECK(exps.maxProducerPosition() == 0);
    for (const TensorView& t : {total, wide, out}) CHECK(t.maxProducerPosition() == 2);
  }
  SECTION("a consumer's Unroll") {
    out.parallelize(1, P::Unroll);
    inlineMost(fusion);
    CHECK(positions({exps, total, wide}) == List{1, 2, 1});
  }
  SECTION("axes that are kept out") {
    inlineMost({exps, total}, {total.axis(1)});
    CHECK(positions({exps, total, wide}) == List{1, 1, 0});
  }
}

TEST_CASE_METHOD(Normalization, "one limit serves every inlining call", "[schedule]") {
  CHECK_REFUSED(fusion, exps.inlineAt(3), "axis 2 of `exps` must be held whole");
  CHECK_REFUSED(fusion, total.inlineAt(-1), "axis 2 of `total` is a reduction");
  CHECK_REFUSED(fusion, inlineAllAt(out, -1), "must be held whole");
  CHECK_REFUSED(fusion, exps.computeAt(out, -1), "must be held whole");
  CHECK_REFUSED(fusion, MaxRootDomainInfoSpanningTree(out).traverse(InlinePropagator(out, -1)),
                "must be held whole");
  SECTION("inlineAt") { exps.inlineAt(-1, true); }
  SECTION("inlineAllAt") { inlineAllAt(out, -1, true); }
  SECTION("inlineSelectedAt") { inlineSelectedAt({exps}, out, -1, true); }
  SECTION("computeAt") { exps.computeAt(out, 9, Mode::BestEffort); }
  CHECK(exps.computeAtPosition() == 2);
}

TEST_CASE_METHOD(Normalization, "only the tensor at the fork is persistent", "[schedule]") {
  const TensorView cache = x.cacheAfter();
  const std::vector<PersistentBuffer> buffers = persistentBuffers(fusion);
  REQUIRE(buffers.size() == 1);
  CHECK(buffers.front().tensor.sameAs(exps));
  CHECK(axesText(buffers.front().axes) == "7");
  CHECK(cache.inlineAt(-1).computeAtPosition() == 3);
}

TEST_CASE("a producer is persistent too if one of its uses goes round the buffer", "[schedule]") {
  Fusion fusion;
  const TensorView a = exp(floats(fusion, "x", {4, 6}));
  const TensorView b = sin(a) * a;
  const TensorView normalized = b / sum(b, {1}, true);
  const bool goesRound = GENERATE(false, true);
  fusion.output(goesRound ? normalized + cos(a) : normalized);
  inlineMost(fusion);
  CHECK(positions({a, b}) == List{goesRound ? 1 : 2, 1});
}

TEST_CASE_METHOD(Chain, "inlining freezes the shared loops of both tensors", "[schedule]") {
  a.inlineAt(1);
  CHECK_REFUSED(fusion, a.split(0, 2), "shared with its consumer `b`");
  CHECK_REFUSED(fusion, b.split(0, 2), "shared with its inlined producer `a`");
  CHECK_REFUSED(fusion, b.merge(0), "since inlining_test.cpp:");
  CHECK_REFUSED(fusion, b.reorder({{1, 0}}), "axis 0 of `b`");
  CHECK(loops(b.split(1, 2).reorder({{2, 1}}).parallelize(0, P::BIDx)) == "12:BIDx, 2, 4");
  CHECK(a.inlineAt(0).computeAtPosition() == 1);
}

TEST_CASE_METHOD(Chain, "InlinePropagator carries a position and never replays", "[schedule]") {
  SECTION("a negative position, with the max producer position current at once") {
    inlineFromEnd(-1, Mode::Standard);
    CHECK(positions({x, a, b, c}) == List{0, 2, 2, 2});
    CHECK(c.maxProducerPosition() == 2);
  }
  SECTION("unselected tensors pass it on") {
    inlineFromEnd(-2, Mode::Standard, {a});
    CHECK(positions({a, b, c}) == List{1, 0, 0});
  }
  SECTION("a mismatch") {
    a.split(1, 2);
    CHECK_REFUSED(fusion, inlineFromEnd(2, Mode::Standard), "cannot be carried to `a`");
    inlineFromEnd(2, Mode::BestEffort);
    CHECK(positions({a, b, c}) == List{1, 2, 2});
    CHECK(loops(a) == "12, 4, 2");
  }
  SECTION("MostInlined goes past the position") {
    inlineFromEnd(1, Mode::MostInlined);
    CHECK(positions({a, b, c}) == List{2, 2, 2});
  }
  SECTION("Unroll stops only best effort, and Vectorize stops all") {
    b.parallelize(1, P::Unroll);
    CHECK(a.inlineAt(2, true).computeAtPosition() == 1);
    CHECK(a.inlineAt(2).computeAtPosition() == 2);
    c.parallelize(1, P::Vectorize);
    CHECK_REFUSED(fusion, b.inlineAt(2), "maps to a Vectorize");
  }
}

TEST_CASE_METHOD(Chain, "computeAt is a propagation and then an inlining", "[schedule]") {
  c.split(0, 4).split(-1, 2);
  const Fusion twin = fusion.clone();
  a.computeAt(c, 2);
  CHECK(loops(a) == "3, 4, 8");
  CHECK(loops(x) == "12, 8");
  CHECK(positions({a, b, c}) == List{2, 2, 0});

  const std::vector<TensorView> between = {twin.find(a), twin.find(b)};
  const MaxRootDomainInfoSpanningTree tree(twin.find(c), 2, SetSelector(between));
  tree.traverse(TransformPropagator(twin.find(c), 2));
  tree.traverse(InlinePropagator(twin.find(c), 2, Mode::Standard, between));
  CHECK(printed(twin) == printed(fusion));

  a.computeAt(c, 0, Mode::MostInlined);
  CHECK(printed(a) == "a Float32 Local [3, 4, 4, 2 |] computeAt=4");
  CHECK_REFUSED(fusion, c.computeAt(a, 1), "`a` does not depend on `c`");
  CHECK_REFUSED(fusion, a.computeAt(a, 1), "itself");
  CHECK_REFUSED(fusion, a.computeAt(c, 5), "out of range");
}

TEST_CASE("computeAt reaches as far as the producer's uses spread", "[schedule]") {
  Fusion fusion;
  const TensorView p = exp(floats(fusion, "x", {12}));
  const TensorView left = sin(p);
  const TensorView right = cos(p);
  const TensorView joined = left + right;
  const TensorView out = exp(joined);
  fusion.output(out);
  left.split(0, 4);
  SECTION("up to where they meet") {
    p.computeAt(left, 1);
    CHECK(positions({p, left, right, joined, out}) == List{1, 1, 1, 0, 0});
    CHECK(loops(joined) == "3, 4");
    CHECK(loops(out) == "12");
  }
  SECTION("or to the outputs") {
    const TensorView side = tanh(p);
    fusion.output(side);
    p.computeAt(left, 1);
    CHECK(positions({p, left, right, joined, out, side}) == List{1, 1, 1, 1, 0, 0});
    CHECK(loops(side) == "3, 4");
  }
}

TEST_CASE("siblings get one position, even if only one has consumers", "[schedule]") {
  Fusion fusion;
  const WelfordResult stats = welford(floats(fusion, "x", {12, 8, 5}), {2});
  const TensorView out = exp(stats.m2);
  fusion.output(out);
  SECTION("the least of their limits") {
    out.split(1, 2);
    inlineMost(fusion);
    CHECK(positions({stats.mean, stats.m2, stats.count}) == List{1, 1, 1});
  }
  SECTION("and must match") {
    stats.count.split(2, 2);
    CHECK_REFUSED(
        fusion,
        MaxRootDomainInfoSpanningTree(out).traverse(InlinePropagator(out, 1, Mode::BestEffort)),
        "transformed differently");
  }
}

TEST_CASE("a pointwise schedule inlines without computeAt", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {4096});
  const TensorView middle = exp(x);
  const TensorView out = sin(middle);
  fusion.output(out);
  const TensorView loaded = x.cacheAfter();
  const TensorView result = out.cacheBefore();
  propagateTransforms(out.split(0, 4).split(0, 1).split(0, 128));
  loaded.parallelize(3, P::Vectorize);
  out.parallelize(2, P::Unswitch).parallelize(3, P::Vectorize);
  inlineAllAt(out, 2, true);
  inlineMost({middle, result});
  CHECK(positions({loaded, middle, result, out}) == List{2, 4, 3, 2});
}

TEST_CASE("an expression that no output needs is no obstacle", "[schedule]") {
  Fusion fusion;
  const TensorView a = exp(floats(fusion, "x", {4, 6}));
  const TensorView unused = a / sum(a, {1}, true);
  const TensorView out = sin(a);
  CHECK(a.inlineAt(-1, true).computeAtPosition() == 1);

  Fusion clone = fusion.clone();
  clone.output(clone.find(out));
  propagateTransforms(clone.find(out).split(1, 2));
  inlineMost(clone);
  CHECK(clone.find(a).computeAtPosition() == 3);
  CHECK(loops(clone.find(unused)) == "4, 6");
}

TEST_CASE("views limit inlining only along the axes that they touch", "[schedule]") {
  Fusion fusion;
  const TensorView a = exp(floats(fusion, "x", {4, 6}));
  SECTION("a slice") {
    fusion.output(slice(a, 1, 1, 4));
    CHECK_REFUSED(fusion, a.inlineAt(2), "matches no loop");
  }
  SECTION("a flip on one of two paths") { fusion.output(sin(a) + flip(cos(a), 1)); }
  inlineMost(fusion);
  CHECK(a.computeAtPosition() == 1);
}

TEST_CASE("a tensor inlines through a squeeze", "[schedule]") {
  Fusion fusion;
  const TensorView a = exp(floats(fusion, "x", {1, 6}));
  fusion.output(squeeze(a, 0));
  SECTION("if all its consumers lack the axis") { CHECK(a.inlineAt(-1).computeAtPosition() == 2); }
  SECTION("and not if another resolves it") {
    fusion.output(a + floats(fusion, "y", {4, 6}));
    CHECK_REFUSED(fusion, a.inlineAt(-1), "another consumer has");
  }
}

TEST_CASE("long chains of diamonds and normalizations are scheduled whole", "[schedule]") {
  Fusion fusion;
  const TensorView first = exp(floats(fusion, "x", {12, 8}));
  std::vector<TensorView> forks;
  TensorView last = first;
  for (int link = 0; link < 1700; ++link) {
    forks.push_back(sin(last) + cos(last));
    last = forks.back() / broadcast(sum(forks.back(), {1}), {1});
  }
  fusion.output(last);
  first.computeAt(last.split(0, 4), 1);
  parallelizeAllLike(last.parallelize(0, P::BIDx));
  inlineMost(fusion);
  CHECK(printed(first) == first.name() + " Float32 Local [3:BIDx, 4, 8 |] computeAt=3");
  CHECK(positions(forks) == List(forks.size(), 2));
  CHECK(persistentBuffers(fusion).size() == forks.size());
}
