#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail::emulator {

/// Twice an access's Tick, plus one if it was atomic. Zero is no access.
using Stamp = std::uint32_t;
/// In place of a write: an asynchronous copy is on its way here.
inline constexpr Stamp inFlight = ~Stamp{0};

/// The last write to some bytes, and two of the threads that have read them since.
struct Cell {
  Stamp write = 0, read = 0, earlierRead = 0;
};

/// Cells for a range of bytes. Each page has cells as wide as its narrowest access.
class Shadow {
 public:
  struct Run {
    Cell *begin, *end;
    std::size_t bytes;
  };

  /// The cells from `offset`, up to `bytes` or to the end of a page.
  Run cellsAt(std::size_t offset, std::size_t bytes);
  void clear();

 private:
  static constexpr std::size_t pageBytes = 1024;
  struct Page {
    std::vector<Cell> storage;
    Cell* cells = nullptr;
    int shift = 0;  // a cell stands for 1 << shift bytes
  };
  static void refine(Page& page, int shift);

  std::vector<Page> pages_;
};

}  // namespace sinter::detail::emulator
