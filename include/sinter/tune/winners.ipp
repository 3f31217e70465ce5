#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <utility>

#include "sinter/emulator/host_compiler.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/files.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tune/report.hpp"
#include "sinter/tune/winners.hpp"

namespace sinter::detail::tuning {
namespace winner_files {

inline constexpr std::string_view title = "sinter tuning ";
inline constexpr int format = 1;
inline constexpr std::string_view legend =
    "# kernel | size class | GPU | sinter | digest | parameters | us | heuristic's us";
inline constexpr std::size_t mostBytes = std::size_t{64} << 20U;
inline constexpr auto patience = std::chrono::seconds(10);
inline constexpr std::string_view blanks = " \t\r";

/// Writes %XX for whatever would end a field or a line, start a comment, or be trimmed.
SINTER_DECL std::string escaped(std::string_view field) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string text;
  for (std::size_t place = 0; place < field.size(); ++place) {
    const auto c = static_cast<unsigned char>(field[place]);
    const bool outermost = place == 0 || place + 1 == field.size();
    if (c < ' ' || c == '|' || c == '%' || c == '#' || (c == ' ' && outermost)) {
      text += concat('%', digits[c / 16], digits[c % 16]);
    } else {
      text += field[place];
    }
  }
  return text;
}

SINTER_DECL std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

SINTER_DECL std::string unescaped(std::string_view field) {
  std::string text;
  for (std::size_t place = 0; place < field.size(); ++place) {
    unsigned char code = 0;
    const char* const digits = field.data() + place + 1;
    const bool isCode = field[place] == '%' && place + 2 < field.size() &&
                        std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2;
    text += isCode ? static_cast<char>(code) : field[place];
    if (isCode) place += 2;
  }
  return text;
}

/// Nothing for a comment, or a line that an editor or a merge has damaged.
SINTER_DECL std::optional<Winner> parse(std::string_view line) {
  constexpr std::size_t needed = 6;
  std::vector<std::string> fields = host::split(line, '|');
  if (trimmed(line).starts_with('#') || fields.size() < needed) return std::nullopt;
  for (std::string& field : fields) field = unescaped(trimmed(field));
  return Winner{{fields[0], fields[1], fields[2], fields[3], fields[4]}, fields[5]};
}

SINTER_DECL std::string lineOf(const Winner& winner) {
  const WinnerKey& key = winner.key;
  const std::vector<std::string> fields = {key.kernel,
                                           key.sizeClass,
                                           key.gpu,
                                           key.release,
                                           key.digest,
                                           winner.parameters,
                                           fixedPoint(winner.microseconds, 2),
                                           fixedPoint(winner.heuristicMicroseconds, 2)};
  return join(fields, " | ", escaped);
}

/// The file is replaced by renaming another, which its own permissions would not stop.
SINTER_DECL bool isReadOnly(const std::string& path) {
  struct stat status = {};
  return ::stat(path.c_str(), &status) == 0 &&
         ((status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 ||
          ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0);
}

}  // namespace winner_files

SINTER_DECL std::vector<std::string> WinnerFile::readLines() const {
  using namespace winner_files;
  const auto refuse = [&](std::string_view why) {
    fail<FileError>({}, concat("the tuning file ", path_, ' ', why),
                    "name another in TuningOptions::file or SINTER_TUNING_FILE");
  };
  std::string text;
  const std::error_code error = readFile(path_, text, mostBytes);
  if (error && error != std::errc::no_such_file_or_directory &&
      error != std::errc::not_a_directory) {
    refuse("cannot be read: " + error.message());
  }
  if (text.empty()) return {std::string(legend)};
  if (text.ends_with('\n')) text.pop_back();
  std::vector<std::string> lines = host::split(text, '\n');
  const std::string_view first = trimmed(lines[0]);
  int version = 0;
  if (first.starts_with(title)) {
    std::from_chars(first.data() + title.size(), first.data() + first.size(), version);
  }
  if (version < 1) refuse(concat("does not start with `", title, format, "`"));
  if (version > format) {
    refuse(concat("has format ", version, ", and this release of sinter reads up to ", format));
  }
  lines.erase(lines.begin());
  return lines;
}

SINTER_DECL WinnerFile::WinnerFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  for (const std::string& line : readLines()) {
    if (std::optional<Winner> winner = winner_files::parse(line)) {
      winners_.push_back(std::move(*winner));
    }
  }
}

SINTER_DECL std::optional<std::string> WinnerFile::find(const WinnerKey& key) const {
  const auto found = std::find_if(winners_.rbegin(), winners_.rend(), [&](const Winner& winner) {
    const WinnerKey& known = winner.key;
    return known.digest == key.digest && known.kernel == key.kernel &&
           known.sizeClass == key.sizeClass && known.gpu.ends_with(key.gpu) &&
           (key.release.empty() || known.release == key.release);
  });
  return found == winners_.rend() ? std::nullopt : std::optional(found->parameters);
}

SINTER_DECL std::optional<std::string> WinnerFile::add(const Winner& winner) {
  using namespace winner_files;
  winners_.push_back(winner);
  if (path_.empty()) return std::nullopt;
  if (isReadOnly(path_)) return concat(path_, " is read-only");
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), error);
  const OpenFile lock = lockForUpdate(path_, patience);
  if (!lock) return concat("the folder of ", path_, " cannot be opened and locked");
  std::vector<std::string> lines;
  try {
    lines = readLines();
  } catch (const FileError& refusal) {
    return refusal.what();
  }
  std::erase_if(lines, [&](const std::string& line) {
    const std::optional<Winner> known = parse(line);
    return known && known->key == winner.key;
  });
  lines.push_back(lineOf(winner));
  error = writeAtomically(path_, concat(title, format, '\n', join(lines, "\n"), '\n'));
  if (error) return concat(path_, " cannot be written: ", error.message());
  return std::nullopt;
}

}  // namespace sinter::detail::tuning
