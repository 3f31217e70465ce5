#include <string>
#include <vector>

#include "sinter/dsl/kernel_template.hpp"
#include "sinter/support/error.hpp"
#include "support/test.hpp"

namespace sinter::test::template_text {

const char* const nested =
    "@signature { at0 = @load(x, i); @store<2, 0>(y, f(@load(x, j), 1), i); }";

TEST_CASE("a template lists each use of a hook") {
  const KernelTemplate pattern("k", nested);
  std::vector<std::string> ids;
  for (const Hook& hook : pattern.hooks()) ids.push_back(hook.id);
  CHECK(ids == std::vector<std::string>{"signature", "load(x)", "store(y)", "load(x)#2"});
  const Hook& store = pattern.hooks()[2];
  CHECK(store.lanes == 2);
  CHECK(store.axis == 0);
  CHECK(store.argumentCount == 2);
}

TEST_CASE("hooks are filled and finalized in any order, each in a body of its own") {
  const KernelTemplate pattern("k", nested);
  std::vector<std::string> order = {"load(x)", "load(x)#2", "signature", "store(y)"};
  do {
    TemplateText text(pattern);
    for (const std::string& id : order) text.select(id).append("<");
    for (const std::string& id : order) {
      HookBody& body = text.select(id);
      const std::string first = body.temporary("at");
      body.append(id + " " + first + " " + body.temporary("at") + ">");
      text.finalize(id);
    }
    CHECK(text.text() ==
          "<signature at1 at2> { at0 = (<load(x) at1 at2>)(i); "
          "(<store(y) at1 at2>)(f((<load(x)#2 at1 at2>)(j), 1), i); }");
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST_CASE("an unknown, unfinalized or twice finalized hook is an error that names it") {
  TemplateText text(KernelTemplate("k", "@signature { @store(y, 1); }"));
  CHECK_THAT(messageOf<DefinitionError>([&] { text.select("load(y)"); }),
             has("has no hook load(y)") && has("signature, store(y)"));
  HookBody& signature = text.select("signature");
  text.finalize("signature");
  CHECK_THAT(messageOf<DefinitionError>([&] { text.text(); }), has("store(y)") && has("not final"));
  CHECK_THAT(messageOf<DefinitionError>([&] { text.finalize("signature"); }), has("already final"));
  CHECK_THAT(messageOf<DefinitionError>([&] { signature.append("x"); }), has("already final"));
}

TEST_CASE("comments and quotations hold no markers") {
  const KernelTemplate pattern("k",
                               "// @load(\n/* @x */ @signature { asm(\"@p bra \\\"@\"); f('@', "
                               "1'000); @load(x, ')', g(1, 2)); }");
  REQUIRE(pattern.hooks().size() == 2);
  CHECK(pattern.hooks()[1].argumentCount == 2);
  CHECK(pattern.hooks()[1].line == 2);
}

TEST_CASE("a malformed template is refused with its line") {
  const std::pair<const char*, const char*> cases[] = {
      {"@signature\n@fetch(x)", "line 2: there is no hook @fetch"},
      {"@signature\n\n@load(x, i", "line 3: a marker is not closed"},
      {"@signature @load(x + 1, i)", "must be a name"},
      {"@signature @load<3>(x, to, i)", "not 3"},
      {"@signature @load<n>(x, to, i)", "literal numbers"},
      {"@signature @modify<2>(m, v)", "malformed"},
      {"@signature @store", "needs arguments"},
      {"@load(x)", "exactly one @signature"},
      {"@signature @signature", "exactly one @signature"},
      {"#define AT(i) \\\n @load(x, i)\n@signature", "line 2: a hook's code has several lines"},
      {"@signature @", "there is no hook"},
  };
  for (const auto& one : cases) {
    CHECK_THAT(messageOf<DefinitionError>([&] { KernelTemplate("k", one.first); }),
               has(one.second));
  }
  CHECK_THAT(messageOf<DefinitionError>([] { KernelTemplate("k();", "@signature"); }),
             has("not an identifier"));
}

}  // namespace sinter::test::template_text
