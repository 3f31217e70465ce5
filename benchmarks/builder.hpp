#pragma once

#include <map>
#include <string>

#include "workloads.hpp"

namespace benchmarks {

/// What defines the sinter side of a row, from its sizes and its type.
class Builder {
 public:
  Builder(const sinter::Shape& sizes, sinter::DataType type) : sizes(sizes), type(type) {}

  /// Every extent but the innermost is sinter::dynamic.
  sinter::TensorView input(const std::string& name, const sinter::Shape& shape,
                           sinter::DataType dtype) {
    sinter::Shape declared = shape;
    for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) declared[axis] = sinter::dynamic;
    return laidOut(name, {dtype, shape}, declared);
  }
  sinter::TensorView input(const std::string& name, const sinter::Shape& shape) {
    return input(name, shape, type);
  }
  sinter::TensorView input(const std::string& name) { return input(name, sizes); }
  /// Any dense layout, and `declared` as the fusion's sizes.
  sinter::TensorView laidOut(const std::string& name, const sinter::TensorSpec& spec,
                             const sinter::Shape& declared) {
    workload.inputs.push_back(spec);
    return workload.fusion.input(name, spec.dtype, declared);
  }
  /// An input along the last axis.
  sinter::TensorView row(const std::string& name) { return input(name, {sizes.back()}); }

  void output(const std::string& name, const sinter::TensorView& tensor) {
    workload.fusion.output(tensor.setName(name));
  }

  void update(const sinter::TensorView& input, const sinter::TensorView& value,
              const sinter::Shape& shape) {
    workload.fusion.update(input, value);
    workload.updatedBytes += bytesOf({{type, shape}});
  }

  sinter::Shape sizes;
  sinter::DataType type;
  Workload workload;
};

struct Kind {
  std::size_t rank;  // the number of sizes in a row; 0 for any
  void (*define)(Builder&);
};
using Kinds = std::map<std::string, Kind>;

// One for each file of workloads. makeWorkload looks in them all.
Kinds productKinds();
Kinds attentionKinds();
Kinds jobKinds();

}  // namespace benchmarks
