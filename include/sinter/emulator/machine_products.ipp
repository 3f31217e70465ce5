// The tensor cores. A wgmma holds its operands, and withholds its sums, until it is waited for.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>

#include "sinter/emulator/machine.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::machine_products {

inline constexpr unsigned rowBytes = 16;  // of an 8 x 8 matrix
inline constexpr unsigned rowsPerWarp = 16;
inline constexpr unsigned groupSize = 128;
inline constexpr std::uint32_t withheld = 0xffc0dead;  // a NaN

/// Puts a lane's four words of A in their places among its warp's rows.
SINTER_DECL void decodeA(const unsigned* words, DataType type, unsigned lane, float* rows) {
  const unsigned perWord = 4 / sizeOf(type);
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned word = (lane / 4 + 8 * (i % 2)) * 8 + lane % 4 + 4 * (i / 2);
    decodeOperands(words + i, type, perWord, rows + word * perWord);
  }
}

/// Adds a lane's share of the product of a warp's rows of A, and B with its columns adjacent.
SINTER_DECL void addProduct(float* sums, const float* a, const float* b, unsigned depth,
                            unsigned columns, unsigned lane) {
  const float* const upper = a + lane / 4 * depth;
  const float* const lower = upper + 8 * depth;
  for (unsigned column = lane % 4 * 2; column < columns; column += 8, sums += 4) {
    std::array<float, 4> sum = {};
    const float* pair = b + column;
    for (unsigned k = 0; k < depth; ++k, pair += columns) {
      sum = {sum[0] + upper[k] * pair[0], sum[1] + upper[k] * pair[1], sum[2] + lower[k] * pair[0],
             sum[3] + lower[k] * pair[1]};
    }
    for (unsigned i = 0; i < 4; ++i) sums[i] += sum[i];
  }
}

/// Where element `half` of a lane's word lies in an 8 x 8 matrix: its row, and its byte there.
SINTER_DECL std::pair<unsigned, unsigned> placeInMatrix(unsigned lane, unsigned half,
                                                        bool transposed) {
  const unsigned along = lane % 4 * 2 + half;
  return transposed ? std::pair(along, lane / 4 * 2) : std::pair(lane / 4, along * 2);
}

}  // namespace sinter::detail::emulator::machine_products

