// Chooses the kernel of a matmul or a convolution, and the operands that are packed for it.
#pragma once

#include <algorithm>

#include "sinter/matmul/family.hpp"
#include "sinter/matmul/hopper.hpp"
#include "sinter/matmul/library.hpp"
#include "sinter/matmul/listing.hpp"
#include "sinter/matmul/portable.hpp"
#include "sinter/schedulers/reflection.hpp"
#include "sinter/schedulers/trial.hpp"

namespace sinter::detail {
namespace matmul_family {

/// A prologue runs again for each tile of the other operand, so only a short one is fused, and only
/// while those are few.
inline constexpr int longestPrologue = 8;
inline constexpr int mostFusedUses = 512;
/// Below these, a pass that packs an operand costs more than slow loads do.
inline constexpr int leastPackedUses = 64;
inline constexpr int leastPackedChannels = 16;
inline constexpr std::int64_t leastPackedTerms = std::int64_t{1} << 27;

SINTER_DECL Expr termsOf(const Product& product) {
  return product.batches * product.rows * product.columns * product.depth;
}

SINTER_DECL bool readsIntermediate(const HookCode& code) {
  for (int node = 0; node < length(code.trace); ++node) {
    if (code.trace[node].kind == TraceNode::Kind::Load && code.origins[node].memory.address == 0) {
      return true;
    }
  }
  return false;
}

SINTER_DECL bool suitsTiles(const Product& product, int place) {
  const TemplateOperand& operand = product.operand(place);
  const bool transposes = !product.window && sizeOf(operand.dtype) > 1;
  return isPacked(product.facts, operand, product.depthAxis()) ||
         (transposes && isPacked(product.facts, operand, product.depthAxis() - 1));
}

SINTER_DECL bool isWorthPacking(const Product& product, int place) {
  Facts& facts = product.facts;
  const HookCode& code = product.operand(place).code;
  const Expr uses = place == 0 ? product.columns : product.rows;
  if (product.forced != nullptr && (product.forced->kernel == MatmulKernel::Wgmma ||
                                    product.forced->kernel == MatmulKernel::CublasLt)) {
    return true;
  }
  // The kernel that makes an intermediate can as well store the operand itself.
  const bool isComputed = !product.operand(place).layout;
  if (code.operations() > longestPrologue || (isComputed && readsIntermediate(code))) return true;
  if (product.forced != nullptr || !facts.holds(lessEqual(leastPackedTerms, termsOf(product))))
    return false;
  if (code.operations() > 0) return facts.holds(less(mostFusedUses, uses));
  if (product.window) return facts.holds(lessEqual(leastPackedChannels, product.window->channels));
  return facts.holds(lessEqual(leastPackedUses, uses));
}

/// Whether to pack an operand that only the portable kernels take as it lies. Warpgroup
/// instructions transpose 16-bit factors alone, and a pair's weights only both at once.
SINTER_DECL bool isWorthTurning(const Product& product, int place) {
  if (!isTransposed(product, place)) return false;
  const bool differs =
      place > 0 && isTransposed(product, 1) != isTransposed(product, product.pairs);
  if ((sizeOf(product.operand(place).dtype) == 2 && !differs) || !hopperSuitsSizes(product)) {
    return false;
  }
  if (product.forced != nullptr) return product.forced->kernel == MatmulKernel::Wgmma;
  return product.facts.holds(allOf({lessEqual(leastPackedTerms, termsOf(product)),
                                    less(mostFusedUses, minOf(product.rows, product.columns))}));
}

SINTER_DECL std::vector<Packing> packings(const TemplateProblem& problem) {
  const Product product(problem);
  std::vector<Packing> wanted;
  for (int place = 0; place <= product.pairs; ++place) {
    if (suitsTiles(product, place) ? isWorthTurning(product, place)
                                   : isWorthPacking(product, place)) {
      wanted.push_back({place, product.depthAxis()});
    }
  }
  return wanted;
}

SINTER_DECL std::vector<MatmulParams> candidates(const Product& product) {
  const bool portable = hopperRefusal(product).has_value();
  std::vector<MatmulParams> all =
      portable ? portableCandidates(product) : hopperCandidates(product);
  // Only in a small product can a quicker start outweigh tile copies.
  if (!portable && product.facts.holds(less(termsOf(product), leastPackedTerms))) {
    all.push_back(portableCandidates(product).at(0));
  }
  if (isLibraryCandidate(product)) all.push_back({.kernel = MatmulKernel::CublasLt});
  return all;
}

SINTER_DECL MatmulParams choose(const Product& product) {
  const MatmulParams chosen = product.forced != nullptr ? *product.forced
                              : hopperRefusal(product)  ? portableChoice(product)
                                                        : hopperChoice(product);
  if (MatmulListing* listing = MatmulListing::current();
      listing != nullptr && listing->candidates.empty()) {
    listing->candidates = {chosen};
    for (const MatmulParams& params : candidates(product))
      addCandidate(listing->candidates, params);
  }
  if (product.forced != nullptr) return chosen;
  return Trial::pick(chosen, [&] { return candidates(product); });
}

SINTER_DECL TemplateKernel build(const TemplateProblem& problem) {
  const Product product(problem);
  const MatmulParams params = choose(product);
  if (params.kernel == MatmulKernel::CublasLt) return libraryKernel(product, params);
  return params.kernel == MatmulKernel::Wgmma ? hopperKernel(product, params)
                                              : portableKernel(product, params);
}

}  // namespace matmul_family

SINTER_DECL TemplateFamily matmulFamily() {
  return {"matmul", matmul_family::packings, matmul_family::build, true};
}

SINTER_DECL TemplateFamily convolutionFamily() {
  return {"conv2d", matmul_family::packings, matmul_family::build, false, true};
}

}  // namespace sinter::detail
