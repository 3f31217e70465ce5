// Draws programs with attention and its gradients.
#pragma once

#include "sinter/harness/random_fusion.hpp"

namespace sinter::detail::random_fusion {

/// An input that broadcasts to `sizes`.
SINTER_DECL int FusionDrawer::inputWithin(DrawnSizes sizes, DataType type,
                                          std::int64_t indexBound) {
  for (std::int64_t& size : sizes) size = dice_.percent(35) ? 1 : size;
  while (!sizes.empty() && sizes[0] == 1 && dice_.percent(50)) sizes.erase(sizes.begin());
  return input(sizes, type, indexBound);
}

SINTER_DECL int FusionDrawer::addAttention(int q, std::int64_t keyHeads, std::int64_t keys) {
  const DrawnSizes sizes = draft_.sizesOf(q);
  const std::int64_t valueDepth = dice_.percent(75) ? sizes[3] : drawProductSize(80);
  const DrawnSizes scores = {sizes[0], sizes[1], sizes[2], keys};
  const DrawnSizes output = {sizes[0], sizes[1], sizes[2], valueDepth};
  harness::RandomStep step = {
      dice_.pick({"attention", "attention in a band", "attention with a bias and a mask",
                  "attention within documents", "attention's log-sum-exp", "attention's gradient q",
                  "attention's gradient k", "attention's gradient v"}),
      {q, factor({sizes[0], keyHeads, keys, sizes[3]}, commonType_, 1),
       factor({sizes[0], keyHeads, keys, valueDepth}, commonType_, 1)},
      {dice_.percent(50), dice_.pick({1, 20, 70, 200})}};
  std::vector<int> more;
  if (step.call == "attention with a bias and a mask") {
    more = {inputWithin(scores, commonType_, 0), inputWithin(scores, DataType::Int32, 5)};
  } else if (step.call == "attention within documents") {
    more = {inputWithin({sizes[0], 1, sizes[2], 1}, DataType::Int64, 2),
            inputWithin({sizes[0], sizes[1], 1, keys}, DataType::Int32, 2)};
  } else if (step.call.starts_with("attention's gradient")) {
    more = {factor(output, commonType_, 1), input(output, commonType_),
            input({sizes[0], sizes[1], sizes[2]}, computeType(commonType_))};
  }
  step.tensors.insert(step.tensors.end(), more.begin(), more.end());
  return add(step).value();
}

SINTER_DECL void FusionDrawer::drawAttention() {
  commonType_ = dice_.pick({DataType::BFloat16, DataType::BFloat16, DataType::BFloat16,
                            DataType::Float16, DataType::Float16, DataType::Float32});
  raggedChance_ = dice_.pick({30, 90});
  oddLayoutChance_ = dice_.pick({0, 0, 15, 60});
  const std::int64_t batch = dice_.pick({1, 1, 2});
  const std::int64_t keyHeads = dice_.pick({1, 2});
  const std::int64_t heads = keyHeads * dice_.pick({1, 1, 2, 3});
  const std::int64_t depth = dice_.percent(80) ? dice_.pick({8, 16, 20}) : drawProductSize(256);
  const bool decodes = dice_.percent(25);
  const std::int64_t queries = decodes ? dice_.pick({1, 1, 2, 5}) : drawProductSize(320);
  const std::int64_t room = 1'500'000 / (batch * heads * std::max<std::int64_t>(queries, 1) * 16 +
                                         batch * heads * queries * depth);
  const std::int64_t keys = decodes ? dice_.between(1, 800) : drawProductSize(room + 1);
  const int q = factor({batch, heads, queries, depth}, commonType_, 1);
  values_.push_back(q);
  addAttention(q, keyHeads, keys);
  for (int after = dice_.between(0, 4); after > 0; --after) addOperation();
  addOutputs();
  draft_.rewind(draft_.stepCount());
}

}  // namespace sinter::detail::random_fusion
