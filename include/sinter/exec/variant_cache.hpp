// This header is heavy: include it from .ipp files only.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "sinter/exec/variant.hpp"
#include "sinter/runtime/kernel_builder.hpp"

namespace sinter::detail {

/// Runs the jobs on this thread and some more, and then throws the first job's failure, if any.
void runSideBySide(std::size_t count, const std::function<void(std::size_t)>& job);

/// The most variants that an Executable keeps.
inline constexpr int maxVariants = 128;

/// An Executable's variants. Each thread searches a copy of the list under a lock that is, short of
/// very many threads, its own.
class VariantCache {
 public:
  /// The variant that serves the call, with `slots` filled; else null. Allocates only to grow
  /// `slots`.
  std::shared_ptr<const Variant> find(const Bindings& bound, const CallForm& form, Slots& slots);
  /// Drops a variant not used lately if the cache is full. One thread at a time may call it.
  void add(const std::shared_ptr<const Variant>& variant);

  /// Not while another thread adds one.
  std::vector<std::shared_ptr<const Variant>> all() const { return {byAge_.begin(), byAge_.end()}; }

  void countLaunches(std::int64_t count);
  std::int64_t launches() const;

 private:
  struct alignas(64) Stripe {
    std::mutex mutex;
    std::vector<std::shared_ptr<const Variant>> variants;  // the latest used first
    Slots latest;  // of the first variant's last call, which a like call copies; or empty
    std::atomic<std::int64_t> launches = 0;
  };
  Stripe& ownStripe();
  std::shared_ptr<const Variant> takeVictim();

  std::array<Stripe, 32> stripes_;
  std::deque<std::shared_ptr<const Variant>> byAge_;
};

/// The modules that an Executable's variants hold, by source text.
class ModuleCache {
 public:
  using ImageOf = std::function<std::shared_ptr<const KernelImage>(std::size_t launch)>;

  /// Gives each launch its module, making the new ones side by side. One thread at a time may call
  /// it.
  void load(Device device, const std::vector<std::string>& sources,
            std::vector<Variant::Launch>& launches, const ImageOf& imageOf);

 private:
  std::unordered_map<std::string, std::weak_ptr<Module>> modules_;
};

}  // namespace sinter::detail
