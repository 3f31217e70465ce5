#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "sinter/distributed/agreement.hpp"
#include "sinter/distributed/sharded_executable.hpp"
#include "sinter/distributed/stages.hpp"
#include "sinter/distributed/transport.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/exec/overlap.hpp"
#include "sinter/exec/requirements.hpp"
#include "sinter/runtime/scope.hpp"
#include "sinter/runtime/storage.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::sharded {

class RankExecutor {
 public:
  struct Compiled {
    std::vector<std::int64_t> key;  // the value of each Variable
    bool mayUpdateEarly;
    RankProgram program;
    std::vector<std::optional<Executable>> stages = {};
  };

  RankExecutor(Graph graph, Marks marks, Transport& transport, CompileOptions options)
      : graph_(std::move(graph)),
        interface_(graph_),
        marks_(std::move(marks)),
        transport_(transport),
        options_(std::move(options)) {
    for (int input = 0; input < interface_.inputCount; ++input) {
      const Shape& declared = interface_.ports[input].declared;
      for (int axis = 0; axis < length(declared); ++axis) {
        if (declared[axis] == dynamic) variables_.push_back({input, axis});
      }
    }
    for (const int scalar : sizingScalars(graph_)) variables_.push_back({scalar, -1});
    for (const auto& [input, axis] : variables_) {
      agreement_.titles.push_back(
          concat(axis < 0 ? "" : concat("axis ", axis, " of "), interface_.ports[input].title));
    }
  }

  Line lineOf(int meshAxis) const {
    return {strideOf(marks_.mesh, meshAxis), marks_.rankCount(meshAxis)};
  }

  std::vector<ShardedOutput> outputsFor(ListRef<Argument> shards, Location where) {
    return compiledFor(sizesOf(shards, where), true, where)->program.outputs;
  }

  /// The ranks meet before they plan, since sizes that differ may be refused on only some of them.
  std::shared_ptr<const Compiled> beginCall(ListRef<Argument> shards, ListRef<Tensor> outputs,
                                            Stream stream, Location where) {
    const Sizes sizes = sizesOf(shards, where);
    {
      const std::lock_guard lock(transport_.mutex);
      transport_.checkAlive(where);
      const DeviceScope scope(transport_.device);
      agreement_.check(transport_, sizes.key, stream, where);
    }
    std::shared_ptr<const Compiled> compiled = compiledFor(sizes, true, where);
    if (!compiled->program.updatesEarly || !overlaps(shards, outputs, where)) return compiled;
    return compiledFor(sizes, false, where);
  }

  void run(const Compiled& compiled, ListRef<Argument> shards, ListRef<Tensor> outputs,
           Stream stream, Location where) {
    const RankProgram& program = compiled.program;
    const Device device = transport_.device;
    const Tensor buffer =
        Tensor::empty(device, {DataType::UInt8, {program.bufferBytes}}, stream, where);
    auto* const base = static_cast<std::byte*>(buffer.data());
    // Every stage is checked and loaded first: a rank must not stop between two collectives, and
    // loading a kernel may wait for one that is under way.
    const std::vector<std::optional<BoundCall>> calls =
        bind(compiled, shards, outputs, base, where);
    const std::lock_guard lock(transport_.mutex);
    transport_.checkAlive(where);
    const DeviceScope scope(device);
    std::vector<Transfer> group;
    for (int stage = 0; stage < length(calls); ++stage) {
      if (calls[stage]) (*calls[stage])(stream, where);
      const std::vector<Stage::Exchange>& exchanges = program.stages[stage].collectives;
      for (int place = 0; place < length(exchanges); ++place) {
        const auto& [collective, from, to] = exchanges[place];
        group.push_back({collective.kind, collective.combination, from.spec.dtype,
                         elementCount(from.spec.sizes), base + from.offset, base + to.offset});
        if (place + 1 < length(exchanges) &&
            exchanges[place + 1].collective.meshAxis == collective.meshAxis) {
          continue;
        }
        transport_.run(lineOf(collective.meshAxis), group, stream, where);
        group.clear();
      }
    }
    noteUse(buffer, stream, true);
  }

 private:
  static constexpr std::size_t mostPlans = 128;

  /// What a plan depends on: a dynamic axis of an input or, with -1, a scalar that gives a size.
  struct Variable {
    int input, axis;
  };

