#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "sinter/cuda/driver.hpp"
#include "sinter/tune/tools.hpp"

namespace sinter::detail::tuning {
namespace tool_kernel {

enum class Task : int { Fill, Survey, Compare, Evict };
inline constexpr std::int64_t threads = 64;
/// The elements that a thread surveys or compares together, as in the source.
inline constexpr std::int64_t run = 128;

}  // namespace tool_kernel

// Unrolled, its loops would take as long again to compile, and the first measurement waits for
// that.
SINTER_DECL std::string_view toolsSource() {
  return R"cuda(
typedef unsigned long long Bits;
struct Format { int bytes, exponentBits, fractionBits; };

__device__ Bits readBits(const void* data, long long i, int bytes) {
  if (bytes == 1) return ((const unsigned char*)data)[i];
  if (bytes == 2) return ((const unsigned short*)data)[i];
  if (bytes == 4) return ((const unsigned*)data)[i];
  return ((const Bits*)data)[i];
}

__device__ void writeBits(void* data, long long i, int bytes, Bits bits) {
  if (bytes == 1) ((unsigned char*)data)[i] = (unsigned char)bits;
  if (bytes == 2) ((unsigned short*)data)[i] = (unsigned short)bits;
  if (bytes == 4) ((unsigned*)data)[i] = (unsigned)bits;
  if (bytes == 8) ((Bits*)data)[i] = bits;
}

__device__ double powerOfTwo(int n) { return __longlong_as_double((long long)(n + 1023) << 52); }

__device__ double valueOfBits(Bits bits, const Format& f) {
  if (f.bytes == 8) return __longlong_as_double((long long)bits);
  const int top = (1 << f.exponentBits) - 1, one = 1 << f.fractionBits;
  const int exponent = (int)(bits >> f.fractionBits) & top, fraction = (int)(bits & (one - 1));
  double value = exponent == 0 ? 2 * fraction : one + fraction;
  value *= powerOfTwo(exponent - top / 2 - f.fractionBits);
  // Float8E4M3 has one NaN and no infinity.
  if (exponent == top && (f.exponentBits > 4 || fraction == one - 1)) {
    value = __longlong_as_double(0x7ffLL << 52 | fraction);
  }
  return bits >> (f.exponentBits + f.fractionBits) ? -value : value;
}

// Truncates a value of moderate size.
__device__ Bits bitsOfValue(double value, const Format& f) {
  const Bits wide = (Bits)__double_as_longlong(value);
  if (f.bytes == 8) return wide;
  const int exponent = (int)(wide >> 52 & 0x7ff) - 1024 + (1 << (f.exponentBits - 1));
  const Bits signAndExponent = wide >> 63 << f.exponentBits | (exponent < 1 ? 1 : exponent);
  return signAndExponent << f.fractionBits | wide << 12 >> (64 - f.fractionBits);
}

__device__ Bits patternAt(long long i, int pattern, Bits seed, const Format& f) {
  if (pattern == 3) return 0;
  if (pattern == 2) return f.exponentBits == 0 ? 0x5a5a5a5a5a5a5a5aULL : ~0ULL;
  Bits h = (Bits)i * 0xd1342543de82ef95ULL + (seed + 1) * 0x2545f4914f6cdd1dULL;
  for (int round = 0; round < 2; ++round) h = (h ^ h >> 32) * 0xd6e8feb86659fd93ULL;
  h ^= h >> 32;
  const long long sum = (h & 0x1fffff) + (h >> 21 & 0x1fffff) + (h >> 42 & 0x1fffff);
  return bitsOfValue(pattern == 0 ? (sum - 3145726.5) / 1048576 : (sum + 1.0) / 6291456, f);
}

__device__ bool isOrdinary(double value) { return value - value == 0; }

// Adds the count and the magnitudes of the finite elements.
__device__ void surveyRun(const void* data, long long begin, long long end, const Format& f,
                          double& count, double& sum) {
#pragma unroll 1
  for (long long i = begin; i < end; ++i) {
    const double value = valueOfBits(readBits(data, i, f.bytes), f);
    if (!isOrdinary(value)) continue;
    count += 1;
    sum += fabs(value);
  }
}

__device__ void compareRun(const void* expected, const void* found, long long begin, long long end,
                           const Format& f, double tolerance, double typical, double& count,
                           double& first) {
  double around = -1;
#pragma unroll 1
  for (long long i = begin; i < end; ++i) {
    const Bits wanted = readBits(expected, i, f.bytes), got = readBits(found, i, f.bytes);
    if (wanted == got) continue;
    if (f.exponentBits != 0) {
      if (around < 0) {
        double finite = 0, sum = 0;
        surveyRun(expected, begin, end, f, finite, sum);
        around = finite == 0 ? 0 : sum / finite;
      }
      const double a = valueOfBits(wanted, f), b = valueOfBits(got, f);
      if (a != a && b != b) continue;
      // Among subnormal numbers one step can be most of the value.
      const double step = tolerance == 0 ? 0 : valueOfBits(1, f);
      if (isOrdinary(a) && fabs(a - b) <= tolerance * (fabs(a) + around + typical) + step) continue;
    }
    if (count == 0) first = (double)i;
    count += 1;
  }
}

extern "C" __global__ void tuningTools(int task, void* data, const void* found, long long count,
                                       int bytes, int exponentBits, int fractionBits, int pattern,
                                       Bits seed, double tolerance, double typical,
                                       double* results) {
  Format f;
  f.bytes = bytes, f.exponentBits = exponentBits, f.fractionBits = fractionBits;
  const long long thread = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  const long long threads = (long long)gridDim.x * blockDim.x;
  double a = 0, b = 0;
  if (task == 0) {
#pragma unroll 1
    for (long long i = thread; i < count; i += threads) {
      writeBits(data, i, bytes, patternAt(i, pattern, seed, f));
    }
    return;
  }
  if (task == 3) {
    for (long long i = thread; i < count; i += threads) a += ((const double*)data)[i];
  } else {
#pragma unroll 1
    for (long long begin = thread * 128; begin < count; begin += threads * 128) {
      const long long end = count < begin + 128 ? count : begin + 128;
      if (task == 1) surveyRun(data, begin, end, f, a, b);
      if (task == 2) compareRun(data, found, begin, end, f, tolerance, typical, a, b);
    }
  }
  results[2 * thread] = a;
  results[2 * thread + 1] = b;
}
)cuda";
}

