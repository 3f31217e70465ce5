// Brings products to the canonical operands that ir/template_call.hpp describes.
#pragma once

#include <algorithm>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/matmul.hpp"
#include "sinter/dsl/views.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::products {

inline constexpr int largestWindowSetting = 65535;

SINTER_DECL bool isFloat8(DataType type) { return isFloating(type) && sizeOf(type) == 1; }

/// Checks the factors' types, and returns the result's.
SINTER_DECL DataType checkTypes(Definer& definer, const TensorView& a, const TensorView& b,
                                std::optional<DataType> wanted) {
  definer.needFloating(a);
  definer.needFloating(b);
  if (a.dtype() != b.dtype() && !(isFloat8(a.dtype()) && isFloat8(b.dtype()))) {
    definer.refuse(
        [&](Message& m) {
          m << a << " is " << toString(a.dtype()) << ", but " << b << " is " << toString(b.dtype());
        },
        "cast one to the other's type");
  }
  if (wanted && !isFloating(*wanted)) {
    definer.refuse(concat("the result's type, ", toString(*wanted), ", is not floating"),
                   "cast the result instead");
  }
  return wanted.value_or(isFloat8(a.dtype()) ? DataType::BFloat16 : a.dtype());
}

/// The sums, in the compute type.
SINTER_DECL TensorView defineCall(Definer& definer, TemplateCall call, const TensorView& a,
                                  const TensorView& b, const std::vector<Expr>& sizes) {
  Operation operation{.kind = OpKind::Template};
  for (const TensorView& factor : {a, b}) {
    operation.operands.push_back(definer.operand(factor));
    std::ranges::fill(operation.operands.back().axes, AxisSource{});
  }
  call.where = definer.where();
  operation.call = std::make_shared<const TemplateCall>(std::move(call));
  std::vector<Axis> root;
  for (const Expr& size : sizes) root.push_back(axisOfSize(size));
  return definer.define(std::move(operation), computeType(a.dtype()), root);
}

/// `op` of the sums and `other`, in the sums' type.
SINTER_DECL TensorView applied(Op op, const TensorView& sums, const TensorOrScalar& other,
                               Location where) {
  Definer definer(info(op).name, where);
  return pointwise(definer, op, {sums, other}, {sums.dtype(), sums.dtype()}, sums.dtype());
}

/// One matrix product. The constructor checks the factors, and adds nothing to the graph.
class Product {
 public:
  /// `b` holds the summed axis last if `transposed`, and otherwise before that.
  Product(Definer& definer, const TensorView& a, const TensorView& b, bool transposed,
          const MatmulOptions& options)
      : definer_(definer),
        a_(a),
        b_(b),
        left_(definer.shape(a)),
        right_(definer.shape(b)),
        transposed_(transposed || right_.size() == 1),
        allowTf32_(options.allowTf32),
        type_(checkTypes(definer, a, b, options.resultType)) {
    if (left_.empty() || right_.empty()) {
      definer.refuse([&](Message& m) { m << a << " and " << b << " must each have an axis"; },
                     "multiply by a single number with `*`");
    }
    if (!transposed_) std::swap(right_.back(), right_[right_.size() - 2]);
    definer.require(
        Requirement::Kind::Equal, left_.back(), right_.back(),
        [&](Message& m) {
          m << a << " and " << b << " differ along the summed axis: " << left_.back() << " and "
            << right_.back();
        },
        transposed_ ? "give both the same last size"
                    : "make the left one's last size the right one's second to last");
    findSizes();
  }

  const std::vector<Expr>& sizes() const { return sizes_; }
  DataType type() const { return type_; }

  /// In the compute type, as a batch of matrices.
  TensorView sums() const {
    const Location where = definer_.where();
    const TensorView b = transposed_ ? b_ : transpose(b_, -1, -2, where);
    const int rank = length(canonical_);
    const TensorView a =
        folds() ? reshaped(a_, {canonical_[0], left_.back()}) : withRank(a_, rank, where);
    return defineCall(definer_, {"matmul", {allowTf32_ && a.dtype() == DataType::Float32}}, a,
                      withRank(b, rank, where), canonical_);
  }

  /// Gives the sums, or something elementwise of them, the result's shape.
  TensorView shaped(TensorView sums) const {
    if (right_.size() == 1) sums = squeeze(sums, -1, definer_.where());
    if (left_.size() == 1) sums = squeeze(sums, right_.size() == 1 ? -1 : -2, definer_.where());
    return folds() ? reshaped(sums, sizes_) : sums;
  }

 private:
  /// Beside one matrix, the left factor's leading axes are only more rows.
  bool folds() const { return left_.size() > 2 && right_.size() <= 2; }

