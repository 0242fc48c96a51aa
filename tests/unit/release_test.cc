// An idle device gives its unused memory back.
#include <thread>

#include "gmock/gmock.h"
#include "gpu/device/cpu/cpu_device.h"
#include "gpu/schedule/exported_allocation.h"
#include "tests/unit/watched_device.h"

namespace gpulane {
namespace {

using namespace std::chrono_literals;

class ReleaseTest : public testing::Test {
 protected:
  void Start(Clock::duration release_after) {
    watch_.before = [this](std::string_view call) {
      if (call == "ReleaseUnused") ++releases_;
      // A job is under way.
      if (call == "AllocateExported") Poll();
      return absl::OkStatus();
    };
    std::vector<std::unique_ptr<Device>> devices;
    devices.push_back(std::make_unique<WatchedDevice>(NewCpuDevice(0, kGiB), watch_));
    runtime_ = *Runtime::Create(
        std::move(devices), {.lanes = 1, .pinned_bytes = 8 * kMiB, .release_after = release_after});
  }

  // How often it has been released by now.
  int Poll() {
    std::this_thread::sleep_for(2ms);
    runtime_->ReleaseIdleMemory();
    return releases_;
  }

  Watch watch_;
  std::atomic<int> releases_ = 0;
  std::unique_ptr<Runtime> runtime_;
};

TEST_F(ReleaseTest, ComesOnceAfterEachJobAndEachDeletion) {
  Start(1ms);
  EXPECT_EQ(Poll(), 1);
  EXPECT_EQ(Poll(), 1);
  ExportedAllocation kept =
      *AllocateExported(*runtime_, {.bytes = ExportedMemory::kGranule}, [] { return false; });
  EXPECT_EQ(releases_, 1);
  EXPECT_EQ(Poll(), 2);
  EXPECT_EQ(Poll(), 2);
  kept.memory = {};
  EXPECT_EQ(Poll(), 3);
}

TEST_F(ReleaseTest, WaitsForItsTime) {
  Start(1h);
  EXPECT_EQ(Poll(), 0);
}

TEST_F(ReleaseTest, IsOffByDefault) {
  Start(RuntimeOptions().release_after);
  EXPECT_EQ(Poll(), 0);
}

}  // namespace
}  // namespace gpulane
