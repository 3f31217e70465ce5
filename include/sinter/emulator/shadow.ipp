#pragma once

#include <cstring>

#include "sinter/emulator/shadow.hpp"

namespace sinter::detail::emulator {

SINTER_DECL Shadow::Run Shadow::cellsAt(std::size_t offset, std::size_t bytes) {
  constexpr std::size_t widestCell = 16;
  const std::size_t number = offset / pageBytes;
  const std::size_t first = offset % pageBytes;
  if (first + bytes > pageBytes) bytes = pageBytes - first;
  if (number >= pages_.size()) pages_.resize(number + 1);
  Page& page = pages_[number];
  const int shift = __builtin_ctzll(first | bytes | widestCell);
  if (page.cells == nullptr || shift < page.shift) refine(page, shift);
  return {page.cells + (first >> page.shift), page.cells + ((first + bytes) >> page.shift), bytes};
}

SINTER_DECL void Shadow::refine(Page& page, int shift) {
  const std::size_t count = pageBytes >> shift;
  if (page.storage.size() < count) page.storage.resize(count);
  Cell* const cells = page.storage.data();
  if (page.cells == nullptr) {
    std::memset(static_cast<void*>(cells), 0, count * sizeof(Cell));
  } else {
    for (std::size_t cell = count; cell-- > 0;) cells[cell] = cells[cell >> (page.shift - shift)];
  }
  page.cells = cells;
  page.shift = shift;
}

SINTER_DECL void Shadow::clear() {
  for (Page& page : pages_) page.cells = nullptr;
}

}  // namespace sinter::detail::emulator
