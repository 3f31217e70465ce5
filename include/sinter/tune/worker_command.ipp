#pragma once

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <mutex>

#include "sinter/emulator/host_compiler.hpp"
#include "sinter/runtime/gpu.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tune/worker_command.hpp"

namespace sinter::detail::tuning {
namespace worker_commands {

inline constexpr const char* ownProgram = "/proc/self/exe";

/// It includes no header, and so builds in some tens of milliseconds. A handle from dlopen is a
/// link_map, whose first field is the address at which the file is loaded.
inline constexpr std::string_view loaderSource = R"cpp(
  extern "C" {
  char* getenv(const char*);
  int unsetenv(const char*);
  int getpid();
  int getpgrp();
  unsigned long strtoul(const char*, char**, int);
  void* dlopen(const char*, int);
  char* dlerror();
  int dlinfo(void*, int, void*);
  int dprintf(int, const char*, ...);
  void _exit(int);

  __attribute__((constructor)) void sinterEnterWorker() {
    const char* const offset = getenv("SINTER_WORKER_OFFSET");
    // A program that some library's constructor starts inherits this preload, but is no worker.
    if (offset == nullptr || getpid() != getpgrp()) return;
    const unsigned long entry = strtoul(offset, nullptr, 10);
    unsetenv("SINTER_WORKER_OFFSET");
    constexpr int lazily = 1, linkMap = 2;
    void* const code = dlopen(getenv("SINTER_WORKER_LIBRARY"), lazily);
    unsigned long* base = nullptr;
    if (code == nullptr || dlinfo(code, linkMap, &base) != 0) {
      dprintf(2, "sinter-worker: %s\n", dlerror());
      _exit(126);
    }
    _exit(reinterpret_cast<int (*)()>(*base + entry)());
  }
  }
)cpp";

[[noreturn]] SINTER_DECL void refuse(std::string_view why) { fail<DeviceError>({}, why); }

class Environment {
 public:
  Environment() {
    for (char** setting = environ; setting != nullptr && *setting != nullptr; ++setting) {
      settings.emplace_back(*setting);
    }
  }
  void unset(std::string_view name) {
    const std::string prefix = concat(name, '=');
    std::erase_if(settings, [&](const std::string& known) { return known.starts_with(prefix); });
  }
  void set(std::string_view name, std::string_view value) {
    unset(name);
    settings.push_back(concat(name, '=', value));
  }
  /// Adds to a list that colons separate.
  void extend(const char* name, std::string_view value) {
    const std::string old = host::variable(name);
    set(name, concat(old, old.empty() ? "" : ":", value));
  }

  std::vector<std::string> settings;
};

SINTER_DECL std::string buildLoader() {
  std::string compiler;
  try {
    compiler = host::findCompiler();
  } catch (const CompileError&) {
    refuse("there is no host compiler to build a worker, and SINTER_WORKER is not set");
  }
  const host::TemporaryFolder folder;
  const std::string source = folder.file("worker.cpp");
  const std::string object = folder.file("worker.so");
  const std::string log = folder.file("log");
  std::ofstream(source) << loaderSource;
  host::runProgram({compiler, "-std=c++17", "-w", "-pipe", "-fPIC", "-shared", "-fno-builtin",
                    "-fno-exceptions", "-nostdlib", source, "-o", object, "-ldl", "-lc"},
                   log);
  constexpr std::size_t mostBytes = std::size_t{1} << 24U;
  std::string bytes;
  if (readFile(object, bytes, mostBytes)) {
    const std::error_code unread = readFile(log, bytes, mostBytes);
    refuse(concat(compiler, " cannot build a worker: ", unread ? unread.message() : bytes));
  }
  return bytes;
}

/// In a file without a name, which leaves nothing behind.
SINTER_DECL OpenFile openLoader() {
  static std::mutex mutex;
  static auto* const bytes = new std::string;
  const std::lock_guard lock(mutex);
  if (bytes->empty()) *bytes = buildLoader();
  OpenFile file(::memfd_create("sinter-worker", MFD_CLOEXEC));
  // The system skips a preload that it cannot load, and the program's own main would then run.
  const bool written = file && ::write(file.descriptor(), bytes->data(), bytes->size()) ==
                                   static_cast<ssize_t>(bytes->size());
  const std::string path = concat("/proc/self/fd/./", file.descriptor());
  void* const handle = written ? ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  const bool loads = handle != nullptr && ::dlsym(handle, "sinterEnterWorker") != nullptr;
  if (handle != nullptr) ::dlclose(handle);
  if (!loads) refuse("the worker that the host compiler built cannot be loaded");
  return file;
}

/// The system ignores LD_PRELOAD for a program that is static or gains privileges.
SINTER_DECL bool obeysPreload() {
  struct stat status = {};
  return ::getauxval(AT_BASE) != 0 && ::getauxval(AT_SECURE) == 0 && ::getuid() == ::geteuid() &&
         ::getgid() == ::getegid() && ::stat(ownProgram, &status) == 0 &&
         (status.st_mode & (S_ISUID | S_ISGID)) == 0 &&
         ::getxattr(ownProgram, "security.capability", nullptr, 0) < 0;
}

/// The file that is mapped at `address`, whatever the working directory has become.
SINTER_DECL std::string fileAt(std::uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const std::uintptr_t begin = std::strtoull(line.c_str(), &rest, 16);
    if (address < begin || address >= std::strtoull(rest + 1, nullptr, 16)) continue;
    std::string path = line.substr(std::min(line.find('/'), line.size()));
    if (::access(path.c_str(), R_OK) == 0) return path;
  }
  refuse("the library that holds sinter has been removed or replaced since it was loaded");
}

