#pragma once

#include <algorithm>
#include <cstring>
#include <deque>

#include "sinter/codegen/source_text.hpp"
#include "sinter/emulator/hooks.hpp"
#include "sinter/emulator/host_text.hpp"
#include "sinter/emulator/program.hpp"
#include "sinter/emulator/twins.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::host_text {

inline constexpr std::string_view prelude = R"twin(#define SINTER_EMULATED 1
#define __CUDA_ARCH__ 900
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __maxnreg__(...)
#define __builtin_assume(...)
#define __align__(n) __attribute__((aligned(n)))
#define __SINTER_UNCHECKED __attribute__((no_sanitize("thread", "undefined")))
typedef __SIZE_TYPE__ size_t;
struct uint3 { unsigned x, y, z; };
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;
asm(".pushsection .bss\n.balign 16\nthreadIdx: .zero 12\nblockIdx: .zero 12\n"
    "blockDim: .zero 12\ngridDim: .zero 12\n.popsection");
)twin";

/// Braces evaluate their elements in order.
inline constexpr std::string_view trampoline = R"twin(
struct __SinterCall {
  template <class... A>
  __SINTER_UNCHECKED __SinterCall(void (*kernel)(A...), A... values) {
    __sinterEnterKernel();
    kernel(values...);
  }
};
template <class... A>
__SINTER_UNCHECKED void __sinterUnpack(void (*kernel)(A...), void** next) {
  __SinterCall{kernel, *(A*)*next++...};
}
struct __SinterDescriptor { void (*run)(void**); const void *indices, *shared; long maxThreads; };
)twin";

/// Stands where a hook's address will, before the hook's name.
inline constexpr std::string_view hookMark = "~SINTER~";

/// Defines a hook as a jump through a word that linkHooks fills, so that nothing has to be
/// exported.
SINTER_DECL std::string stubOf(const Hook& hook) {
  const std::string word = "__word" + hook.name;
  const std::string data = concat("asm(\".pushsection .rodata\\n.balign 8\\n", word,
                                  ": .asciz \\\"", hookMark, hook.name, "\\\"\\n.popsection\");\n");
#ifdef SINTER_EMULATOR_X86
  return concat(data, "asm(\".pushsection .text\\n", hook.name, ": jmp *", word,
                "(%rip)\\n.popsection\");\n");
#else
  return concat(data, "extern \"C\" __attribute__((visibility(\"hidden\"))) long (*const ", word,
                ")(long, long, long, long);\n__SINTER_UNCHECKED long __stub", hook.name,
                "(long, long, long, long) asm(\"", hook.name, "\");\nlong __stub", hook.name,
                "(long a, long b, long c, long d) { return ", word, "(a, b, c, d); }\n");
#endif
}

struct Library {
  std::deque<std::string> texts;
  std::vector<DeviceDefinition> definitions;
  std::string alwaysNeeded = std::string(prelude);

  Library() {
    for (const Hook& hook : hooks()) {
      if (hook.declaration.empty()) {
        alwaysNeeded += stubOf(hook);
        continue;
      }
      std::string declaration = concat("extern \"C\" ", hook.declaration, '\n', stubOf(hook));
      declaration.replace(declaration.find('@'), 1, hook.name);
      definitions.push_back({hook.name, texts.emplace_back(std::move(declaration))});
    }
    for (const Twin& twin : twins()) definitions.push_back({twin.name, twin.text});
  }
};

SINTER_DECL std::string withTwins(const std::string& code) {
  static const auto* const library = new Library;
  static const auto* const index = new DefinitionIndex({library->definitions});
  std::string text = library->alwaysNeeded;
  for (const DeviceDefinition* twin : index->neededBy(tokensOf(code))) {
    text += twin->text;
    text += '\n';
  }
  return text + code;
}

/// Rewrites the declarations that C++ cannot express by a macro.
class Adapter {
 public:
  Adapter(std::string_view source, std::string_view entry)
      : source_(source), entry_(entry), tokens_(tokensOf(source)) {
    for (int at = 0; at < length(tokens_); ++at) visit(at);
  }

  std::string text() const {
    std::string text;
    const char* done = source_.data();
    for (const auto& [old, replacement] : edits_) {
      text.append(done, static_cast<std::size_t>(old.data() - done)).append(replacement);
      done = old.data() + old.size();
    }
    return text.append(done, source_.data() + source_.size());
  }
  std::string_view maxThreads() const { return maxThreads_; }
  bool usesDynamicShared() const { return usesDynamicShared_; }
  bool hasGlobalVariables() const { return hasGlobalVariables_; }

