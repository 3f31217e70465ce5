#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "sinter/cuda/nvrtc.hpp"
#include "sinter/emulator/program.hpp"
#include "sinter/runtime/gpu.hpp"
#include "sinter/runtime/module.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace modules {

inline constexpr int sharedBytesWithoutOptIn = 48 * 1024;
inline constexpr int portableClusterSize = 8;
inline constexpr int firstToCaptureDependentLaunches = 12030;
/// Earlier drivers may take the two attributes together too, but have not been tried.
inline constexpr int firstToStartCooperativeEarly = 13000;

SINTER_DECL int attribute(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  cuda::check(cuda::driver().funcGetAttribute(&value, which, function), "query a kernel");
  return value;
}

/// Unloading needs a wait for the device. A program that never waits so, and keeps dropping and
/// needing the same kernels, gets their modules back.
SINTER_DECL CUmodule takeRetired(Gpu& gpu, const KernelImage& image) {
  const std::lock_guard lock(gpu.records);
  const auto found = std::ranges::find_if(gpu.retiredModules, [&](const RetiredModule& retired) {
    return retired.image && retired.image->code == image.code;
  });
  if (found == gpu.retiredModules.end()) return nullptr;
  CUmodule handle = found->handle;
  gpu.retiredModules.erase(found);
  return handle;
}

/// A LaunchConfig in the driver's terms.
class DriverLaunch {
 public:
  DriverLaunch(const LaunchConfig& launch, CUstream stream, bool captured = false) {
    config_.gridDimX = static_cast<unsigned>(launch.grid[0]);
    config_.gridDimY = static_cast<unsigned>(launch.grid[1]);
    config_.gridDimZ = static_cast<unsigned>(launch.grid[2]);
    config_.blockDimX = static_cast<unsigned>(launch.block[0]);
    config_.blockDimY = static_cast<unsigned>(launch.block[1]);
    config_.blockDimZ = static_cast<unsigned>(launch.block[2]);
    config_.sharedMemBytes = static_cast<unsigned>(launch.sharedBytes);
    config_.hStream = stream;
    if (launch.clusterSize > 1) {
      auto& cluster = add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim;
      cluster.x = launch.clusterSize;
      cluster.y = cluster.z = 1;
    }
    if (launch.cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
    // Starting late is always right.
    const int release = cuda::driver().release;
    if (launch.dependent && (!launch.cooperative || release >= firstToStartCooperativeEarly) &&
        (!captured || release >= firstToCaptureDependentLaunches)) {
      add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
          .programmaticStreamSerializationAllowed = 1;
    }
  }
  DriverLaunch(const DriverLaunch&) = delete;
  DriverLaunch& operator=(const DriverLaunch&) = delete;

  const CUlaunchConfig* config() const { return &config_; }

 private:
  CUlaunchAttributeValue& add(CUlaunchAttributeID id) {
    config_.attrs = attributes_.data();
    CUlaunchAttribute& attribute = attributes_[config_.numAttrs++];
    attribute.id = id;
    return attribute.value;
  }

  CUlaunchConfig config_{};
  std::array<CUlaunchAttribute, 3> attributes_{};
};

SINTER_DECL std::string describe(const LaunchConfig& launch) {
  return concat("grid ", join(launch.grid, "x"), ", block ", join(launch.block, "x"), ", ",
                launch.sharedBytes, " shared bytes, cluster ", launch.clusterSize,
                launch.cooperative ? ", cooperative" : "");
}

}  // namespace modules

SINTER_DECL Module::Module(Device device, std::shared_ptr<const KernelImage> image)
    : device_(device), image_(std::move(image)) {}

SINTER_DECL Module::~Module() {
  if (module_ == nullptr) return;
  // Unloading now could pull the code from under queued work, or spoil a capture.
  Gpu& gpu = *gpuOf(device_);
  const std::lock_guard lock(gpu.records);
  gpu.retiredModules.push_back({module_, image_->stateless ? image_ : nullptr});
}

SINTER_DECL std::shared_ptr<Module> Module::load(Device device, const std::string& source,
                                                 const std::string& entry) {
  std::string code = device.isEmulator()
                         ? emulator::buildObject(source, entry)
                         : cuda::compileCubin(source, device.target().computeCapability);
  return loadImage(
      device, std::make_shared<KernelImage>(KernelImage{source, entry, std::move(code), entry}));
}

SINTER_DECL std::shared_ptr<Module> Module::loadImage(Device device,
                                                      std::shared_ptr<const KernelImage> image) {
  std::shared_ptr<Module> module(new Module(device, std::move(image)));
  const KernelImage& kept = *module->image_;
  if (device.isEmulator()) {
    module->program_ = std::make_unique<emulator::Program>(kept.source, kept.entry, kept.code);
  } else {
    module->loadOnGpu();
  }
  return module;
}

