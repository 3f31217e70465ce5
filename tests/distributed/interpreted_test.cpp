// The reference evaluator stands in for the kernels, so that many partitions are checked quickly.
#include <map>

#include "distributed/ranks.hpp"
#include "sinter/distributed/stages.hpp"

namespace sinter::test::sharded {
namespace {

using namespace detail::sharded;
using detail::Number;
using Numbers = std::vector<Number>;
using Buffers = std::map<std::int64_t, Numbers>;  // by offset

Numbers valuesOf(const detail::Expected& tensor) {
  Numbers values;
  for (std::size_t place = 0; place < tensor.size(); ++place) {
    values.push_back(detail::convert(tensor.value(place), tensor.dtype));
  }
  return values;
}

Numbers received(const LocalCollective& collective, const std::vector<Numbers>& sent, int place) {
  if (collective.kind == SendToNext) return sent[(place + length(sent) - 1) % length(sent)];
  if (collective.kind == SendToPrevious) return sent[(place + 1) % length(sent)];
  Numbers all = sent[0];
  for (const Numbers& part : std::span(sent).subspan(1)) {
    if (collective.kind == AllGather) all.insert(all.end(), part.begin(), part.end());
    for (std::size_t at = 0; collective.kind != AllGather && at < part.size(); ++at) {
      const std::int64_t a = all[at].integer;
      const std::int64_t b = part[at].integer;
      all[at].real += part[at].real;
      all[at].integer = collective.combination == Combination::Max ? std::max(a, b)
                        : collective.combination == Combination::Min
                            ? std::min(a, b)
                            : static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + b);
    }
  }
  if (collective.kind != ReduceScatter) return all;
  const int share = length(all) / length(sent);
  return {all.begin() + place * share, all.begin() + (place + 1) * share};
}

/// A stage is tuned before the earlier ones have filled its buffers.
bool trustsStoredIndices(const Fusion& stage) {
  const detail::Graph& graph = detail::Access::graph(stage);
  return std::ranges::any_of(graph.liveTensors(), [&](detail::TensorId tensor) {
    if (graph.isInput(tensor)) return false;
    const detail::Operation& operation = graph[graph[tensor].definition];
    if (operation.kind != detail::OpKind::View || !operation.operands.back().isIndex) return false;
    const detail::TensorId indices = operation.operands.back().tensor;
    return graph.isInput(indices) || !checksIndex(graph, indices);
  });
}

std::string interpretedFaults(const ShardedCase& test) {
  const Mesh& mesh = test.sharding.mesh();
  const std::vector<Argument> wholes = test.wholes(Device::emulator());
  const std::vector<ArgumentSpec> specs(wholes.begin(), wholes.end());
  const detail::Graph& graph = detail::Access::graph(test.fusion);
  const RankProgram program =
      cutIntoStages(partition({graph, detail::bindSpecs(detail::Interface(graph), specs, {})},
                              ShardingAccess::marks(test.sharding, test.fusion, {}), {}));
  std::vector<Buffers> buffers(mesh.size());
  std::vector<detail::Reference> results(mesh.size());
  std::vector<std::vector<detail::HostArgument>> shards;
  shards.reserve(mesh.size());
  for (int rank = 0; rank < mesh.size(); ++rank)
    shards.push_back(onHost(test.shards(wholes, rank)));
  for (const Stage& stage : program.stages) {
    if (stage.fusion && trustsStoredIndices(*stage.fusion)) return "a gather's index is unchecked";
    for (int rank = 0; stage.fusion && rank < mesh.size(); ++rank) {
      std::vector<detail::HostArgument> host;
      for (const auto& [spec, input, offset] : stage.reads) {
        const bool isEmpty = detail::elementCount(spec.sizes) == 0;
        host.push_back({spec.sizes, input >= 0 ? shards[rank][input].values
                                    : isEmpty  ? Numbers()
                                               : buffers[rank].at(offset)});
      }
      for (const int place : mesh.coordinates(rank)) host.push_back({{}, {place}});
      const detail::Graph& local = detail::Access::graph(*stage.fusion);
      results[rank] = evaluateReference(local, host);
      for (int place = 0; place < length(local.updates); ++place) {
        shards[rank][stage.reads[updatedInput(local, place)].input].values =
            valuesOf(results[rank].updates[place]);
      }
      for (int place = 0; place < length(stage.writes); ++place) {
        const Numbers values = valuesOf(results[rank].outputs[place]);
        if (!values.empty()) buffers[rank][stage.writes[place].offset] = values;
      }
    }
    for (const auto& [collective, from, to] : stage.collectives) {
      const int stride = strideOf(mesh, collective.meshAxis);
      for (int rank = 0; rank < mesh.size(); ++rank) {
        const int place = mesh.coordinates(rank)[collective.meshAxis];
        std::vector<Numbers> sent;
        for (int other = 0; other < mesh.axes()[collective.meshAxis].size; ++other) {
          sent.push_back(buffers[rank + (other - place) * stride].at(from.offset));
        }
        buffers[rank][to.offset] = received(collective, sent, place);
        for (Number& value : buffers[rank][to.offset]) value = convert(value, to.spec.dtype);
      }
    }
  }
  const detail::Reference reference = referenceOf(test.fusion, wholes);
  std::string faults;
  for (int rank = 0; rank < mesh.size() && faults.empty(); ++rank) {
    for (int place = 0; place < length(program.outputs); ++place) {
      const detail::Expected& shard = results[rank].outputs[place];
      faults += compare(valuesOf(shard), {shard.dtype, shard.sizes}, reference.outputs[place], mesh,
                        program.outputs[place].placement, rank);
    }
    for (int place = 0; place < length(reference.updates); ++place) {
      const detail::HostArgument& shard = shards[rank][updatedInput(graph, place)];
      const detail::Expected& whole = reference.updates[place];
      faults += compare(shard.values, {whole.dtype, shard.sizes}, whole, mesh,
                        test.placementOfUpdate(place), rank);
    }
  }
  return faults;
}

using Tensors = std::vector<TensorView>;
/// Of two inputs of the sizes [6, 12, 6], or of dynamic ones that are those.
struct Program {
  std::string name;
  std::function<Tensors(ShardedCase&, TensorView, TensorView)> define;
};

TensorView indicesBelow(ShardedCase& test, const Shape& sizes, std::int64_t bound) {
  const TensorView indices = test.input(DataType::Int32, sizes, bound);
  test.sharding.split(indices, 0, "x");
  return indices;
}

const std::vector<Program> programs = {
    {"reshapes",
     [](ShardedCase&, TensorView a, TensorView b) -> Tensors {
       return {reshape(a, {-1}), reshape(a, {72, 6}) + reshape(b, {72, 6}),
               sum(reshape(a, {2, 3, 4, 18}), {2}), reshape(permute(b, {2, 0, 1}), {36, 1, 12})};
     }},
    {"slices",
     [](ShardedCase&, TensorView a, TensorView b) -> Tensors {
       return {slice(a, 1, 1, 8, 3),      flip(a, 0) * b,        cat({a, b}, 2),
               pad(b, 1, 2, -2, 1.5) + a, a - slice(b, 1, 5, 6), cat({slice(a, 0, 0, 0), b}, 0)};
     }},
    {"broadcasts",
     [](ShardedCase&, TensorView a, TensorView b) -> Tensors {
       const TensorView spread = expand(sum(b, {1}, true), a.sizes());
       return {a * spread, sum(spread + iotaLike(a, 1), {0, 1}), argmax(spread - a, 1),
               a * iotaLike(b, 0) + iotaLike(b, 2)};
     }},
    {"statistics",
     [](ShardedCase&, TensorView a, TensorView b) -> Tensors {
       return {mean(a),
               variance(a, {0, 1}),
               softmax(a + b, 1),
               logsumexp(b, {0, 2}),
               prod(b, {0}),
               argmin(a),
               any(a > 2, {0, 1}),
               all(b < 2, {1, 2}),
               maxSumExp(a, {1}).sum,
               sum(a > b),
               welford(b, {1, 2}).count};
     }},
    {"random numbers",
     [](ShardedCase&, TensorView a, TensorView b) -> Tensors {
       return {dropout(a, 0.5, 3), b + normalLike(a, 4), sum(uniformLike(b, 5) * a, {1})};
     }},
    {"products",
     [](ShardedCase&, TensorView a, TensorView b) -> Tensors {
       return {matmul(transpose(a, 1, 2), b), matmul(a, transpose(b, 1, 2)), linear(a, sum(b, {0})),
               conv2d(unsqueeze(a, 0), reshape(b, {12, 6, 2, 3}), 1, 1)};
     }},
    {"products of rows with two axes",
     [](ShardedCase& test, TensorView a, TensorView b) -> Tensors {
       const TensorView weight = sum(b, {0});
       const TensorView wide = linear(a, weight, sum(weight, {1}));
       const TensorView back = matmul(wide, weight);
       test.sharding.split(back, 1, "x");
       const TensorView folded = linear(reshape(b, {72, 6}), weight);
       return {wide, back, scaledMatmul(a, transpose(weight, 0, 1), 2, sum(weight, {1})),
               reshape(folded, {12, 6, 12}), linear(reshape(a, {2, 3, 12, 6}), weight)};
     }},
    {"caches",
     [](ShardedCase& test, TensorView a, TensorView b) -> Tensors {
       const TensorView rows = test.input(DataType::Int64, {1}, 12);
       const TensorView first = indexCopy(a, 1, rows, full(test.fusion, {6, 1, 6}, 2, f32));
       const TensorView second = indexCopy(b, 1, rows, sum(first, {1}, true) + sum(first));
       test.fusion.update(a, first);
       test.fusion.update(b, second);
       return {first * sum(second), second};
     }},
    {"lookups",
     [](ShardedCase& test, TensorView a, TensorView b) -> Tensors {
       const TensorView rows = test.input(DataType::Int64, {1}, 12);
       return {indexSelect(a, 1, indicesBelow(test, {6, 2}, 12)),
               gather(b, 2, indicesBelow(test, {6, 4, 6}, 6)),
               indexCopy(a, 1, rows, slice(b, 1, 2, 3))};
     }},
    {"halos",
     [](ShardedCase& test, TensorView a, TensorView b) -> Tensors {
       const std::string& first = test.sharding.mesh().axes()[0].name;
       const TensorView rows = test.sharding.exchangeHalos(a, 0, 2, 0, first);
       return {rows, test.sharding.exchangeHalos(b > 0, 1, 0, 1, "x"),
               first == "x" ? b : test.sharding.exchangeHalos(rows, 2, 1, 1, "x")};
     }},
    {"explicit sums",
     [](ShardedCase& test, TensorView a, TensorView b) -> Tensors {
       return {test.sharding.allReduce(a, 1, "x"), test.sharding.reduceScatter(b, 0, 2, "x")};
     }},
    {"updates", [](ShardedCase& test, TensorView a, TensorView b) -> Tensors {
       test.fusion.update(a, b);
       test.fusion.update(b, a - mean(a * b, {0, 1}));
       return {a};
     }}};

/// Splits up to one axis of `input` across each mesh axis, as the digits of `way` say.
void splitByDigits(ShardedCase& test, const TensorView& input, int way) {
  for (const MeshAxis& meshAxis : test.sharding.mesh().axes()) {
    const int axis = way % 4 - 1;
    way /= 4;
    if (axis < 0 || detail::contains(test.sharding.placement(input), axis)) continue;
    test.sharding.split(input, axis, meshAxis.name);
  }
}

}  // namespace

