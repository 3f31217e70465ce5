#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinter/ir/graph.hpp"
#include "sinter/kernel/kernel.hpp"
#include "sinter/kernel/target.hpp"
#include "sinter/scalar/facts.hpp"
#include "sinter/schedulers/edits.hpp"

namespace sinter::detail {

/// A user's kernel, and the line that calls it.
struct CustomSource {
  std::string text;
  Location where;
};

/// The text of a template's kernel.
struct RenderedSource {
  std::string text;
  std::string nameless;  // the same for kernels that differ only in their tensors' names
};

struct ProgramKernel {
  Kernel kernel;
  std::string scheduler;                        // "manual" for a hand schedule
  std::string parameters;                       // the scheduler's, printed
  std::string reason;                           // why it is not part of an earlier kernel
  std::optional<CustomSource> custom = {};      // `kernel` is then only a signature
  std::optional<RenderedSource> rendered = {};  // likewise
};

/// Its CUDA text.
std::string sourceOf(const ProgramKernel& kernel);

/// A buffer that lives only during a call, in the call's arena.
struct Intermediate {
  std::string name;
  Expr offset, bytes;  // offsets are multiples of 256
};

/// What a call returns for one output.
struct ProgramOutput {
  DataType dtype;
  std::vector<Expr> sizes, strides;
  /// If set, the output is a view of this argument (an input, or an earlier output), `offset`
  /// elements from its first one. Otherwise the call allocates it.
  std::optional<int> viewOf = {};
  Expr offset = {};
};

/// The kernels of one call, in order, and the memory that they use. Layout buffer k is argument k
/// (inputs, then outputs), or past those, an intermediate.
struct Program {
  std::vector<ProgramKernel> kernels;
  std::vector<ProgramOutput> outputs;
  std::vector<Intermediate> intermediates;
  Expr arenaBytes;
  std::vector<std::string> notes;
};

/// Two arguments whose memory may overlap, of which the second is written.
struct Overlap {
  int other, written;
  bool identical;  // the same address, type, sizes and strides

  bool operator==(const Overlap&) const = default;
};

struct CallForm {
  /// Whether the caller supplies the outputs, which are then arguments that `Facts` knows.
  bool outputsGiven = false;
  std::vector<Overlap> overlaps = {};

  bool operator==(const CallForm&) const = default;
};

/// Plans a fusion for the class of calls that it records in `facts`: one kernel if it is scheduled,
/// else segmented and scheduled automatically. The caller has checked the graph's requirements and
/// the sizes of given outputs, and has unified in `facts` the extents that they make equal.
Program planProgram(const Graph& graph, const CallForm& form, Facts& facts, const Target& target,
                    const ParamsEdits& edits);

}  // namespace sinter::detail
