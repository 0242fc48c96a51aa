// A real device behind a seam, through which tests hold or fail its calls.
#pragma once

#include <atomic>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string_view>

#include "base/status_macros.h"
#include "gpu/device/discovery.h"
#include "gpu/runtime/runtime.h"
#include "gtest/gtest.h"

namespace gpulane {

struct Watch {
  // Runs before each call, with its name. It may block, and an error takes the call's place.
  std::function<absl::Status(std::string_view)> before = [](std::string_view) {
    return absl::OkStatus();
  };
  std::atomic<int> buffers = 0;
  // Lanes with work that nobody has waited for, and buffers that were freed while there were any.
  std::atomic<int> busy_lanes = 0;
  std::atomic<int> freed_early = 0;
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
  absl::Status Launch(const Op& op, const Call& call) override {
    RETURN_IF_ERROR(Begin("Launch"));
    return real_->Launch(op, call);
  }
  absl::StatusOr<std::unique_ptr<Event>> Record() override {
    RETURN_IF_ERROR(Begin("Record"));
    return real_->Record();
  }
  absl::Status After(const Event& event) override {
    RETURN_IF_ERROR(Begin("After"));
    return real_->After(event);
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
      : real_(std::move(real)), watch_(watch) {}

  const DeviceInfo& info() const override { return real_->info(); }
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
  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override {
    return real_->AllocatePinned(bytes);
  }
  absl::StatusOr<Buffer> Pin(void* memory, int64_t bytes) override {
    return real_->Pin(memory, bytes);
  }
  absl::StatusOr<std::unique_ptr<Lane>> NewLane() override {
    ASSIGN_OR_RETURN(auto lane, real_->NewLane());
    return std::make_unique<WatchedLane>(std::move(lane), watch_);
  }
  absl::StatusOr<Method> Choose(const Op& op, Operands operands) const override {
    return real_->Choose(op, operands);
  }

 private:
  std::unique_ptr<Device> real_;
  Watch& watch_;
};

// A Runtime over one watched device, of each kind in turn.
class OnEachDevice : public testing::TestWithParam<Backend> {
 public:
  static auto Kinds() { return testing::Values(Backend::kCpu, Backend::kCuda); }
  static std::string Name(const testing::TestParamInfo<Backend>& kind) {
    return kind.param == Backend::kCpu ? "cpu" : "cuda";
  }

 protected:
  void SetUp() override {
    if (GetParam() == Backend::kCuda && !HostHasNvidiaGpu() &&
        std::getenv("GPULANE_REQUIRE_GPU") == nullptr) {
      GTEST_SKIP() << "needs an NVIDIA GPU";
    }
    auto devices =
        OpenDevices({.backend = GetParam(), .ordinals = {0}, .memory_budget = 256 * kMiB});
    ASSERT_EQ(devices.status(), absl::OkStatus());
    devices->front() = std::make_unique<WatchedDevice>(std::move(devices->front()), watch_);
    runtime_ = *Runtime::Create(*std::move(devices), {.lanes = 6, .pinned_bytes = 32 * kMiB});
  }

  Watch watch_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace gpulane
