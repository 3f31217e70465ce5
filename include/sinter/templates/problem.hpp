// What a family of kernel templates is shown of a fusion, and what it answers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/analysis/tracer.hpp"
#include "sinter/kernel/kernel.hpp"
#include "sinter/kernel/target.hpp"

namespace sinter::detail {

/// A buffer that a hook reads or writes.
struct HookMemory {
  std::string name = {};
  DataType dtype = DataType::Float32;  // as stored
  int buffer = 0;
  Expr address = {};
};

/// What a hook computes at one index of a tensor. Its expressions are over that tensor's indices.
struct HookCode {
  /// Where a Load node finds its value: in the template's hands, or at the offset that is the
  /// node's one index.
  struct Origin {
    int argument = -1;
    HookMemory memory = {};
  };
  struct Result {
    int node = 0;
    HookMemory memory = {};  // of a load hook, only the type
    Expr offset = {};
  };

  Trace trace = {};                       // every node is needed
  std::vector<Origin> origins = {};       // by node
  std::vector<bool> mayApproximate = {};  // by node: whether narrow floats hide its error
  std::vector<Result> results = {};

  /// How many nodes do arithmetic.
  int operations() const;
};

struct TemplateOperand {
  DataType dtype = DataType::Float32;
  std::vector<Expr> sizes = {};
  std::optional<Expr> scalar = {};  // if it is no tensor
  /// If it lies in memory as it is. The stride is 0 along a broadcast and along a size of 1.
  std::optional<Layout> layout = {};
  HookCode code = {};
  std::string name = {};
};

struct TemplateResult {
  DataType dtype = DataType::Float32;
  std::vector<Expr> sizes = {};
  /// Has one result for each store, which may be of any value that follows from this one; none if
  /// nothing needs it.
  HookCode code = {};

  /// Nothing if strides cannot describe where that store goes.
  std::optional<Layout> layoutOf(int store) const;
  /// Whether it is stored once, as it is.
  bool isPlain() const;
};

/// One Template operation, or two that share their first operand and their epilogue.
struct TemplateProblem {
  Facts& facts;
  const Target& target;
  const TemplateCall& call;
  /// The first operation's, then those of the second after the shared one.
  std::vector<TemplateOperand> operands = {};
  /// The first takes one value from each operation.
  std::vector<TemplateResult> results = {};
  int operationCount = 1;
  std::string entry = {};
  SymbolNamer symbolName = {};
};

/// An operand that must first be stored by another kernel, in its own type, with `axis` innermost
/// and the others in their order. Each run along that axis then starts at a multiple of 16 bytes.
struct Packing {
  int operand, axis;
};

/// Whether `layout` has stride 1 along `axis`, while its start and its other strides are multiples
/// of 16 bytes that tile copies can take.
bool isPacked(Facts& facts, const Layout& layout, const std::vector<Expr>& sizes, DataType dtype,
              int axis);
bool isPacked(Facts& facts, const TemplateOperand& operand, int axis);

struct TemplateKernel {
  Signature signature;
  std::string source;
  std::string namelessSource;  // the same for kernels that differ only in their tensors' names
  std::string scheduler, parameters;  // as in KernelPlan
};

/// Thrown by `build` to have the operation planned again, with no epilogue.
struct NeedsPlainResult {};

struct TemplateFamily {
  std::string_view name;
  /// The operands to pack before `build` is asked. It must not name one that isPacked so already.
  std::vector<Packing> (*packings)(const TemplateProblem& problem);
  /// Its parameters come through Trial::pick. The launch must be legal for every call that its
  /// questions to `problem.facts` let in, and must store each element exactly once.
  TemplateKernel (*build)(const TemplateProblem& problem);
  /// Whether two operations with the same settings, sizes and first operand can share a kernel.
  bool pairs = false;
  /// Whether the first result's axes lie in memory like the first operand's; else row-major.
  bool followsOperand = false;
  /// Whether the Float32 value of a @modify may be approximate, as that of a 16-bit tensor may.
  bool hidesErrors = false;
};

}  // namespace sinter::detail
