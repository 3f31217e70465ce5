#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <map>
#include <memory>
#include <utility>

#include "sinter/emulator/host_compiler.hpp"
#include "sinter/runtime/disk_cache.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/record.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace disk_caches {

inline constexpr RecordFormat format = {"kernel", 1};
inline constexpr std::string_view extension = ".kernel";
/// At least the bytes of all entries, so that a write need not list the folder. Writers lock it.
inline constexpr const char* tallyName = "kernels.bytes";
inline constexpr std::int64_t defaultMib = 1024;
inline constexpr std::chrono::milliseconds patience{2000};

SINTER_DECL std::optional<std::int64_t> naturalNumber(std::string_view text) {
  std::int64_t value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size() || value < 0)
    return std::nullopt;
  return value;
}

SINTER_DECL std::string nameOf(const std::string& key) {
  return concat(checksumOf(key), extension);
}

/// The folder may hold other files too, which are never removed.
SINTER_DECL bool isEntry(std::string_view name) {
  constexpr std::size_t digits = 16;
  return name.find_first_not_of("0123456789abcdef") == digits && name.substr(digits) == extension;
}

SINTER_DECL bool isTrusted(const OpenFile& file) {
  struct stat status = {};
  return ::fstat(file.descriptor(), &status) == 0 &&
         (status.st_uid == ::geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

SINTER_DECL void makeFolders(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    ::mkdir(path.substr(0, end).c_str(), 0700);
  }
}

/// Removes the entries unused for longest until at most `wanted` bytes are left, and returns what
/// is left. The caller has the lock, so a partial file is a dead writer's.
SINTER_DECL std::int64_t trim(const OpenFile& folder, std::int64_t wanted) {
  const int at = folder.descriptor();
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(
      ::fdopendir(::openat(at, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)), ::closedir);
  std::multimap<std::pair<time_t, long>, std::pair<std::string, std::int64_t>> byUse;
  std::int64_t total = 0;
  while (const dirent* found = listing ? ::readdir(listing.get()) : nullptr) {
    const char* const name = found->d_name;
    struct stat status = {};
    if (isPartialFile(name)) {
      ::unlinkat(at, name, 0);
    } else if (isEntry(name) && ::fstatat(at, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      byUse.insert({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, {name, status.st_size}});
      total += status.st_size;
    }
  }
  for (const auto& [used, entry] : byUse) {
    if (total > wanted && ::unlinkat(at, entry.first.c_str(), 0) == 0) total -= entry.second;
  }
  return total;
}

}  // namespace disk_caches

SINTER_DECL std::string cacheFolder(const std::optional<std::string>& chosen) {
  using host::variable;
  std::string folder = chosen.value_or(variable("SINTER_CACHE_DIR"));
  if (chosen ? folder.empty() || folder.find('\0') != std::string::npos : folder == "off")
    return {};
  if (folder.empty()) {
    if (variable("XDG_CACHE_HOME").starts_with('/')) return variable("XDG_CACHE_HOME") + "/sinter";
    return variable("HOME").starts_with('/') ? variable("HOME") + "/.cache/sinter" : "";
  }
  if (folder.starts_with('/')) return folder;
  const std::unique_ptr<char, void (*)(void*)> here(::getcwd(nullptr, 0), std::free);
  return here ? concat(here.get(), "/", folder) : "";
}

SINTER_DECL DiskCache::DiskCache(std::string folder, std::int64_t maxBytes)
    : folder_(std::move(folder)), maxBytes_(maxBytes) {}

SINTER_DECL DiskCache DiskCache::configured(const std::optional<std::string>& chosenFolder) {
  const std::string given = host::variable("SINTER_CACHE_MIB");
  const std::optional<std::int64_t> mib =
      given.empty() ? disk_caches::defaultMib : disk_caches::naturalNumber(given);
  if (!mib) {
    fail<ArgumentError>({}, concat("SINTER_CACHE_MIB is `", given, "`, which is not a size"),
                        "set it to a whole number of MiB, or unset it");
  }
  return {cacheFolder(chosenFolder), std::min(*mib, std::int64_t{1} << 40) << 20};
}

SINTER_DECL void DiskCache::note(const std::string& text) const {
  if (dumping(Dump::Cache)) dump(Dump::Cache, folder_, text);
}

SINTER_DECL OpenFile DiskCache::openTrusted(bool create) const {
  if (!enabled()) return OpenFile();
  if (create) disk_caches::makeFolders(folder_);
  OpenFile folder(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) {
    note("cannot open the folder: " + std::generic_category().message(errno));
  } else if (!disk_caches::isTrusted(folder)) {
    note("the folder is not used, since other users can write to it");
    return OpenFile();
  }
  return folder;
}

SINTER_DECL std::optional<KernelBinary> DiskCache::find(const std::string& key) const {
  const OpenFile folder = openTrusted(false);
  if (!folder) return std::nullopt;
  const std::string name = disk_caches::nameOf(key);
  try {
    const OpenFile file(::openat(folder.descriptor(), name.c_str(),
                                 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file) throw BadRecord(std::generic_category().message(errno));
    if (!disk_caches::isTrusted(file)) throw BadRecord("other users can write to it");
    std::string bytes;
    if (const std::error_code error = readFile(file, bytes, static_cast<std::size_t>(maxBytes_))) {
      throw BadRecord(error.message());
    }
    RecordReader reader(disk_caches::format, bytes);
    if (reader.text("key") != key) throw BadRecord("it holds another kernel");
    KernelBinary binary;
    binary.symbol = reader.text("symbol");
    binary.code = reader.text("code");
    reader.finish();
    ::futimens(file.descriptor(), nullptr);  // The time orders removals.
    note("found " + name);
    return binary;
  } catch (const BadRecord& error) {
    note(concat("missed ", name, ": ", error.what()));
    return std::nullopt;
  }
}

SINTER_DECL bool DiskCache::makeRoom(const OpenFile& folder, const OpenFile& tally,
                                     std::int64_t bytes) const {
  constexpr std::size_t digits = 19;
  std::string text;
  std::optional<std::int64_t> total;
  if (!readFile(tally, text, digits) && text.size() == digits) {
    total = disk_caches::naturalNumber(text);
  }
  // Trimming a quarter at a time makes it rare.
  if (!total) total = disk_caches::trim(folder, maxBytes_ - bytes);
  if (*total > maxBytes_ - bytes) total = disk_caches::trim(folder, (maxBytes_ - bytes) / 4 * 3);
  // The entry counts before it is written, so a writer that dies leaves too high a tally.
  text = concat(*total + bytes);
  text.insert(0, digits - text.size(), '0');
  return ::pwrite(tally.descriptor(), text.data(), digits, 0) == std::ssize(text) &&
         ::ftruncate(tally.descriptor(), digits) == 0;
}

SINTER_DECL void DiskCache::store(const std::string& key, const KernelBinary& binary) const {
  const OpenFile folder = openTrusted(true);
  if (!folder) return;
  RecordWriter writer;
  writer.text("key", key);
  writer.text("symbol", binary.symbol);
  writer.text("code", binary.code);
  const std::string bytes = sealRecord(disk_caches::format, writer.fields());
  const std::string name = disk_caches::nameOf(key);
  if (std::ssize(bytes) > maxBytes_) return note(concat(name, " is larger than the cache"));

  const OpenFile tally(::openat(folder.descriptor(), disk_caches::tallyName,
                                O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  const bool ready =
      tally && lockFile(tally, disk_caches::patience) && makeRoom(folder, tally, std::ssize(bytes));
  const std::error_code error =
      ready ? writePrivately(folder, name, bytes) : std::error_code(errno, std::generic_category());
  note(error ? concat("cannot store ", name, ": ", error.message()) : "stored " + name);
}

}  // namespace sinter::detail
