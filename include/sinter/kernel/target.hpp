#pragma once

namespace sinter {

/// What a scheduler knows of a GPU.
struct Target {
  int smCount = 0;
  int sharedBytesPerBlock = 0;  // with the opt-in
  int computeCapability = 80;   // 90 is sm_90
  int sharedBytesPerSm = 164 * 1024;
  int threadsPerSm = 2048;
  int l2Bytes = 40 << 20;

  static Target a100() { return {108, 163 * 1024, 80, 164 * 1024, 2048, 40 << 20}; }
  static Target h100() { return {132, 227 * 1024, 90, 228 * 1024, 2048, 50 << 20}; }

  bool operator==(const Target&) const = default;
};

}  // namespace sinter
