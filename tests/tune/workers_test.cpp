#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <thread>

#include "scripted.hpp"
#include "support/streams.hpp"

namespace sinter::test::workers {

using detail::concat;
using enum CandidateReport::Fate;
using Fates = std::vector<Fate>;
namespace fs = std::filesystem;

const Script plain = {"plain", ""};
const Script wrong = {"wrong", "y[20] += 1;"};

std::string ownPath() { return fs::read_symlink("/proc/self/exe"); }

template <class Condition>
bool eventually(Condition condition) {
  for (int tries = 0; tries < 6000 && !condition(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return condition();
}

/// Tunes under a short time limit, which `late` of the scripts never meet. Where a busy machine
/// makes the others miss it too, it starts again with a longer one. Returns the limit in seconds.
template <class ScriptsFor>
int tuneUnderLimit(ScriptsFor scriptsFor, int late, Tuned& tuned, Device device) {
  constexpr int longest = 36;
  tuned.options.tuningOptions.file = "";
  // On a shared GPU, each launch and each wait of a measurement stands in line for its turn.
  for (int seconds = device.isEmulator() ? 1 : 4;; seconds = std::min(3 * seconds, longest)) {
    tuned.options.tuningOptions.candidateSeconds = seconds;
    tuneScripts(scriptsFor(seconds), tuned, device);
    const Fates fates = tuned.fates();
    const bool disturbed = fates.at(0) == TimedOut || std::ranges::count(fates, TimedOut) > late;
    if (!disturbed || seconds == longest) return seconds;
  }
}

TEST_CASE("the search survives each way of failing, and finds the fastest right candidate") {
  Tuned tuned;
  tuneScripts({plain, wrong}, Tuned(), Device::emulator());  // Makes the folder of its cache.
  const TemporaryFolder temporary;
  const ScopedVariable folder("TMPDIR", temporary.file("").c_str());
  const Script heuristic = {"heuristic", "usleep(40000);"};

  SECTION("faults") {
    tuneScripts({heuristic,
                 {"crash", "abort();"},
                 {"overrun", "y[2 * n] = 0;"},
                 {"typo", "noSuchName;"},
                 wrong,
                 {"slower", "usleep(80000);"},
                 plain},
                tuned, Device::emulator());
    INFO(tuned.last());
    REQUIRE(tuned.fates() ==
            Fates{Measured, Crashed, Crashed, CompileFailed, Differs, Measured, Measured});
    CHECK_THAT(tuned.detail(1), has("died of signal 6"));
    CHECK_THAT(tuned.detail(3), has("noSuchName"));
    CHECK_THAT(tuned.detail(4), has("1 of the 599 elements") && has("the one at 20"));
    CHECK_THAT(toString(tuned.last()), has("DIFFERS  wrong"));
  }
  SECTION("hangs") {
    tuned.options.tuningOptions.stopSeconds = 1;
    const auto scripts = [&](int) -> std::vector<Script> {
      return {heuristic,
              {"endless", "for (;;) usleep(1000);"},
              {"deaf", "signal(15, (void*)1); for (;;) usleep(1000);"},
              plain};
    };
    const int limit = tuneUnderLimit(scripts, 2, tuned, Device::emulator());
    INFO(tuned.last());
    REQUIRE(tuned.fates() == Fates{Measured, TimedOut, TimedOut, Measured});
    CHECK_THAT(tuned.detail(1),
               has(concat("took over ", limit, " s, and its worker was terminated")));
    CHECK_THAT(tuned.detail(2), has("ignored SIGTERM, and was killed"));
    CHECK_THAT(toString(tuned.last()), has("timed out  endless"));
  }
  INFO(tuned.last());
  CHECK(tuned.chosen() == "plain");
  CHECK(tuned.last().workers == 3);
  CHECK_FALSE(tuned.last().inProcess);
  CHECK(childless());
  CHECK(fs::is_empty(temporary.file("")));
}

TEST_CASE("of several candidates that beat the heuristic, the fastest wins") {
  Tuned tuned;
  tuneScripts({{"heuristic", "usleep(60000);"},
               {"a", "usleep(40000);"},
               plain,
               {"b", "usleep(30000);"},
               {"c", "usleep(20000);"}},
              tuned, Device::emulator());
  INFO(tuned.last());
  CHECK(tuned.fates() == Fates(5, Measured));
  CHECK(tuned.chosen() == "plain");
}

TEST_CASE("a worker that is only late stops when it is asked") {
  Tuned tuned;
  tuned.options.tuningOptions.stopSeconds = 60;
  // A measurement makes six calls.
  const auto scripts = [](int limit) -> std::vector<Script> {
    return {plain, {"late", concat("usleep(", limit * 250000, ");")}};
  };
  tuneUnderLimit(scripts, 1, tuned, Device::emulator());
  REQUIRE(tuned.fates() == Fates{Measured, TimedOut});
  CHECK_THAT(tuned.detail(1), has("stopped when asked"));
  CHECK(tuned.chosen() == "plain");
}

TEST_CASE("if the heuristic's kernel fails, nothing is tuned or stored") {
  Tuned tuned;
  tuneScripts({{"crash", "abort();"}, plain}, tuned, Device::emulator());
  CHECK(tuned.fates() == Fates{Crashed, Skipped});
  CHECK(tuned.chosen() == "crash");
  CHECK_THAT(tuned.last().notes.at(0), has("nothing is tuned"));
  CHECK_FALSE(fs::exists(tuned.file()));
}

TEST_CASE("a candidate may round differently, and nothing more") {
  Tuned tuned;
  tuned.options.tuningOptions.inProcess = true;
  const Device device = Device::preferred();
  tuneScripts({plain,
               {"rounds", "for (int i = 0; i < n; ++i) y[2 * i] *= 1.00001f;"},
               {"drifts", "for (int i = 0; i < n; ++i) y[2 * i] *= 1.01f;"},
               {"omits", "instead: for (int i = 1; i < n; ++i) y[2 * i] = x[i] * 2;"},
               {"strays into a gap", "y[1] = 0;"},
               {"spoils its input", "x[0] *= 1.00001f;"},
               {"leaves its counter", "y[0] += (*counter)++;"},
               {"needs the counter", "y[0] += *counter;"}},
              tuned, device);
  INFO(tuned.last());
  const Fate leftCounter =
      device.isEmulator() ? Crashed : Differs;  // The emulator checks counters.
  CHECK(tuned.fates() ==
        Fates{Measured, Measured, Differs, Differs, Differs, Differs, leftCounter, Measured});
  CHECK(tuned.last().inProcess);
  CHECK(tuned.last().workers == 0);

  tuneScripts({plain, {"off by one", "y[8] += 1;"}}, tuned, device, DataType::Int64);
  CHECK(tuned.fates() == Fates{Measured, Differs});
}

TEST_CASE("where signed values give only NaNs, candidates are compared on positive ones") {
  Tuned tuned;
  tuned.options.tuningOptions.inProcess = true;
  const auto sumOfRoots = [](const char* factor) {
    return concat("instead: float s = 0; for (int i = 0; i < n; ++i) s += sqrtf(x[i]);",
                  "for (int i = 0; i < n; ++i) y[2 * i] = s * ", factor, ";");
  };
  tuneScripts({{"right", sumOfRoots("1")}, {"twice", sumOfRoots("2")}}, tuned, Device::preferred());
  CHECK(tuned.fates() == Fates{Measured, Differs});
}

/// What `work` writes to standard error, while that is a terminal.
template <class Work>
std::string onTerminal(Work work) {
  const detail::OpenFile screen(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK));
  REQUIRE((screen && ::grantpt(screen.descriptor()) == 0 && ::unlockpt(screen.descriptor()) == 0));
  const detail::OpenFile terminal(::open(::ptsname(screen.descriptor()), O_WRONLY | O_NOCTTY));
  const detail::OpenFile saved(::dup(STDERR_FILENO));
  ::dup2(terminal.descriptor(), STDERR_FILENO);
  work();
  std::cerr << '$';
  ::dup2(saved.descriptor(), STDERR_FILENO);
  std::string text;
  eventually([&] {
    for (char c = 0; ::read(screen.descriptor(), &c, 1) == 1;) text += c;
    return text.ends_with('$');
  });
  return text;
}

TEST_CASE("a terminal shows the progress, and a fault that no callback takes") {
  const auto shown = [](bool quiet) {
    Tuned tuned;
    tuned.options.tuningOptions.progress = !quiet;
    if (!quiet) tuned.options.tuningOptions.onReport = nullptr;
    return onTerminal([&] { tuneScripts({plain, wrong}, tuned, Device::emulator()); });
  };
  CHECK_THAT(shown(false), has("\rsinter: 2 of 2: tuning scripted") &&
                               has("\r\033[Ksinter: tuning: scripted is faulty with wrong"));
  CHECK(shown(true) == "$");
}

TEST_CASE("when the budget runs out, nothing more is measured") {
  Tuned tuned;
  tuned.options.tuningOptions.budgetSeconds = 1e-9;
  tuneScripts({plain, wrong}, tuned, Device::emulator());
  CHECK(tuned.fates() == Fates{Skipped, Skipped});
  CHECK(tuned.chosen() == "plain");
  CHECK_THAT(tuned.last().notes.at(0), has("budget"));
  CHECK_FALSE(fs::exists(tuned.file()));
}

TEST_CASE("serves as a worker", "[.]") { std::_Exit(runTuningWorker()); }

TEST_CASE("SINTER_WORKER names the worker, which is told its device") {
  Tuned tuned;
  const std::string script = tuned.folder.file("my worker");
  rewrite(script,
          "#!/bin/sh\necho \"$SINTER_DEVICE,$CUDA_VISIBLE_DEVICES\" >> \"$0.log\"\n"
          "exec \"$TEST_PROGRAM\" 'serves as a worker'\n");
  REQUIRE(::chmod(script.c_str(), 0700) == 0);
  const ScopedVariable program("TEST_PROGRAM", ownPath().c_str());
  const ScopedVariable worker("SINTER_WORKER", script.c_str());
  const Device device = Device::preferred();
  const std::string visible = detail::host::variable("CUDA_VISIBLE_DEVICES");
  const std::string setting =
      device.isEmulator()
          ? "emulator,\n"
          : concat("cuda:0,", visible.empty() ? "0" : visible.substr(0, visible.find(',')), "\n");
  tuneScripts({plain, wrong, {"other", ""}}, tuned, device);
  CHECK(tuned.fates() == Fates{Measured, Differs, Measured});
  CHECK(contentsOf(script + ".log") == setting + setting);
}

TEST_CASE("a worker sees only the GPU that is tuned, of those that its parent sees") {
  using detail::tuning::visibleDevice;
  CHECK(visibleDevice(std::nullopt, 0) == "0");
  CHECK(visibleDevice(std::nullopt, 3) == "3");
  CHECK(visibleDevice("5,2,7", 1) == "2");
  CHECK(visibleDevice("GPU-1f2e,MIG-9a8b", 1) == "MIG-9a8b");
  CHECK(visibleDevice("5", 1).empty());
}

TEST_CASE("without a worker it measures in process, and says why") {
  for (const auto& [program, why] : {std::pair("/no/such/worker", "which is no program"),
                                     std::pair("false", "exited with status 1")}) {
    Tuned tuned;
    const ScopedVariable worker("SINTER_WORKER", program);
    tuneScripts({plain, wrong}, tuned, Device::emulator());
    CHECK(tuned.fates() == Fates{Measured, Differs});
    CHECK(tuned.last().inProcess);
    CHECK_THAT(tuned.last().notes.at(0), has("measuring in process") && has(why));
    CHECK(childless());
  }
}

TEST_CASE("looks for a compiler", "[.]") {
  const auto command = [] {
    return detail::tuning::workerCommand(Device::emulator(), runTuningWorker);
  };
  CHECK_THAT(messageOf<DeviceError>(command), has("no host compiler"));
}

TEST_CASE("the worker needs a host compiler") {
  const ScopedVariable compiler("SINTER_HOST_CXX", "/no/such/compiler");
  CHECK(waitFor(startTest("looks for a compiler")) == 0);
}

TEST_CASE("tunes a kernel that hangs", "[.]") {
  Tuned tuned;
  tuned.options.tuningOptions.candidateSeconds = 600;
  const std::string hang =
      concat("signal(15, (void*)1); dprintf(creat(\"", detail::host::variable("TMPDIR"),
             "worker\", 0600), \"%d\\n\", getpid()); usleep(120000000);");
  tuneScripts({plain, {"hangs", hang}}, tuned, Device::emulator());
}

TEST_CASE("a worker does not outlive its parent") {
  const TemporaryFolder temporary;
  const ScopedVariable folder("TMPDIR", temporary.file("").c_str());
  const pid_t parent = startTest("tunes a kernel that hangs");
  std::string worker;
  const bool hangs = eventually([&] {
    return !detail::readFile(temporary.file("worker"), worker, 100) && worker.ends_with('\n');
  });
  ::kill(parent, SIGKILL);
  CHECK(waitFor(parent) == -SIGKILL);
  REQUIRE(hangs);
  // A process that has ended has no program, even if nobody has reaped it.
  const std::string program = concat("/proc/", std::stoi(worker), "/exe");
  CHECK(eventually([&] { return ::access(program.c_str(), F_OK) != 0; }));
}

TEST_CASE("a shared library that holds sinter has workers too") {
  const std::string path = fs::path(ownPath()).replace_filename("libtuning_plugin.so");
  void* const plugin = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(plugin != nullptr);
  const auto tuneInPlugin = reinterpret_cast<const char* (*)()>(::dlsym(plugin, "tuneInPlugin"));
  CHECK_THAT(tuneInPlugin(), has("2 measured by 1 worker") && !has("note"));
}

TEST_CASE("on a GPU, the search survives a kernel that traps or overruns its time", "[traps]") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  // It watches the clock, so neither other programs nor a sanitizer change how long it takes.
  const auto spin = [](int milliseconds) {
    return concat("unsigned long long start, now; asm volatile(\"mov.u64 %0, %%globaltimer;\" : ",
                  "\"=l\"(start)); do asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(now));",
                  " while (now - start < ", milliseconds, "000000ULL);");
  };
  // It loses by more than the noise even where other programs take turns on the GPU.
  const Script heuristic = {"heuristic", spin(200)};
  Tuned tuned;
  SECTION("it traps") {
    tuneScripts({heuristic, {"traps", "__trap();"}, plain}, tuned, device);
    INFO(tuned.last());
    CHECK(tuned.fates() == Fates{Measured, Crashed, Measured});
  }
  SECTION("it overruns") {
    tuned.options.tuningOptions.stopSeconds = 0.2;
    // A measurement makes six calls, which take at least half as long again as the limit. Each
    // ends by itself, after 5 to 9 s.
    const auto scripts = [&](int limit) -> std::vector<Script> {
      return {heuristic, {"overruns", spin(std::max(5000, limit * 250))}, plain};
    };
    const int limit = tuneUnderLimit(scripts, 1, tuned, device);
    INFO(tuned.last());
    CHECK(tuned.fates() == Fates{Measured, TimedOut, Measured});
    CHECK_THAT(tuned.detail(1), has(concat("took over ", limit, " s")));
  }
  INFO(tuned.last());
  CHECK(tuned.chosen() == "plain");
  CHECK(tuned.last().workers == 2);
  CHECK(childless());
  CHECK_NOTHROW(device.synchronize());
}

}  // namespace sinter::test::workers
