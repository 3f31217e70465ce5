// The tuning file. Its first line is "sinter tuning 1", and each other is a comment or a winner:
//
//     kernel | size class | GPU | sinter | digest | parameters | its time | the heuristic's
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail::tuning {

struct WinnerKey {
  std::string kernel, sizeClass, gpu, release;
  std::string digest;  // of the kernel's work, and of its list of candidates

  bool operator==(const WinnerKey&) const = default;
};

struct Winner {
  WinnerKey key;
  std::string parameters;
  double microseconds = 0, heuristicMicroseconds = 0;  // for people
};

class WinnerFile {
 public:
  /// Reads it, if it exists. An empty path keeps winners only in this object. Throws FileError
  /// for a file that cannot be read, is no tuning file, or has a newer format.
  explicit WinnerFile(std::string path);

  /// The parameters on the last line with that key. The key's GPU may be just the end of a line's,
  /// and an empty release stands for any.
  std::optional<std::string> find(const WinnerKey& key) const;
  /// Replaces the lines with its key, and keeps all else, whoever else is adding. Returns why it
  /// could not.
  std::optional<std::string> add(const Winner& winner);

 private:
  /// Without the first.
  std::vector<std::string> readLines() const;

  std::string path_;
  std::vector<Winner> winners_;
};

}  // namespace sinter::detail::tuning
