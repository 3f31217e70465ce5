#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sinter/tune/request.hpp"
#include "sinter/tune/tools.hpp"

namespace sinter::detail::tuning {

/// Checks and times programs in this process, on tensors of its own.
class Bench {
 public:
  Bench(Device device, Loader loader);
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench();

  /// Makes the tensors, and runs the heuristic's program for the results to expect.
  Outcome setUp(Workload workload);
  Outcome measure(const Request& request);

 private:
  /// The arguments of one call.
  struct Set {
    std::shared_ptr<Storage> memory;
    std::vector<Argument> arguments;
  };

  template <class Work>
  Outcome guarded(Work work);
  Set makeSet() const;
  void fill(const Set& set) const;
  void restoreIntegers(const Set& set, Dummy::Role role) const;
  void resetScratch(Runnable::ScratchBytes bytes) const;
  /// Returns how many elements of the results are not finite.
  std::int64_t runReference(Runnable& reference);
  std::optional<std::string> difference(const Set& set) const;
  std::optional<std::string> check(Runnable& program, Runnable::ScratchBytes scratch) const;
  double time(Runnable& program, const Request& request) const;

  Device device_;
  Loader loader_;
  unsigned faultBefore_;
  Workload workload_;
  std::shared_ptr<::CUstream_st> stream_;
  std::optional<Tools> tools_;
  Modules modules_;
  Tools::Pattern pattern_ = Tools::Pattern::Signed;
  Set expected_;
  std::vector<double> typical_;  // by argument
  bool slow_ = false;            // whether one call is long enough to time alone
  std::vector<Set> sets_;
};

}  // namespace sinter::detail::tuning
