#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"
#include "support/test.hpp"

namespace sinter::test::layering {

using detail::contains;
using detail::indexOf;
using Names = std::vector<std::string>;

/// A folder may include only those before it.
const Names folders = {"support", "scalar",     "ir",          "analysis", "schedule",  "dsl",
                       "kernel",  "lower",      "codegen",     "cuda",     "emulator",  "runtime",
                       "interop", "schedulers", "templates",   "matmul",   "attention", "segment",
                       "tune",    "exec",       "distributed", "harness"};

struct File {
  std::string path;  // as it is included: "sinter/ir/fusion.hpp"
  Names includes;
};

/// Empty for a file at the top, and for one that is not sinter's.
std::string folderOf(const std::string& path) {
  const std::string prefix = "sinter/";
  const std::size_t end = path.find('/', prefix.size());
  if (!path.starts_with(prefix) || end == std::string::npos) return {};
  return path.substr(prefix.size(), end - prefix.size());
}

std::filesystem::path inProject(const std::string& path) {
  const std::filesystem::path full = std::filesystem::path(__FILE__).parent_path() / "../.." / path;
  return exists(full) ? full : std::filesystem::path(path);
}

std::vector<File> library() {
  const std::filesystem::path root = inProject("include");
  std::vector<File> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (!entry.is_regular_file()) continue;
    File& file = files.emplace_back();
    file.path = entry.path().lexically_relative(root).string();
    std::ifstream text(entry.path());
    for (std::string line; std::getline(text, line);) {
      if (!line.starts_with("#include")) continue;
      const std::size_t begin = line.find_first_of("<\"") + 1;
      file.includes.push_back(line.substr(begin, line.find_first_of(">\"", begin) - begin));
    }
  }
  REQUIRE(files.size() > folders.size());
  return files;
}

/// Each include that `forbidden(file, included)` picks out.
template <class Rule>
Names offences(Rule forbidden) {
  Names found;
  for (const File& file : library()) {
    for (const std::string& included : file.includes) {
      if (forbidden(file.path, included)) {
        found.push_back(detail::concat(file.path, " includes ", included));
      }
    }
  }
  return found;
}

TEST_CASE("a folder includes only the folders before it") {
  CHECK(offences([](const std::string& file, const std::string& included) {
          if (included.starts_with("..")) return true;
          if (folderOf(file).empty() || !included.starts_with("sinter/")) return false;
          if (included == "sinter/version.hpp") return false;
          // The harness is a user of the whole library.
          if (folderOf(included).empty()) return folderOf(file) != "harness";
          return indexOf(folders, folderOf(included)) > indexOf(folders, folderOf(file));
        }) == Names{});
}

TEST_CASE("the architecture page lists the folders in that order") {
  std::ifstream page(inProject("docs/architecture.md"));
  Names listed;
  for (std::string line; std::getline(page, line) && (listed.empty() || !line.empty());) {
    if (line.starts_with("| `")) listed.push_back(line.substr(3, line.find('`', 3) - 3));
  }
  CHECK(listed == folders);
}

TEST_CASE("Hana stays out of .hpp files") {
  CHECK(offences([](const std::string& file, const std::string& included) {
          return file.ends_with(".hpp") && included.starts_with("boost/");
        }) == Names{});
}

TEST_CASE("only a folder's src.hpp includes .ipp files") {
  CHECK(offences([](const std::string& file, const std::string& included) {
          // It holds only templates, which each scheduler's .ipp file must see.
          if (included.ends_with("/reflection.ipp"))
            return !file.ends_with(".ipp") && !file.ends_with("/src.hpp") &&
                   file != "sinter/tunable.hpp";
          return included.ends_with(".ipp") && file != "sinter/" + folderOf(included) + "/src.hpp";
        }) == Names{});
}

TEST_CASE("every definition is reached from sinter/src.hpp") {
  const std::vector<File> files = library();
  Names reached;
  for (const File& file : files) {
    if (file.path.ends_with("/src.hpp") || file.path == "sinter/definitions.hpp") {
      reached.insert(reached.end(), file.includes.begin(), file.includes.end());
    }
  }
  for (const File& file : files) {
    const std::string folder = folderOf(file.path);
    if (folder.empty()) continue;
    CAPTURE(file.path);
    CHECK(contains(folders, folder));
    if (file.path.ends_with(".ipp") || file.path.ends_with("/src.hpp")) {
      CHECK(contains(reached, file.path));
    }
  }
}

}  // namespace sinter::test::layering