TEST_CASE("interpreted ranks match the reference however the inputs are split") {
  const Program& program = GENERATE(from_range(programs));
  const Mesh mesh = GENERATE(Mesh{{"x", 3}}, Mesh{{"y", 3}, {"x", 2}});
  const int ways = mesh.axes().size() == 1 ? 4 : 16;
  for (int way = 0; way < ways; ++way) {
    ShardedCase test(mesh);
    test.sizesAreDynamic = (way + way / 4) % 2 == 1;
    const TensorView a = test.input(f32, {6, 12, 6});
    const TensorView b = test.input(f32, {6, 12, 6});
    splitByDigits(test, a, way);
    splitByDigits(test, b, way * 7 + 1 - way / 3);
    for (const TensorView& output : program.define(test, a, b)) test.fusion.output(output);
    CAPTURE(program.name, mesh.size(), way);
    CHECK(interpretedFaults(test) == "");
    CHECK_NOTHROW(test.plan());
  }
}

TEST_CASE("interpreted ranks of random fusions match the reference") {
  using enum harness::RandomMode;
  const char* const count = std::getenv("SINTER_CASES");
  for (const harness::RandomMode mode : {Pointwise, Reductions, Programs, Products}) {
    for (const Mesh& mesh : meshes) {
      forRandomCases(mesh, mode, 0, count != nullptr ? std::stoi(count) : 15,
                     [](const ShardedCase& test) { CHECK(interpretedFaults(test) == ""); });
    }
  }
}

}  // namespace sinter::test::sharded