namespace sinter::detail::emulator {

SINTER_DECL void Machine::multiplyInWarp(float* d, const unsigned* a, const unsigned* b,
                                         DataType type) {
  using namespace machine_products;
  access(a, 4 * sizeof *a, Reads);
  access(b, 2 * sizeof *b, Reads);
  std::copy_n(a, 4, thread_->given.begin());
  std::copy_n(b, 2, thread_->given.begin() + 4);
  if (convene(WarpOperation::Multiply, static_cast<unsigned>(type))) {
    Thread* const lanes = thread_ - lane();
    const unsigned perWord = 4 / sizeOf(type);
    std::array<float, 16 * 16> rows{};
    std::array<float, 16 * 8> columns{};
    for (unsigned other = 0; other < warpSize; ++other) {
      const unsigned* const words = lanes[other].given.data();
      decodeA(words, type, other, rows.data());
      for (unsigned i = 0; i < 2; ++i) {
        const unsigned k = (other % 4 + 4 * i) * perWord;
        decodeOperands(words + 4 + i, type, perWord, &columns[k * 8 + other / 4], 8);
      }
    }
    for (unsigned other = 0; other < warpSize; ++other) {
      std::array<float, 4> sums = {};
      addProduct(sums.data(), rows.data(), columns.data(), 8 * perWord, 8, other);
      std::memcpy(lanes[other].taken.data(), sums.data(), sizeof sums);
    }
  }
  std::array<float, 4> sums{};
  std::memcpy(sums.data(), thread_->taken.data(), sizeof sums);
  access(d, sizeof sums, Writes);
  for (unsigned i = 0; i < 4; ++i) d[i] += sums[i];
}

SINTER_DECL void Machine::multiplyDoubles(double* d, const double* a, const double* b) {
  using Sums = std::array<double, 4>;
  using Factors = std::array<double, 3>;  // of rows g and g + 8, and of column g
  access(a, 2 * sizeof *a, Reads);
  access(b, sizeof *b, Reads);
  thread_->given = std::bit_cast<decltype(Thread::given)>(Factors{a[0], a[1], b[0]});
  if (convene(WarpOperation::Multiply, static_cast<unsigned>(DataType::Float64))) {
    Thread* const lanes = thread_ - lane();
    const auto factors = [&](unsigned g, unsigned k) {
      return std::bit_cast<Factors>(lanes[4 * g + k].given);
    };
    for (unsigned other = 0; other < warpSize; ++other) {
      Sums sums = {};
      for (unsigned term = 0; term < 16; ++term) {
        const unsigned i = term / 4;
        sums[i] +=
            factors(other / 4, term % 4)[i / 2] * factors(other % 4 * 2 + i % 2, term % 4)[2];
      }
      lanes[other].taken = std::bit_cast<decltype(Thread::taken)>(sums);
    }
  }
  access(d, sizeof(Sums), Writes);
  std::ranges::transform(std::bit_cast<Sums>(thread_->taken), std::span(d, 4), d, std::plus());
}

SINTER_DECL void Machine::exchangeMatrices(unsigned count, bool transposed, bool loads) {
  if (!convene(WarpOperation::Matrices, count << 2 | (transposed ? 2 : 0) | (loads ? 1 : 0)))
    return;
  Thread* const lanes = thread_ - lane();
  for (unsigned element = 0; element < count * 2 * warpSize; ++element) {
    const unsigned half = element % 2;
    const unsigned holder = element / 2 % warpSize;
    const unsigned matrix = element / 2 / warpSize;
    const auto [row, byte] = machine_products::placeInMatrix(holder, half, transposed);
    const std::pair inRow = {&lanes[8 * matrix + row], byte};
    const std::pair inWord = {&lanes[holder], 4 * matrix + 2 * half};
    const auto& [from, fromByte] = loads ? inRow : inWord;
    const auto& [to, toByte] = loads ? inWord : inRow;
    std::memcpy(to->taken.data() + toByte,
                reinterpret_cast<const std::byte*>(from->given.data()) + fromByte, 2);
  }
}

SINTER_DECL Shadow::Run Machine::accessMatrixRow(const void* row, unsigned flags) {
  requireAligned(row, machine_products::rowBytes);
  const Address origin = requireRegion(row, machine_products::rowBytes, true, true).origin;
  access(row, machine_products::rowBytes, flags);
  return block_->shadow.cellsAt(reinterpret_cast<Address>(row) - origin,
                                machine_products::rowBytes);
}

SINTER_DECL void Machine::loadMatrices(unsigned* to, const void* row, unsigned count,
                                       unsigned form) {
  using machine_products::rowBytes;
  if (lane() < 8 * count) {
    const Shadow::Run run = accessMatrixRow(row, form & MayBeUnwritten);
    auto* const bytes = reinterpret_cast<std::byte*>(thread_->given.data());
    std::memcpy(bytes, row, rowBytes);
    const std::size_t cellBytes = rowBytes / (run.end - run.begin);
    for (const Cell* cell = run.begin; cell != run.end; ++cell) {
      if (cell->write == 0) std::memset(bytes + (cell - run.begin) * cellBytes, 0xff, cellBytes);
    }
  }
  exchangeMatrices(count, (form & 1) != 0, true);
  access(to, count * sizeof *to, Writes);
  std::memcpy(to, thread_->taken.data(), count * sizeof *to);
}

SINTER_DECL void Machine::storeMatrices(void* row, const unsigned* from, unsigned count,
                                        bool transposed) {
  access(from, count * sizeof *from, Reads);
  std::copy_n(from, count, thread_->given.begin());
  exchangeMatrices(count, transposed, false);
  if (lane() >= 8 * count) return;
  accessMatrixRow(row, Writes);
  std::memcpy(row, thread_->taken.data(), machine_products::rowBytes);
}

SINTER_DECL Machine::Warpgroup& Machine::warpgroup() {
  using machine_products::groupSize;
  const std::size_t number = thread_->number / groupSize;
  if ((number + 1) * groupSize > block_->threads.size()) {
    fault("a wgmma needs a whole warpgroup of 128 threads");
  }
  block_->warpgroups.resize(block_->threads.size() / groupSize);
  return block_->warpgroups[number];
}

/// Decodes rows of an operand into `to`, unless that is null, and checks the reads.
SINTER_DECL void Machine::readOperand(const Wgmma& wgmma, bool isA, unsigned firstRow,
                                      unsigned rows, float* to) {
  using machine_products::rowBytes;
  const WgmmaRequest& request = wgmma.request;
  const std::uint64_t descriptor = isA ? request.a : request.b;
  if ((descriptor & 0x3fffc000c000c000) != 0) {
    fault(concat("the descriptor of a wgmma's ", isA ? "A" : "B", " has a field that overflowed"));
  }
  const auto type = static_cast<DataType>(isA ? request.typeA : request.typeB);
  const bool transposed = (isA ? request.transposeA : request.transposeB) != 0;
  const unsigned size = sizeOf(type);
  const unsigned depth = depthBytes / size;
  const unsigned count = rowBytes / size;
  const std::size_t rowStride = isA ? depth : 1;
  const std::size_t depthStride = isA ? 1 : rows;
  for (unsigned row = firstRow; row < firstRow + rows; row += transposed ? count : 1) {
    for (unsigned k = 0; k < depth; k += transposed ? 1 : count) {
      const std::byte* const from =
          sharedPointer(operandAddress(descriptor, transposed, row, k, size));
      readAsynchronously(from, rowBytes, wgmma.reading);
      if (to == nullptr) continue;
      decodeOperands(from, type, count, to + row * rowStride + k * depthStride,
                     transposed ? rowStride : depthStride);
    }
  }
}

SINTER_DECL void Machine::withholdSums(float* d, std::size_t count) {
  using machine_products::withheld;
  access(d, count * sizeof *d, Writes);
  for (Accumulator& other : thread_->accumulators) {
    if (other.registers == d && other.sums.size() == count) {
      ++other.unfinished;
      return;
    }
    if (d < other.registers + other.sums.size() && other.registers < d + count) {
      fault("a wgmma uses part of the sums of another that has not been waited for");
    }
  }
  thread_->accumulators.push_back({d, {d, d + count}, 1});
  for (std::size_t i = 0; i < count; ++i) std::memcpy(d + i, &withheld, sizeof withheld);
}

SINTER_DECL void Machine::startWgmma(float* d, const unsigned* fragment,
                                     const WgmmaRequest* request) {
  using namespace machine_products;
  Warpgroup& group = warpgroup();
  const auto type = static_cast<DataType>(request->typeA);
  const unsigned depth = depthBytes / sizeOf(type);
  const auto columns = static_cast<unsigned>(request->columns);
  const std::size_t place = thread_->startedWgmmas++ - group.retired;
  const bool isFirst = place == group.running.size();
  if (isFirst) {
    group.running.push_back(
        {*request, std::vector<float>(4 * rowsPerWarp * depth), std::vector<float>(depth * columns),
         beginStretch({block_->number, Actor::firstWarpgroup + thread_->number / groupSize})});
  }
  Wgmma& wgmma = group.running[place];
  if (wgmma.request != *request)
    fault("the threads of a warpgroup give a wgmma different operands");
  const unsigned warp = thread_->number % groupSize / warpSize;
  if (wgmma.started[warp]++ == 0) {
    readOperand(wgmma, false, 0, columns, isFirst ? wgmma.b.data() : nullptr);
    if (fragment == nullptr)
      readOperand(wgmma, true, warp * rowsPerWarp, rowsPerWarp, wgmma.a.data());
  }
  if (fragment != nullptr) {
    access(fragment, 4 * sizeof *fragment, Reads);
    decodeA(fragment, type, lane(), &wgmma.a[warp * rowsPerWarp * depth]);
  }
  withholdSums(d, columns / 2);
  thread_->wgmmas.push_back({d, thread_->committedWgmmas});
  thread_->hasExtras = true;
  ++progress_;
  if (wgmma.allStarted()) block_->stirred = true;
}

SINTER_DECL void Machine::takeSums(const Wgmma& wgmma, float* d) {
  using namespace machine_products;
  const auto accumulator = std::ranges::find(thread_->accumulators, d, &Accumulator::registers);
  std::vector<float>& sums = accumulator->sums;
  if (wgmma.request.accumulate == 0) std::ranges::fill(sums, 0.0F);
  const auto columns = static_cast<unsigned>(wgmma.request.columns);
  const auto depth = static_cast<unsigned>(wgmma.b.size() / columns);
  const unsigned warp = thread_->number % groupSize / warpSize;
  addProduct(sums.data(), &wgmma.a[warp * rowsPerWarp * depth], wgmma.b.data(), depth, columns,
             lane());
  if (--accumulator->unfinished > 0) return;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    if (std::bit_cast<std::uint32_t>(d[i]) == withheld) continue;
    fault(concat("sum ", i, " of a wgmma was changed before the wgmma was waited for"));
  }
  std::ranges::copy(sums, d);
  thread_->accumulators.erase(accumulator);
}

// Once any of its threads has waited, the whole warpgroup has finished with the shared operands.
SINTER_DECL void Machine::waitForWgmma(unsigned pendingGroups) {
  Warpgroup& group = warpgroup();
  auto& own = thread_->wgmmas;
  while (!own.empty() && thread_->committedWgmmas - own.front().group > pendingGroups) {
    Wgmma& wgmma = group.running[thread_->startedWgmmas - own.size() - group.retired];
    while (!wgmma.allStarted()) park(State::Warpgroup);
    if (wgmma.finished == 0) {
      if (group.channel == nullptr) {
        group.channel = newChannel();
        group.actor = {block_->number, Actor::firstCopy + now()};
      }
      readEnds_[wgmma.reading] = beginStretch(group.actor);
      group.channel->release(group.actor, now());
      wgmma.version = group.channel->version();
    }
    acquireFrom(*group.channel, wgmma.version);
    takeSums(wgmma, own.front().registers);
    own.erase(own.begin());
    if (++wgmma.finished < machine_products::groupSize) continue;
    group.running.pop_front();
    ++group.retired;
  }
}

}  // namespace sinter::detail::emulator
