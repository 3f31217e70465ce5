#include <iostream>

#include "schedule/domains.hpp"
#include "sinter/analysis/axis_map.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/support/dump.hpp"

using namespace sinter;
using namespace sinter::test;
using P = ParallelType;

namespace {

/// Writes "from>to" for a step to a consumer, "from<to" to a producer and "from=to" to a sibling.
struct PathRecorder : Propagator {
  std::string path;
  void setUp() override { path = "("; }
  void tearDown() override { path.back() = ')'; }
  void propagateC2P(TensorView from, TensorView to) override { add(from, '<', to); }
  void propagateP2C(TensorView from, TensorView to) override { add(from, '>', to); }
  void propagateSibling(TensorView from, TensorView to) override { add(from, '=', to); }
  void add(const TensorView& from, char kind, const TensorView& to) {
    path += from.name() + kind + to.name() + ' ';
  }
};

std::string pathOf(const MaxRootDomainInfoSpanningTree& tree) {
  PathRecorder recorder;
  tree.traverse(recorder);
  return recorder.path;
}

int matched(detail::Edge::Kind kind, const TensorView& from, const TensorView& to, int position) {
  using detail::Access;
  const detail::Edge edge{kind, Access::id(from), Access::id(to)};
  return detail::matchedPosition(Access::graph(from), edge, position).value_or(-1);
}

constexpr auto toConsumer = detail::Edge::Kind::ToConsumer;
constexpr auto toProducer = detail::Edge::Kind::ToProducer;

}  // namespace

TEST_CASE("the matched position passes over new broadcasts and reductions", "[schedule]") {
  Fusion fusion;
  const TensorView p = exp(floats(fusion, "x", {5, 7}));
  const TensorView c = broadcast(p, {0});
  CHECK(matched(toConsumer, p, c, 1) == 2);
  CHECK(matched(toProducer, c, p, 1) == 0);
  c.reorder({{0, 1}}).merge(0);
  CHECK(matched(toConsumer, p, c, 2) == 2);

  const TensorView total = sum(p, {0});
  const TensorView after = exp(total);
  CHECK(matched(toConsumer, total, after, 2) == 1);
  CHECK(matched(toProducer, after, total, 1) == -1);
}

TEST_CASE("a replay keeps what lies right of its position", "[schedule]") {
  Fusion fusion;
  const TensorView p = exp(floats(fusion, "x", {12, 40})).split(1, 8);
  const TensorView c = exp(p).split(0, 4);
  fusion.output(c);
  propagateChecked(c, 1);
  CHECK(loops(p) == "3, 4, 5, 8");
  propagateChecked(c);
  CHECK(loops(p) == "3, 4, 40");
}

TEST_CASE("a replay forwards through merges with broadcasts", "[schedule]") {
  Fusion fusion;
  const TensorView row = copy(floats(fusion, "x", {6}));
  const TensorView wide = broadcast(row, {1});
  const TensorView out = wide + floats(fusion, "y", {6, 10});
  fusion.output(out);
  propagateChecked(out.merge(0).split(0, 4));
  CHECK(loops(out) == "15, 4");
  CHECK(loops(wide) == "2, 4");
  CHECK(loops(row) == "2, 4");
}

TEST_CASE("a reference that knows less leaves matching tensors alone", "[schedule]") {
  Fusion fusion;
  const TensorView row = copy(floats(fusion, "x", {6}));
  const TensorView out = broadcast(row, {0}) + floats(fusion, "y", {10, 6});
  fusion.output(out);
  propagateChecked(out.merge(0).split(0, 4));
  const std::string before = printed(fusion);
  propagateChecked(row);
  CHECK(printed(fusion) == before);
}

TEST_CASE("a replay copies neither parallel types nor swizzles", "[schedule]") {
  Fusion fusion;
  const TensorView p = exp(floats(fusion, "x", {16, 4}));
  const TensorView c = exp(p);
  fusion.output(c);
  c.split(0, 4).swizzle(SwizzleType::XOR, 1, 2, SwizzleMode::Loop).parallelize(0, P::BIDx);
  propagateChecked(c);
  CHECK(loops(p) == "4, 4, 4");
  CHECK(detail::Access::graph(fusion).transforms.size() == 4);
  CHECK(p.inlineAt(-1).computeAtPosition() == 3);
}

TEST_CASE("a propagation that would change a frozen axis is refused and undone", "[schedule]") {
  Fusion fusion;
  const TensorView a = exp(floats(fusion, "x", {8, 8}));
  const TensorView b = exp(a).setName("b");
  const TensorView c = exp(b).parallelize(0, P::TIDx);
  const TensorView d = exp(c);
  fusion.output(d);
  a.inlineAt(1);
  d.split(0, 2);
  CHECK_REFUSED(fusion, propagateTransforms(d), "axis 0 of `b` would have to change");
  CHECK_REFUSED(fusion, MaxRootDomainInfoSpanningTree(d).traverse(TransformPropagator(d)),
                "frozen");
}

