// Tells the text of attention what its names stand for, and sets its launch.
#pragma once

#include "sinter/analysis/linear.hpp"
#include "sinter/attention/family.hpp"
#include "sinter/attention/texts.hpp"
#include "sinter/attention/tiling.hpp"
#include "sinter/ir/attention_call.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"
#include "sinter/templates/builder.hpp"

namespace sinter::detail {
namespace attention_kernels {

namespace call = attention_call;

/// Of lengths and of tiles, so that kernels count in `int`.
inline constexpr int mostRows = 1 << 30;
/// Splitting the keys leaves each part at least so many, and makes at most so many parts.
inline constexpr int fewestKeysInPart = 256;
inline constexpr int mostParts = 64;

class Writer {
 public:
  Writer(const TemplateProblem& problem, AttentionPass pass)
      : problem_(problem), shape_(problem, pass), builder_(problem) {
    std::vector<AttentionParams> candidates = listAttention(problem, shape_);
    params_ = Trial::pick(candidates.front(), [&] { return candidates; });
    tileRows_ = 64 * params_.consumers;
    // With few queries, the heads that share their keys share a tile.
    fewQueries_ = shape_.isForward() && params_.consumers == 1 &&
                  problem.facts.holds(lessEqual(shape_.rows, 64));
    headRows_ = fewQueries_ && shape_.groupSize != 1
                    ? static_cast<int>(problem.facts.powerOfTwoAbove(shape_.rows, 1, 64))
                    : tileRows_;
  }

  TemplateKernel run() {
    describeTiles();
    describeInstructions();
    describeSources();
    bindHooks();
    divideWork();
    describeBlock();
    builder_.substitute("definitions", std::string(attention_text::definitions()));
    builder_.substitute("producer", std::string(attention_text::producer()));
    builder_.substitute("consumer",
                        std::string(shape_.isForward() ? attention_text::forwardConsumer()
                                                       : attention_text::gradientConsumer()));
    return builder_.finish(attention_text::skeleton(), "attention", toString(params_));
  }

 private:
  bool has(int operand) const { return !problem_.operands[operand].scalar; }
  DataType type() const { return problem_.operands[call::Query].dtype; }

  void count(const std::string& name, const Expr& value) {
    if (value.constant()) return builder_.constant(name, value->value);
    builder_.value(name, value, DataType::Int32);
  }

  void describeTiles() {
    const int resultDepth = shape_.isForward() ? shape_.secondDepth : shape_.firstDepth;
    for (const auto& [name, value] : {std::pair("Consumers", params_.consumers),
                                      {"Columns", params_.columns},
                                      {"RingDepth", params_.stages},
                                      {"OwnDepth", params_.ownStages},
                                      {"HeadRows", headRows_},
                                      {"BlockLength", call::blockLength},
                                      {"FirstDepth", shape_.firstDepth},
                                      {"SecondDepth", shape_.secondDepth},
                                      {"FirstWidth", shape_.firstWidth},
                                      {"SecondWidth", shape_.secondWidth},
                                      {"FirstTotals", shape_.firstTotals},
                                      {"SecondTotals", shape_.secondTotals},
                                      {"FirstResultDepth", resultDepth},
                                      {"ByKey", shape_.isByKey() ? 1 : 0},
                                      {"Backward", shape_.isForward() ? 0 : 1}}) {
      builder_.constant(name, value);
    }
    builder_.flag("backward", !shape_.isForward());
    builder_.flag("byKey", shape_.isByKey());
    builder_.flag("firstIsRagged", resultDepth % 8 != 0);
    builder_.flag("secondIsRagged", shape_.secondDepth % 8 != 0);
  }

  void describeInstructions() {
    const std::string suffix = type() == DataType::BFloat16 ? "Bf16" : "F16";
    builder_.type("Element", type());
    builder_.substitute("tiles", std::string(params_.wgmma ? attention_text::hopperTiles()
                                                           : attention_text::portableTiles()));
    builder_.substitute("pack", "pack" + suffix);
    builder_.substitute("widen", "from" + toString(type()));
    builder_.substitute("product", "mma" + suffix);
    builder_.substitute("scoreProduct", concat("wgmma", suffix, "N", params_.columns));
    builder_.substitute("firstProduct", concat("wgmma", suffix, "N", shape_.firstTotals));
    builder_.substitute("secondProduct", concat("wgmma", suffix, "N", shape_.secondTotals));
  }

