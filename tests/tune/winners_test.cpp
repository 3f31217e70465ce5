#include "sinter/tune/winners.hpp"

#include <filesystem>

#include "fixtures.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tune/timing.hpp"

namespace sinter::test::winners {

using namespace detail::tuning;
using detail::concat;

WinnerKey keyFor(const std::string& kernel) {
  return {kernel, "64", "a GPU (sm_80)", "0.1.0", "d"};
}

TEST_CASE("the first format of the tuning file still opens") {
  const WinnerFile file("tests/tune/samples/format_1.txt");
  const WinnerKey key = {"pointwise_add", "1048576", "NVIDIA H100 80GB HBM3 (sm_90, 132 SMs)",
                         "0.1.0", "0123456789abcdef"};
  CHECK(file.find(key) == "threads=256 unroll=2");
  CHECK(file.find({"a | b", "64x1024", "(sm_90, 4 SMs)", "0.1.0", "fedcba9876543210"}) ==
        "100%\nsure");
  for (const auto field : {&WinnerKey::kernel, &WinnerKey::sizeClass, &WinnerKey::gpu,
                           &WinnerKey::release, &WinnerKey::digest}) {
    WinnerKey other = key;
    other.*field += "1";
    CHECK_FALSE(file.find(other));
  }
}

TEST_CASE("any text survives the tuning file") {
  const TemporaryFolder folder;
  const std::string path = folder.file("new/folder/tuning.txt");
  const std::vector<std::string> texts = {"# no comment", " a|b ", "%41", "two\r\nlines", "é%"};
  for (const std::string& text : texts) CHECK_FALSE(WinnerFile(path).add({keyFor(text), text}));
  for (const std::string& text : texts) CHECK(WinnerFile(path).find(keyFor(text)) == text);
}

TEST_CASE("adding a winner replaces its own line, and keeps all that it cannot read") {
  const TemporaryFolder folder;
  const std::string path = folder.file("tuning.txt");
  const std::string kept = "sinter tuning 1\n# mine\n<<<<<<< ours\nk | 64 | other | 9 | d | x\n";
  rewrite(path, kept + "k | 64 | a GPU (sm_80) | 0.1.0 | d | old\r\ncut | sho");
  WinnerFile file(path);
  CHECK(file.find(keyFor("k")) == "old");
  CHECK_FALSE(file.add({keyFor("k"), "new", 1.5, 2}));
  CHECK(contentsOf(path) ==
        kept + "cut | sho\nk | 64 | a GPU (sm_80) | 0.1.0 | d | new | 1.50 | 2.00\n");
}

TEST_CASE("a file that is not this release's to write is refused, and left alone") {
  const TemporaryFolder folder;
  const std::string path = folder.file("tuning.txt");
  WinnerFile early(path);
  for (const auto& [text, why] : {std::pair("my notes\n", "does not start with `sinter tuning 1`"),
                                  std::pair("sinter tuning 2\n", "has format 2")}) {
    rewrite(path, text);
    CHECK_THAT(messageOf<FileError>([&] { return WinnerFile(path); }), has(why));
    CHECK_THAT(early.add({keyFor("k"), "p"}).value_or(""), has(why));
    CHECK(contentsOf(path) == text);
  }
  CHECK_THAT(messageOf<FileError>([&] { return WinnerFile(folder.file(".")); }),
             has("cannot be read"));
  CHECK(WinnerFile(path + "/below").add({keyFor("k"), "p"}).has_value());
}

TEST_CASE("a read-only file is not replaced") {
  const TemporaryFolder folder;
  const std::string path = folder.file("tuning.txt");
  rewrite(path, "sinter tuning 1\n");
  std::filesystem::permissions(path, std::filesystem::perms::owner_read);
  CHECK_THAT(WinnerFile(path).add({keyFor("k"), "p"}).value_or(""), has("is read-only"));
  CHECK(contentsOf(path) == "sinter tuning 1\n");
}

constexpr int additions = 10;

TEST_CASE("adds winners", "[.]") {
  WinnerFile file(detail::host::variable("SINTER_TUNING_FILE"));
  for (int count = 0; count < additions; ++count) {
    CHECK_FALSE(file.add({keyFor(concat(::getpid(), '_', count)), "p"}));
  }
}

TEST_CASE("several processes add to one tuning file") {
  const TemporaryFolder folder;
  const std::string path = folder.file("tuning.txt");
  const ScopedVariable named("SINTER_TUNING_FILE", path.c_str());
  const std::vector<pid_t> children = {startTest("adds winners"), startTest("adds winners"),
                                       startTest("adds winners")};
  for (const pid_t child : children) CHECK(waitFor(child) == 0);
  const WinnerFile file(path);
  for (const pid_t child : children) {
    for (int count = 0; count < additions; ++count)
      CHECK(file.find(keyFor(concat(child, '_', count))));
  }
  CHECK(std::distance(std::filesystem::directory_iterator(folder.file("")), {}) == 1);
}

TEST_CASE("a rival must beat the heuristic by more than the margin and the noise") {
  const std::vector<double> steady = {100, 100.1, 99.9, 100, 100};
  CHECK(beats({98, 98.1, 97.9, 98, 98}, steady, 0.01));
  CHECK(beats({98, 98.1, 97.9, 98, 500}, steady, 0.01));
  CHECK_FALSE(beats({98, 98.1, 97.9, 98, 98}, steady, 0.03));
  CHECK_FALSE(beats({99.5, 99.5, 99.5, 99.5, 99.5}, steady, 0.01));
  CHECK_FALSE(beats({90, 95, 100, 85, 105}, steady, 0.01));
  CHECK_FALSE(beats({95, 95, 95, 95, 95}, {90, 95, 100, 105, 110}, 0.01));
  CHECK_FALSE(beats(steady, steady, 0));
}

}  // namespace sinter::test::winners
