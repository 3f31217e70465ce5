#pragma once

#include <algorithm>
#include <cstring>
#include <set>
#include <tuple>
#include <utility>

#include "sinter/interop/header_text.hpp"
#include "sinter/interop/stored_array.hpp"
#include "sinter/interop/tensor_files.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail {
namespace interop::safetensors {

/// The format's own limit.
inline constexpr std::uint64_t mostHeaderBytes = 100'000'000;

struct Entry {
  std::string dtype;
  std::vector<std::int64_t> sizes;
  std::int64_t begin = 0, end = 0;  // counted from the end of the header
};

/// Nothing for a type that sinter lacks. Such a tensor keeps no other from loading.
SINTER_DECL std::optional<StoredType> typeNamed(std::string_view name) {
  if (name == "BOOL") return storedType('b', 1);
  if (name == "BF16") return StoredType{DataType::BFloat16, 2};
  if (name == "F8_E4M3") return StoredType{DataType::Float8E4M3, 1};
  if (name == "F8_E5M2") return StoredType{DataType::Float8E5M2, 1};
  for (const std::string_view kind : {"Ii", "Uu", "Ff"}) {
    for (const int bytes : {1, 2, 4, 8}) {
      if (name == concat(kind[0], 8 * bytes)) return storedType(kind[1], bytes);
    }
  }
  return std::nullopt;
}

SINTER_DECL Entry readEntry(HeaderText& text, const std::string& name) {
  Entry entry;
  std::set<std::string> seen;
  text.members([&](const std::string& key) {
    if (!seen.insert(key).second) text.damaged(concat(shown(name), " has two of ", shown(key)));
    if (key == "dtype") {
      entry.dtype = text.jsonString();
    } else if (key == "shape") {
      text.items("[", "]", [&] { entry.sizes.push_back(text.count()); });
    } else if (key == "data_offsets") {
      text.expect("[");
      entry.begin = text.count();
      text.expect(",");
      entry.end = text.count();
      text.expect("]");
    } else {
      text.skipJsonValue();
    }
  });
  for (const char* key : {"dtype", "shape", "data_offsets"}) {
    if (!seen.contains(key)) text.damaged(concat(shown(name), " lacks ", shown(key)));
  }
  if (entry.end < entry.begin) text.damaged(concat(shown(name), " ends before it begins"));
  if (const std::optional<StoredType> type = typeNamed(entry.dtype)) {
    if (bytesOf(entry.sizes, type->bytes) != entry.end - entry.begin) {
      text.damaged(concat(shown(name), " has ", entry.end - entry.begin,
                          " bytes, which is wrong for ", entry.dtype, " of the shape ",
                          shown(join(entry.sizes, " x "))));
    }
  }
  return entry;
}

}  // namespace interop::safetensors

struct SafetensorsIndex {
  SafetensorsIndex(const std::string& path, Location where);
  void readHeader(Location where);
  void checkCoverage(Location where);
  interop::StoredArray arrayNamed(const std::string& name, Location where) const;

  interop::InputFile file;
  std::int64_t dataBegin = 0;
  std::map<std::string, interop::safetensors::Entry> entries;
  std::vector<std::string> names;  // in the order of their data
  std::map<std::string, std::string> metadata;
};

SINTER_DECL SafetensorsIndex::SafetensorsIndex(const std::string& path, Location where)
    : file(path, where) {
  readHeader(where);
  checkCoverage(where);
}

SINTER_DECL void SafetensorsIndex::readHeader(Location where) {
  using interop::shown;
  using interop::safetensors::mostHeaderBytes;
  constexpr std::string_view kind = "a safetensors file";
  std::uint64_t length = 0;
  if (file.size() < 8) file.refuseKind(where, kind, concat("it has only ", file.size(), " bytes"));
  file.read(&length, 0, 8, where);
  if (length > mostHeaderBytes) {
    file.refuseKind(where, kind,
                    concat("its header claims ", length, " bytes; the limit is ", mostHeaderBytes));
  }
  dataBegin = 8 + static_cast<std::int64_t>(length);

  interop::HeaderText text(file, 8, dataBegin - 8, where);
  bool hasMetadata = false;
  text.members([&](const std::string& name) {
    const bool isMetadata = name == "__metadata__";
    if (isMetadata ? std::exchange(hasMetadata, true) : entries.contains(name)) {
      text.damaged(concat(shown(name), " comes twice"));
    }
    if (!isMetadata) {
      entries[name] = interop::safetensors::readEntry(text, name);
      names.push_back(name);
    } else if (!text.accept("null")) {
      text.members([&](const std::string& key) { metadata[key] = text.jsonString(); });
    }
  });
  text.expectEnd();
}

