#pragma once

#include <algorithm>

#include "sinter/emulator/ordering.hpp"

namespace sinter::detail::emulator::ordering {

SINTER_DECL std::uint64_t keyOf(Actor actor) {
  return std::uint64_t{actor.block} << 32 | actor.thread;
}

}  // namespace sinter::detail::emulator::ordering

namespace sinter::detail::emulator {

SINTER_DECL void Knowledge::add(const Knowledge& other) {
  const std::size_t known = links_.size();
  std::size_t place = 0;
  for (const Link& link : other.links_) {
    while (place < known && links_[place].channel->number_ < link.channel->number_) ++place;
    if (place < known && links_[place].channel == link.channel) {
      links_[place].version = std::max(links_[place].version, link.version);
    } else {
      links_.push_back(link);
    }
  }
  if (known == 0 || links_.size() == known) return;
  const auto number = [](const Link& link) { return link.channel->number_; };
  // New channels usually have the highest numbers.
  if (number(links_[known]) < number(links_[known - 1])) std::ranges::sort(links_, {}, number);
}

SINTER_DECL void Knowledge::acquire(const Channel& channel, std::uint32_t version) {
  Knowledge direct;
  direct.links_.push_back({&channel, version});
  add(channel.inherited_);
  add(direct);
}

SINTER_DECL bool Knowledge::covers(Actor actor, Tick tick) const {
  // The newest channel is the likeliest.
  return std::any_of(links_.rbegin(), links_.rend(), [&](const Link& link) {
    return link.channel->covers({actor.block, Actor::everyThread}, tick, link.version) ||
           link.channel->covers(actor, tick, link.version);
  });
}

SINTER_DECL void Channel::release(Actor actor, Tick end) {
  std::vector<Release>& releases = releases_[ordering::keyOf(actor)];
  if (releases.empty() || releases.back().end < end) releases.push_back({++version_, end});
}

SINTER_DECL bool Channel::covers(Actor actor, Tick tick, std::uint32_t version) const {
  const auto found = releases_.find(ordering::keyOf(actor));
  if (found == releases_.end()) return false;
  const auto first = std::ranges::upper_bound(found->second, tick, {}, &Release::end);
  return first != found->second.end() && first->version <= version;
}

}  // namespace sinter::detail::emulator
