#pragma once

#include <algorithm>
#include <limits>
#include <list>
#include <mutex>

#include "sinter/emulator/hooks.hpp"
#include "sinter/emulator/host_text.hpp"
#include "sinter/emulator/machine.hpp"
#include "sinter/emulator/program.hpp"
#include "sinter/emulator/shared_object.hpp"
#include "sinter/kernel/hardware.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator {

SINTER_DECL Target target() {
  Target small = Target::h100();
  small.smCount = 4;
  return small;
}

SINTER_DECL std::string objectKey(std::string_view source, const std::string& entry) {
  return concat(hostCompilerIdentity(), "\n", hostTextOf(source, entry).text);
}

SINTER_DECL std::string buildObject(std::string_view source, const std::string& entry) {
  constexpr std::size_t kept = 128;
  struct Recent {
    std::mutex mutex;
    std::list<std::pair<std::string, std::string>> objects;  // by key, the last used first
  };
  static auto* const recent = new Recent;
  const std::string text = hostTextOf(source, entry).text;
  std::string key = hostCompilerIdentity() + text;
  auto& objects = recent->objects;
  std::unique_lock lock(recent->mutex);
  const auto found =
      std::ranges::find_if(objects, [&](const auto& one) { return one.first == key; });
  if (found != objects.end()) {
    objects.splice(objects.begin(), objects, found);
  } else {
    lock.unlock();
    std::string object = compileForHost(text);
    lock.lock();
    objects.emplace_front(std::move(key), std::move(object));
    if (objects.size() > kept) objects.pop_back();
  }
  return objects.front().second;
}

struct Program::Loaded {
  Image image;
  std::unique_ptr<SharedObject> object;
  std::mutex mutex;  // the image has one set of indices and shared variables

  Loaded(std::string_view source, const std::string& entry, const std::string& bytes) {
    const HostText host = hostTextOf(source, entry);
    variablesBeingLoaded = &image.sharedVariables;
    object = std::make_unique<SharedObject>(linkHooks(bytes));
    image.name = entry;
    image.source = source;
    image.descriptor = *static_cast<const Descriptor*>(object->symbol(descriptorSymbol));
    image.segments = object->segments();
    image.hasGlobalVariables = host.hasGlobalVariables;
  }
};

SINTER_DECL Program::Program(std::string_view source, const std::string& entry)
    : Program(source, entry, buildObject(source, entry)) {}

SINTER_DECL Program::Program(std::string_view source, const std::string& entry,
                             const std::string& object)
    : loaded_(std::make_shared<Loaded>(source, entry, object)) {}

SINTER_DECL Program::~Program() = default;

SINTER_DECL void Program::launch(const LaunchConfig& launch, void** arguments,
                                 const MemoryMap& memory) const {
  const Image& image = loaded_->image;
  const auto refuse = [&](const auto&... why) {
    throw DeviceError(
        concat("the launch of emulated kernel ", image.name, " is refused: ", why...));
  };
  if (const auto refusal = launchRefusal(launch, target())) refuse(*refusal);
  if (launch.sharedBytes < 0) refuse("it asks for ", launch.sharedBytes, " bytes of shared memory");
  const std::int64_t threads = launch.block[0] * launch.block[1] * launch.block[2];
  if (threads > image.descriptor.maxThreads) {
    refuse("a block has ", threads, " threads, and its launch bounds allow ",
           image.descriptor.maxThreads);
  }
  const std::int64_t blocks = launch.grid[0] * launch.grid[1] * launch.grid[2];
  if (blocks >= std::numeric_limits<std::uint32_t>::max()) {
    refuse(blocks, " blocks are too many to emulate");
  }
  if (launch.cooperative && blocks > residentBlocks(launch)) {
    refuse("a cooperative grid has ", blocks, " blocks, and only ", residentBlocks(launch),
           " can be resident");
  }
  const std::scoped_lock lock(loaded_->mutex);
  Machine(image, launch, arguments, memory).run();
}

SINTER_DECL std::int64_t Program::residentBlocks(const LaunchConfig& launch) {
  // As many as on a whole H100, so that a grid which fits there can be tried here.
  constexpr std::int64_t blocksPerSm = 32;
  constexpr std::int64_t reservedShared = 1024;
  const Target gpu = Target::h100();
  const std::int64_t warps =
      (launch.block[0] * launch.block[1] * launch.block[2] + warp - 1) / warp;
  const std::int64_t shared = std::max<std::int64_t>(launch.sharedBytes, 0) + reservedShared;
  const std::int64_t blocks =
      gpu.smCount *
      std::min({blocksPerSm, gpu.threadsPerSm / warp / std::max<std::int64_t>(warps, 1),
                gpu.sharedBytesPerSm / shared});
  return blocks - blocks % std::max(launch.clusterSize, 1);
}

}  // namespace sinter::detail::emulator
