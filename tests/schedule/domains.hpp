#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "sinter/dsl/fusion.hpp"
#include "sinter/dsl/pointwise.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/dsl/reductions.hpp"
#include "sinter/dsl/schedule_view.hpp"
#include "sinter/dsl/views.hpp"
#include "sinter/support/error.hpp"
#include "support/test.hpp"

namespace sinter::test {

template <class Value>
std::string printed(const Value& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

/// "6, r(4):TIDx"
inline std::string axesText(const std::vector<IterDomain>& axes) {
  std::string text;
  for (const IterDomain& axis : axes) text += (text.empty() ? "" : ", ") + printed(axis);
  return text;
}

inline std::string loops(const TensorView& tensor) { return axesText(tensor.loopDomain()); }

inline TensorView floats(Fusion& fusion, const std::string& name, const Shape& sizes) {
  return fusion.input(name, DataType::Float32, sizes);
}

/// The message with which `action` is refused. The fusion must be as it was.
template <class Action>
std::string refusal(const Fusion& fusion, Action action) {
  const std::string before = printed(fusion);
  const std::string message = messageOf<ScheduleError>(action);
  CHECK(printed(fusion) == before);
  CHECK_THAT(message, has("_test.cpp:"));
  CHECK_THAT(message, has("\n  fix: "));
  return message;
}

inline void propagateChecked(const TensorView& reference, int position = -1) {
  MaxRootDomainInfoSpanningTree(reference).traverse(
      CheckedTransformPropagator(reference, position));
}

}  // namespace sinter::test

#define CHECK_REFUSED(fusion, action, part) \
  CHECK_THAT(sinter::test::refusal(fusion, [&] { action; }), sinter::test::has(part))
