#include <csignal>

#include "fuzz/child.hpp"
#include "sinter/harness/random_case.hpp"
#include "support/test.hpp"

using namespace sinter;
using namespace sinter::harness;
using sinter::test::has;

namespace {

RandomCase smallCase() {
  const RandomInput x{.name = 0, .tensor = {.sizes = {40, 9}}, .declared = {dynamic, 9}};
  const RandomInput y{.name = 1, .tensor = {.sizes = {9}, .strides = {-2}}, .declared = {9}};
  return {.seed = 7,
          .inputs = {x, y},
          .steps = {{"sin", {0}, {}, 2},
                    {"add", {2, 1}, {}, 3},
                    {"mulReal", {3}, {12}, 4},
                    {"sum", {4}, {0, 1}, 5},
                    {"output", {5}},
                    {"split", {5}, {0, 3, 1}},
                    {"reorder", {5}, {0, 1}},
                    {"computeAt", {2, 5}, {-1, 1}}}};
}

}  // namespace

TEST_CASE("a seed always gives the same case, which replays", "[fuzz]") {
  const auto mode = GENERATE(RandomMode::Scheduled, RandomMode::Pointwise, RandomMode::Reductions,
                             RandomMode::Programs, RandomMode::Products, RandomMode::Attention);
  std::set<std::string> texts;
  for (std::uint64_t seed = 0; seed < 25; ++seed) {
    CAPTURE(static_cast<int>(mode), seed);
    RandomCase drawn = randomCase(mode, seed);
    CHECK(toTest(drawn) == toTest(randomCase(mode, seed)));
    CHECK_FALSE(drawn.fusion().outputs().empty());
    drawn.seed = 0;
    texts.insert(toTest(drawn));
  }
  CHECK(texts.size() == 25);
}

TEST_CASE("a case prints as a test", "[fuzz]") {
  const std::string text = toTest(smallCase());
  CHECK_THAT(text, has(R"(t0 = fusion.input("t0", DataType::Float32, {dynamic, 9});)"));
  CHECK_THAT(text, has("  const TensorView t4 = t3 * 1.5;\n"
                       "  const TensorView t5 = sum(t4, {1}, false);\n"
                       "  fusion.output(t5);\n"
                       "  t5.split(0, 3, SplitSide::Outer);\n"
                       "  t5.reorder({{0, 1}});\n"
                       "  t2.computeAt(t5, -1, ComputeAtMode::BestEffort);\n"));
  CHECK_THAT(text,
             has("harness::RandomTensor{DataType::Float32, {9}, {-2}, 0, 0, 0}.make(device)"));
}

TEST_CASE("a case's features follow from its schedule", "[fuzz]") {
  const std::set<std::string> features = featuresOf(smallCase());
  for (const char* name : {"uneven split", "outer split", "inlining", "input reversed"}) {
    CHECK(features.contains(name));
  }
  CHECK_FALSE(features.contains("5+ operations, uneven split and inlining"));
}

TEST_CASE("shrinking keeps only what the failure needs", "[fuzz]") {
  const RandomCase small = shrink(smallCase(), [](const RandomCase& drawn) {
    try {
      const std::set<std::string> features = featuresOf(drawn);
      return features.contains("sin") && features.contains("uneven split");
    } catch (const Error&) {
      return false;
    }
  });
  CHECK(small.steps.size() == 3);
  REQUIRE(small.inputs.size() == 1);
  CHECK(small.inputs[0].tensor.sizes == Shape{2, 2});
}

TEST_CASE("only a hand schedule may be refused", "[fuzz]") {
  RandomCase drawn = smallCase();
  drawn.steps.push_back({"split", {5}, {9, 2, 0}});
  const Judgement judgement = judge(drawn, Device::emulator());
  CHECK(judgement.kind == Judgement::Kind::Refused);
  CHECK(judgement.signature == "ScheduleError: split: axis _ of _ is out of range");
  drawn.mode = RandomMode::Reductions;
  CHECK(judge(drawn, Device::emulator()).kind == Judgement::Kind::Failed);
}

TEST_CASE("a worker's death is reported after the lines that it sent", "[fuzz]") {
  fuzz::Child child([](const fuzz::Child::Send& send) {
    send("first");
    std::raise(SIGKILL);
  });
  std::string lines;
  while (child.receive([&](const std::string& line) { lines += line; })) continue;
  CHECK(lines == "first");
  CHECK_THAT(child.wait(), has("a crash"));
}
