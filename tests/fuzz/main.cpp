// sinter_fuzz: judges a range of random cases, prints their coverage, and shrinks the failures.
#include <poll.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "fuzz/child.hpp"
#include "sinter/harness/random_case.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/support/error.hpp"

namespace {

using namespace sinter;
using fuzz::Child;
using harness::Judgement;
using harness::RandomCase;
using harness::RandomMode;

constexpr const char* usage = R"(usage: sinter_fuzz [option value]...
  --mode M      scheduled (the default), pointwise, reductions, programs, products or attention
  --first N     the first seed (0)
  --count N     how many seeds (100)
  --workers N   how many processes (1)
  --timeout N   seconds after which a case has hung (120)
  --seconds N   after which no further case is begun (no limit)
  --shrink N    how many sorts of failure to shrink and print as tests (3)
  --candidate N take the N-th parameters that each scheduler lists, not its own choice (0)
  --print N     print the case of seed N as a test, and run nothing
SINTER_DEVICE chooses the device. The status is 1 if a case fails.
)";

struct Options {
  RandomMode mode = RandomMode::Scheduled;
  int first = 0, count = 100, workers = 1, timeout = 120, seconds = 0, shrink = 3, print = -1,
      candidate = 0;
  std::time_t start = std::time(nullptr);

  bool isPastTime() const { return seconds > 0 && std::time(nullptr) - start >= seconds; }
};

bool parse(const std::vector<std::string>& words, Options& options) {
  const std::map<std::string, RandomMode> modes = {
      {"scheduled", RandomMode::Scheduled},   {"pointwise", RandomMode::Pointwise},
      {"reductions", RandomMode::Reductions}, {"programs", RandomMode::Programs},
      {"products", RandomMode::Products},     {"attention", RandomMode::Attention}};
  const std::map<std::string, int*> numbers = {
      {"--first", &options.first},     {"--count", &options.count},
      {"--workers", &options.workers}, {"--timeout", &options.timeout},
      {"--seconds", &options.seconds}, {"--shrink", &options.shrink},
      {"--print", &options.print},     {"--candidate", &options.candidate}};
  if (words.size() % 2 != 0) return false;
  for (std::size_t place = 0; place < words.size(); place += 2) {
    const std::string& value = words[place + 1];
    if (words[place] == "--mode" && modes.contains(value)) {
      options.mode = modes.at(value);
      continue;
    }
    if (!numbers.contains(words[place])) return false;
    int& number = *numbers.at(words[place]);
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc() || end != value.data() + value.size() || number < 0) return false;
  }
  return options.workers > 0 && options.count > 0;
}

/// The seeds of each sort of refusal or failure, and how many accepted cases had each feature.
struct Tally {
  int accepted = 0;
  std::map<std::string, std::vector<std::int64_t>> refusals, failures;
  std::map<std::string, int> features;
  std::vector<std::int64_t> crowdedOut;  // found no memory, and are yet to be judged alone

  void fail(std::int64_t seed, const std::string& signature) {
    failures[signature].push_back(seed);
    std::printf("seed %lld failed: %s\n", static_cast<long long>(seed), signature.c_str());
    std::fflush(stdout);
  }

  void add(std::int64_t seed, const std::string& line) {
    const std::string rest = line.substr(1);
    if (line.front() == 'F') return fail(seed, rest);
    if (line.front() == 'M') return crowdedOut.push_back(seed);
    if (line.front() == 'R') return refusals[rest].push_back(seed);
    ++accepted;
    std::istringstream names(rest);
    for (std::string name; std::getline(names, name, '\t');) ++features[name];
  }
};

/// "A" and the features, or "R" or "F" and the signature, or "M" if others may hold the memory.
std::string lineFor(const Options& options, std::int64_t seed, bool isAlone) {
  ::alarm(options.timeout);
  const RandomCase drawn = harness::randomCase(options.mode, seed);
  const Judgement judgement = harness::judge(drawn, Device::preferred());
  if (judgement.kind == Judgement::Kind::Failed) {
    // The driver reserves a kernel's local memory for every thread that the GPU could hold.
    if (!isAlone && judgement.message.find("OUT_OF_MEMORY") != std::string::npos) return "M";
    std::fprintf(stderr, "seed %lld: %.1000s\n", static_cast<long long>(seed),
                 judgement.message.c_str());
    return "F" + judgement.signature;
  }
  if (judgement.kind == Judgement::Kind::Refused) return "R" + judgement.signature;
  std::string line = "A";
  for (const std::string& feature : harness::featuresOf(drawn)) line += feature + '\t';
  return line;
}

/// Takes every `workers`-th seed from `next` on, and answers each with a line.
struct Worker {
  std::int64_t next;
  std::unique_ptr<Child> child = {};

  void start(const Options& options) {
    const std::int64_t end = std::int64_t{options.first} + options.count;
    child.reset();
    if (next >= end || options.isPastTime()) return;
    child = std::make_unique<Child>([&](const Child::Send& send) {
      const Device device = Device::preferred();
      for (std::int64_t seed = next; seed < end && !options.isPastTime(); seed += options.workers) {
        const std::string line = lineFor(options, seed, false);
        send(line);
        // A fault on a GPU spoils its context for the cases that follow.
        if ((line[0] == 'F' || line[0] == 'M') && !device.isEmulator()) return;
      }
    });
  }

