#pragma once

#include <unordered_map>

#include "sinter/codegen/cuda_text.hpp"
#include "sinter/segment/arena.hpp"
#include "sinter/segment/automatic.hpp"
#include "sinter/segment/manual.hpp"
#include "sinter/segment/output_views.hpp"
#include "sinter/segment/program.hpp"
#include "sinter/segment/shared_names.hpp"
#include "sinter/segment/working_graph.hpp"

namespace sinter::detail {
namespace programs {

class Planner {
 public:
  Planner(const Graph& graph, const CallForm& form, Facts& facts, const Target& target,
          const ParamsEdits& edits)
      : user_(graph),
        form_(form),
        planning_{Storages(graph, form, facts), facts, target, edits,
                  [&graph](const Symbol& symbol) { return graph.nameOf(symbol); }} {}

  Program run() {
    if (user_.scheduled) {
      Graph graph = user_;
      collect(graph, {});
      planManually(planning_, std::move(graph), deliveries_);
    } else {
      WorkingGraph working(user_, planning_.facts);
      collect(working.graph, working.standIns);
      planAutomatically(planning_, working.graph, deliveries_);
    }
    describeOutputs();
    program_.kernels = std::move(planning_.kernels);
    program_.notes = std::move(planning_.notes);
    planArena(program_, planning_.storages);
    shareNames(program_);
    return std::move(program_);
  }

 private:
  /// Updates come first, since the first destination of a value is the one written directly.
  void collect(Graph& graph, const std::vector<TensorId>& standIns) {
    Storages& storages = planning_.storages;
    const auto valueOf = [&](TensorId id) { return standIns.empty() ? id : standIns[id.value]; };
    layOutInputs(graph);
    for (const Update& update : user_.updates) {
      deliveries_.push_back({valueOf(update.value), storages.addUpdate(update.input)});
    }
    std::unordered_map<TensorId, int> firstPlaces;
    for (const TensorId output : user_.outputs) {
      const int place = length(program_.outputs);
      const int first = firstPlaces.emplace(output, place).first->second;
      std::optional<ProgramOutput> view;
      if (!form_.outputsGiven && (!user_.scheduled || user_.isInput(output))) {
        view = asViewOfInput(graph, valueOf(output), storages, planning_.facts);
      }
      program_.outputs.push_back(view.value_or(ProgramOutput{user_[output].dtype, {}, {}}));
      storageOf_.push_back(-1);
      if (view) continue;
      if (first != place && !form_.outputsGiven) {
        program_.outputs.back().viewOf = length(user_.inputs) + first;
        storageOf_.back() = storageOf_[first];
      } else {
        storageOf_.back() = storages.addOutput(place);
        deliveries_.push_back({valueOf(output), storageOf_.back()});
      }
    }
  }

  /// Only those that are read, so that the plan does not depend on the others' strides.
  void layOutInputs(Graph& graph) const {
    std::vector<bool> live(graph.tensors.size());
    for (const TensorId tensor : user_.liveTensors()) live[tensor.value] = true;
    for (int input = 0; input < length(graph.inputs); ++input) {
      const TensorId tensor = graph.inputs[input].tensor;
      if (tensor && live[tensor.value])
        graph[tensor].layout = planning_.storages.inputLayout(input);
    }
  }

  void describeOutputs() {
    for (int place = 0; place < length(program_.outputs); ++place) {
      if (storageOf_[place] < 0) continue;
      Residence& storage = planning_.storages[storageOf_[place]];
      if (!storage.laidOut) storage.layOutRowMajor();
      ProgramOutput& output = program_.outputs[place];
      output.strides = storage.layout.strides;
      for (const Expr& size : user_.shape(user_.outputs[place])) {
        const int axis = length(output.sizes);
        output.sizes.push_back(specializedExtent(planning_.facts, size));
        if (output.sizes[axis] != storage.extents[axis]) output.strides[axis] = 0;
      }
    }
  }

  const Graph& user_;
  const CallForm& form_;
  Planning planning_;
  Program program_;
  std::vector<Delivery> deliveries_;
  std::vector<int> storageOf_;  // by output; -1 for a view of an input
};

}  // namespace programs

SINTER_DECL std::string sourceOf(const ProgramKernel& kernel) {
  if (kernel.rendered) return kernel.rendered->text;
  return kernel.custom ? kernel.custom->text : cudaText(kernel.kernel);
}

SINTER_DECL Program planProgram(const Graph& graph, const CallForm& form, Facts& facts,
                                const Target& target, const ParamsEdits& edits) {
  return programs::Planner(graph, form, facts, target, edits).run();
}

}  // namespace sinter::detail