/// A library may rely on others that the program loaded by their paths.
SINTER_DECL std::string libraryFolders() {
  std::vector<std::string> folders;
  const auto visit = [](dl_phdr_info* object, std::size_t, void* state) {
    auto& known = *static_cast<std::vector<std::string>*>(state);
    const std::string path = object->dlpi_name;
    const std::string folder = path.substr(0, path.find_last_of('/'));
    const bool usable = folder.starts_with('/') && folder.find_first_of(":;$") == std::string::npos;
    // The emulator's kernels were loaded from folders that are gone.
    if (usable && !contains(known, folder) && ::access(path.c_str(), R_OK) == 0) {
      known.push_back(folder);
    }
    return 0;
  };
  ::dl_iterate_phdr(visit, &folders);
  return join(folders, ":");
}

SINTER_DECL void pointAt(WorkerMain entry, Environment& environment) {
  const auto address = reinterpret_cast<std::uintptr_t>(entry);
  Dl_info found = {};
  link_map* object = nullptr;
  if (::dladdr1(reinterpret_cast<void*>(entry), &found, reinterpret_cast<void**>(&object),
                RTLD_DL_LINKMAP) == 0) {
    refuse("the system cannot tell which file holds sinter");
  }
  environment.set("SINTER_WORKER_OFFSET", concat(address - object->l_addr));
  environment.unset("SINTER_WORKER_LIBRARY");
  if (object->l_name[0] != '\0') {
    environment.set("SINTER_WORKER_LIBRARY", fileAt(address));
    environment.extend("LD_LIBRARY_PATH", libraryFolders());
  }
  environment.extend("LD_PRELOAD", concat("/proc/self/fd/", attachmentDescriptor));
  environment.extend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

}  // namespace worker_commands

SINTER_DECL std::string visibleDevice(const std::optional<std::string>& parents, int ordinal) {
  if (!parents) return concat(ordinal);
  const std::vector<std::string> entries = host::split(*parents, ',');
  return ordinal < length(entries) ? entries[ordinal] : "";
}

SINTER_DECL Command workerCommand(Device device, WorkerMain entry) {
  using namespace worker_commands;
  if (std::getenv(workerMark) != nullptr) refuse("this process was started as a worker");
  Environment environment;
  environment.set(workerMark, "1");
  environment.unset("SINTER_DUMP");
  environment.set("SINTER_DEVICE", device.isEmulator() ? "emulator" : "cuda:0");
  std::optional<std::string> visible;
  if (const char* const list = std::getenv("CUDA_VISIBLE_DEVICES")) visible = list;
  environment.set("CUDA_VISIBLE_DEVICES",
                  device.isEmulator() ? "" : visibleDevice(visible, gpuOf(device)->ordinal));

  if (const char* const named = ::secure_getenv("SINTER_WORKER"); named != nullptr && *named != 0) {
    std::string program = host::findProgram(named);
    if (program.empty()) refuse(concat("SINTER_WORKER names ", named, ", which is no program"));
    return {std::move(program), std::move(environment.settings)};
  }
  if (!obeysPreload()) {
    refuse("this program is static or privileged, and SINTER_WORKER is not set");
  }
  pointAt(entry, environment);
  return {ownProgram, std::move(environment.settings), openLoader()};
}

}  // namespace sinter::detail::tuning
