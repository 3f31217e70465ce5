#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "sinter/harness/reference_values.hpp"
#include "sinter/scalar/tape.hpp"

namespace sinter::detail::reference {

/// The values of the symbols that are fixed for a call.
using Uniforms = std::function<Number(const Symbol&)>;
using Coordinates = std::vector<std::int64_t>;

Coordinates sizesOf(const Graph& graph, const std::vector<AxisId>& axes, const Uniforms& uniforms);
std::size_t countOf(const Coordinates& sizes);

/// For each point of a tensor's root domain, in row-major order, the element that it belongs to.
std::vector<std::size_t> elementsOfPoints(const Graph& graph, TensorId tensor,
                                          const Uniforms& uniforms);

/// Visits the points of a root domain in row-major order, and knows some expressions at each.
class Walk {
 public:
  /// `data` has the values of the Data symbols.
  Walk(Coordinates sizes, Uniforms uniforms, std::vector<Column> data);

  /// Where an operand's elements are.
  struct Reader {
    struct Step {
      int root, slot;  // of the index
      std::int64_t size;
    };
    std::vector<Step> steps;
    int condition = 0, scalar = 0;  // slots
  };
  /// Call before `run`. `sizes` are those of the operand's tensor.
  Reader reader(const Graph& graph, const Operand& operand, const Shape& sizes);

  void run(const std::function<void(std::size_t point)>& visit);

  std::int64_t value(int slot) const { return slots_[slot]; }
  std::size_t element(const Reader& reader) const;

 private:
  void refresh(std::size_t point);

  Coordinates sizes_, at_;
  Uniforms uniforms_;
  std::vector<Column> data_;
  Tape tape_;
  std::vector<std::int64_t> slots_;
};

}  // namespace sinter::detail::reference
