#pragma once

#include <algorithm>
#include <exception>
#include <functional>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include "sinter/exec/variant_cache.hpp"

namespace sinter::detail {

SINTER_DECL void runSideBySide(std::size_t count, const std::function<void(std::size_t)>& job) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t place = next++; place < count; place = next++) {
      try {
        job(place);
      } catch (...) {
        failures[place] = std::current_exception();
      }
    }
  };
  const std::size_t threads =
      count < 2 ? count : std::min<std::size_t>(count, std::thread::hardware_concurrency());
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  while (helpers.size() + 1 < threads) {
    try {
      helpers.emplace_back(work);
    } catch (const std::system_error&) {
      break;  // The threads that did start do all the work.
    }
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

SINTER_DECL VariantCache::Stripe& VariantCache::ownStripe() {
  static std::atomic<unsigned> threads = 0;
  thread_local const unsigned number = threads++;
  return stripes_[number % stripes_.size()];
}

SINTER_DECL std::shared_ptr<const Variant> VariantCache::find(const Bindings& bound,
                                                              const CallForm& form, Slots& slots) {
  Stripe& stripe = ownStripe();
  const std::lock_guard lock(stripe.mutex);
  auto& variants = stripe.variants;
  const auto isUnchanged = [&](const std::pair<Symbol, int>& symbol) {
    return stripe.latest[symbol.second] == bitsOf(bound, symbol.first);
  };
  if (!stripe.latest.empty() && variants.front()->form == form &&
      std::ranges::all_of(variants.front()->tape.symbols(), isUnchanged)) {
    if (slots.size() < stripe.latest.size()) slots.resize(stripe.latest.size());
    std::ranges::copy(stripe.latest, slots.begin());
  } else {
    const auto found = std::find_if(variants.begin(), variants.end(), [&](const auto& variant) {
      return variant->serves(bound, form, slots);
    });
    if (found == variants.end()) return nullptr;
    stripe.latest.assign(slots.begin(), slots.begin() + (*found)->tape.slotCount());
    std::rotate(variants.begin(), found, found + 1);
  }
  std::atomic<bool>& used = variants.front()->used;
  if (!used.load(std::memory_order_relaxed)) used = true;  // Mere readers do not contend.
  return variants.front();
}

SINTER_DECL std::shared_ptr<const Variant> VariantCache::takeVictim() {
  // A used variant goes to the back of the queue, but one round is enough.
  for (int spared = 0; spared < maxVariants && byAge_.front()->used.exchange(false); ++spared) {
    byAge_.push_back(byAge_.front());
    byAge_.pop_front();
  }
  std::shared_ptr<const Variant> victim = std::move(byAge_.front());
  byAge_.pop_front();
  return victim;
}

SINTER_DECL void VariantCache::add(const std::shared_ptr<const Variant>& variant) {
  const std::shared_ptr<const Variant> victim =
      length(byAge_) == maxVariants ? takeVictim() : nullptr;
  byAge_.push_back(variant);
  struct alignas(64) Holder {
    std::shared_ptr<const Variant> variant;
  };
  for (Stripe& stripe : stripes_) {
    // Each stripe has a count of references of its own, which other threads do not write.
    std::shared_ptr<const Variant> own(std::make_shared<Holder>(Holder{variant}), variant.get());
    const std::lock_guard lock(stripe.mutex);
    stripe.latest.clear();
    std::erase(stripe.variants, victim);
    stripe.variants.insert(stripe.variants.begin(), std::move(own));
  }
  Stripe& mine = ownStripe();
  const std::lock_guard lock(mine.mutex);
  mine.latest.reserve(variant->tape.slotCount());  // This thread's next call is a warm one.
}

SINTER_DECL void VariantCache::countLaunches(std::int64_t count) {
  ownStripe().launches.fetch_add(count, std::memory_order_relaxed);
}

SINTER_DECL std::int64_t VariantCache::launches() const {
  std::int64_t total = 0;
  for (const Stripe& stripe : stripes_) total += stripe.launches;
  return total;
}

SINTER_DECL void ModuleCache::load(Device device, const std::vector<std::string>& sources,
                                   std::vector<Variant::Launch>& launches, const ImageOf& imageOf) {
  std::erase_if(modules_, [](const auto& entry) { return entry.second.expired(); });
  std::unordered_map<std::string_view, std::size_t> firstWithSource;
  std::vector<std::size_t> missing;
  for (std::size_t place = 0; place < sources.size(); ++place) {
    if (!firstWithSource.emplace(sources[place], place).second) continue;
    const auto known = modules_.find(sources[place]);
    if (known != modules_.end()) launches[place].module = known->second.lock();
    if (!launches[place].module) missing.push_back(place);
  }
  runSideBySide(missing.size(), [&](std::size_t job) {
    launches[missing[job]].module = Module::loadImage(device, imageOf(missing[job]));
  });
  // Mapping the word in a launch could stall behind other work.
  const auto isFault = [](const Variant::Value& value) {
    return value.kind == Parameter::Kind::Fault;
  };
  for (const Variant::Launch& launch : launches) {
    if (std::ranges::any_of(launch.values, isFault)) faultWord(device);
  }
  for (const std::size_t place : missing) modules_[sources[place]] = launches[place].module;
  for (std::size_t place = 0; place < sources.size(); ++place) {
    launches[place].module = launches[firstWithSource[sources[place]]].module;
  }
}

}  // namespace sinter::detail