SINTER_DECL void Module::loadOnGpu() {
  const DeviceScope scope(device_);
  const cuda::RelaxedCapture relaxed;
  const std::string action = "load the kernel " + image_->entry;
  CUmodule handle = modules::takeRetired(*gpuOf(device_), *image_);
  if (handle == nullptr)
    cuda::check(cuda::driver().moduleLoadData(&handle, image_->code.data()), action);
  module_ = handle;
  const CUresult status =
      cuda::driver().moduleGetFunction(&function_, module_, image_->symbol.c_str());
  if (status == CUDA_ERROR_NOT_FOUND) {
    fail<CompileError>({}, concat("the source defines no kernel named `", image_->entry, "`"),
                       "declare it extern \"C\" __global__");
  }
  cuda::check(status, action);
  registers_ = modules::attribute(function_, CU_FUNC_ATTRIBUTE_NUM_REGS);
  localBytes_ = modules::attribute(function_, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  staticSharedBytes_ = modules::attribute(function_, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  mostThreads_ = modules::attribute(function_, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
}

// Threads that race here set the same values.
SINTER_DECL void Module::optIn(const LaunchConfig& launch) const {
  const auto set = [&](CUfunction_attribute which, int value, std::atomic<bool>& done) {
    const cuda::RelaxedCapture relaxed;
    cuda::check(cuda::driver().funcSetAttribute(function_, which, value), "configure a kernel");
    done = true;
  };
  if (launch.sharedBytes + staticSharedBytes_ > modules::sharedBytesWithoutOptIn && !largeShared_) {
    set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        device_.target().sharedBytesPerBlock - staticSharedBytes_, largeShared_);
  }
  if (launch.clusterSize > modules::portableClusterSize && !largeClusters_) {
    set(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, largeClusters_);
  }
}

SINTER_DECL void Module::launch(const LaunchConfig& launch, void** arguments, Stream stream,
                                const MemoryMap& forEmulator) const {
  if (program_) {
    program_->launch(launch, arguments, forEmulator);
    return;
  }
  launchIn(StreamScope(device_, stream), launch, arguments);
}

SINTER_DECL void Module::launchIn(const StreamScope& scope, const LaunchConfig& launch,
                                  void** arguments) const {
  if (Capture* capture = scope.capture()) capture->keep(shared_from_this());
  optIn(launch);
  const modules::DriverLaunch translated(launch, scope.stream().handle(),
                                         scope.capture() != nullptr);
  const CUresult status =
      cuda::driver().launchKernelEx(translated.config(), function_, arguments, nullptr);
  if (status == CUDA_SUCCESS) return;
  std::string action = concat("launch ", image_->entry, " (", modules::describe(launch), ", ",
                              registers_, " registers)");
  if (status == CUDA_ERROR_OUT_OF_MEMORY && localBytes_ > 0) {
    const Target target = device_.target();
    action += concat(", which reserves ", localBytes_, " bytes of local memory for each of the ",
                     target.smCount * target.threadsPerSm, " threads that the GPU can hold");
  }
  cuda::failWith(status, action);
}

SINTER_DECL std::optional<std::string> Module::refusal(const LaunchConfig& launch) const {
  if (program_) return std::nullopt;
  const std::int64_t threads = launch.block[0] * launch.block[1] * launch.block[2];
  if (threads > mostThreads_) {
    return concat("a block needs ", threads, " threads, and its launch bounds and ", registers_,
                  " registers for each allow ", mostThreads_);
  }
  const std::int64_t limit = device_.target().sharedBytesPerBlock;
  if (launch.sharedBytes + staticSharedBytes_ > limit) {
    return concat("a block needs ", launch.sharedBytes, " bytes of shared memory besides the ",
                  staticSharedBytes_, " that it declares, and the limit is ", limit);
  }
  return std::nullopt;
}

SINTER_DECL std::int64_t Module::residentBlocks(const LaunchConfig& launch) const {
  if (program_) return emulator::Program::residentBlocks(launch);
  const Target target = device_.target();
  if (launch.sharedBytes + staticSharedBytes_ > target.sharedBytesPerBlock) return 0;
  const DeviceScope scope(device_);
  const cuda::RelaxedCapture relaxed;
  optIn(launch);
  int count = 0;
  if (launch.clusterSize > 1) {
    const modules::DriverLaunch one(
        {{launch.clusterSize, 1, 1}, launch.block, launch.sharedBytes, launch.clusterSize},
        nullptr);
    cuda::check(cuda::driver().occupancyMaxActiveClusters(&count, function_, one.config()),
                "count resident clusters");
    return std::int64_t{count} * launch.clusterSize;
  }
  const auto threads = static_cast<int>(launch.block[0] * launch.block[1] * launch.block[2]);
  cuda::check(cuda::driver().occupancyMaxActiveBlocksPerMultiprocessor(
                  &count, function_, threads, static_cast<std::size_t>(launch.sharedBytes)),
              "count resident blocks");
  return std::int64_t{count} * target.smCount;
}

}  // namespace sinter::detail
