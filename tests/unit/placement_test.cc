#include "gpu/plan/placement.h"

#include <array>
#include <map>
#include <random>

#include "base/byte_size.h"
#include "gmock/gmock.h"
#include "gpu/device/cpu/cpu_device.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/increment/increment.h"
#include "gpu/ops/sort/sort.h"
#include "gpu/ops/transform/program.h"
#include "tests/unit/plan_maker.h"

namespace gpulane {
namespace {

using ::testing::ElementsAre;

class PlacementTest : public testing::Test, protected PlanMaker {};

Placement PlaceOnCpu(const Plan& plan, int64_t memory_budget = kGiB) {
  return Place(plan, *NewCpuDevice(0, memory_budget)).value();
}

std::vector<int> OverlapGroups(const Placement& placement) {
  std::vector<int> groups;
  groups.reserve(placement.kernels.size());
  for (const Placement::Kernel& kernel : placement.kernels) groups.push_back(kernel.overlap_group);
  return groups;
}

TEST_F(PlacementTest, AChainOfAnyLengthAlternatesBetweenTwoAlignedBuffers) {
  Repeat(10, Reverse(), Input({kAlignment + 1}, DType::kUint8));
  EXPECT_THAT(PlaceOnCpu(Build()).buffer_bytes, ElementsAre(2 * kAlignment, 2 * kAlignment));
}

TEST_F(PlacementTest, KernelsOverlapOnlyWhileThatTakesLittleOfTheDevice) {
  // These are too many for two passes.
  Repeat(2 * Program::kMaxInstructions, Transform{"negate"}, Input({kMiB}, DType::kUint8));
  const Placement roomy = PlaceOnCpu(Build(), kGiB);
  EXPECT_THAT(OverlapGroups(roomy), ElementsAre(0, 0, 0));
  EXPECT_EQ(roomy.device_bytes, 4 * kMiB);

  const Placement tight = PlaceOnCpu(Build(), 4 * kMiB);
  EXPECT_THAT(OverlapGroups(tight), ElementsAre(0, 1, 2));
  EXPECT_EQ(tight.device_bytes, 2 * kMiB);
}

TEST_F(PlacementTest, AKernelThatCannotBeCutOverlapsWithNoOther) {
  Step(Increment(), {Step(Reverse(), {Step(Increment(), {Input({1024})})})});
  EXPECT_THAT(OverlapGroups(PlaceOnCpu(Build())), ElementsAre(0, 1, 2));
}

TEST_F(PlacementTest, OnlyAnArrayOnTheSameDeviceIsReadInPlace) {
  const ValueId here = External({1024}, 0);
  const ValueId on_another = External({1024}, 1);
  const ValueId on_host = External({1024}, ExternalMemory::kHost);
  Call("clip", {here, on_another, on_host});
  const Placement placement = PlaceOnCpu(Build());
  EXPECT_EQ(placement.buffer_of[here], Placement::kNone);
  EXPECT_NE(placement.buffer_of[on_another], Placement::kNone);
  EXPECT_NE(placement.buffer_of[on_host], Placement::kNone);
}

TEST_F(PlacementTest, AKeptOutputTakesNoBufferLargerThanItself) {
  const ValueId x = Input({4096});
  const ValueId picked = Step(Gather(), {Step(Reverse(), {x}), Input({1024}, DType::kInt32)});
  const Placement returned = PlaceOnCpu(Build());
  EXPECT_EQ(returned.buffer_of[picked], returned.buffer_of[x]);
  EXPECT_EQ(returned.kept_bytes, 0);

  const Placement kept = PlaceOnCpu(Build({}, /*kept=*/true));
  EXPECT_EQ(kept.buffer_bytes[kept.buffer_of[picked]], 4 * kKiB);
  EXPECT_EQ(kept.kept_bytes, 4 * kKiB);
}

TEST_F(PlacementTest, EachStepNamesItsAlgorithmButNotThatOfItsCast) {
  const ValueId fused = Repeat(2, Increment(), Input({8}, DType::kInt16));
  Call("sqrt", {Step(Reverse(), {fused})});
  const Plan plan = Build();
  EXPECT_THAT(AlgorithmsOf(plan, PlaceOnCpu(plan)),
              ElementsAre("fused", "fused", "pick", "elementwise"));
}

// Steps on values of many sizes, which are read again after any number of other steps.
Plan RandomPlan(int seed) {
  std::mt19937 random(seed);
  const auto any_of = [&](const auto& choices) { return choices[random() % choices.size()]; };
  const auto any_shape = [&] { return Shape{any_of(std::array{0, 1, 300, 5000, 100000})}; };
  PlanMaker maker;
  std::vector<ValueId> values = {maker.Input(any_shape()), maker.Input(any_shape())};
  const auto step_on = [&](ValueId x) {
    switch (random() % 6) {
      case 0: return maker.Step(Reverse(), {x});
      case 1: return maker.Step(Sort{.indices = true}, {x});
      case 2: return maker.Step(Gather(), {x, maker.Input(any_shape(), DType::kInt16)});
      case 3: return maker.Step(CastTo(any_of(std::array{DType::kUint8, DType::kFloat64})), {x});
      case 4: return maker.Step(Increment(), {x});
      default: {
        const ValueId y = any_of(values);
        return maker.Call("add", {x, maker.SpecOf(x).shape == maker.SpecOf(y).shape ? y : x});
      }
    }
  };
  for (int step = 0; step < 20; ++step) values.push_back(step_on(any_of(values)));
  return maker.Build({any_of(values), values.back()}, /*kept=*/random() % 2 == 0);
}

// Plays a placement through, and remembers what was last written to each buffer.
class BufferChecker {
 public:
  BufferChecker(const Plan& plan, const Placement& placement)
      : plan_(plan), placement_(placement) {}

