// Fills in the text of the Mma, Fma and Rows kernels.
#pragma once

#include <algorithm>
#include <array>

#include "sinter/codegen/statement_text.hpp"
#include "sinter/matmul/portable.hpp"
#include "sinter/matmul/portable_streaming_text.hpp"
#include "sinter/matmul/portable_text.hpp"
#include "sinter/matmul/portable_tiled_text.hpp"
#include "sinter/matmul/portable_tiling.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace portable_matmul {

using Names = std::vector<std::string>;

class Builder {
 public:
  Builder(const Product& product, const MatmulParams& params)
      : product_(product),
        facts_(product.facts),
        tiling_(product, params),
        builder_(product.problem) {}

  TemplateKernel run(std::string parameters) {
    bindProduct(builder_, product_);
    describeTiles();
    describeGrid();
    if (product_.window) describeWindow(*product_.window);
    std::string factors;
    for (int place = 0; place < length(tiling_.factors); ++place) factors += factorText(place);
    builder_.substitute("factors", factors);
    describeResult();
    using namespace portable_text;
    return builder_.finish(concat(declarations, tiling_.streams ? "\n" : tiledDeclarations, start,
                                  tiling_.streams ? streamingLoop : tiledLoop, finish),
                           "matmul", std::move(parameters));
  }

 private:
  void describeTiles() {
    const int threads = 32 * tiling_.warpRows * tiling_.warpColumns;
    for (const auto& [name, value] : std::initializer_list<std::pair<const char*, int>>{
             {"Threads", threads},
             {"TileRows", tiling_.tileRows},
             {"TileColumns", tiling_.tileColumns},
             {"TileDepth", tiling_.tileDepth},
             {"WarpRows", tiling_.warpRows},
             {"WarpColumns", tiling_.warpColumns},
             {"Stages", tiling_.stages},
             {"Products", product_.pairs},
             {"Lanes", tiling_.lanes},
             {"StoresAlongRows", tiling_.storesAlongRows},
             {"StagedPitch", tiling_.stagedPitch},
             {"StagedSums", tiling_.stagedSums},
         }) {
      builder_.constant(name, value);
    }
    builder_.type("Element", tiling_.element);
    builder_.type("Sum", tiling_.sum);
    builder_.flag("doubles", tiling_.element == DataType::Float64);
    builder_.flag("tensorCores", tiling_.usesTensorCores);
    builder_.flag("raggedDepth",
                  tiling_.streams && !facts_.divides(tiling_.tileDepth, tiling_.terms));
    builder_.substitute("mma", tiling_.element == DataType::BFloat16  ? "mmaBf16"
                               : tiling_.element == DataType::Float16 ? "mmaF16"
                               : tiling_.element == DataType::Float64 ? "mmaF64"
                                                                      : "mmaTf32");
    builder_.signature.block[0] = threads;
    builder_.signature.sharedBytes = tiling_.sharedBytes;
    builder_.residentBlocks = tiling_.residentBlocks;
  }

  void describeGrid() {
    builder_.index("rowCount", tiling_.rows);
    builder_.index("columnCount", tiling_.columns);
    builder_.index("terms", tiling_.terms);
    builder_.index("rowTiles", tiling_.rowTiles);
    builder_.index("columnTiles", tiling_.columnTiles);
    builder_.index("splits", tiling_.splits);
    builder_.index("stepsPerBlock", tiling_.stepsPerBlock);
    builder_.reaches(tiling_.rows + tiling_.tileRows);
    builder_.reaches(tiling_.columns + tiling_.tileColumns);
    builder_.reaches(tiling_.terms + tiling_.tileDepth);
    builder_.signature.grid[0] = tiling_.tiles * tiling_.splits;
    builder_.flag("split", tiling_.splits != 1);
    if (tiling_.splits == 1) return;
    const Expr sums =
        tiling_.tiles * tiling_.splits * (product_.pairs * tiling_.tileRows * tiling_.tileColumns);
    builder_.reaches(sums);
    builder_.work("partials", tiling_.sum, sums);
    builder_.counters("arrivals", tiling_.tiles);
  }

  void describeWindow(const Product::Window& window) {
    builder_.constant("Channels", facts_.value(product_.operand(1).sizes[1]));
    builder_.constant("PaddedChannels", tiling_.paddedChannels);
    builder_.constant("FilterWidth", facts_.value(window.filter[1]));
    for (const int axis : {0, 1}) builder_.reaches(window.image[axis] + 2 * window.padding[axis]);
  }

  Names batchIndices() const {
    Names index;
    for (int axis = 0; axis < length(product_.batch); ++axis)
      index.push_back(concat("$batch", axis));
    return index;
  }

  /// `$name` is the index, and `$name` with "OfLane" that of the vector's element `i`.
  void substituteIndex(const std::string& name, Names index, int laneAxis) {
    builder_.substitute(name, join(index, ", "));
    index[laneAxis] += " + i";
    builder_.substitute(name + "OfLane", join(index, ", "));
  }

  /// Says where `row` and `k` lie in the factor, and returns their index.
  Names locate(const PortableTiling::Factor& factor, bool hasRows) {
    const std::string extent = hasRows ? "rowCount" : "columnCount";
    const bool isImage = product_.window && hasRows;
    builder_.flag("isImage", isImage);
    builder_.substitute("extent", extent);
    builder_.substitute("inBounds",
                        isImage ? " && y >= 0 && y < imageHeight && x >= 0 && x < imageWidth" : "");
    if (product_.window) {
      builder_.substitute("remaining", "Channels - c");
      builder_.substitute("position", std::string(portable_text::position));
      return {"row.index", "c", "y", "x"};
    }
    builder_.substitute("remaining", factor.alongDepth ? "terms - k" : extent + " - row.index");
    Names index = batchIndices();
    index.insert(index.end(), {"row.index", "k"});
    return index;
  }

