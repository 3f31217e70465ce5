// Starts the ranks of an example, and compares a sharded fusion with the same one on one device.
//
// Under mpirun each process is a rank on a GPU, and MPI hands round NCCL's id. Otherwise there is
// one rank on the GPU or, without a GPU or NCCL, two on the emulator.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <future>
#include <iostream>
#include <sinter/distributed.hpp>
#include <sstream>

namespace ranks {

using namespace sinter;
using Work = std::function<bool(const Communicator&)>;

/// MPI is opened at run time only so that the examples build without it. A program of your own
/// would include <mpi.h> and make these same calls.
template <class... Arguments>
void callMpi(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  if (function == nullptr || function(arguments...) != 0) {
    throw std::runtime_error(std::string(name) + " failed");
  }
}

inline bool runUnderOpenMpi(const Work& work, int rankOnHost) {
  void* const mpi = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
  if (mpi == nullptr) throw std::runtime_error(dlerror());
  void* const world = dlsym(mpi, "ompi_mpi_comm_world");
  int rank = 0;
  int size = 0;
  callMpi(mpi, "MPI_Init", nullptr, nullptr);
  callMpi(mpi, "MPI_Comm_rank", world, &rank);
  callMpi(mpi, "MPI_Comm_size", world, &size);
  Communicator::Id id{};
  if (rank == 0) id = Communicator::makeId();
  callMpi(mpi, "MPI_Bcast", id.data(), static_cast<int>(id.size()), dlsym(mpi, "ompi_mpi_byte"), 0,
          world);
  const bool isNamed = std::getenv("SINTER_DEVICE") != nullptr;
  const Device device = isNamed ? Device::preferred() : Device::cuda(rankOnHost);
  const bool right = work(Communicator::join(device, id, rank, size));
  callMpi(mpi, "MPI_Finalize");
  return right;
}

inline bool runOnEmulator(const Work& work) {
  std::vector<std::future<bool>> threads;
  for (Communicator& rank : Communicator::emulate(2)) {
    // A rank that throws drops its communicator, which tells the others.
    threads.push_back(std::async(std::launch::async, [&, own = std::move(rank)]() mutable {
      return work(Communicator(std::move(own)));
    }));
  }
  return std::ranges::count_if(threads, [](auto& thread) { return !thread.get(); }) == 0;
}

/// Runs `work` on every rank, and returns an exit status.
inline int run(const Work& work) try {
  if (const char* rankOnHost = std::getenv("OMPI_COMM_WORLD_LOCAL_RANK")) {
    return runUnderOpenMpi(work, std::stoi(rankOnHost)) ? 0 : 1;
  }
  const Device device = Device::preferred();
  if (device.isEmulator()) return runOnEmulator(work) ? 0 : 1;
  Communicator::Id id{};
  try {
    id = Communicator::makeId();
  } catch (const DeviceError& error) {
    std::cout << error.what() << "\nusing the emulator instead\n";
    return runOnEmulator(work) ? 0 : 1;
  }
  return work(Communicator::join(device, id, 0, 1)) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}

/// Whether this rank's part of the first output is within `tolerance` times the largest element
/// of what one device gives. A real program would never hold the whole tensors.
inline bool matchesOneDevice(const Fusion& fusion, const Sharding& sharding,
                             const std::vector<Tensor>& wholes, const Communicator& communicator,
                             double tolerance) {
  const Mesh& mesh = sharding.mesh();
  const int rank = communicator.rank();
  std::vector<Argument> shards;
  for (const TensorView& input : fusion.inputs()) {
    shards.emplace_back(mesh.shard(wholes[shards.size()], sharding.placement(input), rank));
  }
  const ShardedExecutable sharded(fusion, sharding, communicator);
  const Tensor part = sharded(shards)[0];
  communicator.synchronize();

  const std::vector<Argument> arguments(wholes.begin(), wholes.end());
  const Tensor whole = compile(fusion, communicator.device())(arguments)[0];
  const std::vector<double> actual = part.toHost<double>();
  const std::vector<double> expected =
      mesh.shard(whole, sharded.outputs(shards)[0].placement, rank).toHost<double>();
  double largest = 0;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  double error = 0;
  bool right = true;
  for (std::size_t place = 0; place < expected.size(); ++place) {
    const double difference = std::abs(actual[place] - expected[place]);
    error = std::max(error, difference);
    right = right && difference <= tolerance * largest;
  }
  std::ostringstream line;
  line << "rank " << rank << " of " << mesh.size() << " on " << communicator.device().name()
       << ": differs from one device by " << error << " among values up to " << largest << "\n";
  std::cout << line.str();
  return right;
}

}  // namespace ranks