  void Check() {
    for (const Plan::Port& input : plan_.inputs) Write(UseOf(input.value));
    // The kernels of a group take turns, so any may write before any other reads.
    for (int group = 0; group <= placement_.kernels.back().overlap_group; ++group) {
      std::vector<Use> live;
      for (int index = 0; index < std::ssize(plan_.kernels); ++index) {
        if (placement_.kernels[index].overlap_group == group) Launch(index, live);
      }
      for (const Use& use : live) Read(use);
    }
    for (const Plan::Port& output : plan_.outputs) Read(UseOf(output.value));
    for (const Plan::Kernel& kernel : plan_.kernels) {
      if (kernel.flag) Read(UseOf(*kernel.flag));
    }
  }

 private:
  struct Use {
    std::string name;
    int buffer;
    int64_t bytes;
  };

  Use UseOf(ValueId id) const {
    return {absl::StrCat("value ", id), placement_.buffer_of[id], plan_.values[id].spec.bytes()};
  }

  void Launch(int index, std::vector<Use>& live) {
    const Placement::Kernel& placed = placement_.kernels[index];
    live.push_back({absl::StrCat("scratch ", index), placed.scratch, placed.method.scratch_bytes});
    Write(live.back());
    for (const ValueId id : plan_.kernels[index].written()) Write(live.emplace_back(UseOf(id)));
    for (const ValueId id : plan_.kernels[index].operands) live.push_back(UseOf(id));
  }

  void Write(const Use& use) {
    if (use.bytes == 0) return;
    ASSERT_NE(use.buffer, Placement::kNone) << use.name;
    EXPECT_GE(placement_.buffer_bytes[use.buffer], use.bytes) << use.name;
    contents_[use.buffer] = use.name;
  }

  void Read(const Use& use) {
    if (use.bytes == 0) return;
    EXPECT_EQ(contents_[use.buffer], use.name);
  }

  const Plan& plan_;
  const Placement& placement_;
  std::map<int, std::string> contents_;
};

TEST_F(PlacementTest, OnlyRaceSafeKernelsUseExportedMemoryInPlace) {
  const ValueId mapped = Exported({100});
  const ValueId unaligned = Exported({100}, DType::kFloat32, /*offset=*/4);
  const ValueId sorted = Exported({100});
  const ValueId both = Exported({100});
  const ValueId indices = Exported({100}, DType::kInt64);
  const ValueId stored = External({100}, 0);
  const Placement placement = PlaceOnCpu(
      Build({Call("add", {mapped, unaligned}), Step(Sort{}, {sorted}), Call("abs", {both}),
             Step(Sort{}, {both}), Step(Gather{}, {stored, indices})}));
  for (const ValueId id : {mapped, stored}) EXPECT_TRUE(placement.external[id]) << id;
  for (const ValueId id : {unaligned, sorted, both, indices}) {
    EXPECT_FALSE(placement.external[id]) << id;
    EXPECT_NE(placement.buffer_of[id], Placement::kNone) << id;
  }
}

TEST_F(PlacementTest, OnlyRaceSafeKernelsWriteToExportedMemory) {
  const ValueId x = Input({100});
  const ValueId offered = Exported({100});
  const std::vector<ValueId> results = {Call("abs", {x}), Step(Sort{}, {x})};
  Plan plan = Build(results);
  for (const ValueId id : results) plan.values[id].target = plan.values[offered].origin;
  const Placement placement = PlaceOnCpu(plan);
  EXPECT_TRUE(placement.external[results[0]]);
  EXPECT_FALSE(placement.external[results[1]]);
}

TEST_F(PlacementTest, LiveValuesNeverShareABuffer) {
  for (const int64_t memory_budget : {kGiB, kKiB}) {
    const std::unique_ptr<Device> device = NewCpuDevice(0, memory_budget);
    for (int seed = 0; seed < 200 && !HasFailure(); ++seed) {
      SCOPED_TRACE(absl::StrCat("seed ", seed, ", memory budget ", memory_budget));
      const Plan plan = RandomPlan(seed);
      const Placement placement = Place(plan, *device).value();
      BufferChecker(plan, placement).Check();
    }
  }
}

}  // namespace
}  // namespace gpulane
