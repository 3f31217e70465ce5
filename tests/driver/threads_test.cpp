#include <malloc.h>

#include <array>
#include <future>
#include <new>

#include "driver/mocked.hpp"
#include "support/streams.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

thread_local std::int64_t allocations = 0;
std::atomic<std::int64_t> heapBytes = 0;

void* counted(void* memory) {
  ++allocations;
  heapBytes.fetch_add(static_cast<std::int64_t>(::malloc_usable_size(memory)),
                      std::memory_order_relaxed);
  return memory;
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  return counted(std::malloc(bytes == 0 ? 1 : bytes));
}
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  heapBytes.fetch_sub(static_cast<std::int64_t>(::malloc_usable_size(memory)),
                      std::memory_order_relaxed);
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept {
  operator delete(memory);
}

TEST_CASE("warm calls into given outputs allocate nothing, and leave the context alone") {
  const Device device = mockedGpu();
  const OwnedStream stream(device);
  const Executable run = compile(total(), device);
  const std::vector<Argument> x = {Tensor::empty(device, DataType::Float32, {1 << 22})};
  const std::vector<Tensor> y = {Tensor::empty(device, DataType::Float32, {})};
  const BoundCall bound = run.bind(x, y);
  const auto calls = [&] {
    const std::int64_t before = allocations;
    for (const Stream on : {Stream(), Stream(stream)}) {
      run.runInto(x, y, on);
      bound(on);
      bound.runAt({x[0].tensor()->data(), y[0].data()}, on);
    }
    return allocations - before;
  };
  int other = 0;
  CUcontext context = reinterpret_cast<CUcontext>(&other);
  detail::cuda::driver().ctxSetCurrent(context);
  CHECK(calls() > 0);
  CHECK(calls() == 0);
  detail::cuda::driver().ctxGetCurrent(&context);
  detail::cuda::driver().ctxSetCurrent(nullptr);
  CHECK(context == reinterpret_cast<CUcontext>(&other));
  CHECK(mock().strayCalls == 0);
}

TEST_CASE("a million calls of changing sizes on changing streams grow no memory") {
  const Device device = mockedGpu();
  const Executable run = compile(total(), device);
  const Executable add = compile(increment(), device);
  const Tensor memory = Tensor::empty(device, DataType::Float32, {1 << 21});
  const Tensor y = Tensor::empty(device, DataType::Float32, {});
  const auto calls = [&](int streams) {
    for (int count = 0; count < streams; ++count) {
      const OwnedStream stream(device);
      for (int call = 0; call < 500; ++call) {
        run.runInto({memory.asStrided({(1 << 21) - 64 * call}, {1})}, {y}, stream);
        add({memory.asStrided({1024 + 64 * (call % 50)}, {1})}, stream);
      }
    }
    return std::array<std::int64_t, 4>{heapBytes, mock().bytes, mock().modules, mock().events};
  };
  const auto warm = calls(40);
  const std::int64_t launches = mock().launches;
  const auto later = calls(1000);
  CHECK(mock().launches - launches == 1'000'000);
  // The allocator rounds a block up by more at some times than at others.
  CHECK(later[0] <= warm[0] + 1024);
  for (const int kind : {1, 2, 3}) CHECK(later[kind] <= warm[kind]);
}

TEST_CASE("eight threads call with changing shapes, on shared and private streams") {
  const Device device = mockedGpu();
  const std::array<Executable, 2> runs = {compile(total(), device), compile(increment(), device)};
  const Tensor memory = Tensor::empty(device, DataType::Float32, {1 << 21});
  const BoundCall bound = runs[0].bind({memory}, {Tensor::empty(device, DataType::Float32, {})});
  const OwnedStream shared(device);
  constexpr int rounds = 300;
  const auto work = [&](int thread) {
    for (int round = 0; round < rounds; ++round) {
      const OwnedStream own(device);
      const std::array<Stream, 3> streams = {Stream(), shared, own};
      const Stream stream = streams[(thread + round) % 3];
      const std::int64_t size = (round % 2 == 0 ? 1000 : 2'000'000) + (thread + round) % 7;
      const Tensor x = memory.asStrided({size}, {1});
      runs[0].runInto({x}, runs[0]({x}, stream), stream);
      if (round % 2 == 0)
        runs[1]({x}, stream);
      else
        bound(stream);
      if (round % 50 == thread) releaseMemory(device);
    }
  };
  std::array<std::future<void>, 8> threads;
  for (int thread = 0; thread < 8; ++thread)
    threads[thread] = std::async(std::launch::async, work, thread);
  for (std::future<void>& thread : threads) thread.get();
  CHECK(runs[0].statistics().launches + runs[1].statistics().launches == 8 * rounds * 3);
  CHECK(mock().strayCalls == 0);
}

TEST_CASE("dropped executables and tensors give everything back") {
  const Device device = mockedGpu();
  releaseMemory(device);
  const std::array<std::int64_t, 2> before = {mock().bytes, mock().modules};
  compile(total(), device)({Tensor::empty(device, DataType::Float32, {1 << 22})},
                           OwnedStream(device));
  // Without a wait for the device, a kernel that is dropped and needed again is loaded once.
  compile(total(), device)({Tensor::empty(device, DataType::Float32, {1 << 22})});
  CHECK(mock().modules == before[1] + 1);
  releaseMemory(device);
  CHECK(before == std::array<std::int64_t, 2>{mock().bytes, mock().modules});
}

TEST_CASE("making and dropping a graph is safe beside another capture") {
  {
    const CudaGraph graph(mockedGpu(), [](Stream) {});
    CHECK(mock().graphs == 1);
  }
  CHECK(mock().graphs == 0);
  CHECK(mock().unsafeCalls == 0);
}

TEST_CASE("only a dependent launch gets the attribute") {
  const auto module = detail::Module::load(mockedGpu(), "extern \"C\" __global__ void k() {}", "k");
  const std::int64_t before = mock().dependentLaunches;
  module->launch({}, nullptr, {}, {});
  CHECK(mock().dependentLaunches == before);
  module->launch({.dependent = true}, nullptr, {}, {});
  CHECK(mock().dependentLaunches == before + 1);
}
