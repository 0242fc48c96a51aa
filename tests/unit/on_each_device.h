#pragma once

#include <cstdlib>
#include <memory>
#include <string>

#include "gpu/device/discovery.h"
#include "gpu/schedule/runtime.h"
#include "gtest/gtest.h"
#include "tests/unit/watched_device.h"

namespace gpulane {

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