  void findSizes() {
    const int rank = std::max({length(left_), length(right_), 2});
    const auto at = [&](const std::vector<Expr>& shape, int axis) {
      const int place = axis - rank + length(shape);
      return place < 0 ? Expr(1) : shape[place];
    };
    for (int axis = 0; axis < rank - 2; ++axis) {
      const Expr size = commonExtent(at(left_, axis), at(right_, axis));
      const auto explain = [&](Message& m) {
        m << a_ << " and " << b_ << " do not broadcast along axis " << axis - rank;
      };
      for (const Expr& given : {at(left_, axis), at(right_, axis)}) {
        definer_.require(Requirement::Kind::BroadcastsTo, given, size, explain,
                         "make the two sizes equal, or one of them 1");
      }
      canonical_.push_back(size);
    }
    sizes_ = canonical_;
    if (left_.size() > 1) sizes_.push_back(at(left_, rank - 2));
    if (right_.size() > 1) sizes_.push_back(at(right_, rank - 2));
    canonical_.push_back(at(left_, rank - 2));
    if (folds()) canonical_ = {productOf(canonical_)};
    canonical_.push_back(at(right_, rank - 2));
  }

  TensorView reshaped(const TensorView& x, const std::vector<Expr>& sizes) const {
    std::vector<Scalar> handles;
    for (const Expr& size : sizes) handles.push_back(definer_.handle(size));
    return reshape(x, handles, definer_.where());
  }

  Definer& definer_;
  TensorView a_, b_;
  std::vector<Expr> left_, right_;  // the factors' shapes, each with the summed axis last
  bool transposed_, allowTf32_;
  DataType type_;
  std::vector<Expr> canonical_, sizes_;  // of the operation's result, and of the user's
};

SINTER_DECL TensorView defineLinear(const TensorView& x, const TensorView& weight,
                                    const TensorView* bias, const MatmulOptions& options,
                                    Location where) {
  Definer definer("linear", where);
  std::vector<Expr> features = definer.shape(weight);
  if (features.size() > 2) {
    definer.refuse([&](Message& m) { m << weight << " must be a matrix or a vector"; },
                   "multiply by a batch of matrices with matmul");
  }
  const Product product(definer, x, weight, true, options);
  features.pop_back();
  if (bias != nullptr) {
    definer.needFloating(*bias);
    definer.requireShape(*bias, features, weight);
  }
  TensorView sums = product.sums();
  if (bias != nullptr) sums = applied(Op::Add, sums, *bias, where);
  return product.shaped(narrowed(sums, product.type(), where));
}

/// A scale of `factor` may vary along any axis of the result but `constantAlong`.
SINTER_DECL void checkScale(Definer& definer, const TensorOrScalar& scale, const TensorView& factor,
                            std::vector<Expr> allowed, int constantAlong) {
  if (scale.tensor() == nullptr) {
    definer.use(*scale.scalar());
    return;
  }
  definer.needFloating(*scale.tensor());
  allowed[length(allowed) + constantAlong] = 1;
  const std::vector<Expr> sizes = definer.shape(*scale.tensor());
  const auto explain = [&](Message& m) {
    m << *scale.tensor() << " must broadcast to " << allowed << " to scale " << factor;
  };
  const std::string_view fix = constantAlong == -1 ? "give one scale, or [M, 1] for the rows"
                                                   : "give one scale, or [N] for the columns";
  if (sizes.size() > allowed.size()) definer.refuse(explain, fix);
  for (int fromEnd = 1; fromEnd <= length(sizes); ++fromEnd) {
    definer.require(Requirement::Kind::BroadcastsTo, sizes[sizes.size() - fromEnd],
                    allowed[allowed.size() - fromEnd], explain, fix);
  }
}

/// The settings of a convolution, as TemplateCall lists them.
SINTER_DECL std::vector<std::int64_t> windowSettings(const Definer& definer,
                                                     const Conv2dOptions& options, DataType type) {
  std::vector<std::int64_t> settings = {options.allowTf32 && type == DataType::Float32};
  const auto add = [&](std::string_view name, HeightWidth pair, int least) {
    for (const int value : {pair.height, pair.width}) {
      if (value < least) {
        definer.refuse(concat("the ", name, " is ", value), concat("give ", least, " or more"));
      }
      if (value > largestWindowSetting) {
        fail<LimitError>(
            definer.where(),
            concat("conv2d: the ", name, " is at most ", largestWindowSetting, ", not ", value),
            "slice or pad the image first");
      }
      settings.push_back(value);
    }
  };
  add("stride", options.stride, 1);
  add("padding", options.padding, 0);
  add("dilation", options.dilation, 1);
  return settings;
}

