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
  for (const Stage& stage : program.stages) {
    for (int rank = 0; stage.fusion && rank < mesh.size(); ++rank) {
      const std::vector<Argument> shards = test.shards(wholes, rank);
      std::vector<detail::HostArgument> host;
      for (const int place : mesh.coordinates(rank)) host.push_back({{}, {place}});
      for (const Argument& each : shards) {
        if (each.tensor() == nullptr) host.push_back({{}, {each.number()}});
      }
      for (const auto& [spec, input, offset] : stage.reads) {
        host.push_back({spec.sizes, input >= 0 ? numbersOf(*shards[input].tensor())
                                    : detail::elementCount(spec.sizes) > 0
                                        ? buffers[rank].at(offset)
                                        : Numbers()});
      }
      results[rank] = evaluateReference(detail::Access::graph(*stage.fusion), host);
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
  }
  return faults;
}

}  // namespace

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
