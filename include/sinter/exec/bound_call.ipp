#pragma once

#include <algorithm>
#include <utility>

#include "sinter/cuda/nvtx.hpp"
#include "sinter/exec/bound_call.hpp"
#include "sinter/exec/executor.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail {

struct BoundState {
  /// Puts the prepared call in a thread's own frame.
  void restore(Frame& frame) const {
    frame.bound = bound;
    if (frame.slots.size() < slots.size()) frame.slots.resize(slots.size());
    std::ranges::copy(slots, frame.slots.begin());
  }

  std::shared_ptr<Executor> executor;
  std::vector<Tensor> tensors;  // the bindings point into it
  Bindings bound;
  std::shared_ptr<const Variant> variant;
  Slots slots;
};

}  // namespace detail

SINTER_DECL BoundCall Executable::bind(ListRef<Argument> arguments, ListRef<Tensor> outputs,
                                       Location where) const {
  detail::Executor& owner = executor(where);
  const detail::FrameLease lease;
  detail::Frame& frame = *lease;
  detail::bindInputs(owner.interface(), arguments, owner.device(), frame.bound, where);
  detail::bindOutputs(owner.interface(), outputs, owner.device(), frame.bound, where);

  auto state = std::make_shared<detail::BoundState>();
  state->executor = executor_;
  state->variant = owner.prepare(frame, true, {}, where);
  state->slots.assign(frame.slots.begin(), frame.slots.begin() + state->variant->tape.slotCount());
  state->bound = frame.bound;
  state->tensors.reserve(frame.bound.size());
  for (detail::Binding& binding : state->bound) {
    if (binding.tensor == nullptr) continue;
    binding = detail::bindingOf(state->tensors.emplace_back(*binding.tensor));
  }
  return BoundCall(std::move(state));
}

SINTER_DECL BoundCall::BoundCall(std::shared_ptr<const detail::BoundState> state)
    : state_(std::move(state)) {}

SINTER_DECL const detail::BoundState& BoundCall::state(Location where) const {
  if (!state_) {
    detail::fail<ArgumentError>(where, "this BoundCall has been moved from",
                                "copy it instead: a copy is only a handle");
  }
  return *state_;
}

SINTER_DECL void BoundCall::operator()(Stream stream, Location where) const {
  const detail::BoundState& call = state(where);
  const detail::cuda::NvtxRange range(call.executor->label().c_str());
  const detail::FrameLease lease;
  call.restore(*lease);
  call.executor->launch(*call.variant, *lease, stream);
}

SINTER_DECL void BoundCall::runAt(ListRef<const void*> addresses, Stream stream,
                                  Location where) const {
  const detail::BoundState& call = state(where);
  if (addresses.size() != call.tensors.size()) {
    detail::fail<ArgumentError>(
        where,
        detail::concat("runAt: the call has ", call.tensors.size(), " tensors, but ",
                       addresses.size(), " addresses are given"),
        "give one for each tensor input, then one for each output");
  }
  detail::Executor& executor = *call.executor;
  const detail::cuda::NvtxRange range(executor.label().c_str());
  const detail::FrameLease lease;
  detail::Frame& frame = *lease;
  frame.borrowed.clear();
  frame.borrowed.reserve(addresses.size());  // The bindings point into it.
  frame.bound = call.bound;
  for (detail::Binding& binding : frame.bound) {
    if (binding.tensor == nullptr) continue;
    void* const address = const_cast<void*>(addresses[frame.borrowed.size()]);
    binding = detail::bindingOf(frame.borrowed.emplace_back(
        Tensor::wrap(executor.device(), address, *binding.spec, where)));
  }
  executor.launch(*executor.prepare(frame, true, stream, where), frame, stream);
}

}  // namespace sinter
