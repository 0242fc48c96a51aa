// A real device behind a seam, through which tests hold or fail its calls.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>

#include "base/status_macros.h"
#include "gpu/device/device.h"

namespace gpulane {

struct Watch {
  // Runs before each call, with its name. It may block, and an error takes the call's place.
  std::function<absl::Status(std::string_view)> before = [](std::string_view) {
    return absl::OkStatus();
  };
  // Runs before that, at a launch.
  std::function<void(const Op&)> on_launch = [](const Op&) {};
  // Copies from other devices succeed, and write nothing.
  bool loses_peer_copies = false;
  // In place of the device's own, unless it is empty.
  std::string uuid;
  std::atomic<int> buffers = 0;
  // Lanes with work that nobody has waited for, and buffers that were freed while there were any.
  std::atomic<int> busy_lanes = 0;
  std::atomic<int> freed_early = 0;
};

struct WatchedEvent final : Event {
  WatchedEvent(std::unique_ptr<Event> event, Watch& watcher)
      : real(std::move(event)), watch(watcher) {}

  static const Event& Real(const Event& event) {
    return *static_cast<const WatchedEvent&>(event).real;
  }

  absl::Status Wait() const override {
    RETURN_IF_ERROR(watch.before("Wait"));
    return real->Wait();
  }
  bool Reached() const override { return real->Reached(); }
  absl::StatusOr<double> MillisecondsSince(const Event& earlier) const override {
    RETURN_IF_ERROR(watch.before("MillisecondsSince"));
    return real->MillisecondsSince(Real(earlier));
  }
  absl::StatusOr<double> Timestamp() const override {
    RETURN_IF_ERROR(watch.before("Timestamp"));
    return real->Timestamp();
  }

  std::unique_ptr<Event> real;
  Watch& watch;
};

class WatchedLane final : public Lane {
 public:
  WatchedLane(std::unique_ptr<Lane> real, Watch& watch) : real_(std::move(real)), watch_(watch) {}

  absl::Status CopyIn(void* device, const void* host, int64_t bytes) override {
    RETURN_IF_ERROR(Begin("CopyIn"));
    return real_->CopyIn(device, host, bytes);
  }
  absl::Status CopyOut(void* host, const void* device, int64_t bytes) override {
    RETURN_IF_ERROR(Begin("CopyOut"));
    return real_->CopyOut(host, device, bytes);
  }
  absl::Status CopyFrom(int source, void* to, const void* from, int64_t bytes) override {
    RETURN_IF_ERROR(Begin("CopyFrom"));
    return watch_.loses_peer_copies ? absl::OkStatus() : real_->CopyFrom(source, to, from, bytes);
  }
  absl::Status Launch(const Op& op, const KernelArgs& args) override {
    watch_.on_launch(op);
    RETURN_IF_ERROR(Begin("Launch"));
    return real_->Launch(op, args);
  }
  absl::StatusOr<std::unique_ptr<Event>> Record() override {
    RETURN_IF_ERROR(Begin("Record"));
    ASSIGN_OR_RETURN(auto event, real_->Record());
    return std::make_unique<WatchedEvent>(std::move(event), watch_);
  }
  absl::Status After(const Event& event) override {
    RETURN_IF_ERROR(Begin("After"));
    return real_->After(WatchedEvent::Real(event));
  }
  absl::Status Drain() override {
    absl::Status status = watch_.before("Drain");
    status.Update(real_->Drain());
    if (std::exchange(busy_, false)) --watch_.busy_lanes;
    return status;
  }

 private:
  absl::Status Begin(std::string_view call) {
    if (!std::exchange(busy_, true)) ++watch_.busy_lanes;
    return watch_.before(call);
  }

  std::unique_ptr<Lane> real_;
  Watch& watch_;
  bool busy_ = false;
};

class WatchedDevice final : public Device {
 public:
  WatchedDevice(std::unique_ptr<Device> real, Watch& watch)
      : real_(std::move(real)), watch_(watch), info_(real_->info()) {
    if (!watch.uuid.empty()) info_.uuid = watch.uuid;
  }

  const DeviceInfo& info() const override { return info_; }
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    RETURN_IF_ERROR(watch_.before("Allocate"));
    ASSIGN_OR_RETURN(Buffer buffer, real_->Allocate(bytes));
    ++watch_.buffers;
    return Buffer(buffer.release(), [this, free = buffer.get_deleter()](void* memory) {
      if (watch_.busy_lanes > 0) ++watch_.freed_early;
      --watch_.buffers;
      free(memory);
    });
  }
  absl::StatusOr<ExportedMemory> AllocateExported(int64_t bytes) override {
    RETURN_IF_ERROR(watch_.before("AllocateExported"));
    return real_->AllocateExported(bytes);
  }
  int64_t HeldBytes() const override { return real_->HeldBytes(); }
  void ReleaseUnused() override {
    if (watch_.before("ReleaseUnused").ok()) real_->ReleaseUnused();
  }
  absl::Status Check() const override {
    RETURN_IF_ERROR(watch_.before("Check"));
    return real_->Check();
  }
  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override {
    RETURN_IF_ERROR(watch_.before("AllocatePinned"));
    return real_->AllocatePinned(bytes);
  }
  absl::StatusOr<Buffer> Pin(void* memory, int64_t bytes) override {
    RETURN_IF_ERROR(watch_.before("Pin"));
    return real_->Pin(memory, bytes);
  }
  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override {
    RETURN_IF_ERROR(watch_.before("NewLane"));
    ASSIGN_OR_RETURN(auto lane, real_->NewLane());
    return std::make_unique<WatchedLane>(std::move(lane), watch_);
  }
  absl::StatusOr<Method> Choose(const Op& op, Operands operands) const override {
    RETURN_IF_ERROR(watch_.before("Choose"));
    return real_->Choose(op, operands);
  }

 private:
  std::unique_ptr<Device> real_;
  Watch& watch_;
  DeviceInfo info_;
};

}  // namespace gpulane
