// The runtime prices, slices and cancels an operation that it has never heard of, by that
// operation's own answers.
#include <functional>
#include <future>

#include "base/reason.h"
#include "gmock/gmock.h"
#include "gpu/device/cpu/cpu_device.h"
#include "gpu/schedule/runtime.h"
#include "tests/unit/collector.h"
#include "tests/unit/plan_maker.h"

namespace gpulane {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

// Multiply-adds for many slices on any host, and within the limit for one job.
constexpr double kLongArithmetic = 1e13;

// Makes `count` bytes that rise and wrap. It claims `cost`, though it takes no time.
struct Ramp {
  static constexpr int64_t kGranule = 1000;

  static char At(int64_t index) { return static_cast<char>(index % 101); }

  int64_t count;
  Cost cost;
  std::function<void(Range rows)> on_run;

  static constexpr TypeSet kTypes = kRealNumbers;
  absl::StatusOr<Signature> Describe(Operands) const {
    return Signature{.results = {{"result", {DType::kUint8, {count}}}},
                     .cut = Cut::Elementwise(count)};
  }
  AxisMap MapAxes(Operands, int) const { return {}; }
  absl::StatusOr<FlowRule> Flow(Operands) const { return NeedsAllRows(); }
  absl::StatusOr<Method> Choose(const CpuContext&, Operands) const {
    return Method{.algorithm = "ramp", .cost = cost, .granule = kGranule};
  }
  absl::StatusOr<Method> Choose(const CudaContext&, Operands) const {
    return absl::UnimplementedError("no CUDA kernel");
  }
  absl::Status Run(const CpuContext&, const KernelArgs& args) const {
    const Range rows = args.part.rows;
    for (int64_t i = rows.begin; i < rows.end; ++i) args.results[0].as<char>()[i] = At(i);
    on_run(rows);
    return absl::OkStatus();
  }
  absl::Status Run(const CudaContext&, const KernelArgs&) const {
    return absl::UnimplementedError("no CUDA kernel");
  }
};

// Supplies nothing, and keeps what comes back.
class OperationTest : public testing::Test {
 protected:
  OperationTest() {
    std::vector<std::unique_ptr<Device>> devices;
    devices.push_back(NewCpuDevice(0, kGiB));
    runtime_ = Runtime::Create(std::move(devices), {.lanes = 1, .pinned_bytes = 8 * kMiB}).value();
    // The smallest slice grows with the number of cores.
    count_ = 256 * kKiB * runtime_->info(0).multiprocessors;
  }

  // For one request in each test.
  JobRequest RequestFor(Cost cost) {
    const auto on_run = [this](Range rows) {
      launches_.push_back(rows);
      after_launch_();
    };
    PlanMaker maker;
    maker.Step(Ramp{count_, cost, on_run}, {});
    return {.plan = maker.Build(),
            .source = collector_,
            .sink = collector_,
            .done = [this](const absl::StatusOr<Report>& report) {
              ended_.set_value(report.status());
            }};
  }

  absl::Status AwaitEnd() { return ended_.get_future().get(); }

  int64_t count_;
  std::vector<Range> launches_;
  std::function<void()> after_launch_ = [] {};
  const std::shared_ptr<Collector> collector_ = std::make_shared<Collector>();
  std::promise<absl::Status> ended_;
  // Last, so that its threads end first.
  std::unique_ptr<Runtime> runtime_;
};

TEST_F(OperationTest, IsPricedByItsOwnCost) {
  const JobRequest request = RequestFor(Cost::Arithmetic(5e9, /*passes=*/3));
  const Estimate estimate = runtime_->Describe(request).value();
  EXPECT_EQ(estimate.refusal, absl::OkStatus());
  EXPECT_EQ(estimate.placement.TotalWork(), 5e9 + 3 * 8 * static_cast<double>(count_));
  EXPECT_THAT(AlgorithmsOf(request.plan, estimate.placement), ElementsAre("ramp"));
}

TEST_F(OperationTest, IsRefusedIfThatIsPastTheLimit) {
  const Cost cost = Cost::Arithmetic(2 * runtime_->options().job.work);
  EXPECT_EQ(ReasonOf(runtime_->Submit(RequestFor(cost)).status()), kTooMuchWork);
}

TEST_F(OperationTest, IsLaunchedWholeIfItsCostIsOnlyPasses) {
  // As much work as kLongArithmetic.
  const Cost cost = Cost::Passes(kLongArithmetic / 8 / static_cast<double>(count_));
  ASSERT_EQ(runtime_->Submit(RequestFor(cost)).status(), absl::OkStatus());
  EXPECT_EQ(AwaitEnd(), absl::OkStatus());
  EXPECT_THAT(launches_, ElementsAre(Range{0, count_}));
}

TEST_F(OperationTest, LongArithmeticIsSlicedAtItsGranules) {
  ASSERT_EQ(runtime_->Submit(RequestFor(Cost::Arithmetic(kLongArithmetic))).status(),
            absl::OkStatus());
  ASSERT_EQ(AwaitEnd(), absl::OkStatus());
  EXPECT_GT(std::ssize(launches_), 4);
  int64_t done = 0;
  for (const Range& rows : launches_) {
    EXPECT_EQ(rows.begin, done);
    EXPECT_EQ(rows.begin % Ramp::kGranule, 0);
    done = rows.end;
  }
  EXPECT_EQ(done, count_);

  ASSERT_EQ(std::ssize(collector_->bytes), count_);
  for (int64_t i = 0; i < count_; ++i) ASSERT_EQ(collector_->bytes[i], Ramp::At(i)) << i;
}

TEST_F(OperationTest, LongArithmeticIsCancelledBetweenSlices) {
  std::promise<JobHandle> handle;
  after_launch_ = [known = handle.get_future().share()] {
    known.get().Cancel(absl::AbortedError("enough"));
  };
  handle.set_value(runtime_->Submit(RequestFor(Cost::Arithmetic(kLongArithmetic))).value());
  EXPECT_EQ(AwaitEnd(), absl::AbortedError("enough"));
  ASSERT_THAT(launches_, SizeIs(1));
  EXPECT_LT(launches_[0].end, count_);
}

}  // namespace
}  // namespace gpulane