/// The format lets tensors neither overlap nor leave a byte unused.
SINTER_DECL void SafetensorsIndex::checkCoverage(Location where) {
  std::ranges::sort(names, {}, [&](const std::string& name) {
    const interop::safetensors::Entry& entry = entries.at(name);
    return std::tie(entry.begin, entry.end, name);
  });
  std::int64_t reached = 0;
  for (const std::string& name : names) {
    const interop::safetensors::Entry& entry = entries.at(name);
    if (entry.begin != reached) {
      file.refuse(where, concat("its header is damaged: ", interop::shown(name),
                                entry.begin < reached ? " overlaps" : " leaves a gap after",
                                " the data before it, which ends at offset ", reached));
    }
    reached = entry.end;
  }
  const std::int64_t held = file.size() - dataBegin;
  if (held != reached) {
    file.refuse(where,
                concat(held < reached ? "it is cut short" : "it is too long", ": its tensors need ",
                       reached, " bytes, but ", held, " follow the header"),
                "copy or download it again");
  }
}

SINTER_DECL interop::StoredArray SafetensorsIndex::arrayNamed(const std::string& name,
                                                              Location where) const {
  using interop::shown;
  const auto found = entries.lower_bound(name);
  if (found == entries.end() || found->first != name) {
    const auto near = found != entries.end() || entries.empty() ? found : std::prev(found);
    file.refuse<ArgumentError>(
        where, concat("it has no tensor called ", shown(name)),
        entries.empty() ? "" : concat("choose among names(), such as ", shown(near->first)));
  }
  const interop::safetensors::Entry& entry = found->second;
  const std::optional<interop::StoredType> type = interop::safetensors::typeNamed(entry.dtype);
  if (!type) {
    file.refuse(where,
                concat("the elements of ", shown(name), " are ", shown(entry.dtype),
                       ", for which sinter has no type"),
                "load the other tensors by name");
  }
  return {shown(name), *type, entry.sizes, dataBegin + entry.begin};
}

}  // namespace detail

SINTER_DECL Safetensors::Safetensors(const std::string& path, Location where)
    : index_(std::make_shared<detail::SafetensorsIndex>(path, where)) {}

SINTER_DECL std::vector<std::string> Safetensors::names() const { return index_->names; }

SINTER_DECL bool Safetensors::contains(const std::string& name) const {
  return index_->entries.contains(name);
}

SINTER_DECL const std::map<std::string, std::string>& Safetensors::metadata() const {
  return index_->metadata;
}

SINTER_DECL TensorSpec Safetensors::spec(const std::string& name, Location where) const {
  return detail::interop::specOf(index_->file, index_->arrayNamed(name, where), where);
}

SINTER_DECL Tensor Safetensors::load(Device device, const std::string& name,
                                     std::optional<DataType> dtype, Location where) const {
  const detail::interop::StoredArray array = index_->arrayNamed(name, where);
  return detail::interop::load(index_->file, array, device, dtype.value_or(array.type.dtype),
                               where);
}

SINTER_DECL std::map<std::string, Tensor> loadSafetensors(Device device, const std::string& path,
                                                          Location where) {
  const Safetensors file(path, where);
  const std::vector<std::string> names = file.names();
  // Whatever is refused is refused before gigabytes have been read.
  for (const std::string& name : names) file.spec(name, where);
  std::map<std::string, Tensor> tensors;
  for (const std::string& name : names) tensors.emplace(name, file.load(device, name, {}, where));
  return tensors;
}

}  // namespace sinter
