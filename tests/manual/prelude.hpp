// What every fragment in the manual may assume.
#pragma once

#include <iostream>
#include <sinter/distributed.hpp>
#include <sinter/harness/catch2.hpp>
#include <sinter/tunable.hpp>

#include "support/test.hpp"

#ifndef SINTER_NO_RUNTIME_HEADERS
#include <cuda_runtime_api.h>
#else
// The toolkit that ./run fetches lacks the headers that the CUDA runtime's includes.
using cudaStream_t = CUstream_st*;
using cudaGraph_t = struct CUgraph_st*;
enum cudaError_t { cudaSuccess };
enum cudaStreamCaptureMode { cudaStreamCaptureModeGlobal };
cudaError_t cudaMallocAsync(void** memory, std::size_t bytes, cudaStream_t stream);
cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
#endif

using namespace sinter;

extern Fusion fusion;
extern const Device device;
extern const Target target;
extern const Executable executable;
extern const std::vector<ArgumentSpec> arguments;
extern cudaStream_t stream;
