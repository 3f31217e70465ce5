// Fills in the template of hopper_text.hpp.
#pragma once

#include <algorithm>

#include "sinter/matmul/hopper.hpp"
#include "sinter/matmul/hopper_text.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace hopper_kernel {

SINTER_DECL std::string instructionType(DataType type) {
  switch (type) {
    case DataType::Float8E4M3:
      return "E4m3";
    case DataType::Float8E5M2:
      return "E5m2";
    case DataType::Float16:
      return "F16";
    case DataType::BFloat16:
      return "Bf16";
    default:
      return "Tf32";
  }
}

class Writer {
 public:
  Writer(const Product& product, const MatmulParams& params)
      : product_(product),
        params_(params),
        tiling_(product, params),
        builder_(product.problem),
        bytes_(sizeOf(product.operand(0).dtype)),
        tileDepth_(HopperTiling::rowBytes / bytes_),
        shares_(params.streamK || params.splitK > 1) {}

  TemplateKernel run() {
    bindProduct(builder_, product_);
    describeLaunch();
    describeLoads();
    describeInstruction();
    describeSharing();
    describeStores();
    builder_.substitute("prefetch", join(prefetches_, " "));
    return builder_.finish(hopperText, "matmul", toString(params_));
  }

 private:
  static constexpr int warpgroup = 128;
  static constexpr int warpRows = 16;

  void describeLaunch() {
    constexpr int barrierBytes = 16;
    Signature& launch = builder_.signature;
    launch.grid[0] = tiling_.units * params_.cluster;
    launch.block[0] = (tiling_.consumers + 1) * warpgroup;
    launch.sharedBytes =
        tiling_.stages * (tiling_.stageBytes + barrierBytes) + tiling_.stagingBytes;
    launch.clusterSize = params_.cluster;
    launch.cooperative = shares_;
    launch.dependentLaunch = true;
    builder_.residentBlocks = 1;
    const bool isFull = tiling_.accumulators > 192;
    const std::pair<const char*, int> constants[] = {
        {"tileTall", tiling_.tall},
        {"tileWide", tiling_.wide},
        {"tileDepth", tileDepth_},
        {"tallPairs", params_.swap ? product_.pairs : 1},
        {"consumers", tiling_.consumers},
        {"tileConsumers", params_.pingPong ? 1 : tiling_.consumers},
        {"blocks", tiling_.blocks},
        {"accumulators", tiling_.accumulators},
        {"stages", tiling_.stages},
        {"stageBytes", tiling_.stageBytes},
        {"stagingBytes", tiling_.stagingBytes},
        {"cluster", params_.cluster},
        {"band", std::max(1, params_.band / params_.cluster)},
        {"producerRegisters", isFull ? 24 : 40},
        {"consumerRegisters", isFull ? 240 : 232},
    };
    for (const auto& [name, value] : constants) builder_.constant(name, value);
    const Expr& tall = params_.swap ? product_.columns : product_.rows;
    builder_.index("lastTall", maxOf(0, roundUp(tall, warpRows) - tiling_.tall));
    builder_.index("depthSteps", tiling_.depthSteps);
    builder_.index("tallTiles", tiling_.tallTiles);
    builder_.index("wideTiles", tiling_.wideTiles);
    builder_.index("wholeTiles", tiling_.wholeTiles);
    builder_.flag("clustered", params_.cluster > 1);
    builder_.flag("pingPong", params_.pingPong);
    builder_.flag("movesRegisters", tiling_.consumers > 1);
    builder_.flag("promotes", bytes_ == 1);
  }

  /// Adds the map of `axes`, innermost first, and of the batch axes along which the tensor varies.
  /// Returns the coordinates along those.
  std::string addMap(const std::string& name, const Layout& layout, const std::vector<Expr>& sizes,
                     DataType type, std::vector<int> axes, TensorMapSpec spec,
                     bool written = false) {
    std::string coordinates;
    for (int axis = length(product_.batch) - 1; axis >= 0; --axis) {
      if (layout.strides[axis] == 0) continue;
      axes.push_back(axis);
      spec.box.push_back(1);
      coordinates += concat(", $batch", axis);
    }
    for (const int axis : axes) {
      if (!spec.sizes.empty()) spec.strideBytes.push_back(layout.strides[axis] * sizeOf(type));
      spec.sizes.push_back(sizes[axis]);
    }
    builder_.tensorMap(name, layout, type, std::move(spec), written);
    prefetches_.push_back(concat("prefetchTensorMap(&", name, ");"));
    return coordinates;
  }

