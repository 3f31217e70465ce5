// NCCL, opened on first use. Its own header needs the CUDA runtime's, so the types are here.
#pragma once

#include <array>
#include <cstddef>
#include <limits>

#include "sinter/support/config.hpp"
#include "sinter/support/location.hpp"

struct CUstream_st;
struct ncclComm;

namespace sinter::detail::cuda {

struct Nccl {
  static constexpr int oldestVersion = 21800;
  enum Status : int { Success = 0, InProgress = 7 };
  enum Type : int { Byte = 1, Int32 = 2, Int64 = 4, Half = 6, Float = 7, Double = 8, BFloat = 9 };
  enum Operation : int { Sum = 0, Max = 2, Min = 3 };

  struct UniqueId {
    std::array<char, 128> bytes;
  };

  /// The start of ncclConfig_t, asking for a communicator whose calls do not block.
  struct Config {
    static constexpr int unset = std::numeric_limits<int>::min();
    std::size_t size = sizeof(Config);
    unsigned magic = 0xcafebeef, version = oldestVersion;
    int blocking = 0, clusterSize = unset, fewestBlocks = unset, mostBlocks = unset;
    const char* network = nullptr;
    int splitShare = unset, trafficClass = unset;
  };

  const char* (*errorString)(int);
  int (*getUniqueId)(UniqueId*);
  int (*initRank)(::ncclComm**, int size, UniqueId, int rank, Config*);
  int (*split)(::ncclComm*, int color, int key, ::ncclComm**, Config*);
  int (*count)(::ncclComm*, int*);
  int (*userRank)(::ncclComm*, int*);
  int (*cudaDevice)(::ncclComm*, int*);
  int (*asyncError)(::ncclComm*, int*);
  int (*finalize)(::ncclComm*);
  int (*destroy)(::ncclComm*);
  int (*abort)(::ncclComm*);
  int (*groupStart)();
  int (*groupEnd)();
  int (*allReduce)(const void*, void*, std::size_t, Type, Operation, ::ncclComm*, ::CUstream_st*);
  decltype(allReduce) reduceScatter;
  int (*allGather)(const void*, void*, std::size_t, Type, ::ncclComm*, ::CUstream_st*);
  int (*send)(const void*, std::size_t, Type, int peer, ::ncclComm*, ::CUstream_st*);
  int (*receive)(void*, std::size_t, Type, int peer, ::ncclComm*, ::CUstream_st*);
};

/// Throws DeviceError if there is no libnccl.so.2, or if it is too old.
const Nccl& nccl(Location where = {});

}  // namespace sinter::detail::cuda
