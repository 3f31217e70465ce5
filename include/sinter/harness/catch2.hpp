// Matchers over the harness, for Catch2 3 and 2.13:
//
//     CHECK_THAT(fusion, MatchesReference({input}));
#pragma once

#if __has_include(<catch2/matchers/catch_matchers.hpp>)
#include <catch2/matchers/catch_matchers.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "sinter/harness.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail {

template <class Subject>
#if __has_include(<catch2/matchers/catch_matchers.hpp>)
using CatchMatcher = Catch::Matchers::MatcherBase<Subject>;
#else
using CatchMatcher = Catch::MatcherBase<Subject>;
#endif

}  // namespace detail

namespace harness {

/// Makes a matcher of any check. A failure shows the claim and the check's message.
template <class Subject>
class Matcher : public detail::CatchMatcher<Subject> {
 public:
  Matcher(std::string claim, std::function<Report(const Subject&)> check)
      : claim_(std::move(claim)), check_(std::move(check)) {}

  bool match(const Subject& subject) const override {
    report_ = check_(subject);
    return report_.ok;
  }
  std::string describe() const override {
    return report_.ok ? claim_ : claim_ + "\nbut " + report_.message;
  }

 private:
  std::string claim_;
  std::function<Report(const Subject&)> check_;
  mutable Report report_;
};

// Matchers are capitalised, as Catch2's own are.
// NOLINTBEGIN(readability-identifier-naming)

inline Matcher<Fusion> MatchesReference(const std::vector<Argument>& arguments,
                                        Device device = Device::preferred(),
                                        const CompileOptions& options = {},
                                        Location where = Location::current()) {
  return {"matches the reference on " + device.name(), [=](const Fusion& fusion) {
            return validate(fusion, arguments, device, options, where);
          }};
}

/// For sm_80 and sm_90a.
inline Matcher<Fusion> CompilesWithNvrtc(const std::vector<ArgumentSpec>& arguments,
                                         const CompileOptions& options = {},
                                         Location where = Location::current()) {
  return {"compiles with NVRTC", [=](const Fusion& fusion) {
            return compilesWithNvrtc(fusion, arguments, options, where);
          }};
}

inline Matcher<TensorView> IsInlinedAt(int position) {
  return {detail::concat("is inlined at ", position),
          [=](const TensorView& tensor) { return isInlinedAt(tensor, position); }};
}

inline Matcher<TensorView> HasMaxProducerPosition(int position) {
  return {detail::concat("has the max producer position ", position),
          [=](const TensorView& tensor) { return hasMaxProducerPosition(tensor, position); }};
}

inline Matcher<TensorView> HasExtents(const std::vector<std::int64_t>& extents) {
  return {"has the given extents",
          [=](const TensorView& tensor) { return hasExtents(tensor, extents); }};
}

inline Matcher<TensorView> HasParallelTypes(const std::vector<ParallelType>& types) {
  return {"has the given parallel types",
          [=](const TensorView& tensor) { return hasParallelTypes(tensor, types); }};
}

inline Matcher<Plan> HasKernelCount(int count) {
  return {detail::concat("has ", count, " kernels"),
          [=](const Plan& plan) { return hasKernelCount(plan, count); }};
}

inline Matcher<Plan> IsScheduledBy(const std::string& scheduler) {
  return {"is scheduled by " + scheduler,
          [=](const Plan& plan) { return isScheduledBy(plan, scheduler); }};
}

inline Matcher<Inspection> HasVectorBytes(const std::string& tensor, int bytes) {
  return {detail::concat("accesses `", tensor, "` ", bytes, " bytes at a time"),
          [=](const Inspection& code) { return hasVectorBytes(code, tensor, bytes); }};
}

inline Matcher<Inspection> HasBlockBarriers(int count) {
  return {detail::concat("has ", count, " block barriers"),
          [=](const Inspection& code) { return hasBlockBarriers(code, count); }};
}

inline Matcher<Inspection> HasGridBarriers(int count) {
  return {detail::concat("has ", count, " grid barriers"),
          [=](const Inspection& code) { return hasGridBarriers(code, count); }};
}

inline Matcher<Inspection> HasNoBankConflicts() {
  return {"has no bank conflicts", hasNoBankConflicts};
}

// NOLINTEND(readability-identifier-naming)

}  // namespace harness
}  // namespace sinter