  /// `$name` is the operand as a Source, of tiles with `rows` in each of `heads`.
  void describeSource(const std::string& name, int place, int rows, int heads) {
    const TemplateOperand& operand = problem_.operands[place];
    const std::vector<Expr>& sizes = operand.sizes;
    const std::vector<Expr>& strides = operand.layout->strides;
    if (params_.wgmma) {
      builder_.tensorMap(name + "Map", *operand.layout, type(),
                         {.sizes = {sizes[3], sizes[2], sizes[1], sizes[0]},
                          .strideBytes = {strides[2] * 2, strides[1] * 2, strides[0] * 2},
                          .box = {64, rows, heads, 1},
                          .swizzleBytes = 128});
      return builder_.substitute(name, concat("&", name, "Map"));
    }
    std::vector<std::string> fields = {name + "Data"};
    builder_.pointer(fields.back(), *operand.layout, type());
    for (int axis = 0; axis < 3; ++axis) {
      builder_.value(fields.emplace_back(concat(name, "Stride", axis)), strides[axis],
                     DataType::Int64);
    }
    builder_.value(fields.emplace_back(name + "End"), endOffset(strides, sizes), DataType::Int64);
    for (const int axis : {1, 2})
      count(fields.emplace_back(concat(name, "Size", axis)), sizes[axis]);
    builder_.substitute(name, concat("{", join(fields, ", "), "}"));
  }

  void describeSources() {
    const bool byKey = shape_.isByKey();
    describeSource("ownFirst", byKey ? call::Key : call::Query, headRows_, tileRows_ / headRows_);
    describeSource("first", byKey ? call::Query : call::Key, params_.columns, 1);
    describeSource("second", byKey ? call::Gradient : call::Value, params_.columns, 1);
    if (shape_.isForward()) return;
    describeSource("ownSecond", byKey ? call::Value : call::Gradient, tileRows_, 1);
  }

  void bindHooks() {
    builder_.value("scale", problem_.operands[call::Scale].scalar.value(), DataType::Float32);
    builder_.flag("masked", has(call::Mask));
    builder_.flag("clearsValues", has(call::Mask) && fewQueries_);
    builder_.flag("modifies", has(call::Score));
    builder_.constant("Modified", has(call::Score) ? 1 : 0);
    builder_.bindOperand("score", call::Score, {DataType::Float32});
    builder_.bindOperand("mask", call::Mask);
    builder_.bindOperand("blocks", call::Blocks);
    builder_.bindResult("firstResult", 0);
    builder_.bindResult("secondResult", 1);
    if (shape_.isForward()) return;
    builder_.bindOperand("slope", call::Slope, {DataType::Float32});
    builder_.bindOperand("logSumExp", call::LogSumExp);
    if (shape_.isByKey()) return builder_.bindOperand("overlap", call::Overlap);
    builder_.bindOperand("output", call::Output);
    builder_.bindOperand("gradient", call::Gradient);
  }

  /// Into how many parts the keys are split, so that few `tiles` still fill the GPU.
  Expr splitKeys(const Expr& tiles) {
    const int wanted = params_.waves * params_.resident * problem_.target.smCount;
    const Expr filling = floorDiv(wanted, tiles);
    // Between one wave and a few, the last would be mostly empty.
    const Expr evening = ceilDiv(4 * wanted, tiles);
    Expr parts = minOf(select(lessEqual(tiles, wanted), filling, evening),
                       minOf(floorDiv(shape_.columns, fewestKeysInPart), mostParts));
    const bool splits =
        shape_.isForward() && params_.consumers == 1 && problem_.facts.holds(less(1, parts));
    builder_.flag("splits", splits);
    if (!splits) return shape_.slices;
    const Expr keptRows = minOf(shape_.groupSize * headRows_, tileRows_);
    count("keptRows", keptRows);
    builder_.work("partials", DataType::Float32,
                  tiles * parts * keptRows * (shape_.firstTotals + 4));
    builder_.counters("finishedParts", tiles);
    return parts;
  }