 private:
  std::string_view token(int at) const {
    return at >= 0 && at < length(tokens_) ? tokens_[at] : "";
  }
  std::string_view textOf(int first, int last) const {
    return {tokens_[first].begin(), tokens_[last].end()};
  }
  void replace(int at, std::string text) { edits_[tokens_[at]] = std::move(text); }

  /// The first of the one-letter `marks` from `at` that no bracket encloses, or the end.
  int find(int at, std::string_view marks) const {
    for (int depth = 0; at < length(tokens_); ++at) {
      const char letter = tokens_[at][0];
      if (depth == 0 && marks.find(letter) != std::string_view::npos) break;
      if (letter == '(' || letter == '[' || letter == '{') ++depth;
      if (letter == ')' || letter == ']' || letter == '}') --depth;
    }
    return at;
  }

  /// Where the statement or declaration around `at` begins.
  int startOf(int at) const {
    while (at > 0 && token(at - 1) != ";" && token(at - 1) != "{" && token(at - 1) != "}") --at;
    return at;
  }

  int placeOf(std::string_view word, int first, int end) const {
    for (; first < end; ++first) {
      if (token(first) == word) return first;
    }
    return -1;
  }

  void visit(int at) {
    const std::string_view word = tokens_[at];
    if (word == "{") {
      inKernelFrame_.push_back(opensKernelScope(at));
    } else if (word == "}") {
      if (!inKernelFrame_.empty()) inKernelFrame_.pop_back();
    } else if (word == "__shared__") {
      adaptShared(at);
    } else if (word == "__align__" && !inKernelFrame_.empty() && inKernelFrame_.back()) {
      guardLocalArray(at);
    } else if (word == "struct") {
      exposeCopies(at);
    } else if (word == "__device__" || word == "__constant__") {
      hasGlobalVariables_ = hasGlobalVariables_ || declaresVariable(at);
    }
  }

  bool declaresVariable(int at) const {
    for (; at < length(tokens_) && token(at) != "(" && token(at) != "operator"; ++at) {
      if (token(at) == "__align__") at = find(at + 2, ")");
      if (token(at) == ";" || token(at) == "=") return true;
    }
    return false;
  }

  /// Whether the variables inside the brace at `at` belong to the entry function's own frame.
  bool opensKernelScope(int at) {
    const int start = startOf(at);
    if (placeOf("__global__", start, at) >= 0) {
      if (placeOf(entry_, start, at) < 0) return false;
      if (const int bounds = placeOf("__launch_bounds__", start, at); bounds >= 0) {
        maxThreads_ = textOf(bounds + 2, std::min(find(bounds + 2, ",)"), at) - 1);
      }
      return true;
    }
    if (inKernelFrame_.empty() || !inKernelFrame_.back()) return false;
    for (int word = start; word < at; ++word) {
      const std::string_view before = token(word - 1);
      const bool lambda = token(word) == "[" && before != "]" && before != ")" &&
                          (!isIdentifier(before) || before == "return");
      if (lambda || token(word) == "struct" || token(word) == "class" || token(word) == "union") {
        return false;
      }
    }
    return true;
  }

  /// Dynamic shared memory becomes a pointer to one array, and the rest static variables.
  void adaptShared(int at) {
    const int start = startOf(at);
    const int end = find(at, ";");
    if (end == length(tokens_)) return;
    const int external = placeOf("extern", start, end);
    if (external >= 0) {
      const int bracket = std::min(find(at, "["), end);
      const std::string_view name = token(bracket - 1);
      if (token(bracket + 1) != "]") return;
      usesDynamicShared_ = true;
      replace(external, "");
      replace(at, "");
      replace(bracket - 1, concat("(*const ", name, ')'));
      replace(bracket, "");
      replace(bracket + 1, "");
      replace(end, concat(" = (decltype(", name, "))__sinterShared.bytes;"));
      return;
    }
    // The alignment leaves a gap after most variables, in which an overrun shows.
    replace(at, placeOf("static", start, end) < 0 ? "static" : "");
    std::string declarations = " __align__(4096);";
    for (int next = at; next < end;) {
      const int stop = endOfDeclarator(next, end);
      const std::string_view name = token(std::min(find(next, "["), stop) - 1);
      declarations += concat(" const int __sinterShared", stop, " = __sinterDeclareShared(\"", name,
                             "\", &", name, ", sizeof ", name, ");");
      if (stop < end) replace(stop, " __align__(4096),");
      next = stop + 1;
    }
    replace(end, declarations);
  }