  /// Of one call's whole tensors.
  struct Sizes {
    std::vector<ArgumentSpec> wholes;
    Bindings bound = {};  // which points into them
    std::vector<std::int64_t> key = {};
  };

  Sizes sizesOf(ListRef<Argument> shards, Location where) const {
    Sizes sizes = {wholesOf(shards, where)};
    sizes.bound = bindSpecs(interface_, sizes.wholes, where);
    for (const auto& [input, axis] : variables_) {
      sizes.key.push_back(axis < 0 ? sizes.bound[input].bits
                                   : shards[input].tensor()->sizes()[axis]);
    }
    return sizes;
  }

  std::shared_ptr<const Compiled> compiledFor(const Sizes& sizes, bool mayUpdateEarly,
                                              Location where) {
    // The key stands for all other requirements.
    if (std::ranges::any_of(graph_.requirements, &Requirement::isOfElement)) {
      checkRequirements(graph_, interface_, sizes.bound, where);
    }
    const std::lock_guard lock(mutex_);
    const auto known = std::ranges::find_if(compiled_, [&](const auto& each) {
      return each->key == sizes.key && each->mayUpdateEarly == mayUpdateEarly;
    });
    if (known != compiled_.end()) {
      compiled_.splice(compiled_.begin(), compiled_, known);
      return *known;
    }
    Compiled made = {
        sizes.key, mayUpdateEarly,
        cutIntoStages(partition({graph_, sizes.bound}, marks_, where), mayUpdateEarly)};
    for (Stage& stage : made.program.stages) {
      made.stages.emplace_back();
      if (stage.fusion)
        made.stages.back() = compile(*stage.fusion, transport_.device, options_, where);
      stage.fusion.reset();
    }
    if (compiled_.size() == mostPlans) compiled_.pop_back();
    return compiled_.emplace_front(std::make_shared<const Compiled>(std::move(made)));
  }

  /// Whether an input shares memory with one that is updated. Throws ArgumentError if two
  /// destinations do.
  bool overlaps(ListRef<Argument> shards, ListRef<Tensor> outputs, Location where) const {
    Bindings bound;
    for (const Argument& shard : shards) {
      bound.push_back(shard.tensor() != nullptr ? bindingOf(*shard.tensor()) : Binding{});
    }
    for (const Tensor& output : outputs) bound.push_back(bindingOf(output));
    bound.resize(interface_.ports.size());  // The last stage refuses a wrong count.
    std::vector<Overlap> found;
    OverlapSweep().run(interface_, bound, found, where);
    return std::ranges::any_of(
        found, [&](const Overlap& each) { return each.written < interface_.inputCount; });
  }

  /// What does not fit the interface is left as it is, for bindSpecs to refuse.
  std::vector<ArgumentSpec> wholesOf(ListRef<Argument> shards, Location where) const {
    std::vector<ArgumentSpec> wholes(shards.begin(), shards.end());
    for (int input = 0; input < std::min(length(wholes), interface_.inputCount); ++input) {
      const Tensor* const shard = shards[input].tensor();
      const Port& port = interface_.ports[input];
      if (shard == nullptr || !port.isTensor || shard->rank() != length(port.declared)) continue;
      Shape sizes = shard->sizes();
      for (int meshAxis = 0; meshAxis < marks_.meshAxisCount(); ++meshAxis) {
        const auto mark = marks_.axes.find({graph_.inputs[input].tensor.value, meshAxis});
        if (mark == marks_.axes.end() || mark->second < 0) continue;
        const int axis = mark->second;
        const int ranks = marks_.rankCount(meshAxis);
        if (!__builtin_mul_overflow(sizes[axis], ranks, &sizes[axis]) &&
            (port.declared[axis] == dynamic || port.declared[axis] == sizes[axis])) {
          continue;
        }
        fail<ArgumentError>(where,
                            concat(port.title, " is split along axis ", axis, " across ", ranks,
                                   " ranks, but so many shards of ", toString(shard->sizes()),
                                   " do not make ", toString(port.declared)),
                            "pass this rank's block of the tensor, as Mesh::shard gives it");
      }
      wholes[input] = ArgumentSpec(TensorSpec{shard->dtype(), sizes}, where);
    }
    return wholes;
  }

