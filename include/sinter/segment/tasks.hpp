#pragma once

#include <unordered_map>
#include <vector>

#include "sinter/segment/survey.hpp"

namespace sinter::detail {

/// A box within a storage, by its first element.
struct Place {
  int storage = -1;
  std::vector<Expr> origin = {};
};

struct Store {
  TensorId tensor;
  Place place;
};

/// The least that a kernel can do: compute one tensor, or the results of one reduction, from the
/// inputs and the kept tensors. All that lies between is computed where it is used.
struct Task {
  enum class Kind : std::uint8_t {
    Value,
    Reduction,
    Scatter,   // the rows of an IndexCopy
    Custom,    // a user's kernel
    Template,  // it runs over its first result
  };
  Kind kind = Kind::Value;
  TensorId tensor = {};
  std::vector<Expr> extents = {};      // what it runs over; a reduction's root domain
  std::vector<Store> stores = {};      // that are always made
  std::vector<TensorId> defines = {};  // the kept tensors that it computes
  std::vector<int> after = {};         // tasks that must be in an earlier kernel
  /// What a user's kernel is given: an input if there is no place, and null if there is no tensor.
  std::vector<Store> pointers = {};
  bool waitsForReaders = false;  // of what it overwrites, so it joins no other task
};

/// A tensor that other tasks read and do not compute.
struct Kept {
  Place home;
  /// Whether `home` is one of its tasks' stores. If not, it is stored only for other kernels.
  bool stored = false;
  /// Whether it is put together in memory, as a cat is, so that no reader can join its writers.
  bool assembled = false;
  std::vector<int> writers = {};
};

/// How long the old contents of overwritten memory are needed.
enum class OldValues : std::uint8_t {
  Reread,  // as long as that saves bytes
  Spared,  // briefly: new values are read where they are stored, and single numbers are found once
};

struct Tasks {
  std::vector<Task> tasks;  // producers first
  std::unordered_map<TensorId, Kept> kept;
  std::vector<std::string> notes;  // for the printed plan

  /// Adds an intermediate to `storages` for each kept tensor that has no other home.
  Tasks(const Graph& graph, const std::vector<Delivery>& deliveries, Storages& storages,
        const Budget& budget, Facts& facts, OldValues oldValues);
};

}  // namespace sinter::detail
