#pragma once

#include <optional>

#include "sinter/dsl/pointwise.hpp"
#include "sinter/dsl/tensor_view.hpp"

// Matrix products and convolutions, which mean what PyTorch's do. The two factors have one floating
// type. They are summed in Float32, or in Float64 for Float64, and rounded once, after any bias or
// scales. A fusion that has one is always scheduled automatically.

namespace sinter {

struct MatmulOptions {
  /// Lets Float32 factors be cut to 10 bits of fraction, which tensor cores can multiply.
  bool allowTf32 = false;
  /// By default the factors' type, or BFloat16 if they are Float8.
  std::optional<DataType> resultType = {};
};

/// [..., M, K] times [..., K, N] is [..., M, N], and the leading axes broadcast. A vector is one
/// row on the left or one column on the right, and the result lacks that axis. The two Float8 types
/// may be mixed.
TensorView matmul(const TensorView& a, const TensorView& b, const MatmulOptions& options = {},
                  Location where = Location::current());

/// `x` [..., K] times the transpose of `weight` [N, K], plus `bias` [N].
TensorView linear(const TensorView& x, const TensorView& weight, const MatmulOptions& options = {},
                  Location where = Location::current());
TensorView linear(const TensorView& x, const TensorView& weight, const TensorView& bias,
                  const MatmulOptions& options = {}, Location where = Location::current());

/// `matmul(a * scaleA, b * scaleB)` for quantized matrices, with the scales applied to the sums.
/// `scaleA` is one number or [..., M, 1], and `scaleB` is one number, [N] or [..., 1, N].
TensorView scaledMatmul(const TensorView& a, const TensorView& b, const TensorOrScalar& scaleA,
                        const TensorOrScalar& scaleB, const MatmulOptions& options = {},
                        Location where = Location::current());

/// A number for each axis of an image, or one for both.
struct HeightWidth {
  HeightWidth(int both) : height(both), width(both) {}
  HeightWidth(int height, int width) : height(height), width(width) {}

  int height, width;
};

struct Conv2dOptions {
  HeightWidth stride = 1, padding = 0, dilation = 1;  // each at most 65535
  bool allowTf32 = false;
  std::optional<DataType> resultType = {};
};

/// `x` [batch, C, H, W] or [C, H, W], padded with zeros, is correlated with `weight` [K, C, R, S],
/// and `bias` [K] is added. Sizes are in this order whatever the strides: channels-last is a layout
/// of the arguments.
TensorView conv2d(const TensorView& x, const TensorView& weight, int stride = 1, int padding = 0,
                  Location where = Location::current());
TensorView conv2d(const TensorView& x, const TensorView& weight, const Conv2dOptions& options,
                  Location where = Location::current());
TensorView conv2d(const TensorView& x, const TensorView& weight, const TensorView& bias,
                  const Conv2dOptions& options = {}, Location where = Location::current());

}  // namespace sinter
