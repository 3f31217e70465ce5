#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <system_error>

#include "sinter/emulator/shared_object.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::shared_object {

inline constexpr std::string_view compilerFix =
    "install g++ 12 or later or clang++, or name one in SINTER_HOST_CXX";

SINTER_DECL std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

SINTER_DECL std::string reason(int error) { return std::generic_category().message(error); }

SINTER_DECL std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces(1);
  for (const char c : text) {
    if (c == separator) {
      pieces.emplace_back();
    } else {
      pieces.back() += c;
    }
  }
  return pieces;
}

/// The path of a program, or nothing.
SINTER_DECL std::string findProgram(const std::string& name) {
  if (name.find('/') != std::string::npos) return access(name.c_str(), X_OK) == 0 ? name : "";
  for (const std::string& folder : split(variable("PATH"), ':')) {
    std::string path = concat(folder, '/', name);
    if (!folder.empty() && access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

SINTER_DECL std::string findCompiler() {
  const std::string chosen = variable("SINTER_HOST_CXX");
  for (const std::string& name : split(chosen.empty() ? "c++\ng++\nclang++" : chosen, '\n')) {
    if (std::string path = findProgram(name); !path.empty()) return path;
  }
  fail<CompileError>({},
                     chosen.empty()
                         ? "the emulator needs a C++ compiler, and PATH has none"
                         : concat("SINTER_HOST_CXX names ", chosen, ", which is no program"),
                     compilerFix);
}

SINTER_DECL bool isClang(const std::filesystem::path& compiler) {
  std::error_code ignored;
  const std::string names = compiler.filename().string() +
                            std::filesystem::canonical(compiler, ignored).filename().string();
  return names.find("clang") != std::string::npos;
}

/// The sanitizers only insert calls. The text defines what they call, and no runtime is linked.
SINTER_DECL std::vector<std::string> command(const std::string& input, const std::string& output) {
  constexpr std::string_view common =
      "-std=c++17 -O0 -w -pipe -fPIC -shared -nostdinc -nostdlib -fvisibility=hidden -fwrapv "
      "-fsigned-char -ffp-contract=off -fno-builtin -fno-exceptions -fno-rtti -fno-stack-protector "
      "-fno-threadsafe-statics -fno-asynchronous-unwind-tables -ftrivial-auto-var-init=pattern "
      "-fsanitize=thread,alignment,integer-divide-by-zero,signed-integer-overflow "
      "-fno-sanitize-recover=alignment,integer-divide-by-zero,signed-integer-overflow,bounds "
      "-Wl,--build-id=none,-s,-z,relro ";
  constexpr std::string_view forGcc =
      "-fsanitize=bounds-strict -fno-sanitize-recover=bounds-strict -fstack-reuse=none "
      "-fno-gnu-unique -fno-use-linker-plugin -fmax-errors=10 "
      "--param=tsan-instrument-func-entry-exit=0 --param=tsan-distinguish-volatile=1";
  constexpr std::string_view forClang =
      "-fsanitize=array-bounds -fno-sanitize-thread-func-entry-exit -fno-sanitize-link-runtime "
      "-mllvm -tsan-distinguish-volatile=1 -mllvm -tsan-instrument-read-before-write=1";
  const std::string compiler = findCompiler();
  std::vector<std::string> words =
      split(concat(common, isClang(compiler) ? forClang : forGcc), ' ');
  words.insert(words.begin(), compiler);
  words.insert(words.end(), {input, "-o", output});
  return words;
}

/// Runs a program with its output in the file `log`, and returns whether it succeeded.
SINTER_DECL bool run(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail<CompileError>({}, concat("cannot start ", words[0], ": ", reason(error)), compilerFix);
  }
  // If the program ignores SIGCHLD the status is lost, and the caller's check of the output
  // decides.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    const std::string chosen = variable("TMPDIR");
    const std::string root = chosen.empty() ? "/tmp" : std::filesystem::absolute(chosen).string();
    // The loader takes a path that it has seen before for the same library.
    static std::atomic<unsigned> count = 0;
    path_ = concat(root, "/sinter-", count++, "-XXXXXX");
    if (mkdtemp(path_.data()) == nullptr) {
      fail<CompileError>({}, concat("cannot make a folder in ", root, ": ", reason(errno)),
                         "set TMPDIR to a writable folder");
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  std::string file(std::string_view name) const { return concat(path_, '/', name); }

 private:
  std::string path_;
};

SINTER_DECL void* buildAndLoad(const std::string& text) {
  // Kernels call the C library's mathematics, which the program need not have linked.
  [[maybe_unused]] static void* const mathematics = dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
  const TemporaryFolder folder;
  const std::string input = folder.file("kernel.cpp");
  const std::string output = folder.file("kernel.so");
  const std::string log = folder.file("log");
  if (!(std::ofstream(input) << text << std::flush)) {
    fail<CompileError>({}, concat("cannot write ", input), "set TMPDIR to a folder with room");
  }
  if (!run(command(input, output), log) || access(output.c_str(), R_OK) != 0) {
    std::string complaint;
    std::getline(std::ifstream(log), complaint, '\0');
    throw CompileError(concat("the emulator's host compiler refused the kernel:\n", complaint));
  }
  void* const handle = dlopen(output.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    fail<CompileError>({}, concat("the emulator cannot load the kernel: ", dlerror()),
                       "define every function that it calls, and let TMPDIR allow execution");
  }
  return handle;
}

}  // namespace sinter::detail::emulator::shared_object

namespace sinter::detail::emulator {

SINTER_DECL SharedObject::SharedObject(const std::string& text)
    : handle_(shared_object::buildAndLoad(text)) {}

SINTER_DECL SharedObject::~SharedObject() { dlclose(handle_); }

SINTER_DECL const void* SharedObject::symbol(const char* name) const {
  const void* const address = dlsym(handle_, name);
  invariant(address != nullptr, "an emulated kernel lacks its descriptor");
  return address;
}

SINTER_DECL std::vector<SharedObject::Segment> SharedObject::segments() const {
  struct Search {
    link_map* map = nullptr;
    std::vector<Segment> found;
  } search;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&search.map));
  const auto visit = [](dl_phdr_info* object, std::size_t, void* state) {
    auto& [map, found] = *static_cast<Search*>(state);
    if (object->dlpi_addr != map->l_addr) return 0;
    for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (header.p_type != PT_LOAD && header.p_type != PT_GNU_RELRO) continue;
      const std::uintptr_t begin = object->dlpi_addr + header.p_vaddr;
      found.push_back({begin, begin + header.p_memsz, (header.p_flags & PF_W) != 0});
    }
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

}  // namespace sinter::detail::emulator
