#pragma once

#include <functional>

namespace sinter {

struct PointwiseParams;
struct TransposeParams;
struct ReductionParams;
struct InnerPersistentParams;
struct InnerOuterParams;
struct OuterPersistentParams;

/// Your changes to what the automatic schedulers choose. Each function that is set gets the choice
/// for each kernel of its scheduler, whenever a call is planned. A kernel whose parameters it
/// changes is not tuned. Illegal ones are a ScheduleError.
struct ParamsEdits {
  std::function<void(PointwiseParams&)> pointwise = {};
  std::function<void(TransposeParams&)> transpose = {};
  std::function<void(ReductionParams&)> reduction = {};
  std::function<void(InnerPersistentParams&)> innerPersistent = {};
  std::function<void(InnerOuterParams&)> innerOuter = {};
  std::function<void(OuterPersistentParams&)> outerPersistent = {};
};

}  // namespace sinter
