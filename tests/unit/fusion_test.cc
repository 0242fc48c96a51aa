#include "gmock/gmock.h"
#include "gpu/ops/filter/filter.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/increment/increment.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/transform/program.h"
#include "tests/unit/plan_maker.h"

namespace gpulane {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

class FusionTest : public testing::Test, protected PlanMaker {};

std::vector<int64_t> StepsPerKernel(const Plan& plan) {
  std::vector<int64_t> counts;
  counts.reserve(plan.kernels.size());
  for (const Plan::Kernel& kernel : plan.kernels) counts.push_back(kernel.steps.size());
  return counts;
}

TEST_F(FusionTest, AChainIsOnePassThatWritesOnlyItsEnd) {
  const ValueId x = Input({8});
  const ValueId root = Call("sqrt", {x});
  const ValueId sum = Call("add", {root, x});
  const Plan plan = Build();
  ASSERT_THAT(StepsPerKernel(plan), ElementsAre(2));
  EXPECT_THAT(plan.kernels[0].owners, ElementsAre(0, 1));
  EXPECT_THAT(plan.kernels[0].operands, ElementsAre(x));
  EXPECT_THAT(plan.kernels[0].results, ElementsAre(sum));
  EXPECT_FALSE(plan.values[root].used);
  EXPECT_TRUE(plan.values[sum].used);
}

TEST_F(FusionTest, APassAlsoWritesWhatTheCallerOrALaterKernelReads) {
  const ValueId returned = Call("sqrt", {Input({8})});
  const ValueId read_later = Call("exp", {returned});
  const ValueId last = Call("negate", {Call("log", {read_later})});
  const ValueId reversed = Step(Reverse(), {read_later});
  const Plan plan = Build({returned, last, reversed});
  ASSERT_THAT(StepsPerKernel(plan), ElementsAre(4, 1));
  EXPECT_THAT(plan.kernels[0].results, ElementsAre(returned, read_later, last));
}

TEST_F(FusionTest, ACastJoinsTheStepThatNeedsIt) {
  const ValueId x = Input({8}, DType::kInt16);
  const ValueId root = Call("sqrt", {x});
  ASSERT_THAT(BuildUnfused().kernels, SizeIs(2));
  const Plan plan = Build();
  ASSERT_THAT(plan.kernels, SizeIs(1));
  EXPECT_THAT(plan.kernels[0].owners, ElementsAre(0));
  EXPECT_THAT(plan.kernels[0].operands, ElementsAre(x));
  EXPECT_THAT(plan.kernels[0].results, ElementsAre(root));
}

TEST_F(FusionTest, OfTwoCastsThatOfTheLargerOperandJoinsTheStep) {
  const ValueId large = Input({4, 8}, DType::kFloat16);
  const ValueId small = Input({8}, DType::kFloat16);
  Call("add", {large, small});
  const Plan plan = Build();
  ASSERT_THAT(plan.kernels, SizeIs(2));
  EXPECT_THAT(plan.kernels[0].operands, ElementsAre(small));
  EXPECT_EQ(plan.kernels[1].operands[0], large);
}

TEST_F(FusionTest, AnOperationKeepsItsOwnKernelOnlyWhileItStandsAlone) {
  const ValueId next = Step(Increment(), {Input({8})});
  EXPECT_NE(Build().kernels[0].op.As<Increment>(), nullptr);
  Step(Increment(), {next});
  const Plan plan = Build();
  ASSERT_THAT(StepsPerKernel(plan), ElementsAre(2));
  EXPECT_NE(plan.kernels[0].op.As<Elementwise>(), nullptr);
}

TEST_F(FusionTest, ANumberBecomesPartOfTheProgram) {
  const ValueId x = Input({8});
  const ValueId number = Constant({});
  Call("add", {x, number});
  const Plan plan = Build();
  EXPECT_THAT(plan.kernels[0].operands, ElementsAre(x));
  EXPECT_FALSE(plan.values[number].used);
}

TEST_F(FusionTest, ANumberThatAddsAxesStaysAnOperand) {
  const ValueId x = Input({8});
  const ValueId number = Constant({1, 1});
  Call("add", {x, number});
  EXPECT_THAT(Build().kernels[0].operands, ElementsAre(x, number));
}

TEST_F(FusionTest, ABroadcastOperandHasToArriveWhole) {
  const ValueId row = Input({8});
  const ValueId table = Input({4, 8});
  Call("add", {Call("sqrt", {table}), row});
  const Plan plan = Build();
  ASSERT_THAT(plan.kernels[0].operands, ElementsAre(table, row));
  EXPECT_EQ(plan.kernels[0].cut.total_rows(), 32);
  EXPECT_TRUE(plan.kernels[0].cut.IsPiecewise(0));
  EXPECT_FALSE(plan.kernels[0].cut.IsPiecewise(1));
}

TEST_F(FusionTest, APassEndsAtAnOperationThatIsNotElementwise) {
  const ValueId before = Repeat(2, Increment(), Input({8}));
  Repeat(3, Increment(), Step(Reverse(), {before}));
  EXPECT_THAT(StepsPerKernel(Build()), ElementsAre(2, 1, 3));
}

TEST_F(FusionTest, APassEndsWhereTheShapeChanges) {
  const ValueId row = Repeat(2, Increment(), Input({8}));
  Call("add", {row, Input({4, 8})});
  EXPECT_THAT(StepsPerKernel(Build()), ElementsAre(2, 1));
}

TEST_F(FusionTest, EqualUpperBoundsAreNotEqualShapes) {
  const ValueId x = Input({8});
  const ValueId some = Step(Filter(), {x, Input({8}, DType::kBool)});
  const ValueId others = Step(Filter(), {x, Input({8}, DType::kBool)});
  Repeat(2, Increment(), some);
  Repeat(3, Increment(), others);
  EXPECT_THAT(StepsPerKernel(Build()), ElementsAre(1, 1, 2, 3));
}

TEST_F(FusionTest, APassEndsWhenItsProgramIsFull) {
  Repeat(Program::kMaxInstructions, Transform{"negate"}, Input({8}));
  // One instruction stores the result.
  EXPECT_THAT(StepsPerKernel(Build()), ElementsAre(Program::kMaxInstructions - 1, 1));
}

TEST_F(FusionTest, APassEndsWhenItCanReadNoMoreArrays) {
  ValueId sum = Input({8});
  for (int i = 0; i < Program::kMaxArrays; ++i) sum = Call("add", {sum, Input({8})});
  EXPECT_THAT(StepsPerKernel(Build()), ElementsAre(Program::kMaxArrays - 1, 1));
}

TEST_F(FusionTest, ReductionsOfRowsJoinTheStepsAroundThem) {
  const ValueId x = Input({5, 100});
  const ValueId powers = Call("exp", {x});
  const ValueId sums = Step(Reduce{.axis = 1, .keep_dims = true}, {powers});
  const ValueId shares = Call("divide", {powers, sums});
  const Plan plan = Build();
  ASSERT_THAT(StepsPerKernel(plan), ElementsAre(3));
  EXPECT_THAT(plan.kernels[0].operands, ElementsAre(x));
  EXPECT_THAT(plan.kernels[0].results, ElementsAre(shares));
  EXPECT_FALSE(plan.values[powers].used);
}

TEST_F(FusionTest, ALineThatNoBlockHoldsJoinsOnlyTheStepsBeforeItsReduction) {
  const ValueId x = Input({5, 100'000});
  const ValueId squares = Call("square", {x});
  Call("subtract", {x, Step(Reduce{.axis = 1, .keep_dims = true}, {squares})});
  const Plan plan = Build();
  EXPECT_THAT(StepsPerKernel(plan), ElementsAre(2, 1));
  EXPECT_FALSE(plan.values[squares].used);
}

TEST_F(FusionTest, ANormalizationOfAnyLengthIsOneKernelApartFromTheStepsBeforeIt) {
  const auto shares = [&](int64_t length) {
    const ValueId x = Call("negate", {Input({5, length})});
    return Call("divide", {x, Step(Reduce{.axis = 1, .keep_dims = true}, {x})});
  };
  const Plan plan = Build({shares(2), shares(100), shares(100'000)});
  EXPECT_THAT(StepsPerKernel(plan), ElementsAre(1, 2, 1, 2, 1, 2));
}

TEST_F(FusionTest, AReductionKeepsItsOwnKernelIfOnlyItsResultIsTransformed) {
  Call("sqrt", {Step(Reduce{.axis = 1}, {Input({5, 100})})});
  EXPECT_THAT(StepsPerKernel(Build()), ElementsAre(1, 1));
}

}  // namespace
}  // namespace gpulane
