#pragma once

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "sinter/cuda/cublas_lt.hpp"
#include "sinter/cuda/driver.hpp"
#include "sinter/exec/saved_executable.hpp"
#include "sinter/exec/variant_record.hpp"
#include "sinter/matmul/library.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/files.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace saved_executables {

inline constexpr RecordFormat format = {"executable", 1};
inline constexpr std::size_t maxBytes = std::size_t{1} << 31;
inline constexpr std::int64_t most = std::numeric_limits<int>::max();

inline constexpr std::pair<std::string_view, int Target::*> targetFields[] = {
    {"computeCapability", &Target::computeCapability},
    {"smCount", &Target::smCount},
    {"sharedBytesPerBlock", &Target::sharedBytesPerBlock},
    {"sharedBytesPerSm", &Target::sharedBytesPerSm},
    {"threadsPerSm", &Target::threadsPerSm},
    {"l2Bytes", &Target::l2Bytes}};

// A launch of cuBLASLt is saved as its parameters, in order, with its types as numbers.
static_assert(sizeof(cuda::LibraryProduct) == 21 * sizeof(std::uint64_t));
static_assert(static_cast<int>(DataType::Float8E4M3) == 6 &&
              static_cast<int>(DataType::Float16) == 8 &&
              static_cast<int>(DataType::BFloat16) == 9 &&
              static_cast<int>(DataType::Float32) == 10);

SINTER_DECL bool callsLibrary(const Variant::Launch& launch) {
  return launch.entry == libraryEntry && !launch.customAt;
}

SINTER_DECL Saved<Variant> parse(std::string_view bytes) {
  RecordReader in(format, bytes);
  Saved<Variant> saved;
  for (const auto& [name, field] : targetFields) {
    saved.target.*field = static_cast<int>(in.number(name, 0, most));
  }
  saved.nvrtcRelease = static_cast<int>(in.number("nvrtc", 0, most));
  saved.interface = readInterface(in);
  std::vector<std::shared_ptr<const KernelImage>> cubins;
  for (std::int64_t left = in.number("kernels", 0, most); left > 0; --left) {
    KernelImage image;
    image.entry = in.text("entry");
    image.symbol = in.text("symbol");
    image.source = in.text("source");
    image.code = in.text("cubin");
    if (!image.code.starts_with("\177ELF")) in.refuse("is not a cubin");
    cubins.push_back(std::make_shared<KernelImage>(std::move(image)));
  }
  for (std::int64_t left = in.number("variants", 0, most); left > 0; --left) {
    Saved<Variant>::Entry& entry = saved.entries.emplace_back();
    entry.variant = readVariant(in, saved.interface);
    for (const Variant::Launch& launch : entry.variant->launches) {
      entry.cubins.push_back(cubins[in.number("kernel", 0, std::ssize(cubins) - 1)]);
      if (entry.cubins.back()->entry != launch.entry) in.refuse("names another kernel");
      if (callsLibrary(launch) &&
          launch.values.size() * sizeof(std::uint64_t) != sizeof(cuda::LibraryProduct)) {
        in.refuse("names cuBLASLt, which takes other parameters");
      }
    }
  }
  in.finish();
  return saved;
}

/// Cubins for sm_90 use features of that architecture alone.
SINTER_DECL bool runsOn(int built, int device) {
  return built == device || (built != 90 && built / 10 == device / 10 && built < device);
}

}  // namespace saved_executables

SINTER_DECL void writeSaved(const std::string& path, const Saved<const Variant>& saved,
                            Location where) {
  RecordWriter out;
  for (const auto& [name, field] : saved_executables::targetFields) {
    out.number(name, saved.target.*field);
  }
  out.number("nvrtc", saved.nvrtcRelease);
  writeInterface(out, saved.interface);
  std::vector<const KernelImage*> distinct;
  std::unordered_map<const KernelImage*, std::int64_t> places;
  for (const auto& entry : saved.entries) {
    for (const auto& cubin : entry.cubins) {
      if (places.emplace(cubin.get(), std::ssize(distinct)).second) distinct.push_back(cubin.get());
    }
  }
  out.number("kernels", std::ssize(distinct));
  for (const KernelImage* image : distinct) {
    out.text("entry", image->entry);
    out.text("symbol", image->symbol);
    out.text("source", image->source);
    out.text("cubin", image->code);
  }
  out.number("variants", std::ssize(saved.entries));
  for (const auto& entry : saved.entries) {
    writeVariant(out, saved.interface, *entry.variant);
    for (const auto& cubin : entry.cubins) out.number("kernel", places[cubin.get()]);
  }
  const std::string bytes = sealRecord(saved_executables::format, out.fields());
  if (bytes.size() > saved_executables::maxBytes) {
    fail<LimitError>(where, concat("the executable `", path, "` would be larger than 2 GiB"),
                     "save fewer variants in each file");
  }
  if (const std::error_code error = writeAtomically(path, bytes)) {
    fail<FileError>(where, concat("cannot save the executable as `", path, "`: ", error.message()));
  }
}

SINTER_DECL Saved<Variant> readSaved(const std::string& path, Device device, Location where) {
  const std::string failure = concat("cannot load the executable `", path, "`: ");
  std::string bytes;
  if (const std::error_code error = readFile(path, bytes, saved_executables::maxBytes)) {
    fail<FileError>(where, failure + error.message());
  }
  Saved<Variant> saved;
  try {
    saved = saved_executables::parse(bytes);
  } catch (const BadRecord& error) {
    fail<FileError>(where, failure + error.what(), "save it again with this release");
  }
  for (const Saved<Variant>::Entry& entry : saved.entries) {
    if (std::ranges::none_of(entry.variant->launches, saved_executables::callsLibrary)) continue;
    const std::optional<std::string> absence =
        device.isEmulator() ? "the emulator cannot run it" : cuda::cublasLtAbsence();
    if (absence) fail<DeviceError>(where, concat(failure, "it calls cuBLASLt, and ", *absence));
  }
  if (device.isEmulator()) return saved;
  const int capability = device.target().computeCapability;
  if (!saved_executables::runsOn(saved.target.computeCapability, capability)) {
    fail<DeviceError>(where,
                      concat(failure, "it is built for sm_", saved.target.computeCapability,
                             ", and ", device.name(), " is sm_", capability),
                      "build it for that GPU's Target");
  }
  if (const int release = cuda::driver().release; release / 1000 < saved.nvrtcRelease / 1000) {
    fail<DeviceError>(where,
                      concat(failure, "it is built with CUDA ", saved.nvrtcRelease / 1000,
                             ", and the driver supports CUDA ", release / 1000),
                      "update the driver, or build it with an NVRTC of the driver's release");
  }
  return saved;
}

}  // namespace sinter::detail
