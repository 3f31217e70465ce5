#pragma once

#include <string>
#include <vector>

#include "sinter/segment/program.hpp"

namespace sinter::detail {

/// Memory that kernels write: an output, an updated input or an intermediate.
struct Residence {
  std::string name = {};
  DataType dtype = DataType::Float32;
  std::vector<Expr> extents = {};  // of what is stored: 1 along an axis that stays expanded
  Layout layout = {};
  /// Until then the first kernel that writes it may choose its strides.
  bool laidOut = false;
  /// The buffers of the inputs that share its memory, whose old contents every read must see.
  std::vector<int> overlapped = {};
  TensorId contents = {};  // the input, if it is an updated one
  int paddedAxis = -1;

  /// Makes it dense, with its axes in `order`, outermost first.
  void layOut(const std::vector<int>& order);
  void layOutRowMajor();
  /// Makes `axis` the innermost, and pads each run along it to a multiple of 16 bytes.
  void layOutPacked(int axis);
  /// Of a dense or packed one.
  Expr bytes() const;
};

/// The storages of a program. Those that are added after the arguments' are intermediates.
class Storages {
 public:
  Storages(const Graph& graph, const CallForm& form, Facts& facts);

  /// An input that is the very memory of a written argument gets that one's buffer.
  Layout inputLayout(int input) const;
  /// These add the storage of an argument or an intermediate, and return its number.
  int addUpdate(TensorId input);
  int addOutput(int output);
  int addIntermediate(std::string name, DataType dtype, std::vector<Expr> extents);
  /// An intermediate like `storage`, with its axes in the same order.
  int addStandIn(int storage);

  Residence& operator[](int storage) { return storages_[storage]; }
  const Residence& operator[](int storage) const { return storages_[storage]; }
  /// The intermediate that has this buffer; null for an argument's.
  const Residence* intermediate(int buffer) const;
  int argumentCount() const;
  /// Whether a call may write some of the memory of an input.
  bool isWritten(int input) const;

 private:
  Layout layoutOf(int argument, int rank) const;
  Residence written(int argument, TensorId tensor) const;
  int add(Residence storage);

  const Graph* graph_;
  const CallForm* form_;
  Facts* facts_;
  std::vector<Residence> storages_;
  std::vector<int> sameAs_;  // by input: the argument whose buffer it uses
};

/// A value that the program must leave in a storage.
struct Delivery {
  TensorId value;
  int storage;
};

}  // namespace sinter::detail
