// Tiny jobs, which share a wait or run in the thread that submits them.
#include <future>
#include <latch>
#include <thread>

#include "gpu/ops/increment/increment.h"
#include "gpu/plan/plan_builder.h"
#include "tests/unit/collector.h"
#include "tests/unit/on_each_device.h"

namespace gpulane {
namespace {

struct Output final : Collector {
  std::thread::id ended_on;
};

class BatchTest : public OnEachDevice {
 protected:
  struct Started {
    std::shared_ptr<Output> output = std::make_shared<Output>();
    JobHandle handle;
    std::future<absl::Status> status;
  };

  // The workers have to stop before the latches go.
  void TearDown() override { runtime_.reset(); }

  // Increments the bytes of `text`.
  Started Start(std::string_view text, JobRequest request = {}) {
    PlanBuilder builder;
    const ValueId input =
        builder.AddConstant({DType::kUint8, {std::ssize(text)}}, false, absl::Cord(text));
    builder.BeginStep({});
    EXPECT_TRUE(builder.Apply(Increment(), {input}).ok());
    request.plan = *std::move(builder).Build({});
    return Submit(std::move(request));
  }

  Started Submit(JobRequest request) {
    Started job;
    std::promise<absl::Status> ended;
    job.status = ended.get_future();
    request.source = job.output;
    request.sink = job.output;
    request.done = [ended = std::move(ended),
                    output = job.output](const absl::StatusOr<Report>& report) mutable {
      output->ended_on = std::this_thread::get_id();
      ended.set_value(report.status());
    };
    job.handle = *runtime_->Submit(std::move(request));
    return job;
  }

  // Holds the first wait for the device until `release_`, and fails the launch of that number.
  void HoldFirstWait(int failing_launch = -1) {
    watch_.before = [this, failing_launch](std::string_view call) {
      if (call == "Drain" && waits_++ == 0) {
        held_.count_down();
        release_.wait();
      }
      return call == "Launch" && launches_++ == failing_launch ? absl::InternalError("injected")
                                                               : absl::OkStatus();
    };
  }

  std::latch held_{1};
  std::latch release_{1};
  std::atomic<int> waits_ = 0;
  std::atomic<int> launches_ = 0;
};

TEST_P(BatchTest, ThoseThatWaitShareOneWaitAndEachGetsItsOwnAnswer) {
  HoldFirstWait();
  Started first = Start("HAL");
  held_.wait();
  std::vector<Started> jobs(kMaxShortJobs - 1);
  for (size_t i = 0; i < jobs.size(); ++i)
    jobs[i] = Start(std::string(1 + i * 1000, static_cast<char>(i)),
                    {.run_in_submit = RunInSubmit::kIfTiny});
  release_.count_down();

  EXPECT_EQ(first.status.get(), absl::OkStatus());
  EXPECT_EQ(first.output->bytes, "IBM");
  for (size_t i = 0; i < jobs.size(); ++i) {
    EXPECT_EQ(jobs[i].status.get(), absl::OkStatus());
    EXPECT_EQ(jobs[i].output->bytes, std::string(1 + i * 1000, static_cast<char>(i + 1)));
  }
  EXPECT_EQ(waits_, 2);
  EXPECT_EQ(runtime_->usage(0).reserved_bytes, 0);
}

TEST_P(BatchTest, AFullBatchDoesNotWaitForAnother) {
  HoldFirstWait();
  const Started first = Start("a");
  held_.wait();
  std::vector<Started> jobs(kMaxShortJobs);
  for (Started& job : jobs) job = Start("a");
  for (Started& job : jobs) EXPECT_EQ(job.status.get(), absl::OkStatus());
  EXPECT_EQ(waits_, 2);
  release_.count_down();
}

TEST_P(BatchTest, ACallerWaitsForOneJobOfEachOther) {
  HoldFirstWait(/*failing_launch=*/2);
  const Started first = Start("a", {.caller = "ada"});
  held_.wait();
  std::vector<Started> crowd(kMaxShortJobs - 2);
  for (Started& job : crowd) job = Start("a", {.caller = "ada"});
  Started other = Start("b", {.caller = "bob"});
  release_.count_down();

  // So its launch was the third.
  EXPECT_EQ(other.status.get(), absl::InternalError("injected"));
  for (Started& job : crowd) EXPECT_EQ(job.status.get(), absl::OkStatus());
}

TEST_P(BatchTest, OneThatFailsLeavesItsNeighboursAlone) {
  HoldFirstWait(/*failing_launch=*/2);
  const Started first = Start("a");
  held_.wait();
  Started before = Start("b");
  Started late = Start("c", {.deadline = Clock::now()});
  Started cancelled = Start("d");
  Started failing = Start("e");
  Started after = Start("f");
  cancelled.handle.Cancel(absl::AbortedError("enough"));
  release_.count_down();

  EXPECT_TRUE(absl::IsDeadlineExceeded(late.status.get()));
  EXPECT_EQ(cancelled.status.get(), absl::AbortedError("enough"));
  EXPECT_EQ(failing.status.get(), absl::InternalError("injected"));
  EXPECT_EQ(before.status.get(), absl::OkStatus());
  EXPECT_EQ(after.status.get(), absl::OkStatus());
  EXPECT_EQ(before.output->bytes + after.output->bytes, "cg");
  EXPECT_EQ(waits_, 2);
}

TEST_P(BatchTest, RunsInSubmitOnlyIfAllowedAndTheDeviceHasNoOtherWork) {
  const auto ran_here = [this](bool allowed) {
    Started job =
        Start("a", {.run_in_submit = allowed ? RunInSubmit::kIfTiny : RunInSubmit::kNever});
    EXPECT_EQ(job.status.get(), absl::OkStatus());
    return job.output->ended_on == std::this_thread::get_id();
  };
  EXPECT_TRUE(ran_here(true));
  EXPECT_FALSE(ran_here(false));

  HoldFirstWait();
  PlanBuilder builder;
  const ValueId input = builder.AddInput("x", {DType::kUint8, {kMiB}}, false);
  builder.BeginStep({});
  EXPECT_TRUE(builder.Apply(Increment(), {input}).ok());
  const Started large = Submit({.plan = *std::move(builder).Build({})});
  held_.wait();
  EXPECT_FALSE(ran_here(true));
  release_.count_down();
}

INSTANTIATE_TEST_SUITE_P(, BatchTest, OnEachDevice::Kinds(), OnEachDevice::Name);

}  // namespace
}  // namespace gpulane
