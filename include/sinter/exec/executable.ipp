#pragma once

#include <utility>

#include "sinter/cuda/nvtx.hpp"
#include "sinter/exec/executable.hpp"
#include "sinter/exec/executor.hpp"
#include "sinter/runtime/scope.hpp"
#include "sinter/support/error.hpp"

namespace sinter {

SINTER_DECL Executable::Executable(std::shared_ptr<detail::Executor> executor)
    : executor_(std::move(executor)) {}

SINTER_DECL detail::Executor& Executable::executor(Location where) const {
  if (!executor_) {
    detail::fail<ArgumentError>(where, "this Executable has been moved from",
                                "copy it instead: a copy is only a handle");
  }
  return *executor_;
}

SINTER_DECL std::vector<Tensor> Executable::operator()(ListRef<Argument> arguments, Stream stream,
                                                       Location where) const {
  detail::Executor& owner = executor(where);
  const detail::cuda::NvtxRange range(owner.label().c_str());
  const detail::FrameLease lease;
  detail::Frame& frame = *lease;
  detail::bindInputs(owner.interface(), arguments, owner.device(), frame.bound, where);
  const std::shared_ptr<const detail::Variant> variant = owner.prepare(frame, false, stream, where);
  const detail::StreamScope scope(owner.device(), stream);
  std::vector<Tensor> results = owner.allocateOutputs(*variant, frame, stream, where);
  owner.launch(*variant, frame, stream);
  return results;
}

SINTER_DECL void Executable::runInto(ListRef<Argument> arguments, ListRef<Tensor> outputs,
                                     Stream stream, Location where) const {
  detail::Executor& owner = executor(where);
  const detail::cuda::NvtxRange range(owner.label().c_str());
  const detail::FrameLease lease;
  detail::Frame& frame = *lease;
  detail::bindInputs(owner.interface(), arguments, owner.device(), frame.bound, where);
  detail::bindOutputs(owner.interface(), outputs, owner.device(), frame.bound, where);
  owner.launch(*owner.prepare(frame, true, stream, where), frame, stream);
}

SINTER_DECL void Executable::save(const std::string& path, Location where) const {
  executor(where).save(path, where);
}

SINTER_DECL Statistics Executable::statistics() const { return executor().statistics(); }

SINTER_DECL Device Executable::device() const { return executor().device(); }

SINTER_DECL Executable compile(const Fusion& fusion, Device device, const CompileOptions& options,
                               Location where) {
  detail::checkCompilable(fusion, options, where);
  return detail::ExecutableAccess::make(
      std::make_shared<detail::Executor>(fusion, device, options));
}

}  // namespace sinter
