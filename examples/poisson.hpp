// Conjugate gradients for the 3-D Poisson equation, with zeros on the boundary, in Float64.
#pragma once

#include <sinter/sinter.hpp>

namespace poisson {

using namespace sinter;

/// The sum of each point's two neighbours along `axis`, with zeros past the ends.
inline TensorView neighbours(const TensorView& u, int axis) {
  return pad(u, axis, 1, -1) + pad(u, axis, -1, 1);
}

/// The seven-point stencil: minus the Laplacian, times the square of the grid's spacing.
inline TensorView stencil(const TensorView& u, const TensorView& alongPlanes) {
  return 6 * u - (alongPlanes + neighbours(u, 1) + neighbours(u, 2));
}

/// One iteration, in place. Its inputs are the solution, the residual and the direction, which are
/// grids of `side` squared points in a plane, and the residual's squared norm.
template <class AlongPlanes>
Fusion defineIteration(std::int64_t side, AlongPlanes alongPlanes) {
  Fusion fusion;
  const Shape grid = {dynamic, side, side};
  const TensorView x = fusion.input("x", DataType::Float64, grid);
  const TensorView r = fusion.input("r", DataType::Float64, grid);
  const TensorView p = fusion.input("p", DataType::Float64, grid);
  const TensorView norm = fusion.input("norm", DataType::Float64, {});

  // Once the residual is exactly zero, further iterations change nothing.
  const auto ratio = [](const TensorView& a, const TensorView& b) {
    return where(b > 0, a / b, 0);
  };
  const TensorView q = stencil(p, alongPlanes(p)).setName("q");
  const TensorView alpha = ratio(norm, sum(p * q)).setName("alpha");
  const TensorView nextR = r - alpha * q;
  const TensorView nextNorm = sum(nextR * nextR);
  const TensorView beta = ratio(nextNorm, norm).setName("beta");
  fusion.update(x, x + alpha * p);
  fusion.update(r, nextR);
  fusion.update(p, nextR + beta * p);
  fusion.update(norm, nextNorm);
  return fusion;
}

inline Fusion defineIteration(std::int64_t side) {
  return defineIteration(side, [](const TensorView& u) { return neighbours(u, 0); });
}

}  // namespace poisson