  /// A pack is the heads that share a tile, and a unit is a part of a tile.
  void divideWork() {
    const Expr packsInGroup =
        shape_.isByKey() ? Expr(1) : ceilDiv(shape_.groupSize, tileRows_ / headRows_);
    const Expr packs = shape_.batches * shape_.keyHeads * packsInGroup;
    const Expr rowTiles = ceilDiv(shape_.rows, headRows_);
    const Expr parts = splitKeys(packs * rowTiles);
    const Expr units = packs * rowTiles * parts;
    const Expr streamed = shape_.columns * (shape_.isByKey() ? shape_.groupSize : 1);
    if (!problem_.facts.holds(allOf({lessEqual(shape_.rows, mostRows),
                                     lessEqual(streamed, mostRows), lessEqual(units, mostRows)}))) {
      fail<LimitError>(problem_.call.where,
                       "attention: lengths and the number of tiles are at most 2^30",
                       "divide the batch or the queries among several calls");
    }
    const Expr groupBytes = streamed * ((shape_.firstDepth + shape_.secondDepth) * 2);
    const Expr groups = maxOf(floorDiv(std::int64_t{params_.sectionMiB} << 20, groupBytes), 1);
    count("rowCount", shape_.rows);
    count("columnCount", shape_.columns);
    count("rowTiles", rowTiles);
    // The overlaps alone take no steps.
    const bool idles =
        shape_.pass == AttentionPass::QueryGradient && problem_.results[0].code.results.empty();
    count("columnTiles", idles ? Expr(0) : ceilDiv(shape_.columns, params_.columns));
    count("keyHeads", shape_.keyHeads);
    count("groupSize", shape_.groupSize);
    count("packsInGroup", packsInGroup);
    count("packCount", packs);
    count("sectionPacks", minOf(groups * packsInGroup, packs));
    count("parts", parts);
    count("unitCount", units);
    builder_.counters("nextUnit", 1);
    builder_.signature.grid[0] = minOf(units, params_.resident * problem_.target.smCount);
  }

  void describeBlock() {
    // Registers move only between whole warpgroups.
    const bool trades = params_.wgmma && params_.consumers > 1;
    const int producerRegisters = params_.consumers == 3 ? 32 : shape_.isForward() ? 40 : 24;
    builder_.flag("tradesRegisters", trades);
    builder_.flag("takesTurns", params_.turns);
    builder_.constant("ProducerRegisters", producerRegisters);
    builder_.constant("ConsumerRegisters", (512 - producerRegisters) / params_.consumers / 8 * 8);
    builder_.constant("SharedBytes", sharedBytesOf(shape_, params_));
    builder_.signature.sharedBytes = sharedBytesOf(shape_, params_);
    builder_.signature.block[0] = 128 * params_.consumers + (trades ? 128 : 32);
    builder_.signature.dependentLaunch = problem_.target.computeCapability >= 90;
    builder_.residentBlocks = params_.resident;
  }

  const TemplateProblem& problem_;
  AttentionShape shape_;
  TemplateBuilder builder_;
  AttentionParams params_;
  int tileRows_ = 0, headRows_ = 0;
  bool fewQueries_ = false;
};

SINTER_DECL std::vector<Packing> packings(const TemplateProblem& problem) {
  std::vector<Packing> all;
  for (const int place : {call::Query, call::Key, call::Value, call::Gradient}) {
    if (place >= length(problem.operands)) break;
    if (!isPacked(problem.facts, problem.operands[place], 3)) all.push_back({place, 3});
  }
  return all;
}

template <AttentionPass Pass>
TemplateFamily family(std::string_view name) {
  const auto build = [](const TemplateProblem& problem) { return Writer(problem, Pass).run(); };
  return {.name = name, .packings = packings, .build = build, .hidesErrors = true};
}

}  // namespace attention_kernels

SINTER_DECL TemplateFamily attentionFamily() {
  return attention_kernels::family<AttentionPass::Forward>(attention_call::forward);
}

SINTER_DECL TemplateFamily queryGradientFamily() {
  return attention_kernels::family<AttentionPass::QueryGradient>(attention_call::queryGradient);
}

SINTER_DECL TemplateFamily keyGradientsFamily() {
  return attention_kernels::family<AttentionPass::KeyGradients>(attention_call::keyGradients);
}

}  // namespace sinter::detail