  /// Names the memory that a factor mostly comes from. False unless strides describe it.
  bool describeMemory(const PortableTiling::Factor& factor, const std::string& letter,
                      const Names& index) {
    const TemplateOperand& operand = product_.operand(factor.operand);
    const HookMemory& memory = operand.code.origins[factor.mainLoad].memory;
    const TraceNode& load = operand.code.trace[factor.mainLoad];
    const Linear form(load.index[0], length(index));
    if (!form.isExact() || load.condition != 1) return false;
    builder_.pointer("memory" + letter, {memory.buffer, form.strides, form.offset}, memory.dtype);
    if (factor.isDirect) builder_.reaches(dot(form.strides, operand.sizes));
    builder_.value("end" + letter, endOffset(form.strides, operand.sizes), DataType::Int64);
    Names terms;
    for (int axis = 0; axis < length(index); ++axis) {
      const std::string stride = concat("stride", letter, axis);
      builder_.index(stride, form.strides[axis]);
      terms.push_back(concat(index[axis], " * ", stride));
    }
    builder_.substitute("offset", join(terms, " + "));
    return true;
  }

  std::string factorText(int place) {
    const PortableTiling::Factor& factor = tiling_.factors[place];
    const TemplateOperand& operand = product_.operand(factor.operand);
    const std::string letter(1, "ABC"[place]);
    const Names index = locate(factor, place == 0);
    const bool mayPrefetch =
        place > 0 && factor.isContiguous && !product_.window && !tiling_.streams;
    const bool described =
        (factor.isDirect || mayPrefetch) && describeMemory(factor, letter, index);
    builder_.flag("prefetches", described);
    builder_.substitute("depthAxis", concat(product_.depthAxis()));
    builder_.type("Stored" + letter, operand.dtype);
    builder_.flag("direct", factor.isDirect);
    builder_.flag("widens", operand.dtype != tiling_.element);
    const bool ragged = !facts_.divides(tiling_.lanes, operand.sizes[factor.laneAxis]);
    builder_.flag("ragged", ragged);
    Names clamped = index;
    for (int axis = length(product_.batch); axis < length(index); ++axis) {
      clamped[axis] =
          concat("(count == 0 ? 0 : ", index[axis], ")", axis == factor.laneAxis ? " + i" : "");
    }
    builder_.substitute("clampedIndex", join(clamped, ", "));
    builder_.substitute("X", letter);
    builder_.substitute("operand", std::array{"a", "b", "b2"}[factor.operand]);
    builder_.substitute("widen", "from" + cudaTypeName(operand.dtype));
    const int piece = std::min(factor.alignedLanes, tiling_.lanes);
    builder_.flag("raggedPieces", !facts_.divides(piece, operand.sizes[factor.laneAxis]));
    builder_.substitute("piece", concat(piece));
    builder_.substitute("laneAxis", concat(factor.laneAxis));
    substituteIndex("index", index, factor.laneAxis);
    // Where a vector is gathered, neighbouring threads at least read neighbouring pixels.
    const bool linesFirst = product_.window && place == 0 && !factor.isContiguous;
    builder_.substitute(
        "feed" + letter,
        concat("Feed<", place == 0 ? "TileRows, " : "TileColumns, ", int{factor.alongDepth}, ", ",
               int{linesFirst}, ", ", int{factor.isDirect}, ">"));
    return builder_.expand(portable_text::factor);
  }

  void describeResult() {
    const TemplateResult& result = product_.result();
    const bool alongRows = tiling_.storesAlongRows;
    const int axis = alongRows ? tiling_.rowAxis : tiling_.columnAxis;
    const bool narrow = std::ranges::any_of(result.code.results, [](const HookCode::Result& store) {
      return sizeOf(store.memory.dtype) < 4;
    });
    std::int64_t lanes =
        std::min(narrow ? 8 : 4, alongRows ? tiling_.tileRows : tiling_.tileColumns);
    Names index = batchIndices();
    index.resize(result.sizes.size());
    index[tiling_.rowAxis] = "row";
    index[tiling_.columnAxis] = "column";
    if (product_.window) {
      index = {"row / outputWidth / outputHeight", "column", "row / outputWidth % outputHeight",
               "row % outputWidth"};
      if (alongRows) lanes = facts_.powerOfTwoDividing(result.sizes[axis], lanes);
    }
    builder_.constant("StoreLanes", lanes);
    builder_.flag("raggedStores", !facts_.divides(lanes, result.sizes[axis]));
    builder_.substitute("storeLanes", concat(lanes));
    builder_.substitute("storeAxis", concat(axis));
    substituteIndex("resultIndex", index, axis);
  }

  const Product& product_;
  Facts& facts_;
  PortableTiling tiling_;
  TemplateBuilder builder_;
};

}  // namespace portable_matmul

SINTER_DECL TemplateKernel portableKernel(const Product& product, const MatmulParams& params) {
  if (const auto misfit = portableMisfit(product, params)) product.refuse(params, *misfit);
  return portable_matmul::Builder(product, params).run(toString(params));
}

}  // namespace sinter::detail