TEST_CASE("a replay goes back through a reshape, and never contradicts one", "[schedule]") {
  Fusion fusion;
  const TensorView p = exp(floats(fusion, "x", {4, 6}));
  const TensorView flat = reshape(p, {24});
  const TensorView out = exp(flat);
  fusion.output(out);
  SECTION("back") {
    propagateChecked(out.split(0, 8));
    CHECK(loops(p) == "3, 8");
  }
  SECTION("forward along it") {
    propagateChecked(p.merge(0).split(0, 8));
    CHECK(loops(out) == "3, 8");
  }
  SECTION("forward against it") {
    p.split(1, 2);
    CHECK_REFUSED(fusion, propagateTransforms(p), "a reshape or an rFactor");
  }
}

TEST_CASE("a replay follows a permute and leaves a sliced axis alone", "[schedule]") {
  Fusion fusion;
  const TensorView p = exp(floats(fusion, "x", {10, 6, 4}));
  const TensorView cut = slice(p, 0, 2, 7);
  const TensorView out = permute(cut, {2, 1, 0});
  fusion.output(out);
  propagateChecked(out.merge(0).split(0, 8).split(-1, 2));
  CHECK(loops(cut) == "3, 8, 3, 2");
  CHECK(loops(p) == "3, 8, 10");
}

TEST_CASE("a replay does not merge a reduction with an iteration", "[schedule]") {
  Fusion fusion;
  const TensorView p = exp(floats(fusion, "x", {4, 6}));
  fusion.output(sum(p, {1}));
  p.merge(0);
  CHECK_REFUSED(fusion, propagateTransforms(p), "only one is a reduction");
}

TEST_CASE("transforms cross an rFactor in both directions", "[schedule]") {
  Fusion fusion;
  const TensorView p = exp(floats(fusion, "x", {6, 40}));
  const TensorView total = sum(p, {1});
  fusion.output(total);
  const TensorView first = total.split(1, 8).rFactor({1});
  propagateChecked(first.split(0, 2));
  CHECK(loops(p) == "3, 2, 5, 8");
  CHECK(loops(total) == "3, 2, r(8)");
  propagateChecked(p.split(-1, 4));
  CHECK(loops(first) == "3, 2, r(5), 2, 4");
  CHECK(loops(total) == "3, 2, r(2), r(4)");
}

TEST_CASE("the spanning tree takes the path that forgets least", "[schedule]") {
  Fusion fusion;
  const TensorView t0 = floats(fusion, "t0", {4, 6});
  const TensorView t1 = sum(t0, {1}).setName("t1");
  const TensorView t2 = broadcast(t1, {1}).setName("t2");
  const TensorView t3 = (t0 + t2).setName("t3");
  fusion.output(t3);
  const MaxRootDomainInfoSpanningTree tree(t0);
  CHECK(pathOf(tree) == "(t0>t3 t3<t2 t0>t1)");

  SECTION("and gives the same edges when traversed again") { CHECK(pathOf(tree) == pathOf(tree)); }
  SECTION("counting only the axes left of a position") {
    CHECK(pathOf(MaxRootDomainInfoSpanningTree(t0, 1)) == "(t0>t3 t3<t2 t0>t1)");
    CHECK(pathOf(MaxRootDomainInfoSpanningTree(t0, 0)) == ")");
  }
  SECTION("among the selected tensors") {
    CHECK(pathOf(MaxRootDomainInfoSpanningTree(t0, SetSelector({t1, t2}))) == "(t0>t1 t1>t2)");
  }
  SECTION("which the printer writes in order") {
    std::ostringstream out;
    tree.traverse(SpanningTreePrinter(out));
    const auto edge = [](const std::string& kind, const TensorView& from, const TensorView& to) {
      return kind + "\n  from: " + printed(from) + "\n  to: " + printed(to) + "\n";
    };
    CHECK(out.str() == edge("propagateP2C", t0, t3) + edge("propagateC2P", t3, t2) +
                           edge("propagateP2C", t0, t1));
  }
  SECTION("until a cache comes between") {
    t0.cacheAfter();
    CHECK_REFUSED(fusion, tree.traverse(TransformPropagator(t0)), "there is no edge");
  }
  SECTION("from the propagator's own reference") {
    CHECK_REFUSED(fusion, tree.traverse(TransformPropagator(t3)), "no position has been carried");
  }
}

TEST_CASE("siblings stay alike under a selector", "[schedule]") {
  Fusion fusion;
  const WelfordResult stats = welford(floats(fusion, "x", {12, 40}), {1});
  const TensorView out = exp(stats.mean);
  fusion.output(out);
  fusion.output(stats.m2);
  stats.mean.split(1, 8);
  out.split(0, 4);
  MaxRootDomainInfoSpanningTree(out, SetSelector({stats.mean}))
      .traverse(CheckedTransformPropagator(out));
  for (const TensorView& t : {stats.mean, stats.m2, stats.count}) {
    CHECK(loops(t) == "3, 4, r(5), r(8)");
  }
  CHECK(fusion.inputs().front().nDims() == 2);
}