  std::string addOperandMap(const std::string& name, int place, std::vector<int> axes,
                            std::vector<int> box, std::optional<Im2col> im2col = {}) {
    const TemplateOperand& operand = product_.operand(place);
    TensorMapSpec spec{{}, {}, std::move(box), HopperTiling::rowBytes, im2col};
    return addMap(name, *operand.layout, operand.sizes, operand.dtype, std::move(axes),
                  std::move(spec));
  }

  std::string loadImage() {
    const Product::Window& window = *product_.window;
    Im2col corners;
    for (const int axis : {0, 1}) {
      const auto taps = static_cast<int>(product_.facts.value(window.filter[axis]));
      corners.lower[1 - axis] = -window.padding[axis];
      corners.upper[1 - axis] = window.padding[axis] - (taps - 1) * window.dilation[axis];
      corners.strides[1 - axis] = window.stride[axis];
    }
    addOperandMap("aMap", 0, {1, 3, 2, 0}, {tileDepth_, tiling_.tall}, corners);
    return "loadIm2col(tall, &aMap, landed, k, left, top, image, tapX * dilationX, tapY * "
           "dilationY);";
  }

  /// Of the wide operand each block of a cluster loads a part, for all of them.
  std::vector<std::string> loadOperand(int place) {
    constexpr int side = HopperTiling::blockRows;
    if (place == 0 && product_.window) return {loadImage()};
    const bool isTall = (place == 0) != params_.swap;
    const std::string map = std::array{"aMap", "bMap", "b2Map"}[place];
    const std::string role = isTall ? "tall" : "wide";
    const int extent = isTall ? tiling_.tall : tiling_.wide;
    const int parts = isTall ? 1 : params_.cluster;
    const auto load = [&](int row, int partRows, const std::string& coordinates) {
      const int offset = (row + (place == 2 ? extent : 0)) * HopperTiling::rowBytes;
      if (isTall) warmUps_.push_back(concat("prefetchTile(&", map, ", ", coordinates, ");"));
      return concat(parts > 1 ? "loadTileMulticast" : "loadTile",
                    isTall && streams_ ? "<Eviction::First>(" : "(", role,
                    offset > 0 ? concat(" + ", offset) : "",
                    parts > 1 ? concat(" + rank * ", partRows * HopperTiling::rowBytes) : "", ", &",
                    map, ", landed, ", parts > 1 ? "3, " : "", coordinates, ");");
    };
    const auto part = [&](int size) { return parts > 1 ? concat(" + rank * ", size / parts) : ""; };
    const int depthAxis = product_.depthAxis();
    const std::string first = concat("item.", role, part(extent));
    if (product_.window) {
      addOperandMap(map, place, {1, 3, 2, 0}, {tileDepth_, 1, 1, extent / parts});
      return {load(0, extent / parts, "k, tapX, tapY, " + first)};
    }
    if (!isTransposed(product_, place)) {
      const std::string batch =
          addOperandMap(map, place, {depthAxis, depthAxis - 1}, {tileDepth_, extent / parts});
      return {load(0, extent / parts, concat("k, ", first, batch))};
    }
    const std::string batch =
        addOperandMap(map, place, {depthAxis - 1, depthAxis}, {side, side / parts});
    std::vector<std::string> loads;
    for (int row = 0; row < extent; row += side) {
      loads.push_back(
          load(row, side / parts, concat("item.", role, " + ", row, ", k", part(side), batch)));
    }
    return loads;
  }

  void describeLoads() {
    const Target& target = product_.problem.target;
    Facts& facts = product_.facts;
    const Expr weightBytes = product_.columns * product_.depth * (bytes_ * product_.pairs);
    streams_ = params_.swap &&
               facts.holds(allOf({less(target.l2Bytes, weightBytes), equal(tiling_.wideTiles, 1)}));
    // With fewer blocks, the next kernel waits on SMs that are free.
    builder_.flag("warmsUp",
                  streams_ && !shares_ && facts.holds(less(target.smCount / 2, tiling_.units)));
    std::vector<std::string> lines;
    for (int place = 0; place <= product_.pairs; ++place) {
      for (const std::string& load : loadOperand(place)) lines.push_back("          " + load);
    }
    builder_.substitute("warmUp", join(warmUps_, " "));
    builder_.substitute("loads", join(lines, "\n"));
  }

