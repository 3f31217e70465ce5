#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sinter/harness/random_draft.hpp"

namespace sinter::detail::random_fusion {

using harness::RandomMode;
using Family = RandomCall::Family;

/// Counts a size of 0 as 1.
std::int64_t elementsOf(const DrawnSizes& sizes);
DrawnSizes withSize(DrawnSizes sizes, int axis, std::int64_t size);

/// Draws the inputs, operations and outputs of a random case.
class FusionDrawer {
 public:
  explicit FusionDrawer(CaseDraft& draft);
  void draw();

 private:
  // Inputs.
  std::int64_t drawSize(std::int64_t most);
  DrawnSizes drawShape();
  DataType drawType();
  void drawLayout(harness::RandomTensor& tensor);
  int input(const DrawnSizes& sizes, DataType type, std::int64_t indexBound = 0);
  int indices(const DrawnSizes& sizes, std::int64_t bound);

  // Operands.
  std::optional<int> add(harness::RandomStep step);
  std::string callOf(Family family);
  int recentValue();
  int partnerOf(int x);
  int floating(int x);
  std::optional<int> addSuitably(const std::string& call, std::vector<int> operands);
  int combine(int x, int y);
  std::vector<std::int64_t> reductionAxes(const DrawnSizes& sizes);

  // Operations.
  void addOperation();
  void addElementwise(int x);
  void addSpecialElementwise(int x);
  void addBroadcast(int x);
  void addView(int x);
  void addReshape(int x, const DrawnSizes& sizes);
  void addCut(int x, const DrawnSizes& sizes, int axis);
  void addIndexing(int x, const DrawnSizes& sizes, int axis);
  void addReduction(int x, bool isNormalization);
  void addNorm(int x);
  void addUpdate(int value);
  void addOutputs();

  // Products, in random_products.ipp.
  void drawProducts();
  std::int64_t drawProductSize(std::int64_t most);
  int factor(const DrawnSizes& sizes, DataType type, int summedAxis);
  int withType(int x, DataType type);
  std::optional<int> addMatmul(int x, std::int64_t columns);
  std::optional<int> addLinear(int x, std::int64_t columns);
  std::optional<int> addConvolution(int x, std::int64_t filters,
                                    const std::vector<std::int64_t>& window);
  std::vector<std::int64_t> drawWindow(const DrawnSizes& image);
  std::vector<std::int64_t> productOptions(int x);
  void addProducts(int x);
  void forceParameters();

  // Attention, in random_attention.ipp.
  void drawAttention();
  int addAttention(int q, std::int64_t keyHeads, std::int64_t keys);
  int inputWithin(DrawnSizes sizes, DataType type, std::int64_t indexBound);

  CaseDraft& draft_;
  Dice& dice_;
  bool isScheduled_;
  int dynamicChance_, oddLayoutChance_, emptyChance_;
  int broadcastWeight_ = 0, viewWeight_ = 0, reductionWeight_ = 0, normWeight_ = 0;
  int raggedChance_ = 0;  // of a size that is no multiple of 16
  DataType commonType_ = DataType::Float32;
  std::vector<int> values_;  // what operations may read
  std::set<int> updated_;
};

}  // namespace sinter::detail::random_fusion
