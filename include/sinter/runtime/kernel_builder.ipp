#pragma once

#include <cstdlib>
#include <utility>

#include "sinter/cuda/nvrtc.hpp"
#include "sinter/cuda/nvtx.hpp"
#include "sinter/emulator/program.hpp"
#include "sinter/runtime/kernel_builder.hpp"
#include "sinter/support/characters.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/record.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace kernel_builders {

/// Where SINTER_LINE_INFO asks for it, puts the source in a file that profilers can show, and
/// returns the file's path.
SINTER_DECL std::string keepSource(const std::string& source, const std::string& entry) {
  const char* const given = std::getenv("SINTER_LINE_INFO");
  if (given == nullptr || *given == '\0') return {};
  const std::string name = underscored(entry.substr(0, 100));
  std::string path = concat(cacheFolder(given), "/", name, "-", checksumOf(source), ".cu");
  if (const std::error_code error = writeAtomically(path, source)) {
    fail<CompileError>({}, concat("cannot write ", path, ": ", error.message()),
                       "set SINTER_LINE_INFO to a writable folder, or unset it");
  }
  return path;
}

}  // namespace kernel_builders

SINTER_DECL KernelBuilder::KernelBuilder(Device device, DiskCache cache)
    : KernelBuilder(device.target().computeCapability, std::move(cache)) {
  emulated_ = device.isEmulator();
}

SINTER_DECL KernelBuilder::KernelBuilder(int computeCapability, DiskCache cache)
    : computeCapability_(computeCapability), cache_(std::move(cache)) {}

SINTER_DECL std::shared_ptr<KernelBuilder::Job> KernelBuilder::jobFor(const std::string& source,
                                                                      const std::string& entry) {
  const std::lock_guard lock(mutex_);
  if (jobs_.size() >= sweepAt_) {
    std::erase_if(jobs_, [](const auto& known) { return known.second.expired(); });
    sweepAt_ = 2 * jobs_.size() + 16;
  }
  std::weak_ptr<Job>& known = jobs_[concat(entry, '\n', source)];
  std::shared_ptr<Job> job = known.lock();
  if (!job) known = job = std::make_shared<Job>();
  return job;
}

SINTER_DECL KernelBinary KernelBuilder::findOrCompile(const std::string& source,
                                                      const std::string& entry, bool custom) {
  const std::string file = emulated_ ? "" : kernel_builders::keepSource(source, entry);
  std::string key;
  if (cache_.enabled()) {
    // NVRTC checks a user's kernel for the emulator too.
    if (!emulated_ || custom) key = cuda::compilerIdentity(computeCapability_);
    key += concat("\nfile ", file, "\nentry ", entry, custom ? " of any linkage\n" : "\n",
                  emulated_ ? emulator::objectKey(source, entry) : source);
    // These two show what only NVRTC can.
    const bool wanted = dumping(Dump::Ptx) || dumping(Dump::Options);
    if (std::optional<KernelBinary> found = wanted ? std::nullopt : cache_.find(key)) {
      ++diskCacheHits_;
      return std::move(*found);
    }
  }
  const cuda::NvtxRange range(("sinter: compile " + entry).c_str());
  KernelBinary binary = {{}, entry};
  if (!emulated_ || custom) {
    cuda::CompiledKernel compiled =
        cuda::compileKernel(source, computeCapability_, custom ? entry : "", {}, file);
    if (!emulated_) binary = {std::move(compiled.cubin), custom ? compiled.symbol : entry};
  }
  if (emulated_) binary.code = emulator::buildObject(source, entry);
  ++compilations_;
  cache_.store(key, binary);
  return binary;
}

SINTER_DECL std::shared_ptr<const KernelImage> KernelBuilder::build(
    const std::string& source, const std::string& entry, std::optional<Location> customAt) {
  const std::shared_ptr<Job> job = jobFor(source, entry);
  const std::lock_guard lock(job->mutex);
  try {
    if (!job->image) {
      KernelBinary binary = findOrCompile(source, entry, customAt.has_value());
      job->image = {source, entry, std::move(binary.code), std::move(binary.symbol), !customAt};
    }
  } catch (const CompileError& error) {
    if (!customAt) throw;
    fail<CompileError>(*customAt, concat("the kernel `", entry, "`: ", error.what()));
  }
  return {job, &*job->image};
}

}  // namespace sinter::detail
