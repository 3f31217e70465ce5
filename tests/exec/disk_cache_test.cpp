#include "sinter/runtime/disk_cache.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <functional>

#include "exec/files.hpp"
#include "exec/fixtures.hpp"
#include "sinter/runtime/kernel_builder.hpp"
#include "support/processes.hpp"

using namespace sinter;
using namespace sinter::test;
using detail::DiskCache;
namespace fs = std::filesystem;

namespace {

constexpr std::int64_t plenty = 1 << 20;

/// Compiles y = x * factor through the cache in `folder`, and checks a result.
Statistics scale(double factor, const std::string& folder) {
  Fusion fusion;
  fusion.output(fusion.input("x", f32, {3}) * factor);
  const Executable run = compiled(fusion, {.cacheDirectory = folder});
  CHECK(valuesOf(run({tensorOf({3}, {1, 2, 3})})[0]) == Values{factor, 2 * factor, 3 * factor});
  return run.statistics();
}

int factorCount() { return Device::preferred().isEmulator() ? 4 : 8; }

std::vector<std::string> entriesIn(const std::string& folder) {
  std::vector<std::string> paths;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    if (file.path().extension() == ".kernel") paths.push_back(file.path());
  }
  return paths;
}

bool holdsPartialFile(const std::string& folder) {
  return std::any_of(fs::directory_iterator(folder), {}, [](const fs::directory_entry& file) {
    return detail::isPartialFile(file.path().filename().string());
  });
}

void limitFileSizes(rlim_t bytes, void (*onExcess)(int)) {
  const rlimit limit = {bytes, bytes};
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &limit) == 0);
  std::signal(SIGXFSZ, onExcess);
}

}  // namespace

