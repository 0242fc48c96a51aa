#include "gpu/schedule/runtime.h"

#include <future>
#include <latch>
#include <limits>

#include "base/reason.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/increment/increment.h"
#include "gpu/plan/plan_builder.h"
#include "tests/unit/on_each_device.h"

namespace gpulane {
namespace {

// Supplies `left` bytes of 7, and counts the 8s that come back.
struct Sevens final : Source, Sink {
  std::optional<Piece> Take(int64_t max_bytes) override {
    const int64_t bytes = std::min(left, max_bytes);
    left -= bytes;
    return bytes > 0 ? std::optional(Piece{0, absl::Cord(std::string(bytes, 7))}) : std::nullopt;
  }
  int64_t Room() override { return std::numeric_limits<int64_t>::max(); }
  void Put(Piece piece) override { eights += std::ranges::count(std::string(piece.bytes), 8); }

  int64_t left = 0;
  int64_t eights = 0;
};

class RuntimeTest : public OnEachDevice {
 protected:
  struct Started {
    std::shared_ptr<Sevens> data;
    JobHandle handle;
    std::future<absl::Status> status;
  };

  // Increments `bytes` bytes, of which `withheld` never arrive.
  Started Start(int64_t bytes, int64_t withheld = 0,
                Clock::time_point deadline = Clock::time_point::max()) {
    PlanBuilder builder;
    const ValueId input = builder.AddInput("x", {DType::kUint8, {bytes}}, false);
    builder.BeginStep({});
    EXPECT_TRUE(builder.Apply(Increment(), {input}).ok());
    Started job{std::make_shared<Sevens>()};
    job.data->left = bytes - withheld;
    std::promise<absl::Status> ended;
    job.status = ended.get_future();
    job.handle = *runtime_->Submit(
        {.plan = *std::move(builder).Build({}),
         .source = job.data,
         .sink = job.data,
         .done =
             [ended = std::move(ended)](const absl::StatusOr<Report>& report) mutable {
               ended.set_value(report.status());
             },
         .deadline = deadline});
    return job;
  }