  void describeInstruction() {
    constexpr int alongRow = 32;
    constexpr int downRows = 16 * HopperTiling::rowBytes;
    const int tall = params_.swap ? 1 : 0;
    const int wide = 1 - tall;
    const auto transposed = [&](int place) { return isTransposed(product_, place) ? 1 : 0; };
    builder_.constant("tallAdvance", transposed(tall) != 0 ? downRows : alongRow);
    builder_.constant("wideAdvance", transposed(wide) != 0 ? downRows : alongRow);
    builder_.substitute(
        "multiply", concat("wgmma", instructionType(product_.operand(tall).dtype),
                           bytes_ == 1 ? instructionType(product_.operand(wide).dtype) : "", 'N',
                           tiling_.wide * (params_.swap ? 1 : product_.pairs), '<',
                           transposed(tall), ", ", transposed(wide), '>'));
  }

  void describeSharing() {
    builder_.flag("shares", shares_);
    hasWholeTiles_ = !shares_ || product_.facts.holds(less(0, tiling_.wholeTiles));
    builder_.flag("hasWholeTiles", hasWholeTiles_);
    if (!shares_) return;
    builder_.index("sharedTiles", tiling_.sharedTiles);
    builder_.index("sharers", tiling_.sharers);
    const Expr slots = tiling_.sharers * params_.cluster * 2;
    builder_.work("partials", DataType::Float32,
                  slots * tiling_.consumers * warpgroup * tiling_.accumulators);
    builder_.counters("arrivals", maxOf(tiling_.sharedTiles, 1) * params_.cluster);
    // A thread keeps so many vectors in flight: of one element's parts, or of several elements.
    const int vectors = 32 / product_.pairs;
    const Expr parts = ceilDiv(tiling_.sharers, maxOf(tiling_.sharedTiles, 1));
    const bool isDeep = product_.facts.holds(less(8, parts));
    const int deep = isDeep ? vectors : 4;
    builder_.constant("deep", deep);
    builder_.constant("together", std::clamp(tiling_.accumulators / 8 / product_.pairs, 1,
                                             std::max(1, vectors / deep / 2)));
  }

  void describeStores() {
    const bool staged = tiling_.chunk > 0 && hasWholeTiles_;
    const bool paired = product_.pairs > 1;
    builder_.flag("staged", staged);
    builder_.flag("storesFromRegisters", !staged || shares_);
    builder_.flag("storesPairs", !params_.swap && product_.facts.divides(2, product_.columns));
    builder_.substitute("tallIndex", params_.swap ? "column" : "row");
    builder_.substitute("wideIndex", params_.swap ? "row" : "column");
    builder_.substitute("secondValue", paired ? "second[i], " : "");
    builder_.substitute("secondPair", paired ? "second + i, " : "");
    builder_.substitute("secondStaged", paired ? "second + 2 * i, " : "");
    if (staged) describeTileStores();
  }

  void describeTileStores() {
    const TemplateResult& result = product_.result();
    std::vector<std::string> packed;
    std::vector<std::string> lines;
    for (int store = 0; store < length(result.code.results); ++store) {
      Layout layout = *result.layoutOf(store);
      std::vector<Expr> sizes = result.sizes;
      if (product_.window) {
        const int innermost = sizes[3] != 1 ? 3 : sizes[2] != 1 ? 2 : 0;
        layout.strides[0] = layout.strides[innermost];
        sizes[0] = product_.rows;
      }
      const int axis = product_.columnAxis();
      const std::string map = concat("outMap", store);
      const std::string batch =
          addMap(map, layout, sizes, result.code.results[store].memory.dtype, {axis, axis - 1},
                 {{}, {}, {tiling_.chunk, warpRows}, tiling_.chunk * 2}, true);
      packed.push_back(concat("&packed[", store, "][i],"));
      lines.push_back(concat("              if (store == ", store, ") storeTile(&", map,
                             ", buffer, item.wide + left, top", batch, ");"));
    }
    builder_.constant("chunk", tiling_.chunk);
    builder_.constant("stores", length(lines));
    builder_.substitute("packed", join(packed, " "));
    builder_.substitute("tileStores", join(lines, "\n"));
  }

  const Product& product_;
  const MatmulParams& params_;
  HopperTiling tiling_;
  TemplateBuilder builder_;
  int bytes_, tileDepth_;
  bool shares_, hasWholeTiles_ = true;
  bool streams_ = false;  // whether the tall operand is read once, and could not stay in L2
  std::vector<std::string> prefetches_, warmUps_;
};

}  // namespace hopper_kernel

SINTER_DECL TemplateKernel hopperKernel(const Product& product, const MatmulParams& params) {
  if (const auto refusal = hopperRefusal(product)) product.refuse(params, *refusal);
  if (const auto misfit = hopperMisfit(product, params)) product.refuse(params, *misfit);
  return hopper_kernel::Writer(product, params).run();
}

}  // namespace sinter::detail
