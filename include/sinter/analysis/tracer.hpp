#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "sinter/analysis/index_algebra.hpp"

namespace sinter::detail {

struct TraceOperand {
  int node = -1;  // none for a scalar
  Expr scalar = {};
  DataType type = DataType::Float32;
  Expr condition = 1;  // in a View
};

/// One value at each point of a space. In its expressions Data(k) is the value of node k.
struct TraceNode {
  enum class Kind : std::uint8_t {
    Load,       // `source` at `index` where `condition` holds, else 0
    Pointwise,  // `op` of the operands
    Select,     // the first operand whose condition holds, else 0
    Reduction,  // `source`'s definition, over the axes `reduced`; it has no value of its own
    Result,     // slot `slot` of the reduction that is its operand
  };
  Kind kind = Kind::Load;
  TensorId source = {};  // what it stands for; none if it was made up
  DataType dtype = DataType::Float32;
  Op op = Op::Copy;
  std::vector<TraceOperand> operands = {};
  std::vector<Expr> index = {};
  Expr condition = 1;
  AxisSet reduced = 0;
  int slot = 0;
  bool zeroIsUsed = false;  // of a load: whether its value matters where its condition fails
};

/// Operands come before their users.
using Trace = std::vector<TraceNode>;

/// Every expression of a node, to read or to rewrite.
std::vector<Expr*> expressionsOf(TraceNode& node);
/// The nodes that it reads, as operands or through Data symbols.
std::vector<int> nodesReadBy(const TraceNode& node);

/// Works out how to compute tensors at given indices over one space, by carrying the indices back
/// through every view to the loads. Equal work is done once.
///
///     y = flip(exp(x), 0), at i   ->   0: load x[n - 1 - i];  1: exp(0)
class Tracer {
 public:
  struct Rules {
    /// Whether to load a tensor at such an index, and not compute it. Inputs always are loaded.
    std::function<bool(TensorId, const std::vector<Expr>&)> isLoaded;
    /// The index along each root axis at which a reduction that is not loaded is computed.
    std::function<std::vector<Expr>(OpId)> placement = {};
    int mostSteps = 1 << 20;
  };

  Tracer(const Graph& graph, std::vector<Expr> extents, Facts* facts, Rules rules);

  /// The node for `tensor`, with one index for each visible axis, where `condition` holds. Nothing
  /// if that needs a reduction away from its placement, or takes too many steps.
  std::optional<int> trace(TensorId tensor, std::vector<Expr> index, const Expr& condition = 1);

  const Trace& nodes() const { return nodes_; }
  IndexAlgebra& algebra() { return algebra_; }
  /// Whether it passed through a copy that the user asked to be row-major.
  bool sawContiguous() const { return sawContiguous_; }

 private:
  struct Request {
    TensorId tensor;
    std::vector<Expr> index;
    Expr condition;

    bool operator<(const Request& other) const;
  };
  /// A request whose operands are being traced, the index operands first.
  struct Frame {
    Request request;
    std::vector<Expr> root;
    std::vector<int> pending;  // operands, the next last
    std::vector<int> nodes;    // by operand; -1 if it is not read
    std::vector<Expr> conditions;
  };

  Request requestFor(TensorId tensor, std::vector<Expr> index, const Expr& condition) const;
  bool open(const Request& request);
  std::optional<Request> nextOperand(Frame& frame);
  int close(const Frame& frame);
  TraceOperand operandOf(const Frame& frame, int place);
  int addLoad(const Request& request);
  int addSelect(TraceNode node, const Frame& frame);
  int add(TraceNode node);

  const Graph& graph_;
  IndexAlgebra algebra_;
  Rules rules_;
  Trace nodes_;
  std::vector<Frame> stack_;
  std::map<Request, int> traced_;
  std::map<std::pair<std::vector<std::int64_t>, std::vector<Expr>>, int> distinct_;
  bool sawContiguous_ = false;
};

}  // namespace sinter::detail
