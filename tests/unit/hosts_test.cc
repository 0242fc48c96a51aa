// What gpulane decides on hosts other than the one that it is tested on.
#include <filesystem>
#include <fstream>

#include "base/byte_size.h"
#include "gpu/device/discovery.h"
#include "gpu/device/peer_check.h"
#include "gpu/ops/convolve/cuda/gpu_times.h"
#include "gtest/gtest.h"
#include "tests/unit/on_each_device.h"

namespace gpulane {
namespace {

namespace fs = std::filesystem;

// A file system that has only this file.
fs::path RootWith(const fs::path& file) {
  fs::path root = fs::path(testing::TempDir()) / "root" / file.filename();
  fs::create_directories((root / file).parent_path());
  std::ofstream(root / file).close();
  return root;
}

TEST(Discovery, BelievesTheDriverWhereThereAreNoDeviceFiles) {
  EXPECT_TRUE(HasNvidiaGpu(1, RootWith("dev/null")));
  EXPECT_TRUE(HasNvidiaGpu(1, RootWith("dev/dxg")));
  // Such as a host whose Fabric Manager has yet to start, which must not fall back on the CPU.
  EXPECT_TRUE(
      HasNvidiaGpu(absl::InternalError("system not yet initialized"), RootWith("dev/null")));
}

TEST(Discovery, TellsAnUnusableGpuFromNoneByItsFiles) {
  const absl::Status none = absl::NotFoundError("no driver");
  EXPECT_TRUE(HasNvidiaGpu(none, RootWith("dev/nvidia3")));
  EXPECT_TRUE(HasNvidiaGpu(none, RootWith("usr/lib/wsl/lib/libcuda.so.1")));
  EXPECT_FALSE(HasNvidiaGpu(none, RootWith("dev/nvidiactl")));
  // WSL2 has this for any maker's GPU.
  EXPECT_FALSE(HasNvidiaGpu(none, RootWith("dev/dxg")));
}

using Peers = OnEachDevice;

TEST_P(Peers, ACopyThatWritesNothingIsFoundAtStartUp) {
  Watch watch;
  auto devices = OpenDevices({.backend = GetParam(), .ordinals = {0, 0, 0}, .memory_budget = kMiB});
  ASSERT_EQ(devices.status(), absl::OkStatus());
  devices->back() = std::make_unique<WatchedDevice>(std::move(devices->back()), watch);
  EXPECT_EQ(CheckPeerCopies(*devices), absl::OkStatus());
  watch.loses_peer_copies = true;
  EXPECT_TRUE(CheckPeerCopies(*devices).message().starts_with(
      "a test copy from device 0 to device 2 did not arrive"));
}

INSTANTIATE_TEST_SUITE_P(, Peers, OnEachDevice::Kinds(), OnEachDevice::Name);

Geometry Signal(int64_t taps) {
  return Resolve({}, {DType::kFloat64, {1 << 24}}, {DType::kFloat64, {taps}})->geometry;
}

TEST(GpuTimes, FollowTheDevicesOwnRateOfFloat64) {
  const Pace h100(DType::kFloat64, 2);
  const Pace t4(DType::kFloat64, 32);
  const Geometry g = Signal(255);
  EXPECT_NEAR(RegisterTime(g, t4) / RegisterTime(g, h100), 15, 1);
  const auto fft = [&](Pace pace) { return QuickestFft(g, pace, 64 << 10).value().time; };
  EXPECT_GT(fft(t4), 8 * fft(h100));
  EXPECT_EQ(RegisterTime(g, {DType::kFloat32, 32}), RegisterTime(g, {DType::kFloat32, 2}));
}

TEST(GpuTimes, AnyGpuHasBlocksWellLargerThanAnyMask) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    for (const int shared_kib : {64, 99, 227}) {
      for (int bits = 5; bits <= 23; ++bits) {
        const Geometry g = Resolve({}, {dtype, {1 << 28}}, {dtype, {1 << bits}})->geometry;
        const std::optional<FftChoice> choice = QuickestFft(g, {dtype, 2}, shared_kib << 10);
        EXPECT_TRUE(choice && 2 * choice->blocks.x().step >= choice->blocks.size())
            << shared_kib << " KiB, 2^" << bits;
      }
    }
  }
}

}  // namespace
}  // namespace gpulane
