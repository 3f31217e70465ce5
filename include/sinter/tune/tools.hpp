// Makes and compares tensors where they lie, since they may be too large to move in time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "sinter/runtime/module.hpp"
#include "sinter/runtime/storage.hpp"
#include "sinter/scalar/data_type.hpp"

namespace sinter::detail::tuning {

/// The kernel that Tools runs.
std::string_view toolsSource();
inline constexpr const char* toolsEntry = "tuningTools";

/// Neighbouring elements in a device's memory.
struct Elements {
  std::byte* begin;
  std::int64_t count;
  DataType type;
};

class Tools {
 public:
  Tools(Device device, Stream stream, const KernelImage& image);

  // These only queue work.

  enum class Pattern : std::uint8_t {
    Signed,    // about normal
    Positive,  // up to 1
    Poison,    // NaN, or an unlikely integer
    Zero,
  };
  void fill(Elements elements, Pattern pattern, std::uint64_t seed) const;
  /// Reads enough other memory to empty the L2 cache.
  void evict() const;

  // These wait for the stream, and throw DeviceError if work on it has failed.

  void wait() const;

  struct Survey {
    std::int64_t finite = 0;
    double typical = 0;  // the mean magnitude of the finite elements
  };
  Survey survey(Elements elements) const;

  struct Differences {
    std::int64_t count = 0, first = 0;
  };
  /// Integers must be equal. A float may be off by `tolerance` times the sum of its own magnitude,
  /// the mean magnitude around it, and `typical`.
  Differences compare(Elements expected, const std::byte* found, double tolerance,
                      double typical) const;

 private:
  struct Job;
  void launch(Job job) const;
  std::vector<double> results(const Job& job) const;

  Device device_;
  Stream stream_;
  std::shared_ptr<Module> module_;
  std::int64_t mostBlocks_;
  std::shared_ptr<Storage> results_, filler_;
};

}  // namespace sinter::detail::tuning
