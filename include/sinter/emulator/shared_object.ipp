#pragma once

#include <dlfcn.h>
#include <link.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <span>
#include <system_error>

#include "sinter/emulator/host_compiler.hpp"
#include "sinter/emulator/shared_object.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/files.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::shared_object {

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
      "-fsanitize-recover=signed-integer-overflow "
      "-mllvm -tsan-distinguish-volatile=1 -mllvm -tsan-instrument-read-before-write=1";
  const std::string compiler = host::findCompiler();
  std::vector<std::string> words =
      host::split(concat(common, isClang(compiler) ? forClang : forGcc), ' ');
  words.insert(words.begin(), compiler);
  words.insert(words.end(), {input, "-o", output});
  return words;
}

SINTER_DECL void write(const std::string& path, const std::string& bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
    fail<CompileError>({}, concat("cannot write ", path), "set TMPDIR to a folder with room");
  }
}

SINTER_DECL void* load(const std::string& bytes) {
  // Kernels call the C library's mathematics, which the program need not have linked.
  [[maybe_unused]] static void* const mathematics = dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
  const host::TemporaryFolder folder;
  const std::string output = folder.file("kernel.so");
  write(output, bytes);
  void* const handle = dlopen(output.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    fail<CompileError>({}, concat("the emulator cannot load the kernel: ", dlerror()),
                       "define every function that it calls, and let TMPDIR allow execution");
  }
  return handle;
}

}  // namespace sinter::detail::emulator::shared_object

namespace sinter::detail::emulator {

SINTER_DECL std::string compileForHost(const std::string& text) {
  using namespace shared_object;
  const host::TemporaryFolder folder;
  const std::string input = folder.file("kernel.cpp");
  const std::string output = folder.file("kernel.so");
  const std::string log = folder.file("log");
  write(input, text);
  std::string bytes;
  if (!host::runProgram(command(input, output), log) || readFile(output, bytes, bytes.max_size())) {
    std::string complaint;
    std::getline(std::ifstream(log), complaint, '\0');
    throw CompileError(concat("the emulator's host compiler refused the kernel:\n", complaint));
  }
  return bytes;
}

SINTER_DECL std::string hostCompilerIdentity() {
  const std::vector<std::string> words = shared_object::command("kernel.cpp", "kernel.so");
  utsname system = {};
  uname(&system);
  return concat(std::string_view(system.machine), ", ", fileIdentity(words[0]), "\n",
                join(words, " "));
}

SINTER_DECL SharedObject::SharedObject(const std::string& bytes)
    : handle_(shared_object::load(bytes)) {}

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
