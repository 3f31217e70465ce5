#pragma once

#include <algorithm>
#include <utility>

#include "sinter/exec/frame.hpp"
#include "sinter/exec/tuned_program.hpp"
#include "sinter/exec/variant_record.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace tuned_programs {

inline constexpr RecordFormat format = {"candidate", 1};

/// Two candidates may share their code, and differ only in what the host passes.
SINTER_DECL std::string identityOf(const Variant& variant, const Variant::Launch& launch,
                                   const Slots& slots, const std::string& source) {
  const LaunchConfig config = launch.config(slots);
  const auto valueIn = [&](int slot) { return slots[slot]; };
  std::string text =
      concat(checksumOf(source), ' ', join(config.grid, "x"), ' ', join(config.block, "x"), ' ',
             config.sharedBytes, ' ', config.clusterSize, config.cooperative ? " cooperative" : "");
  for (const Variant::Value& value : launch.values) {
    text += concat(' ', value.buffer, ':', slots[value.slot]);
    if (value.kind != Parameter::Kind::TensorMap) continue;
    const Variant::TensorMap& map = variant.tensorMaps[value.tensorMap];
    text += concat('[', join(map.sizes, ",", valueIn), ';', join(map.fixed.box, ","), ']');
  }
  return text;
}

class LoadedProgram : public tuning::Runnable {
 public:
  LoadedProgram(Device device, std::string_view program, tuning::Modules& loaded)
      : device_(device) {
    RecordReader in(format, program);
    interface_ = readInterface(in);
    variant_ = readVariant(in, interface_);
    for (Variant::Launch& launch : variant_->launches) {
      auto image = std::make_shared<KernelImage>(tuning::readImage(in));
      std::shared_ptr<Module>& module = loaded[image->symbol + image->code];
      // A user's kernel may have variables, which must start as they did for the heuristic.
      if (!module || launch.customAt) module = Module::loadImage(device, std::move(image));
      launch.module = module;
    }
    launches_ = variant_->launches;
  }

  ScratchBytes prepare(const std::vector<Argument>& arguments) override {
    bind(arguments);
    checkResidency(*variant_, frame_.slots, {});
    const ScratchNeed need = scratchNeedOf(*variant_, frame_.slots);
    return {static_cast<std::size_t>(need.arena + need.work),
            static_cast<std::size_t>(need.zeroed)};
  }

  void queue(const std::vector<Argument>& arguments, Stream stream,
             tuning::Stretch stretch) override {
    bind(arguments);
    variant_->launches.assign(launches_.begin() + stretch.skipFirst,
                              launches_.end() - stretch.skipLast);
    const StreamScope scope(device_, stream);
    launchKernels(*variant_, interface_, frame_, device_, stream);
  }

 private:
  void bind(const std::vector<Argument>& arguments) {
    frame_.bound.clear();
    for (const Argument& argument : arguments) {
      frame_.bound.push_back(argument.tensor() != nullptr
                                 ? bindingOf(*argument.tensor())
                                 : Binding{nullptr, numberOf(argument).integer});
    }
    invariant(variant_->serves(frame_.bound, variant_->form, frame_.slots),
              "a candidate does not serve the stand-ins for its call");
  }

  Device device_;
  Interface interface_;
  std::shared_ptr<Variant> variant_;
  std::vector<Variant::Launch> launches_;  // all of them
  Frame frame_;
};

}  // namespace tuned_programs

SINTER_DECL tuning::Prospect prospectOf(const CallToTune& call, const PlannedCall& planned) {
  Slots slots;
  const std::shared_ptr<const Variant> variant =
      makeVariant(planned, call.interface, call.bound, call.form, slots);
  variant->checkLimits(slots, call.target, call.where);
  tuning::Prospect prospect;
  for (std::size_t place = 0; place < variant->launches.size(); ++place) {
    const Variant::Launch& launch = variant->launches[place];
    const std::string& source = planned.sources[place];
    prospect.launches.push_back(tuned_programs::identityOf(*variant, launch, slots, source));
    prospect.sources.push_back({source, launch.entry, launch.customAt});
  }
  prospect.pack = [variant, &interface = call.interface](const tuning::Images& images) {
    RecordWriter out;
    writeInterface(out, interface);
    writeVariant(out, interface, *variant);
    for (const auto& image : images) tuning::writeImage(out, *image);
    return sealRecord(tuned_programs::format, out.fields());
  };
  return prospect;
}

SINTER_DECL std::unique_ptr<tuning::Runnable> loadProgram(Device device, std::string_view program,
                                                          tuning::Modules& loaded) {
  return std::make_unique<tuned_programs::LoadedProgram>(device, program, loaded);
}

}  // namespace sinter::detail
