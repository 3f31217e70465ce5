// Whatever a user calls a tensor or a scalar, it stays text.
#include <sstream>
#include <string>
#include <vector>

#include "support/fusion_case.hpp"

namespace sinter::test::names {

using Names = std::vector<std::string>;

// `hostile` marks text that must never become code.
const Names awkward = {"a\"; hostile(); \"",
                       "b'\n#error hostile\n",
                       "c\r#error hostile\r",
                       "*/ hostile(); /*",
                       "// d\\",
                       "e?\?/",
                       ")\" hostile(); R\"(",
                       std::string("f\0hostile()", 11),
                       "\"]; hostile -> hostile; x [label=\"",
                       "<b>&amp;\\N\\l{|}",
                       "%s%n$0${x}",
                       "../../g",
                       "größe 张量 😀\u2028",
                       "\xff\xc3",
                       "9",
                       " ",
                       std::string(20000, 'h'),
                       std::string(20000, 'h') + "i"};

const Names taken = {"int",     "and",        "new",      "threadIdx", "warpSize", "__shared__",
                     "NULL",    "size_t",     "dim3",     "float4",    "linux",    "unix",
                     "typeof",  "requires",   "expf",     "max",       "BFloat16", "fastDiv",
                     "shared",  "tx",         "i0",       "t0",        "work",     "base0",
                     "x",       "x",          "x_2",      "x 2",       "assert",   "CUDARTAPI",
                     "_Pragma", "__CUDACC__", "offsetof", "va_list",   "asm",      "bool"};

/// Every name is given to an input, a scalar and an intermediate of one normalization.
void define(FusionCase& test, const Names& names) {
  TensorView total = test.random("first", {3, 10}, bf16);
  for (const std::string& name : names) {
    const TensorView input = test.random(name, {3, 10});
    const Scalar scale = test.fusion.scalarInput(name, f32);
    test.arguments.emplace_back(0.5);
    test.specs.emplace_back(0.5);
    total = (total * (scale * scale) + input).setName(name);
  }
  test.fusion.output(softmax(total, -1).setName(names.front()));
}

/// Printable ASCII, in which no comment swallows the next line and nothing hostile is code.
void checkSource(const std::string& source) {
  CHECK(std::ranges::all_of(source, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  CHECK_THAT(source, !has("\\\n") && !has("?\?/"));
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);) {
    CHECK_THAT(line.substr(0, line.find("//")), !has("hostile(") && !has("error hostile"));
  }
}

/// Outside its strings, a drawing holds only Graphviz's own words. Inside, each escape is one that
/// shows a character, and the text is UTF-8 and short enough for Graphviz to read.
void checkDrawing(const std::string& drawing) {
  std::string outside, inside;
  bool quoted = false;
  for (std::size_t place = 0; place < drawing.size(); ++place) {
    const char letter = drawing[place];
    if (letter == '"') {
      quoted = !quoted;
      CHECK(inside.size() < 16000);
      inside.clear();
    } else if (quoted && letter == '\\') {
      CHECK_THAT("\"\\n", has(drawing.substr(++place, 1)));
    } else {
      (quoted ? inside : outside) += letter;
    }
  }
  CHECK_FALSE(quoted);
  CHECK(outside.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789 \n{}[]=,;->") ==
        std::string::npos);
  CHECK_THAT(outside, !has("hostile"));
  CHECK_THAT(drawing, !has("\xff") && !has(std::string(1, '\0')));
}

TEST_CASE("names stay text in the CUDA source") {
  const Names names = GENERATE(awkward, taken);
  FusionCase test;
  define(test, names);
  for (const KernelPlan& kernel : test.plan().kernels) checkSource(kernel.source);
  CHECK_THAT(test.fusion, test.matchesReference());
  CHECK_THAT(test.fusion, harness::CompilesWithNvrtc(test.specs));
}

TEST_CASE("names stay text in a hand schedule's kernel and shared memory") {
  FusionCase test;
  TensorView value = test.random("x", {40});
  for (const Names& names : {awkward, taken}) {
    for (const std::string& name : names) {
      value = (value + 1).setName(name);
      value.setMemoryType(name.size() % 2 == 0 ? MemoryType::Shared : MemoryType::Local);
    }
  }
  const TensorView out = (value * 2).setName(awkward[3]);
  test.fusion.output(out);
  out.split(0, 16).parallelize(1, ParallelType::TIDx);
  propagateTransforms(out);
  parallelizeAllLike(out);
  inlineMost(test.fusion);
  checkSource(test.plan().kernels.at(0).source);
  CHECK_THAT(test.fusion, test.matchesReference());
  CHECK_THAT(test.fusion, harness::CompilesWithNvrtc(test.specs));
}

TEST_CASE("names stay text in Graphviz drawings") {
  FusionCase test;
  define(test, awkward);
  checkDrawing(toGraphviz(test.fusion));
  checkDrawing(transformsToGraphviz(test.fusion));
  checkDrawing(toGraphviz(MaxRootDomainInfoSpanningTree(test.fusion.outputs().at(0))));
  CHECK_THAT(toGraphviz(test.fusion), has("größe 张量 😀"));
}

}  // namespace sinter::test::names