  void attend(const Options& options, Tally& tally) {
    const auto take = [&](const std::string& line) {
      tally.add(next, line);
      next += options.workers;
    };
    if (child->receive(take)) return;
    if (const std::string death = child->wait(); !death.empty()) take("F" + death);
    start(options);
  }
};

Tally runAll(const Options& options) {
  std::vector<Worker> workers;
  for (int place = 0; place < std::min(options.workers, options.count); ++place) {
    workers.push_back({std::int64_t{options.first} + place});
    workers.back().start(options);
  }
  Tally tally;
  while (!workers.empty()) {
    std::vector<pollfd> pipes;
    pipes.reserve(workers.size());
    for (const Worker& worker : workers) pipes.push_back({worker.child->descriptor(), POLLIN, 0});
    ::poll(pipes.data(), pipes.size(), -1);
    for (std::size_t place = 0; place < pipes.size(); ++place) {
      if (pipes[place].revents != 0) workers[place].attend(options, tally);
    }
    std::erase_if(workers, [](const Worker& worker) { return !worker.child; });
  }
  return tally;
}

/// The last line that `work` sends from a process of its own, or "F" and how that died.
std::string isolated(const std::function<void(const Child::Send&)>& work) {
  Child child(work);
  std::string last;
  while (child.receive([&](const std::string& line) { last = line; })) continue;
  const std::string death = child.wait();
  return death.empty() ? last : "F" + death;
}

void shrinkAndPrint(const Options& options, std::int64_t seed, const std::string& signature) {
  const auto stillFails = [&](const RandomCase& candidate) {
    return "F" + signature == isolated([&](const Child::Send& send) {
             ::alarm(options.timeout);
             const Judgement judgement = harness::judge(candidate, Device::preferred());
             if (judgement.kind == Judgement::Kind::Failed) send("F" + judgement.signature);
           });
  };
  std::printf("\n// seed %lld: %s\n", static_cast<long long>(seed), signature.c_str());
  const std::string ending = isolated([&](const Child::Send& /*send*/) {
    ::alarm(options.timeout);
    const RandomCase drawn = harness::randomCase(options.mode, seed);
    ::alarm(0);
    const RandomCase small = signature == "a hang" ? drawn : harness::shrink(drawn, stillFails);
    std::printf("%s", harness::toTest(small).c_str());
    std::fflush(stdout);
    ::alarm(options.timeout);
    std::printf("/* %s */\n", harness::judge(small, Device::preferred()).message.c_str());
  });
  if (!ending.empty()) std::printf("// ended by %s\n", ending.c_str() + 1);
}

int printGroups(const char* title, const std::map<std::string, std::vector<std::int64_t>>& groups) {
  if (!groups.empty()) std::printf("\n%s, and the first seed of each sort\n", title);
  int total = 0;
  for (const auto& [signature, seeds] : groups) {
    total += static_cast<int>(seeds.size());
    std::printf("%7zu  %7lld  %s\n", seeds.size(), static_cast<long long>(std::ranges::min(seeds)),
                signature.c_str());
  }
  return total;
}

void printTally(const Options& options, Tally& tally) {
  std::printf("\nCoverage, in accepted cases\n");
  for (const std::string& feature : detail::expectedFeatures(options.mode)) {
    const int count = tally.features[feature];
    std::printf("%7d  %6.1f%%  %s\n", count, 100.0 * count / std::max(tally.accepted, 1),
                feature.c_str());
  }
  const int refused = printGroups("Refusals", tally.refusals);
  const int failed = printGroups("Failures", tally.failures);
  const int judged = tally.accepted + refused + failed;
  std::printf("\n%d cases: %d accepted (%.1f%%), %d refused, %d failed\n", judged, tally.accepted,
              100.0 * tally.accepted / std::max(judged, 1), refused, failed);
}

int run(const Options& options) {
  if (options.print >= 0) {
    std::printf("%s", harness::toTest(harness::randomCase(options.mode, options.print)).c_str());
    return 0;
  }
  // Only children open the device, since a CUDA context does not survive a fork.
  const std::string device =
      isolated([](const Child::Send& send) { send("A" + Device::preferred().name()); });
  if (!device.starts_with('A')) return 2;
  std::printf("device: %s\n", device.c_str() + 1);

  std::optional<detail::Trial> trial;  // which the children inherit
  if (options.candidate > 0) trial.emplace(options.candidate);
  Tally tally = runAll(options);
  for (const std::int64_t seed : std::exchange(tally.crowdedOut, {})) {
    std::printf("seed %lld found no memory, and is judged alone\n", static_cast<long long>(seed));
    std::fflush(stdout);
    tally.add(seed, isolated([&](const Child::Send& send) { send(lineFor(options, seed, true)); }));
  }
  printTally(options, tally);
  int left = options.shrink;
  for (const auto& [signature, seeds] : tally.failures) {
    if (left-- > 0) shrinkAndPrint(options, std::ranges::min(seeds), signature);
  }
  return tally.failures.empty() ? 0 : 1;
}

}  // namespace

int main(int count, char** words) {
  try {
    Options options;
    if (parse({words + 1, words + count}, options)) return run(options);
    std::fputs(usage, stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sinter_fuzz: %s\n", error.what());
  }
  return 2;
}
