// The last word on a scheduler's parameters: the user's edit, tuning's, or the heuristic's.
#pragma once

#include "sinter/schedulers/edits.hpp"
#include "sinter/schedulers/problem.hpp"
#include "sinter/schedulers/trial.hpp"

namespace sinter::detail {

struct Editing {
  const ParamsEdits& edits;
  bool changed = false;  // whether an edit has changed the parameters of the kernel at hand
};

/// `list` gives the candidates, and is called only in a Trial.
template <class Params, class List>
Params finalParams(const Problem& problem, std::function<void(Params&)> ParamsEdits::* edit,
                   const Params& chosen, List list) {
  if (problem.editing != nullptr && problem.editing->edits.*edit) {
    Params edited = chosen;
    (problem.editing->edits.*edit)(edited);
    if (edited != chosen) {
      problem.editing->changed = true;
      return edited;
    }
  }
  return Trial::pick(chosen, list);
}

}  // namespace sinter::detail
