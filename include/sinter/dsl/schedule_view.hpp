// Looking at a fusion and its schedule, for people and for schedulers.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sinter/dsl/fusion.hpp"
#include "sinter/dsl/tensor_view.hpp"

namespace sinter {
namespace detail {
class AxisClasses;
}  // namespace detail

/// The inputs, operations and outputs. Printing a fusion gives this, then any schedule.
std::string mathText(const Fusion& fusion, Location where = Location::current());
/// Each tensor's loops and positions, and the transforms that made them.
std::string transformsText(const Fusion& fusion, Location where = Location::current());
/// The tensors and operations, in Graphviz's language.
std::string toGraphviz(const Fusion& fusion, Location where = Location::current());
/// Each tensor's axes and transforms, in Graphviz's language.
std::string transformsToGraphviz(const Fusion& fusion, Location where = Location::current());

enum class MappingMode {
  /// The axes have the same extent, and the same index for one element.
  Exact,
  /// The axes could share a loop: a broadcast also maps to what resolves it, and an axis to its
  /// merge with a broadcast. Two axes that resolve one broadcast therefore map to each other.
  Permissive,
};

/// Which axes of a fusion correspond, as it stands when this is made.
class AxisMapping {
 public:
  explicit AxisMapping(const Fusion& fusion, MappingMode mode = MappingMode::Exact,
                       Location where = Location::current());
  bool areMapped(const IterDomain& a, const IterDomain& b,
                 Location where = Location::current()) const;

 private:
  std::shared_ptr<detail::Graph> graph_;
  std::shared_ptr<const detail::AxisClasses> classes_;
};

/// A tensor that is read both by a reduction and after it, and so is held whole along `axes`.
struct PersistentBuffer {
  TensorView tensor;
  std::vector<IterDomain> axes;  // of its logical domain
};
/// Producers first. An input may be among them; its cache would then be the buffer.
std::vector<PersistentBuffer> persistentBuffers(const Fusion& fusion,
                                                Location where = Location::current());

}  // namespace sinter
