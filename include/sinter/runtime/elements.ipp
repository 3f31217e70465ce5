#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <future>
#include <numbers>
#include <thread>
#include <vector>

#include "sinter/runtime/elements.hpp"
#include "sinter/scalar/number.hpp"

namespace sinter::detail {
namespace elements {

/// Elements pass in batches through double or int64, either of which holds its kind exactly.
inline constexpr std::int64_t batchSize = 1024;

SINTER_DECL float fromBFloat16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

SINTER_DECL std::uint16_t toBFloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (std::isnan(value)) return bits >> 16 | 0x7fff;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

SINTER_DECL float fromFloat16(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7fffU;
  const std::uint32_t rebias = magnitude >= 0x7c00 ? 0x70000000 : 0x38000000;
  const float value = magnitude < 0x400 ? static_cast<float>(magnitude) * 0x1p-24F
                                        : std::bit_cast<float>((magnitude << 13) + rebias);
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) | (bits & 0x8000U) << 16);
}

SINTER_DECL std::uint16_t toFloat16(float value) {
  const std::uint32_t sign = std::bit_cast<std::uint32_t>(value) >> 16 & 0x8000;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7fff;
  if (magnitude >= 0x1p16F) return sign | 0x7c00;
  if (magnitude < 0x1p-14F) {
    return sign | static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  }
  const std::uint32_t bits = std::bit_cast<std::uint32_t>(magnitude) - 0x38000000;
  return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
}

struct Source {
  const std::byte* first;
  DataType type;
  std::int64_t byteStride, count;

  template <class Stored, class Wide, class Widen>
  void read(Wide* to, Widen widen) const {
    for (std::int64_t index = 0; index < count; ++index) {
      Stored stored;
      std::memcpy(&stored, first + index * byteStride, sizeof stored);
      to[index] = widen(stored);
    }
  }
  template <class Stored, class Wide>
  void read(Wide* to) const {
    read<Stored>(to, [](Stored stored) { return static_cast<Wide>(stored); });
  }
};

SINTER_DECL void load(const Source& from, double* to) {
  switch (from.type) {
    case DataType::Float64:
      return from.read<double>(to);
    case DataType::Float32:
      return from.read<float>(to);
    case DataType::BFloat16:
      return from.read<std::uint16_t>(to, [](std::uint16_t bits) { return fromBFloat16(bits); });
    case DataType::Float16:
      return from.read<std::uint16_t>(to, [](std::uint16_t bits) { return fromFloat16(bits); });
    default:
      return from.read<std::byte>(
          to, [&](std::byte bits) { return loadNumber(&bits, from.type).real; });
  }
}

SINTER_DECL void load(const Source& from, std::int64_t* to) {
  switch (from.type) {
    case DataType::Int64:
      return from.read<std::int64_t>(to);
    case DataType::Int32:
      return from.read<std::int32_t>(to);
    case DataType::Int16:
      return from.read<std::int16_t>(to);
    case DataType::Int8:
      return from.read<std::int8_t>(to);
    case DataType::UInt8:
      return from.read<std::uint8_t>(to);
    default:
      return from.read<std::uint8_t>(to, [](std::uint8_t bits) { return bits != 0 ? 1 : 0; });
  }
}

template <class Wide>
void store(std::byte* to, DataType type, const Wide* from, std::int64_t count) {
  const auto write = [&](auto narrow) {
    for (std::int64_t index = 0; index < count; ++index) {
      const auto stored = narrow(from[index]);
      std::memcpy(to + index * sizeof stored, &stored, sizeof stored);
    }
  };
  if constexpr (std::is_integral_v<Wide>) {
    if (type == DataType::Int64) return write([](Wide x) { return x; });
    if (type == DataType::Int32) return write([](Wide x) { return static_cast<std::int32_t>(x); });
    if (type == DataType::Int16) return write([](Wide x) { return static_cast<std::int16_t>(x); });
    if (type == DataType::Int8 || type == DataType::UInt8) {
      return write([](Wide x) { return static_cast<std::uint8_t>(x); });
    }
  }
  switch (type) {
    case DataType::Bool:
      return write([](Wide x) { return x != 0; });
    case DataType::Float64:
      return write([](Wide x) { return static_cast<double>(x); });
    case DataType::Float32:
      return write([](Wide x) { return static_cast<float>(x); });
    case DataType::BFloat16:
      return write([](Wide x) { return toBFloat16(static_cast<float>(x)); });
    case DataType::Float16:
      return write([](Wide x) { return toFloat16(static_cast<float>(x)); });
    default:
      const int bytes = sizeOf(type);
      for (std::int64_t index = 0; index < count; ++index) {
        storeNumber(to + index * bytes, type, from[index]);
      }
  }
}