  int endOfDeclarator(int at, int end) const {
    for (int angles = 0; (at = find(at, ",;<>")) < end; ++at) {
      if (token(at) == "," && angles == 0) return at;
      angles += (token(at) == "<" ? 1 : 0) - (token(at) == ">" ? 1 : 0);
    }
    return end;
  }

  /// `__align__(16) float t[8];` gets a gap after it, to catch a vector that overruns it.
  void guardLocalArray(int at) {
    const int end = find(at, ";,=");
    const int type = find(at + 2, ")") + 1;
    const int bracket = find(at, "[");
    if (startOf(at) != at || token(end) != ";" || bracket > end || token(end - 1) != "]" ||
        placeOf("__shared__", at, end) >= 0 || placeOf("static", at, end) >= 0 ||
        placeOf("(", type, bracket) >= 0) {
      return;
    }
    const std::string_view name = token(bracket - 1);
    replace(at, "union { __align__");
    replace(end,
            concat("; char __sinterGap", at, "[sizeof ", name, " + ", localGapBytes,
                   "]; }; __sinterDeclareLocal(\"", name, "\", ", name, ", sizeof ", name, ");"));
  }

  /// GCC inserts no check where a plain struct goes from memory straight into a call, so the narrow
  /// float types get a constructor that does the copying.
  void exposeCopies(int at) {
    if (token(at + 2) != "{" || token(at + 3) != "unsigned" || token(at + 5) != "bits" ||
        token(at + 6) != ";" || token(at + 7) != "}") {
      return;
    }
    replace(at + 7, concat(copyingMembers(token(at + 1), textOf(at + 3, at + 4), {"bits"}), '}'));
  }

  struct ByPlace {
    bool operator()(std::string_view a, std::string_view b) const { return a.data() < b.data(); }
  };

  std::string_view source_, entry_;
  std::vector<std::string_view> tokens_;
  std::map<std::string_view, std::string, ByPlace> edits_;
  std::vector<bool> inKernelFrame_;  // for each open brace
  std::string_view maxThreads_ = "1024";
  bool usesDynamicShared_ = false, hasGlobalVariables_ = false;
};

}  // namespace sinter::detail::emulator::host_text

namespace sinter::detail::emulator {

SINTER_DECL HostText hostTextOf(std::string_view source, const std::string& entry) {
  using namespace host_text;
  if (!isIdentifier(entry) || tokensOf(entry).front() != entry) {
    throw CompileError(concat("the kernel's name, '", entry, "', is not an identifier"));
  }
  const Adapter adapter(source, entry);
  std::string code;
  if (adapter.usesDynamicShared()) {
    code = concat("struct { char gap[4096]; char bytes[", target().sharedBytesPerBlock,
                  "]; char lastGap[4096]; } __sinterShared __align__(1024);\n");
  }
  code +=
      concat("#line 1 \"", entry, ".cu\"\n", adapter.text(), "\n#line 1 \"emulator\"", trampoline,
             "__SINTER_UNCHECKED void __sinterRun(void** arguments) { __sinterUnpack(", entry,
             ", arguments); }\n__attribute__((visibility(\"default\"))) __SinterDescriptor ",
             descriptorSymbol, " = {__sinterRun, &threadIdx, ",
             adapter.usesDynamicShared() ? "__sinterShared.bytes" : "nullptr", ", (",
             adapter.maxThreads(), ")};\n");
  return {withTwins(code), adapter.hasGlobalVariables()};
}

SINTER_DECL std::string linkHooks(std::string object) {
  using host_text::hookMark;
  static_assert(hookMark.size() == sizeof(Address));
  for (std::size_t at = object.find(hookMark); at != std::string::npos;
       at = object.find(hookMark, at + hookMark.size())) {
    const std::string_view name = object.c_str() + at + hookMark.size();
    const auto hook = std::ranges::find(hooks(), name, &Hook::name);
    if (hook != hooks().end()) std::memcpy(&object[at], &hook->address, sizeof(Address));
  }
  return object;
}

}  // namespace sinter::detail::emulator
