// What a kernel prepares from its second operand is kept for later jobs of the same plan.
#include <future>

#include "gmock/gmock.h"
#include "gpu/device/cpu/cpu_device.h"
#include "gpu/plan/plan_builder.h"
#include "gpu/schedule/runtime.h"
#include "tests/unit/collector.h"

namespace gpulane {
namespace {

using ::testing::ElementsAre;

constexpr int64_t kBudget = 32 * kMiB;
// The cache takes a 32nd of the budget, and so two of these.
constexpr int64_t kPreparedBytes = 400 * kKiB;

enum class Use : uint8_t { kScratch, kFilled, kReused };

// Prepares a copy of its second operand's byte, which is also its result.
struct Prepare {
  int64_t prepared_bytes;
  Use* use;
  absl::Status outcome;

  static constexpr TypeSet kTypes = kRealNumbers;
  absl::StatusOr<Signature> Describe(Operands) const {
    return Signature{.operand_types = {DType::kUint8, DType::kUint8},
                     .results = {{"result", {DType::kUint8, {1}}}},
                     .cut = Cut::Elementwise(1)};
  }
  AxisMap MapAxes(Operands, int) const { return {}; }
  absl::StatusOr<FlowRule> Flow(Operands) const { return NeedsAllRows(); }
  absl::StatusOr<Method> Choose(const CpuContext&, Operands) const {
    return Method{.cost = Cost::Passes(1), .scratch_bytes = 1, .prepared_bytes = prepared_bytes};
  }
  absl::Status Run(const CpuContext&, const KernelArgs& args) const {
    const auto [data, ready] = args.prepared;
    *use = data == nullptr ? Use::kScratch : ready ? Use::kReused : Use::kFilled;
    char& kept = *static_cast<char*>(data != nullptr ? data : args.scratch);
    if (!ready) kept = *args.operands[1].as<char>();
    *args.results[0].as<char>() = kept;
    return outcome;
  }
  absl::StatusOr<Method> Choose(const CudaContext&, Operands) const {
    return absl::UnimplementedError("no CUDA kernel");
  }
  absl::Status Run(const CudaContext&, const KernelArgs&) const {
    return absl::UnimplementedError("no CUDA kernel");
  }
};

class PreparedTest : public testing::Test {
 protected:
  struct Request {
    std::shared_ptr<Placements> placements;
    // Of memory that holds the operand. With none, that is a constant.
    std::optional<uint64_t> identity;
    int64_t prepared_bytes = kPreparedBytes;
    absl::Status outcome;
  };

  PreparedTest() {
    std::vector<std::unique_ptr<Device>> devices;
    devices.push_back(NewCpuDevice(0, kBudget));
    runtime_ = Runtime::Create(std::move(devices), {.lanes = 1, .pinned_bytes = 8 * kMiB}).value();
  }

  Use Run(const Request& request) {
    const ArraySpec spec{DType::kUint8, {1}};
    const auto byte = static_cast<char>('a' + request.identity.value_or(0));
    PlanBuilder builder;
    const ValueId first = builder.AddConstant(spec, false, absl::Cord("a"));
    const ValueId second =
        request.identity
            ? builder.AddExternal(spec, false, {std::make_shared<char>(byte), 0, *request.identity})
            : first;
    builder.BeginStep({});
    Use use{};
    const Prepare op{request.prepared_bytes, &use, request.outcome};
    EXPECT_TRUE(builder.Apply(op, {first, second}).ok());

    const auto collector = std::make_shared<Collector>();
    std::promise<absl::Status> ended;
    std::future<absl::Status> status = ended.get_future();
    auto done = [ended = std::move(ended)](const absl::StatusOr<Report>& report) mutable {
      ended.set_value(report.status());
    };
    EXPECT_TRUE(runtime_
                    ->Submit({.plan = *std::move(builder).Build({}),
                              .placements = request.placements,
                              .source = collector,
                              .sink = collector,
                              .done = std::move(done)})
                    .ok());
    EXPECT_EQ(status.get(), request.outcome);
    EXPECT_EQ(collector->bytes, request.outcome.ok() ? std::string(1, byte) : "");
    return use;
  }

  std::vector<Use> RunEach(const std::vector<Request>& requests) {
    std::vector<Use> uses;
    uses.reserve(requests.size());
    for (const Request& request : requests) uses.push_back(Run(request));
    return uses;
  }

  const std::shared_ptr<Placements> plan_ = std::make_shared<Placements>();
  const std::shared_ptr<Placements> other_plan_ = std::make_shared<Placements>();
  std::unique_ptr<Runtime> runtime_;
};

using enum Use;

TEST_F(PreparedTest, IsReusedByTheSamePlanAlone) {
  EXPECT_THAT(RunEach({{plan_}, {plan_}, {other_plan_}, {plan_}, {nullptr}}),
              ElementsAre(kFilled, kReused, kFilled, kReused, kScratch));
}

TEST_F(PreparedTest, FollowsTheIdentityOfAnOperandThatIsNoConstant) {
  EXPECT_THAT(RunEach({{plan_, 1}, {plan_, 2}, {plan_, 1}, {plan_, 0}, {plan_, 0}}),
              ElementsAre(kFilled, kFilled, kReused, kScratch, kScratch));
}

TEST_F(PreparedTest, ThatWhichWasUsedLongestAgoMakesRoom) {
  EXPECT_THAT(RunEach({{plan_, 1}, {plan_, 2}, {plan_, 1}, {plan_, 3}, {plan_, 1}, {plan_, 2}}),
              ElementsAre(kFilled, kFilled, kReused, kFilled, kReused, kFilled));
  EXPECT_EQ(Run({.placements = other_plan_, .prepared_bytes = kBudget / 16}), kScratch);
}

TEST_F(PreparedTest, IsNotKeptFromAJobThatFailed) {
  EXPECT_THAT(RunEach({{.placements = plan_, .outcome = absl::InternalError("injected")}, {plan_}}),
              ElementsAre(kFilled, kFilled));
}

}  // namespace
}  // namespace gpulane