struct Tools::Job {
  tool_kernel::Task task;
  Elements elements;
  const std::byte* found = nullptr;
  int pattern = 0;
  std::uint64_t seed = 0;
  double tolerance = 0, typical = 0;

  std::int64_t blocks(std::int64_t most) const {
    return std::min(most, elements.count / (tool_kernel::threads * tool_kernel::run) + 1);
  }
};

SINTER_DECL Tools::Tools(Device device, Stream stream, const KernelImage& image)
    : device_(device),
      stream_(stream),
      module_(Module::loadImage(device, std::make_shared<KernelImage>(image))),
      mostBlocks_(device.isEmulator() ? 1 : 16 * device.target().smCount),
      results_(allocateNow(device, 2 * sizeof(double) * tool_kernel::threads * mostBlocks_)) {
  if (device.isEmulator()) return;
  filler_ = allocateNow(device, std::size_t{2} * device.target().l2Bytes);
  clearNow(device, filler_->begin, filler_->bytes);
}

SINTER_DECL void Tools::launch(Job job) const {
  DataTypeInfo type = info(job.elements.type);
  const auto bytes = static_cast<std::size_t>(job.elements.count * type.bytes);
  MemoryMap memory = {{{"results", results_->begin, results_->bytes, true}}, {}};
  if (bytes != 0) memory.global.push_back({"data", job.elements.begin, bytes, true});
  if (job.found != nullptr) memory.global.push_back({"found", job.found, bytes, false});
  std::array<void*, 12> arguments = {&job.task,           &job.elements.begin, &job.found,
                                     &job.elements.count, &type.bytes,         &type.exponentBits,
                                     &type.fractionBits,  &job.pattern,        &job.seed,
                                     &job.tolerance,      &job.typical,        &results_->begin};
  module_->launch({{job.blocks(mostBlocks_), 1, 1}, {tool_kernel::threads, 1, 1}}, arguments.data(),
                  stream_, memory);
}

SINTER_DECL std::vector<double> Tools::results(const Job& job) const {
  launch(job);
  wait();
  std::vector<double> pairs(2 * tool_kernel::threads * job.blocks(mostBlocks_));
  copyToHost(device_, pairs.data(), results_->begin, pairs.size() * sizeof(double), {});
  return pairs;
}

SINTER_DECL void Tools::fill(Elements elements, Pattern pattern, std::uint64_t seed) const {
  launch({tool_kernel::Task::Fill, elements, nullptr, static_cast<int>(pattern), seed});
}

SINTER_DECL void Tools::evict() const {
  const auto count = static_cast<std::int64_t>(filler_->bytes / sizeof(double));
  launch({tool_kernel::Task::Evict, {filler_->begin, count, DataType::Float64}});
}

SINTER_DECL void Tools::wait() const {
  if (device_.isEmulator()) return;
  cuda::check(cuda::driver().streamSynchronize(stream_.handle()), "run the kernel");
}

SINTER_DECL Tools::Survey Tools::survey(Elements elements) const {
  const std::vector<double> pairs = results({tool_kernel::Task::Survey, elements});
  Survey survey;
  for (std::size_t place = 0; place < pairs.size(); place += 2) {
    survey.finite += static_cast<std::int64_t>(pairs[place]);
    survey.typical += pairs[place + 1];
  }
  if (survey.finite > 0) survey.typical /= static_cast<double>(survey.finite);
  return survey;
}

SINTER_DECL Tools::Differences Tools::compare(Elements expected, const std::byte* found,
                                              double tolerance, double typical) const {
  const std::vector<double> pairs =
      results({tool_kernel::Task::Compare, expected, found, 0, 0, tolerance, typical});
  Differences differences = {0, expected.count};
  for (std::size_t place = 0; place < pairs.size(); place += 2) {
    if (pairs[place] == 0) continue;
    differences.count += static_cast<std::int64_t>(pairs[place]);
    differences.first = std::min(differences.first, static_cast<std::int64_t>(pairs[place + 1]));
  }
  return differences;
}

}  // namespace sinter::detail::tuning
