#pragma once

#include <memory>

#include "sinter/runtime/device.hpp"

struct CUctx_st;

namespace sinter::detail {

struct Capture;
struct Lane;

/// Makes the device's primary context current, and then restores the caller's.
class DeviceScope {
 public:
  explicit DeviceScope(Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  ::CUctx_st* previous_ = nullptr;
  bool switched_ = false;
};

/// A DeviceScope for one call's work on one stream.
///
/// Module::launch, noteUse, Scratch and Tensor::empty each open one. A scope inside another for
/// the same stream joins it at no cost, so open one around a whole call: the driver is then asked
/// about the context and the stream once, and at most one event is recorded, at the end.
/// Scopes on a thread must end in reverse order.
class StreamScope {
 public:
  StreamScope(Device device, Stream stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

  Device device() const { return device_; }
  Stream stream() const { return stream_; }
  bool onDefaultStream() const { return stream_ == Stream(); }
  /// Null unless the stream is being captured into a graph.
  Capture* capture() const { return root_->capture_.get(); }
  /// The stream's lane, locked until the outermost scope ends. Not under capture.
  Lane& lane() { return root_->lane_ != nullptr ? *root_->lane_ : takeLane(); }
  /// Records a write to memory that sinter keeps no record of.
  void noteBorrowedWrite() { root_->borrowedWrite_ = true; }

 private:
  static StreamScope*& innermost();
  Lane& takeLane();
  StreamScope* rootFor(StreamScope* enclosing);

  Device device_;
  Stream stream_;
  StreamScope* enclosing_;
  StreamScope* root_;
  DeviceScope context_;
  std::shared_ptr<Capture> capture_;
  Lane* lane_ = nullptr;
  bool borrowedWrite_ = false;
};

}  // namespace sinter::detail