TEST_CASE("parallelizeAllLike binds the axes that map", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {6});
  const TensorView row = copy(x);
  const TensorView out = broadcast(row, {1}) + floats(fusion, "y", {6, 10});
  fusion.output(out);
  propagateTransforms(out.merge(0).split(0, 2).split(0, 4));
  out.parallelize(0, P::BIDx).parallelize(1, P::TIDx).parallelize(2, P::Unroll);
  parallelizeAllLike(out);
  CHECK(loops(row) == "1:BIDx, 4:TIDx, 2");
  CHECK(loops(x) == "1, 4, 2");
  parallelizeAllLike(out, {row}, {P::Unroll});
  CHECK(loops(row) == "1:BIDx, 4:TIDx, 2:Unroll");
  CHECK(row.consumers().front().axis(2).parallelType() == P::Serial);
}

TEST_CASE("parallelizeAllLike keeps apart two axes that resolve one broadcast", "[schedule]") {
  Fusion fusion;
  const TensorView one = exp(floats(fusion, "one", {1}));
  const TensorView rows = one + floats(fusion, "x", {4});
  const TensorView columns = one + floats(fusion, "y", {6});
  const TensorView out = broadcast(rows, {1}) * broadcast(columns, {0});
  fusion.output(out);
  parallelizeAllLike(out.parallelize(0, P::TIDy).parallelize(1, P::TIDx));
  CHECK(loops(rows) == "4:TIDy");
  CHECK(loops(columns) == "6:TIDx");
}

TEST_CASE("axes map exactly or permissively", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {8, 1});
  const TensorView y = floats(fusion, "y", {8, 6});
  const TensorView out = exp(x + y);
  fusion.output(out);
  y.split(1, 2);
  out.split(1, 2);
  const AxisMapping exact(fusion);
  const AxisMapping permissive(fusion, MappingMode::Permissive);
  CHECK(exact.areMapped(x.axis(0), out.axis(0)));
  CHECK(exact.areMapped(y.axis(2), out.axis(2)));
  CHECK_FALSE(exact.areMapped(y.axis(1), out.axis(2)));
  CHECK_FALSE(exact.areMapped(x.axis(1), out.logicalDomain()[1]));
  CHECK(permissive.areMapped(x.axis(1), out.logicalDomain()[1]));
}

TEST_CASE("the propagation dump tells replayed edges from skipped ones", "[schedule]") {
  Fusion fusion;
  const TensorView a = exp(floats(fusion, "x", {8})).setName("a").split(0, 2);
  const TensorView b = exp(a).setName("b").split(0, 2);
  fusion.output(b);
  std::ostringstream log;
  std::streambuf* const saved = std::cerr.rdbuf(log.rdbuf());
  detail::selectDumps("propagation");
  propagateTransforms(b);
  detail::selectDumps("");
  std::cerr.rdbuf(saved);
  CHECK_THAT(log.str(), has("from: b Float32 Global [4, 2] at 2\n  skipped\n  to: a "));
  CHECK_THAT(log.str(), has("replayed\n  to: x Float32 Global [4, 2] at 2"));
}

TEST_CASE("a fusion prints as maths, as transforms and as drawings", "[schedule]") {
  Fusion fusion;
  const TensorView x = floats(fusion, "x", {dynamic, 16});
  const TensorView e = exp(x).setName("e");
  const TensorView total = sum(e, {1}).setName("total");
  fusion.output(total);
  CHECK(printed(fusion) ==
        "input x: Float32 [x.size0, 16]\n"
        "  e[i0, i1] = exp(x[i0, i1])\n"
        "  total[i0] = sum(e[i0, i1]) over i1\n"
        "output total: Float32 [x.size0]\n");

  e.computeAt(total.split(1, 4).parallelize(0, P::BIDx), 2);
  CHECK(printed(e) == "e Float32 Local [x.size0, 4 | 4] computeAt=2");
  CHECK_THAT(printed(fusion), has("total Float32 Global [x.size0:BIDx, r(4), r(4)] maxProducer=2\n"
                                  "  logical [x.size0:BIDx, r(16)]\n"
                                  "    split by 4: [r(16)] -> [r(4), r(4)]\n"));

  e.setName("a\"];\\ b");
  CHECK_THAT(toGraphviz(fusion), has(R"(label="a\"];\\ b Float32\n[x.size0, 4 | 4]")"));
  CHECK_THAT(transformsToGraphviz(fusion), has(R"([label="split by 4"])"));
  CHECK_THAT(toGraphviz(MaxRootDomainInfoSpanningTree(total)), has("2: propagateC2P"));
}
