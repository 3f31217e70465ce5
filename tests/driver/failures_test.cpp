#include "driver/mocked.hpp"
#include "sinter/emulator/host_compiler.hpp"
#include "support/processes.hpp"
#include "support/streams.hpp"

using namespace sinter;
using namespace sinter::test;

TEST_CASE("each reason for having no GPU is named, and forgotten once it is gone") {
  CHECK(waitFor(startTest("child: the driver is mended step by step")) == 0);
}

TEST_CASE("child: the driver is mended step by step", "[.]") {
  const ScopedVariable unchosen("SINTER_DEVICE", nullptr);
  const auto problem = [] { return messageOf<DeviceError>([] { Device::cuda(); }); };
  if (void* const real = ::dlopen("libcuda.so.1", RTLD_LAZY)) {
    ::dlclose(real);
    if (::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr) {
      WARN("skipped: the machine's own driver cannot be unloaded");
      return;
    }
  } else {
    CHECK_THAT(problem(), has("there is no CUDA driver") && has("SINTER_DEVICE=emulator"));
    CHECK(Device::preferred().isEmulator());
  }
  mock().startStatus = CUDA_ERROR_STUB_LIBRARY;
  CHECK_THAT(problem(), has("stub"));
  mock().startStatus = CUDA_ERROR_NO_DEVICE;
  CHECK_THAT(problem(), has("finds no GPU"));
  CHECK(Device::preferred().isEmulator());
  mock().startStatus = CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
  CHECK_THAT(problem(), has("does not match"));
  mock().startStatus = CUDA_SUCCESS;
  mock().release = 11080;
  CHECK_THAT(problem(), has("CUDA 11.8, which is too old") && has("update the driver"));
  CHECK_THROWS_AS(Device::preferred(), DeviceError);

  mock().release = 99000;
  mock().computeCapability = 75;
  CHECK_THAT(problem(), has("Mock (cuda:0) is sm_75") && has("needs sm_80 or later"));
  CHECK_THROWS_AS(Device::preferred(), DeviceError);

  mock().computeCapability = 80;
  const Device device = Device::preferred();
  compile(increment(), device)({Tensor::empty(device, DataType::Float32, {100})});
  CHECK(mock().launches == 1);
}

TEST_CASE("a call that runs out of memory launches nothing, and works once there is room") {
  const Device device = mockedGpu();
  const OwnedStream stream(device);
  const Tensor x = Tensor::empty(device, DataType::Float32, {1 << 22});
  for (const Fusion& fusion : {increment(), total()}) {
    const Executable run = compile(fusion, device);
    releaseMemory(device);
    const std::int64_t capacity = mock().capacity.exchange(mock().bytes + 16);
    const std::int64_t launches = mock().launches;
    CHECK_THAT(messageOf<DeviceError>([&] { run({x}, stream); }),
               has("out of memory") && has("Mock"));
    CHECK(mock().launches == launches);
    mock().capacity = capacity;
    run({x}, stream);
    CHECK(mock().launches == launches + 1);
  }
}

TEST_CASE("an allocation that finds no room takes the workspaces of idle streams") {
  const Device device = mockedGpu();
  const Tensor x = Tensor::empty(device, DataType::Float32, {1 << 22});
  releaseMemory(device);
  const std::int64_t before = mock().bytes;
  compile(total(), device)({x}, OwnedStream(device));
  const std::int64_t taken = mock().bytes - before;
  const std::int64_t capacity = mock().capacity.exchange(mock().bytes);
  CHECK_NOTHROW(Tensor::empty(device, DataType::UInt8, {taken}));
  mock().capacity = capacity;
}

TEST_CASE("a saved executable loads with no compilation, and only on a GPU that can run it") {
  const Device device = mockedGpu();
  const detail::host::TemporaryFolder folder;
  const Tensor x = Tensor::empty(device, DataType::Float32, {100});
  compileToFile(folder.file("a100"), increment(), {{x}}, Target::a100());
  CHECK_THAT(messageOf<DeviceError>([&] { loadExecutable(folder.file("a100"), device); }),
             has("sm_80") && has("sm_90"));
  compileToFile(folder.file("h100"), increment(), {{x}}, Target::h100());
  const Executable run = loadExecutable(folder.file("h100"), device);
  run({x});
  CHECK((run.statistics().launches == 1 && run.statistics().compilations == 0));
}

TEST_CASE("under a profiler each call is a range named after its results") {
  const ScopedVariable profiler("NVTX_INJECTION64_PATH", "profiler.so");
  CHECK(waitFor(startTest("child: makes ranges")) == 0);
}

TEST_CASE("child: makes ranges", "[.]") {
  const Device device = mockedGpu();
  const Executable run = compile(increment(), device);
  const Tensor x = Tensor::empty(device, DataType::Float32, {100});
  run({x});
  CHECK_THAT(mock().lastRange, has("sinter: compile pointwise"));
  CHECK_THROWS_AS(run({}), ArgumentError);
  CHECK(std::string(mock().lastRange) == "sinter: y %s");
  CHECK((mock().ranges == 4 && mock().openRanges == 0));
}

TEST_CASE("a user's kernel whose registers or own shared memory forbid its launch stops the call") {
  const Device device = mockedGpu();
  const KernelTemplate copy("copy", "@signature { @store(y, @load(x)); }");
  const auto problem = [&](int threads, int sharedBytes) {
    Fusion fusion;
    const TensorView x = fusion.input("x", DataType::Float32, {dynamic});
    fusion.output(call(copy, {.inputs = {{"x", sum(x)}},
                              .outputs = {{"y", DataType::Float32, {}}},
                              .block = {threads, 1, 1},
                              .sharedBytes = sharedBytes})[0]);
    try {
      compile(fusion, device)({Tensor::empty(device, DataType::Float32, {100})});
    } catch (const ArgumentError& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  mock().kernelThreads = 512;
  mock().kernelSharedBytes = 27 << 10;
  const std::int64_t launches = mock().launches;
  CHECK_THAT(problem(513, 0), has("`copy_kernel`") && has("513 threads") && has("allow 512"));
  CHECK_THAT(problem(1, (200 << 10) + 1), has("`copy_kernel`") && has("besides the 27648"));
  CHECK(mock().launches == launches);
  CHECK(problem(512, 200 << 10) == "");
  CHECK(mock().launches == launches + 2);
  mock().kernelThreads = 1024;
  mock().kernelSharedBytes = 0;
}