  void ExpectIdle() {
    const Usage usage = runtime_->usage(0);
    EXPECT_EQ(usage.reserved_bytes, 0);
    EXPECT_EQ(usage.lanes_in_use, 0);
    EXPECT_EQ(usage.pinned_in_use_bytes, 0);
    EXPECT_EQ(usage.jobs_running + usage.jobs_queued, 0);
    EXPECT_EQ(watch_.buffers, 0);
    EXPECT_EQ(watch_.freed_early, 0);
  }
};

TEST_P(RuntimeTest, ACancelledJobKeepsItsMemoryUntilTheDeviceIsDone) {
  std::latch draining(1);
  std::latch device_done(1);
  watch_.before = [&](std::string_view call) {
    if (call == "Drain") {
      draining.count_down();
      device_done.wait();
    }
    return absl::OkStatus();
  };
  Started job = Start(1024);
  draining.wait();
  job.handle.Cancel(absl::AbortedError("enough"));
  EXPECT_EQ(job.status.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  EXPECT_EQ(watch_.buffers, 1);
  EXPECT_EQ(runtime_->usage(0).reserved_bytes, 2048);

  device_done.count_down();
  EXPECT_EQ(job.status.get(), absl::AbortedError("enough"));
  ExpectIdle();
}

TEST_P(RuntimeTest, ACancelledJobStopsBeforeItsEnd) {
  std::promise<JobHandle> handle;
  watch_.before = [known = handle.get_future().share()](std::string_view call) {
    if (call == "Launch") known.get().Cancel(absl::CancelledError());
    return absl::OkStatus();
  };
  Started job = Start(100 * kMiB);
  handle.set_value(job.handle);
  EXPECT_TRUE(absl::IsCancelled(job.status.get()));
  EXPECT_GT(job.data->left, 80 * kMiB);
  ExpectIdle();
}

TEST_P(RuntimeTest, AFailureAtEachDeviceCallEndsTheJobAndLeaksNothing) {
  const absl::Status injected = absl::InternalError("injected");
  int failing = 0;
  for (;; ++failing) {
    // A failure to choose is a refusal, and no job.
    watch_.before = [&, calls = 0](std::string_view call) mutable {
      return call != "Choose" && calls++ == failing ? injected : absl::OkStatus();
    };
    Started job = Start(5 * kMiB);
    const absl::Status status = job.status.get();
    ExpectIdle();
    if (status.ok()) {
      EXPECT_EQ(job.data->eights, 5 * kMiB);
      break;
    }
    ASSERT_EQ(status, injected);
  }
  // Three pieces, each with three timed stages.
  EXPECT_GT(failing, 27);
}

TEST_P(RuntimeTest, JobsThatWaitForTheirCallersHoldNoLane) {
  std::vector<Started> stalled(20);
  for (Started& job : stalled) job = Start(5 * kMiB, /*withheld=*/1);
  Started job = Start(kMiB);
  EXPECT_EQ(job.status.get(), absl::OkStatus());
  EXPECT_EQ(job.data->eights, kMiB);

  runtime_.reset();
  for (Started& each : stalled) EXPECT_EQ(ReasonOf(each.status.get()), kDraining);
  EXPECT_EQ(watch_.buffers, 0);
}

TEST_P(RuntimeTest, AJobPastItsDeadlineNeverReachesTheDevice) {
  watch_.before = [](std::string_view call) {
    return call == "Choose" ? absl::OkStatus() : absl::InternalError(call);
  };
  EXPECT_TRUE(absl::IsDeadlineExceeded(Start(100, 0, Clock::now()).status.get()));
  ExpectIdle();
}

TEST_P(RuntimeTest, ACancelledChainStopsBetweenItsSteps) {
  constexpr int kSteps = 250;
  PlanBuilder builder;
  ValueId value = builder.AddInput("x", {DType::kUint8, {64 * kMiB}}, false);
  for (int step = 0; step < kSteps; ++step) {
    builder.BeginStep({});
    value = *builder.Apply(Reverse(), {value});
  }
  std::promise<JobHandle> handle;
  std::atomic<int> launches = 0;
  watch_.on_launch = [&, known = handle.get_future().share()](const Op&) {
    ++launches;
    known.get().Cancel(absl::CancelledError());
  };
  const auto data = std::make_shared<Sevens>();
  data->left = 64 * kMiB;
  std::promise<absl::Status> ended;
  handle.set_value(*runtime_->Submit(
      {.plan = *std::move(builder).Build({}),
       .source = data,
       .sink = data,
       .done = [&](const absl::StatusOr<Report>& report) { ended.set_value(report.status()); }}));
  EXPECT_TRUE(absl::IsCancelled(ended.get_future().get()));
  // Each step is about a multiprocessor's part of a slice.
  EXPECT_LE(launches, runtime_->info(0).multiprocessors);
  ExpectIdle();
  runtime_.reset();
}

TEST_P(RuntimeTest, AFailureAtEachCallOfTheStartIsAnError) {
  for (int failing = 0;; ++failing) {
    watch_.before = [&, calls = 0](std::string_view call) mutable {
      return calls++ == failing ? absl::InternalError(call) : absl::OkStatus();
    };
    auto devices = *OpenDevices({.backend = GetParam(), .ordinals = {0}, .memory_budget = kMiB});
    devices[0] = std::make_unique<WatchedDevice>(std::move(devices[0]), watch_);
    const auto runtime =
        Runtime::Create(std::move(devices), {.lanes = 1, .pinned_bytes = 2 * kMiB});
    if (failing == 4) {
      EXPECT_EQ(runtime.status(), absl::OkStatus());
      return;
    }
    EXPECT_TRUE(runtime.status().message().ends_with(failing < 3 ? "NewLane" : "AllocatePinned"));
  }
}

INSTANTIATE_TEST_SUITE_P(, RuntimeTest, OnEachDevice::Kinds(), OnEachDevice::Name);

}  // namespace
}  // namespace gpulane
