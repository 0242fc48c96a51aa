#include "gpu/plan/lineage.h"

#include "gmock/gmock.h"
#include "gpu/ops/gather/gather.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/sort/sort.h"
#include "tests/unit/plan_maker.h"

namespace gpulane {
namespace {

using ::testing::ElementsAre;

class LineageTest : public testing::Test, protected PlanMaker {
 protected:
  Lineage Trace(ValueId value) const { return TraceLineage(BuildUnfused())[value]; }
};

Lineage::Axis Intact(int input, int axis) { return {input, axis}; }
Lineage::Axis Reordered(int input, int axis) {
  return {.input = input, .axis = axis, .reordered = true};
}
Lineage::Axis Reduced(int input, int axis) {
  return {.input = input, .axis = axis, .reduced = true};
}

TEST_F(LineageTest, AxesAndValuesPassThroughFunctionsAndTheirCasts) {
  Input({3});
  const Lineage root = Trace(Call("sqrt", {Input({4, 8}, DType::kInt16)}));
  EXPECT_THAT(root.axes, ElementsAre(Intact(1, 0), Intact(1, 1)));
  EXPECT_EQ(root.values_from, 1);
}

TEST_F(LineageTest, AConstantThatPlanningCastsIsStillItsInput) {
  const ValueId row = Input({8}, DType::kFloat64);
  const ValueId column = Constant({4, 1});
  EXPECT_THAT(Trace(Call("add", {row, column})).axes, ElementsAre(Intact(1, 0), Intact(0, 0)));
}

TEST_F(LineageTest, WhereInputsMeetTheFirstOfTheRequestCounts) {
  const ValueId row = Input({8});
  const ValueId table = Input({4, 8});
  const Lineage sum = Trace(Call("add", {table, row}));
  EXPECT_THAT(sum.axes, ElementsAre(Intact(1, 0), Intact(0, 0)));
  EXPECT_EQ(sum.values_from, 0);
}

TEST_F(LineageTest, AnAxisStaysReorderedThroughLaterSteps) {
  const ValueId reversed = Step(Reverse{.axis = -1}, {Input({4, 8})});
  EXPECT_THAT(Trace(Call("sqrt", {reversed})).axes, ElementsAre(Intact(0, 0), Reordered(0, 1)));
}

TEST_F(LineageTest, AReducedAxisIsDroppedOrMarked) {
  const ValueId x = Input({4, 8});
  EXPECT_THAT(Trace(Step(Reduce{.axis = 0}, {x})).axes, ElementsAre(Intact(0, 1)));
  const ValueId kept = Step(Reduce{.axis = 0, .keep_dims = true}, {x});
  EXPECT_THAT(Trace(Call("sqrt", {kept})).axes, ElementsAre(Reduced(0, 0), Intact(0, 1)));
}

TEST_F(LineageTest, OfOneInputsAxesTheLeastChangedCounts) {
  const ValueId x = Input({8});
  for (const ValueId changed : {Step(Reduce{.keep_dims = true}, {x}), Step(Reverse(), {x})}) {
    EXPECT_THAT(Trace(Call("add", {changed, x})).axes, ElementsAre(Intact(0, 0)));
    EXPECT_THAT(Trace(Call("add", {x, changed})).axes, ElementsAre(Intact(0, 0)));
  }
}

TEST_F(LineageTest, OfOneInputsAxesThatOfTheOperandWithMostAxesCounts) {
  const ValueId x = Input({4, 4});
  const ValueId row_sums = Step(Reduce{.axis = 1}, {x});
  EXPECT_THAT(Trace(Call("add", {row_sums, x})).axes, ElementsAre(Intact(0, 0), Intact(0, 1)));
}

TEST_F(LineageTest, PositionsHaveNoInputsValues) {
  const Lineage order = Trace(Step(Sort{.sorted = false, .indices = true}, {Input({4, 8})}));
  EXPECT_THAT(order.axes, ElementsAre(Intact(0, 0), Reordered(0, 1)));
  EXPECT_EQ(order.values_from, std::nullopt);
}

TEST_F(LineageTest, AxesThatAStepMakesHaveNoOrigin) {
  const ValueId indices = Input({2, 3}, DType::kInt32);
  const Lineage picked = Trace(Step(Gather{.axis = 0}, {Input({4, 8}), indices}));
  EXPECT_THAT(picked.axes, ElementsAre(std::nullopt, std::nullopt, Intact(1, 1)));
  EXPECT_EQ(picked.values_from, 1);
}

}  // namespace
}  // namespace gpulane
