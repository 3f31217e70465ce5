#pragma once

#include <exception>

#include "sinter/distributed/agreement.hpp"
#include "sinter/runtime/scope.hpp"
#include "sinter/runtime/storage.hpp"
#include "sinter/runtime/tensor.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::sharded {
namespace agreements {

/// The numbers of all ranks, one rank after another.
SINTER_DECL Agreement::Sizes gathered(Transport& transport, const Agreement::Sizes& own,
                                      Stream stream, Location where) {
  const Device device = transport.device;
  const int count = length(own);
  Agreement::Sizes all(own.size() * transport.size);
  const Tensor memory =
      Tensor::empty(device, {DataType::Int64, {count + length(all)}}, stream, where);
  auto* const from = static_cast<std::int64_t*>(memory.data());
  const Transfer gather = {
      CollectiveKind::AllGather, Combination::Sum, DataType::Int64, count, from, from + count};
  // The copies are on another stream, and earlier work on this one may still use the memory.
  transport.wait(stream, where);
  copyToDevice(device, from, own.data(), own.size() * sizeof(std::int64_t), where);
  try {
    transport.run(transport.meetingLine(), {&gather, 1}, stream, where);
    transport.wait(stream, where);
  } catch (const DeviceError& error) {
    fail<DeviceError>(where, concat("not every rank came to compare sizes: ", error.what()),
                      "if all are alive, change the sizes on all ranks or on none, and make a new "
                      "communicator after a call is refused on only some");
  }
  copyToHost(device, all.data(), from + count, all.size() * sizeof(std::int64_t), where);
  return all;
}

/// The first place in `all` that differs from rank 0's, of `count` for each rank; or else -1.
SINTER_DECL int firstDifference(const Agreement::Sizes& all, int count) {
  for (int place = count; place < length(all); ++place) {
    if (all[place] != all[place % count]) return place;
  }
  return -1;
}

}  // namespace agreements

SINTER_DECL void Agreement::check(Transport& transport, const Sizes& sizes, Stream stream,
                                  Location where) {
  using namespace agreements;
  const bool isSettled = !transport.wasRefused && (sizes.empty() || sizes == agreed_);
  if (isSettled || transport.size == 1) return;
  if (StreamScope(transport.device, stream).capture() != nullptr) return;
  // What is gathered first has one length in every executable.
  const Sizes steps = gathered(transport, {transport.calls, length(sizes)}, stream, where);
  if (const int place = firstDifference(steps, 2); place >= 0) {
    transport.giveUp(concat("rank ", place / 2, " is in another call than rank 0"), where);
  }
  transport.wasRefused = false;
  if (sizes.empty()) return;
  const Sizes all = gathered(transport, sizes, stream, where);
  const int count = length(sizes);
  if (const int place = firstDifference(all, count); place >= 0) {
    fail<ArgumentError>(where,
                        concat(titles[place % count], " is ", all[place], " on rank ",
                               place / count, ", but ", all[place % count], " on rank 0"),
                        "give all ranks the same sizes, and pad an axis that they do not divide");
  }
  agreed_ = sizes;
}

SINTER_DECL CountedCall::CountedCall(Transport& transport)
    : transport_(transport), exceptions_(std::uncaught_exceptions()) {}

SINTER_DECL CountedCall::~CountedCall() {
  const std::lock_guard lock(transport_.mutex);
  ++transport_.calls;
  if (std::uncaught_exceptions() > exceptions_) transport_.wasRefused = true;
}

}  // namespace sinter::detail::sharded