  std::vector<std::optional<BoundCall>> bind(const Compiled& compiled, ListRef<Argument> shards,
                                             ListRef<Tensor> outputs, std::byte* base,
                                             Location where) const {
    // The emulator's ranks take turns, so that only the first compiles each kernel.
    static std::mutex turn;
    std::unique_lock<std::mutex> lock;
    if (transport_.device.isEmulator()) lock = std::unique_lock(turn);
    const std::vector<int> coordinates = marks_.mesh.coordinates(transport_.rank);
    const auto tensorAt = [&](const Place& place) {
      return Tensor::wrap(transport_.device, static_cast<void*>(base + place.offset), place.spec);
    };
    std::vector<std::optional<BoundCall>> calls(compiled.stages.size());
    for (int place = 0; place < length(calls); ++place) {
      if (!compiled.stages[place]) continue;
      const Stage& stage = compiled.program.stages[place];
      std::vector<Argument> reads;
      for (const Place& read : stage.reads) {
        reads.push_back(read.input >= 0 ? shards[read.input] : Argument(tensorAt(read), where));
      }
      reads.insert(reads.end(), coordinates.begin(), coordinates.end());
      std::vector<Tensor> writes;
      for (const Place& write : stage.writes) writes.push_back(tensorAt(write));
      calls[place] = compiled.stages[place]->bind(
          reads, place + 1 == length(calls) ? outputs : ListRef<Tensor>(writes), where);
    }
    return calls;
  }

  Graph graph_;
  Interface interface_;
  Marks marks_;
  std::vector<Variable> variables_;
  Agreement agreement_;
  Transport& transport_;  // which the ShardedExecutable keeps alive
  CompileOptions options_;
  std::mutex mutex_;
  std::list<std::shared_ptr<const Compiled>> compiled_;  // the last one used comes first
};

}  // namespace detail::sharded

SINTER_DECL ShardedExecutable::ShardedExecutable(const Fusion& fusion, const Sharding& sharding,
                                                 Communicator communicator,
                                                 const CompileOptions& options, Location where)
    : communicator_(std::move(communicator)) {
  using namespace detail;
  const sharded::Marks& marks = sharded::ShardingAccess::marks(sharding, fusion, where);
  sharded::Transport& transport = communicator_.transport(where);
  if (marks.mesh.size() != transport.size) {
    fail<ArgumentError>(where, concat("the mesh has ", marks.mesh.size(),
                                      " ranks, but the communicator has ", transport.size));
  }
  executor_ =
      std::make_shared<sharded::RankExecutor>(Access::graph(fusion), marks, transport, options);
  const std::lock_guard lock(transport.mutex);
  transport.checkAlive(where);
  if (transport.size > 1) transport.open(transport.meetingLine(), where);
  for (int meshAxis = 0; meshAxis < marks.meshAxisCount(); ++meshAxis) {
    if (marks.rankCount(meshAxis) > 1) transport.open(executor_->lineOf(meshAxis), where);
  }
}

SINTER_DECL detail::sharded::RankExecutor& ShardedExecutable::executor(Location where) const {
  if (!executor_) {
    detail::fail<ArgumentError>(where, "this ShardedExecutable has been moved from",
                                "copy it instead: a copy is only a handle");
  }
  return *executor_;
}

SINTER_DECL std::vector<Tensor> ShardedExecutable::operator()(ListRef<Argument> shards,
                                                              Stream stream, Location where) const {
  detail::sharded::RankExecutor& rank = executor(where);
  const detail::sharded::CountedCall counted(communicator_.transport(where));
  const auto compiled = rank.beginCall(shards, {}, stream, where);
  std::vector<Tensor> results;
  for (const ShardedOutput& output : compiled->program.outputs) {
    results.push_back(Tensor::empty(communicator_.device(), output.shard, stream, where));
  }
  rank.run(*compiled, shards, results, stream, where);
  return results;
}

SINTER_DECL void ShardedExecutable::runInto(ListRef<Argument> shards, ListRef<Tensor> outputs,
                                            Stream stream, Location where) const {
  detail::sharded::RankExecutor& rank = executor(where);
  const detail::sharded::CountedCall counted(communicator_.transport(where));
  const auto compiled = rank.beginCall(shards, outputs, stream, where);
  rank.run(*compiled, shards, outputs, stream, where);
}

SINTER_DECL std::vector<ShardedOutput> ShardedExecutable::outputs(ListRef<Argument> shards,
                                                                  Location where) const {
  return executor(where).outputsFor(shards, where);
}

}  // namespace sinter
