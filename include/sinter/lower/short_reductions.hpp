#pragma once

#include <functional>

#include "sinter/kernel/kernel.hpp"

namespace sinter::detail {

/// The most elements that a reduction may have and be short.
inline constexpr int mostShortElements = 32;

/// The statements of a reduction that one thread does alone, over loops of constant extent.
struct ShortReduction {
  Expr results, result;    // how many the thread works on at once, and the place among them
  Expr elements, element;  // likewise for the elements of each
  std::function<Block(Block)> forEach;  // puts statements in loops over `element`

  Block declarations = {};
  Block start = {};   // for each result
  Block step = {};    // for each element that exists
  Block finish = {};  // for each result
};

/// Reducers of several slots are slow to merge one element at a time. This gives `made` cheaper
/// statements for them, and takes the reducers that they serve out of `accumulate`.
void shortenMerges(Kernel& kernel, Statement& accumulate, ShortReduction& made);

}  // namespace sinter::detail
