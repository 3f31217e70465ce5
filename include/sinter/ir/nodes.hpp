#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sinter/ir/op_table.hpp"
#include "sinter/ir/reducer.hpp"
#include "sinter/ir/schedule_types.hpp"
#include "sinter/ir/template_call.hpp"
#include "sinter/scalar/data_type.hpp"
#include "sinter/scalar/expr.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/location.hpp"

namespace sinter::detail {

struct Axis;
struct Transform;
struct TensorNode;
struct Operation;
using AxisId = Id<Axis>;
using TransformId = Id<Transform>;
using TensorId = Id<TensorNode>;
using OpId = Id<Operation>;

enum class AxisKind : std::uint8_t { Iteration, Reduction, Broadcast };

/// An axis of one tensor.
struct Axis {
  Expr extent;  // 1 for a broadcast, until it is split
  AxisKind kind = AxisKind::Iteration;
  std::optional<Expr> expanded = {};  // of a broadcast: the size that shapes show
  ParallelType parallel = ParallelType::Serial;
  bool clustered = false;       // a BIDx axis whose blocks form one cluster
  TransformId definition = {};  // none for a root axis

  bool isReduction() const { return kind == AxisKind::Reduction; }
  bool isBroadcast() const { return kind == AxisKind::Broadcast; }
  const Expr& size() const { return expanded ? *expanded : extent; }
};

enum class TransformKind : std::uint8_t { Split, Merge, Swizzle };

/// Makes new axes of a tensor from old ones. Outer comes before inner, and x before y. A transform
/// is part of a tensor only while a loop or logical axis derives from it, so an axis has no list
/// of uses: replacing the loop domain discards transforms.
struct Transform {
  TransformKind kind = TransformKind::Split;
  std::vector<AxisId> inputs = {}, outputs = {};
  Expr factor = {};
  SplitSide side = SplitSide::Inner;
  SwizzleType swizzle = SwizzleType::XOR;
  SwizzleMode mode = SwizzleMode::Data;
};

/// Where a Global tensor's elements lie. Buffers are numbered as the arguments of the user's fusion
/// (inputs, then outputs), then the plan's intermediates.
struct Layout {
  int buffer = 0;
  std::vector<Expr> strides = {};  // one for each visible axis, in elements
  Expr offset = {};                // of the first element from the buffer's pointer, in elements
  Expr address = {};               // of the pointer, for its alignment; 0 if sinter allocates it
};

struct TensorNode {
  std::string name = {};  // the user's, if any
  DataType dtype = DataType::Float32;
  OpId definition = {};         // none for an input
  std::vector<OpId> uses = {};  // each once; includes operations that no output needs
  /// `root` is what the definition pairs its operands with. `logical` derives from it, and differs
  /// only after a permute (in order), a reshape or an rFactor. `loop` derives from `logical`.
  std::vector<AxisId> root = {}, logical = {}, loop = {};
  MemoryType memory = MemoryType::Local;
  int computeAt = 0;
  int circularStages = 0;
  VectorMode vectorMode = VectorMode::Strict;
  CopyMode copyMode = CopyMode::Direct;
  bool inHook = false;  // computed wherever a template's hook needs it, and never stored
  /// Of an input or an output. Planning sets it before scheduling; lowering needs it.
  std::optional<Layout> layout = {};
  Location definedAt = {}, inlinedAt = {};
};

/// How an operation finds its place along one axis of an operand.
struct AxisSource {
  /// The result's root axis that it is paired with. Such axes have the same extent and index,
  /// unless the operand's is a broadcast.
  int root = -1;
  /// Otherwise its index, over Index and Data symbols. The axes are then unrelated for scheduling.
  Expr index = {};

  bool isPaired() const { return root >= 0; }
};

struct Operand {
  TensorId tensor = {};  // none for a scalar
  /// One for each visible axis of the tensor. A broadcast axis is read at 0 whatever its source.
  std::vector<AxisSource> axes = {};
  /// Any uniform expression, or an integer one over Index and Data symbols.
  Expr scalar = {};
  /// The operand is cast to this type first, unless it has it already.
  DataType type = DataType::Float32;
  /// In a View, where this operand supplies the result. It is read nowhere else.
  Expr condition = 1;
  /// Whether it only gives the symbol Data(its place) a value, which is an index or -1. Such
  /// operands come last, and are read whatever the conditions are.
  bool isIndex = false;
};

enum class OpKind : std::uint8_t {
  /// `op` of the operands. Broadcast, squeeze, expand, permute and reshape are Op::Copy with
  /// suitable sources and domains; `full` and `iota` are copies of a scalar.
  Pointwise,
  /// The first operand whose condition holds, else zero: slice, flip, pad, cat and gather.
  View,
  /// Operand k feeds result k. Each of `reducers` takes the next slotCount of them.
  Reduction,
  /// Operands (x, rows, indices). Where Data(2), the last place in `indices` that holds the index
  /// along root axis `axis`, is not -1, the result is `rows` at that place; elsewhere it is `x`.
  /// The source of the one axis of `indices` means nothing.
  IndexCopy,
  /// Operands (value, index). Stores `value` into the Global result with Data(1) as the index along
  /// `axis`, unless that is -1. Only planning makes it, for an output that nothing reads.
  Scatter,
  /// A user's kernel. The operands are its parameters: the tensors that it reads, one that it
  /// mutates for each result, then scalars. No axes are paired, not even the results'. Only
  /// planning handles it, so a graph that has one is never scheduled.
  Custom,
  /// One kernel made from a template: see TemplateCall. It too is never scheduled.
  Template,
  /// The value number `axis` that a template hands to a modification, at the place of the hook. Its
  /// operand, if it has one, tells the reference evaluator that value, and planning ignores it.
  HookArgument,
};

/// What a Custom operation launches.
struct CustomCall {
  std::string entry, source;
  std::array<Expr, 3> grid, block;
  int reads = 0;
  std::vector<TensorId> inputs = {};  // by result: the input whose memory it mutates, if any
  Location where = {};
};

struct Operation {
  OpKind kind = OpKind::Pointwise;
  Op op = Op::Copy;
  std::string name = {};  // as the user knows it: "add", "reshape", "sum"
  std::vector<Operand> operands = {};
  std::vector<TensorId> results = {};  // siblings, whose root axes pair by place
  std::vector<Reducer> reducers = {};
  int axis = 0;                              // of an IndexCopy, a Scatter, or a View that is a cat
  Expr scatterExtent = Bounds::highest / 2;  // of a Scatter's destination along `axis`
  bool isFirstStage = false;                 // of an rFactor
  std::shared_ptr<const CustomCall> custom = {};
  std::shared_ptr<const TemplateCall> call = {};  // of a Template

  bool isCopy() const { return kind == OpKind::Pointwise && op == Op::Copy; }
};

/// A piece of an error message: text, then a tensor's name or a value if there is one.
struct MessagePart {
  std::string text = {};
  TensorId tensor = {};
  std::optional<Expr> value = {};
};

/// What a call's arguments must satisfy; otherwise the call is an ArgumentError with `message`.
struct Requirement {
  enum class Kind : std::uint8_t {
    Holds,  // the condition `a`
    Equal,
    /// Equal, except that on the automatic path `a` may be 1. Two dynamic extents that meet give
    /// two of these, with their commonExtent as `b`.
    BroadcastsTo,
  };
  Kind kind = Kind::Holds;
  Expr a = {}, b = {};
  std::vector<MessagePart> message = {};
  Location where = {};
  bool isOfElement = false;  // it bounds a value that becomes an element, and so decides no size
};

}  // namespace sinter::detail
