#pragma once

#include <array>
#include <ostream>

#include "sinter/dsl/access.hpp"
#include "sinter/matmul/params.hpp"
#include "sinter/schedulers/reflection.ipp"
#include "sinter/support/error.hpp"

BOOST_HANA_ADAPT_STRUCT(sinter::MatmulParams, kernel, tileRows, tileColumns, tileDepth, stages,
                        cluster, band, pingPong, swap, splitK, streamK);

namespace sinter {

SINTER_DECL std::string toString(MatmulKernel kernel) {
  constexpr std::array names = {"Wgmma", "Mma", "Fma", "Rows", "CublasLt"};
  return names.at(static_cast<int>(kernel));
}

SINTER_DECL std::string toString(const MatmulParams& params) {
  return detail::describeParams(params);
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const MatmulParams& params) {
  return out << toString(params);
}

SINTER_DECL void scheduleMatmul(const TensorView& result, const MatmulParams& params,
                                Location where) {
  using namespace detail;
  Graph& graph = Access::graph(result, where);
  const auto forced = std::make_shared<const MatmulParams>(params);
  bool found = false;
  for (const TensorId tensor : graph.ancestry({Access::id(result)})) {
    if (graph.isInput(tensor)) continue;
    std::shared_ptr<const TemplateCall>& call = graph[graph[tensor].definition].call;
    if (!call || (call->family != "matmul" && call->family != "conv2d")) continue;
    TemplateCall changed = *call;
    changed.parameters = forced;
    call = std::make_shared<const TemplateCall>(std::move(changed));
    found = true;
  }
  if (found) return;
  fail<ScheduleError>(
      where, concat("scheduleMatmul: `", result.name(), "` depends on no matmul or convolution"),
      "pass the result of one");
}

}  // namespace sinter