template <class Wide>
void convertThrough(std::byte* to, DataType type, const Source& from) {
  std::array<Wide, batchSize> batch;
  for (std::int64_t done = 0; done < from.count; done += batchSize) {
    const std::int64_t count = std::min(batchSize, from.count - done);
    load({from.first + done * from.byteStride, from.type, from.byteStride, count}, batch.data());
    store(to + done * sizeOf(type), type, batch.data(), count);
  }
}

/// Calls `work(begin, end)` on parts of [0, count) that start at multiples of the batch size.
template <class Work>
void inParallel(std::int64_t count, Work work) {
  constexpr std::int64_t worthAThread = 1 << 19;
  if (count < 2 * worthAThread) return work(0, count);
  const std::int64_t threads = std::clamp<std::int64_t>(
      std::thread::hardware_concurrency(), 1, std::min<std::int64_t>(count / worthAThread, 16));
  const std::int64_t part = (count / threads / batchSize + 1) * batchSize;
  std::vector<std::future<void>> others;
  for (std::int64_t begin = part; begin < count; begin += part) {
    others.push_back(std::async(std::launch::async | std::launch::deferred, work, begin,
                                std::min(begin + part, count)));
  }
  work(0, std::min(part, count));
  for (std::future<void>& other : others) other.get();
}

/// The output function of SplitMix64.
SINTER_DECL std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// In (0, 1]. A function of the place alone, so threads and chunks do not change the sequence.
SINTER_DECL double uniform(std::uint64_t key, std::uint64_t place) {
  return static_cast<double>((mix(key + (place + 1) * 0x9e3779b97f4a7c15) >> 11) + 1) * 0x1p-53;
}

}  // namespace elements

SINTER_DECL void convertElements(void* to, DataType toType, const void* from, DataType fromType,
                                 std::int64_t count, std::int64_t stride) {
  const std::int64_t byteStride = count > 1 ? stride * sizeOf(fromType) : sizeOf(fromType);
  elements::inParallel(count, [&](std::int64_t begin, std::int64_t end) {
    std::byte* const target = static_cast<std::byte*>(to) + begin * sizeOf(toType);
    const elements::Source source = {static_cast<const std::byte*>(from) + begin * byteStride,
                                     fromType, byteStride, end - begin};
    if (toType == fromType && toType != DataType::Bool && byteStride == sizeOf(fromType)) {
      std::copy_n(source.first, source.count * byteStride, target);
    } else if (isFloating(fromType)) {
      elements::convertThrough<double>(target, toType, source);
    } else {
      elements::convertThrough<std::int64_t>(target, toType, source);
    }
  });
}

SINTER_DECL void fillNormal(void* to, DataType type, std::int64_t first, std::int64_t count,
                            std::uint64_t seed) {
  const std::uint64_t key = elements::mix(seed);
  elements::inParallel(count, [&](std::int64_t begin, std::int64_t end) {
    std::array<double, elements::batchSize> batch;
    for (; begin < end; begin += elements::batchSize) {
      const std::int64_t size = std::min(elements::batchSize, end - begin);
      for (std::int64_t index = 0; index < size; index += 2) {  // Box-Muller
        const std::uint64_t place = first + begin + index;
        const double radius = std::sqrt(-2 * std::log(elements::uniform(key, place)));
        const auto angle =
            static_cast<float>(2 * std::numbers::pi * elements::uniform(key, place + 1));
        batch[index] = radius * std::cos(angle);
        batch[index + 1] = radius * std::sin(angle);
      }
      if (type == DataType::Bool) {
        for (std::int64_t index = 0; index < size; ++index) batch[index] = batch[index] > 0 ? 1 : 0;
      }
      elements::store(static_cast<std::byte*>(to) + begin * sizeOf(type), type, batch.data(), size);
    }
  });
}

}  // namespace sinter::detail
