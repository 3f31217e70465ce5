#pragma once

#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/pointwise.hpp"

namespace sinter::detail {

/// An error message whose sizes may be known only at a call.
class Message {
 public:
  Message& operator<<(std::string_view text);
  Message& operator<<(const Expr& value);
  Message& operator<<(const std::vector<Expr>& shape);
  /// "`x` [3, 4]"
  Message& operator<<(const TensorView& tensor);

  std::vector<MessagePart> parts;
};

/// Adds one of the user's operations to a graph. If that throws, it takes back what it required.
class Definer {
 public:
  Definer(std::string_view name, Location where) : name_(name), where_(where) {}
  Definer(const Definer&) = delete;
  Definer& operator=(const Definer&) = delete;
  ~Definer();

  /// These check that every operand belongs to one fusion.
  void join(const SharedGraph& graph);
  TensorId use(const TensorView& tensor);
  Expr use(const Scalar& scalar);
  /// `role` names it in the error if it is not an integer.
  Expr integer(const Scalar& scalar, std::string_view role);
  /// A value that is to become an element of `type`. An integer type is required to hold it.
  Expr element(const Scalar& scalar, DataType type);
  /// An integer that is required not to be negative.
  Expr extent(const Scalar& scalar);

  Graph& graph() const { return *graph_; }
  Location where() const { return where_; }
  TensorView handle(TensorId tensor) const { return Access::tensor(graph_, tensor); }
  Scalar handle(const Expr& expr) const { return Access::scalar(graph_, expr); }
  std::vector<Expr> shape(const TensorView& tensor);
  /// Serial root axes like those that the consumers of `tensor` see.
  std::vector<Axis> axesLike(const TensorView& tensor);

  /// `axis` counted from the front, among `rank` axes of what is made from `tensor`.
  int axis(int axis, int rank, const TensorView& tensor) const;
  /// Which of `rank` axes are listed. None may be listed twice.
  std::vector<bool> axisSet(const Axes& axes, int rank, const TensorView& tensor) const;
  void needFloating(const TensorView& tensor);

  using Explanation = std::function<void(Message&)>;
  /// Throws DefinitionError if it cannot hold, and otherwise leaves it for each call to check.
  void require(Requirement::Kind kind, const Expr& a, const Expr& b, const Explanation& explain,
               std::string_view fix);
  void require(const Expr& condition, const Explanation& explain, std::string_view fix);
  /// For a value, integer or real, that decides no size.
  void requireWithin(const Expr& value, std::int64_t low, std::int64_t high,
                     const Explanation& explain, std::string_view fix);
  /// Requires that `tensor` has `sizes`, which follow from `model`.
  void requireShape(const TensorView& tensor, const std::vector<Expr>& sizes,
                    const TensorView& model);
  [[noreturn]] void refuse(const Explanation& explain, std::string_view fix) const;
  [[noreturn]] void refuse(std::string_view cause, std::string_view fix) const;

  TensorId addTensor(DataType type, const std::vector<Axis>& root);
  void addOperation(Operation operation);
  /// Adds `operation` with one new result.
  TensorView define(Operation operation, DataType type, const std::vector<Axis>& root);
  /// `tensor`, paired axis by axis with the root of a result of its shape.
  Operand operand(const TensorView& tensor);

 private:
  std::string_view name_;
  Location where_;
  SharedGraph graph_;
  std::size_t requirementsAtStart_ = 0;
  int exceptionsAtStart_ = std::uncaught_exceptions();
};

/// An axis that has all of `size` elements: a broadcast only if that is the constant 1.
Axis axisOfSize(const Expr& size);
/// A broadcast axis that shows `size`.
Axis broadcastOfSize(const Expr& size);
/// The index along root axis `place`.
Expr indexAlong(const std::vector<Axis>& root, int place);
/// Throws LimitError for a shape that no tensor may have.
void checkShapeLimits(std::string_view name, const std::vector<Expr>& sizes, Location where);

/// `tensor` with leading axes of extent 1 added.
TensorView withRank(const TensorView& tensor, int rank, Location where);
/// `op` of operands that broadcast and promote as its row of the table says.
TensorView pointwise(Op op, const std::vector<TensorOrScalar>& operands, Location where);
/// `op` of operands that broadcast, each read as its member of `types`.
TensorView pointwise(Definer& definer, Op op, const std::vector<TensorOrScalar>& operands,
                     const std::vector<DataType>& types, DataType result);
/// `x` in the type that it is computed in.
TensorView widened(const TensorView& x, Location where);
/// Gives the last step of a composition, which nothing uses yet, the type `type`.
TensorView narrowed(const TensorView& last, DataType type, Location where);
/// The number of elements along `axes` of `x`.
Scalar countAlong(const TensorView& x, const Axes& axes, Location where);
/// A maximum that is -infinity over no elements.
TensorView maxOrLowest(const TensorView& x, const Axes& axes, bool keepDims, Location where);
/// `gather`, with the other extents equal, in which an index is a fault only where `active`.
TensorView gatherWhere(const TensorView& x, int axis, const TensorView& indices,
                       const TensorView& active, Location where);

}  // namespace sinter::detail