SINTER_DECL TensorView defineConvolution(const TensorView& x, const TensorView& weight,
                                         const TensorView* bias, const Conv2dOptions& options,
                                         Location where) {
  Definer definer("conv2d", where);
  std::vector<Expr> image = definer.shape(x);
  const std::vector<Expr> filter = definer.shape(weight);
  const DataType type = checkTypes(definer, x, weight, options.resultType);
  if (isFloat8(x.dtype())) {
    definer.refuse(concat("it is not defined for ", toString(x.dtype())),
                   "cast both factors to BFloat16");
  }
  const bool single = image.size() == 3;
  if (single) image.insert(image.begin(), Expr(1));
  if (image.size() != 4 || filter.size() != 4) {
    definer.refuse([&](Message& m) { m << x << " and " << weight << " must each have 4 axes"; },
                   "give [batch, C, H, W] or [C, H, W], and [K, C, R, S]");
  }
  definer.require(
      Requirement::Kind::Equal, image[1], filter[1],
      [&](Message& m) {
        m << x << " has " << image[1] << " channels, but " << weight << " takes " << filter[1];
      },
      "give sizes as [batch, C, H, W] and [K, C, R, S], also for channels-last strides");
  const std::vector<std::int64_t> settings = windowSettings(definer, options, x.dtype());
  std::vector<Expr> sizes = {image[0], filter[0]};
  for (int axis = 0; axis < 2; ++axis) {
    const Expr padded = image[2 + axis] + 2 * settings[3 + axis];
    const Expr window = (filter[2 + axis] - 1) * settings[5 + axis] + 1;
    definer.require(
        less(0, filter[2 + axis]), [&](Message& m) { m << weight << " has no taps"; },
        "give a filter of at least 1 by 1");
    definer.require(
        lessEqual(window, padded),
        [&](Message& m) {
          m << weight << " spans " << window << (axis == 0 ? " rows" : " columns") << ", but " << x
            << " has " << padded << " with its padding";
        },
        "pad the image more");
    sizes.push_back(floorDiv(padded - window, Expr(settings[1 + axis])) + 1);
  }
  if (bias != nullptr) {
    definer.needFloating(*bias);
    definer.requireShape(*bias, {filter[0]}, weight);
  }
  TensorView sums =
      defineCall(definer, {"conv2d", settings}, single ? unsqueeze(x, 0, where) : x, weight, sizes);
  if (bias != nullptr) sums = applied(Op::Add, sums, broadcast(*bias, {0, 2, 3}, where), where);
  sums = narrowed(sums, type, where);
  return single ? squeeze(sums, 0, where) : sums;
}

}  // namespace detail::products

SINTER_DECL TensorView matmul(const TensorView& a, const TensorView& b,
                              const MatmulOptions& options, Location where) {
  detail::Definer definer("matmul", where);
  const detail::products::Product product(definer, a, b, false, options);
  return product.shaped(detail::narrowed(product.sums(), product.type(), where));
}

SINTER_DECL TensorView linear(const TensorView& x, const TensorView& weight,
                              const MatmulOptions& options, Location where) {
  return detail::products::defineLinear(x, weight, nullptr, options, where);
}

SINTER_DECL TensorView linear(const TensorView& x, const TensorView& weight, const TensorView& bias,
                              const MatmulOptions& options, Location where) {
  return detail::products::defineLinear(x, weight, &bias, options, where);
}

SINTER_DECL TensorView scaledMatmul(const TensorView& a, const TensorView& b,
                                    const TensorOrScalar& scaleA, const TensorOrScalar& scaleB,
                                    const MatmulOptions& options, Location where) {
  using namespace detail;
  Definer definer("scaledMatmul", where);
  const products::Product product(definer, a, b, false, options);
  if (a.rank() < 2 || b.rank() < 2) {
    definer.refuse([&](Message& m) { m << a << " and " << b << " must each have 2 axes or more"; },
                   "make a vector a matrix with unsqueeze");
  }
  products::checkScale(definer, scaleA, a, product.sizes(), -1);
  products::checkScale(definer, scaleB, b, product.sizes(), -2);
  const TensorView rows = products::applied(Op::Mul, product.shaped(product.sums()), scaleA, where);
  return narrowed(products::applied(Op::Mul, rows, scaleB, where), product.type(), where);
}

SINTER_DECL TensorView conv2d(const TensorView& x, const TensorView& weight, int stride,
                              int padding, Location where) {
  return conv2d(x, weight, Conv2dOptions{.stride = stride, .padding = padding}, where);
}

SINTER_DECL TensorView conv2d(const TensorView& x, const TensorView& weight,
                              const Conv2dOptions& options, Location where) {
  return detail::products::defineConvolution(x, weight, nullptr, options, where);
}

SINTER_DECL TensorView conv2d(const TensorView& x, const TensorView& weight, const TensorView& bias,
                              const Conv2dOptions& options, Location where) {
  return detail::products::defineConvolution(x, weight, &bias, options, where);
}

}  // namespace sinter