TEST_CASE("a second executable reads what the first compiled, and only that") {
  const TemporaryFolder root;
  const std::string folder = root.file("made/with \"quotes\"\n");
  const Statistics first = scale(2, folder);
  CHECK((first.compilations == 1 && first.diskCacheHits == 0));
  const Statistics second = scale(2, folder);
  CHECK((second.compilations == 0 && second.diskCacheHits == 1));
  CHECK(scale(0.25, folder).compilations == 1);
  CHECK(scale(2, "").compilations == 1);

  CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
  REQUIRE(entriesIn(folder).size() == 2);
  CHECK(fs::status(entriesIn(folder)[0]).permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("the key holds the architecture, the kind of device and line information") {
  const TemporaryFolder root;
  const std::string source = "extern \"C\" __global__ void k(int* p) { *p = 1; }";
  const DiskCache cache(root.file("cache"), plenty);
  const auto hits = [&](detail::KernelBuilder&& builder) {
    const auto held = builder.build(source, "k");
    CHECK(builder.build(source, "k") == held);
    CHECK(builder.compilations() + builder.diskCacheHits() == 1);
    return builder.diskCacheHits();
  };
  for (const int expected : {0, 1}) {
    CHECK(hits({80, cache}) == expected);
    CHECK(hits({90, cache}) == expected);
    CHECK(hits({Device::emulator(), cache}) == expected);
  }
  const ScopedVariable lines("SINTER_LINE_INFO", root.file("").c_str());
  detail::KernelBuilder builder(90, cache);
  const std::string cubin = builder.build(source, "k")->code;
  CHECK(builder.compilations() == 1);
  const auto kept = std::find_if(fs::directory_iterator(root.file("")), {},
                                 [](const auto& file) { return file.path().extension() == ".cu"; });
  REQUIRE(kept != fs::directory_iterator());
  CHECK(contentsOf(kept->path()) == source);
  CHECK(cubin.find(kept->path().filename()) != std::string::npos);
}

TEST_CASE("a damaged, truncated or foreign entry is rebuilt") {
  const TemporaryFolder root;
  const std::string folder = root.file("cache");
  scale(3, root.file("other"));
  scale(2, folder);
  const std::string entry = entriesIn(folder).at(0);
  const std::string good = contentsOf(entry);
  std::string flipped = good;
  flipped[good.size() - 100] ^= 1;
  std::string newer = good;
  newer.replace(newer.find(" 1 "), 3, " 2 ");
  const std::vector<std::function<void()>> harms = {
      [&] { rewrite(entry, good.substr(0, good.size() / 2)); },
      [&] { rewrite(entry, ""); },
      [&] { rewrite(entry, flipped); },
      [&] { rewrite(entry, newer); },
      [&] { rewrite(entry, good + "\n"); },
      [&] { rewrite(entry, contentsOf(entriesIn(root.file("other")).at(0))); },
      [&] { fs::remove(entry); },
      [&] { fs::permissions(entry, fs::perms::all); },
      [&] { REQUIRE((fs::remove(entry) && ::mkfifo(entry.c_str(), 0600) == 0)); },
      [&] {
        fs::rename(entry, root.file("elsewhere"));
        fs::create_symlink(root.file("elsewhere"), entry);
      }};
  for (std::size_t harm = 0; harm < harms.size(); ++harm) {
    CAPTURE(harm);
    harms[harm]();
    CHECK(scale(2, folder).compilations == 1);
    CHECK(scale(2, folder).diskCacheHits == 1);
  }
}

TEST_CASE("a folder that others can write to is neither read nor written") {
  const TemporaryFolder root;
  const std::string folder = root.file("cache");
  const DiskCache cache(folder, plenty);
  cache.store("key", {"code", "k"});
  for (const fs::perms wider : {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(folder, fs::perms::owner_all | wider);
    CHECK_FALSE(cache.find("key"));
    CHECK(scale(2, folder).compilations == 1);
    CHECK(entriesIn(folder).size() == 1);
  }
  fs::permissions(folder, fs::perms::owner_all);
  CHECK(cache.find("key"));
  if (::geteuid() == 0 && ::chown(folder.c_str(), 1, 1) == 0) CHECK_FALSE(cache.find("key"));
}

TEST_CASE("a folder that cannot be written costs only speed") {
  const TemporaryFolder root;
  rewrite(root.file("file"), "");
  CHECK(scale(2, root.file("file/cache")).compilations == 1);
  const std::string folder = root.file("cache");
  scale(2, folder);
  fs::permissions(folder, fs::perms::owner_read | fs::perms::owner_exec);
  CHECK(scale(2, folder).diskCacheHits == 1);
  CHECK(scale(3, folder).compilations == 1);
  fs::permissions(folder, fs::perms::owner_all);
  CHECK(waitFor(startTest("child: the disk fills")) == 0);
}

TEST_CASE("child: the disk fills", "[.]") {
  const TemporaryFolder root;
  const DiskCache cache(root.file("cache"), 8 * plenty);
  rewrite(root.file("saved"), "old");
  limitFileSizes(plenty, SIG_IGN);
  cache.store("key", {std::string(2 * plenty, 'x'), "k"});
  CHECK_FALSE(cache.find("key"));
  CHECK(detail::writeAtomically(root.file("saved"), std::string(2 * plenty, 'x')));
  CHECK(contentsOf(root.file("saved")) == "old");
  CHECK_FALSE((holdsPartialFile(root.file("cache")) || holdsPartialFile(root.file(""))));
}

TEST_CASE("the cache keeps to its bound, and drops only its own entries unused for longest") {
  const TemporaryFolder root;
  const std::string folder = root.file("");
  rewrite(root.file("notes.kernel"), "the user's");
  constexpr std::int64_t bound = 20'000;
  const DiskCache cache(folder, bound);
  const std::string code(1000, 'x');
  cache.store("often", {code, "k"});
  for (int key = 0; key < 60; ++key) {
    // File times are coarse, so age them by hand.
    for (const std::string& entry : entriesIn(folder)) {
      fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::seconds(10));
    }
    REQUIRE(cache.find("often"));
    if (key == 30) rewrite(root.file("kernels.bytes"), "damaged");
    cache.store(std::to_string(key), {code, "k"});
    std::uintmax_t bytes = 0;
    for (const std::string& entry : entriesIn(folder)) bytes += fs::file_size(entry);
    REQUIRE(bytes <= bound + 10);
  }
  CHECK((cache.find("59") && cache.find("50")));
  CHECK_FALSE(cache.find("0"));
  cache.store("huge", {std::string(bound, 'x'), "k"});
  CHECK((cache.find("59") && !cache.find("huge")));
  CHECK(contentsOf(root.file("notes.kernel")) == "the user's");
}

TEST_CASE("the option, then the environment, names the folder") {
  const ScopedVariable home("HOME", "/home/user");
  const ScopedVariable noXdg("XDG_CACHE_HOME", nullptr);
  CHECK(detail::cacheFolder({}).empty());
  const ScopedVariable unset("SINTER_CACHE_DIR", nullptr);
  CHECK(detail::cacheFolder({}) == "/home/user/.cache/sinter");
  const ScopedVariable xdg("XDG_CACHE_HOME", "/xdg");
  CHECK(detail::cacheFolder({}) == "/xdg/sinter");
  const ScopedVariable named("SINTER_CACHE_DIR", "/named");
  CHECK(detail::cacheFolder({}) == "/named");
  CHECK(detail::cacheFolder("given") == fs::current_path() / "given");
  CHECK(detail::cacheFolder("").empty());
  const ScopedVariable size("SINTER_CACHE_MIB", "1GB");
  CHECK_THAT(messageOf<ArgumentError>([] { compiled(affine({1})); }), has("SINTER_CACHE_MIB"));
}

TEST_CASE("eight processes share one cold cache, and some are killed while they write") {
  const TemporaryFolder root;
  const std::string folder = root.file("cache");
  const ScopedVariable shared("SINTER_TEST_FOLDER", folder.c_str());
  const ScopedVariable temporary("TMPDIR", root.file("").c_str());
  const auto dies = [](int process) { return process % 3 == 0; };
  std::array<pid_t, 8> children{};
  for (int process = 0; process < 8; ++process) {
    children[process] =
        startTest(dies(process) ? "child: dies in a write" : "child: shares a cache");
  }
  for (int process = 0; process < 8; ++process) {
    CHECK(waitFor(children[process]) == (dies(process) ? -SIGKILL : 0));
  }
  CHECK(scale(2, folder).diskCacheHits == 1);
  CHECK(scale(3, folder).diskCacheHits == 1);
  CHECK(scale(4, folder).compilations == 1);
  CHECK(scale(4, folder).diskCacheHits == 1);
  // The next trim clears up after the dead.
  CHECK(holdsPartialFile(folder));
  DiskCache(folder, 1000).store("key", {"code", "k"});
  CHECK_FALSE(holdsPartialFile(folder));
}

TEST_CASE("many processes share a cache that is cold, then damaged, then read-only") {
  const TemporaryFolder root;
  const std::string folder = root.file("cache");
  const ScopedVariable shared("SINTER_TEST_FOLDER", folder.c_str());
  const auto runTogether = [] {
    std::vector<pid_t> children(Device::preferred().isEmulator() ? 2 : 16);
    for (pid_t& child : children) child = startTest("child: scales by each factor");
    for (const pid_t child : children) CHECK(waitFor(child) == 0);
  };
  runTogether();

  const std::vector<std::string> entries = entriesIn(folder);
  REQUIRE(std::ssize(entries) == factorCount());
  fs::resize_file(entries[0], fs::file_size(entries[0]) / 2);
  fs::resize_file(entries[1], 0);
  std::string changed = contentsOf(entries[2]);
  changed[changed.size() / 2] ^= 1;
  rewrite(entries[2], changed);
  fs::remove(entries[3]);
  runTogether();
  for (int factor = 1; factor <= factorCount(); ++factor) {
    CHECK(scale(factor, folder).diskCacheHits == 1);
  }

  fs::remove(entries[0]);
  fs::permissions(folder, fs::perms::owner_read | fs::perms::owner_exec);
  runTogether();
  fs::permissions(folder, fs::perms::owner_all);
}

TEST_CASE("child: scales by each factor", "[.]") {
  const char* const folder = std::getenv("SINTER_TEST_FOLDER");
  REQUIRE(folder != nullptr);
  for (int factor = 1; factor <= factorCount(); ++factor) scale(factor, folder);
}

TEST_CASE("child: shares a cache", "[.]") {
  const char* const folder = std::getenv("SINTER_TEST_FOLDER");
  REQUIRE(folder != nullptr);
  for (const double factor : {2, 3, 2}) scale(factor, folder);
}

TEST_CASE("child: dies in a write", "[.]") {
  const char* const folder = std::getenv("SINTER_TEST_FOLDER");
  REQUIRE(folder != nullptr);
  scale(4, "");  // The emulator then has the object, and writes nothing before the entry.
  limitFileSizes(2000, [](int) { std::raise(SIGKILL); });
  scale(4, folder);
}

TEST_CASE("the committed entry of format 1 opens") {
  const TemporaryFolder root;
  for (const std::string& entry : entriesIn("tests/exec/samples")) {
    const std::string copy = root.file(fs::path(entry).filename().string());
    rewrite(copy, contentsOf(entry));
    fs::permissions(copy, fs::perms::owner_read);
  }
  const auto found = DiskCache(root.file(""), plenty).find("a key\nof two lines");
  REQUIRE(found);
  CHECK(found->symbol == "kernel");
  CHECK(found->code == std::string("\177ELF\0\n\377", 7));
}

TEST_CASE("without a host compiler the emulator says so, and works once there is one") {
  const Executable run = compile(affine({2}), Device::emulator());
  const Tensor x = Tensor::fromHost(Device::emulator(), f32, {2}, {1, 2});
  {
    const ScopedVariable unnamed("SINTER_HOST_CXX", nullptr);
    const ScopedVariable path("PATH", "");
    CHECK_THAT(messageOf<CompileError>([&] { run({x}); }), has("needs a C++ compiler"));
  }
  CHECK(valuesOf(run({x})[0]) == Values{3, 5});
}
