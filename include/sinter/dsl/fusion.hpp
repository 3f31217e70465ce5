#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "sinter/dsl/scalar.hpp"
#include "sinter/dsl/tensor_view.hpp"

namespace sinter {

/// The most inputs that a fusion may have. More is a LimitError.
inline constexpr int maxInputs = 4096;
/// The most operations that a fusion may be defined with. More is a LimitError.
inline constexpr int maxOperations = 100'000;

/// A graph of tensor operations. There is no current fusion: an operation joins the fusion of its
/// operands, and mixing two fusions is a DefinitionError.
class Fusion {
 public:
  Fusion();
  Fusion(Fusion&&) noexcept = default;
  Fusion& operator=(Fusion&&) noexcept = default;
  Fusion(const Fusion&) = delete;
  Fusion& operator=(const Fusion&) = delete;
  ~Fusion() = default;

  /// Each extent is a number or `dynamic`. An axis declared as 1 broadcasts.
  TensorView input(std::string name, DataType type, const Shape& sizes,
                   Location where = Location::current());
  Scalar scalarInput(std::string name, DataType type, Location where = Location::current());
  void output(const TensorView& tensor, Location where = Location::current());
  /// Writes `value` into the input's own memory, once for each input. Every read of the input sees
  /// the old contents. An update is not among the outputs, and no output aliases an updated input.
  void update(const TensorView& input, const TensorView& value,
              Location where = Location::current());

  /// The tensors among the inputs.
  std::vector<TensorView> inputs(Location where = Location::current()) const;
  std::vector<TensorView> outputs(Location where = Location::current()) const;
  /// The inputs, and all that the outputs and updates depend on, producers first.
  std::vector<TensorView> tensors(Location where = Location::current()) const;

  /// Limits the kernel's registers so that this many blocks fit on an SM. It is part of a schedule.
  void setResidentBlocks(int blocks, Location where = Location::current());

  /// An independent copy, with the same schedule.
  Fusion clone(Location where = Location::current()) const;
  /// The twin of a tensor of the fusion that this one was cloned from.
  TensorView find(const TensorView& original, Location where = Location::current()) const;
  /// Likewise, for a scalar input, an extent, or an expression of them.
  Scalar find(const Scalar& original, Location where = Location::current()) const;

 private:
  friend struct detail::Access;

  struct Ancestor {
    std::weak_ptr<detail::Graph> graph;
    int tensorCount, inputCount;  // when it was cloned
  };

  std::shared_ptr<detail::Graph> graph_;
  std::vector<Ancestor> ancestors_;
};

std::ostream& operator<<(std::ostream& out, const Fusion& fusion);

}  // namespace sinter
