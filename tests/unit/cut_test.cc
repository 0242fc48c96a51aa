#include "gpu/ops/cut.h"

#include "gmock/gmock.h"

namespace gpulane {
namespace {

using ::testing::ElementsAre;

// Three groups of 10 rows of 4 bytes, each giving 12 rows that look 2 ahead.
constexpr Cut kHalo{.groups = 3, .operand_rows = 10, .result_rows = 12, .lookahead = 2};

TEST(Cut, RowsWaitForTheirLookahead) {
  EXPECT_EQ(kHalo.ReadyRows(0, 120), 0);
  EXPECT_EQ(kHalo.ReadyRows(11, 120), 0);
  EXPECT_EQ(kHalo.ReadyRows(12, 120), 1);
  EXPECT_EQ(kHalo.ReadyRows(39, 120), 7);
  EXPECT_EQ(kHalo.ReadyRows(40, 120), 12);
  EXPECT_EQ(kHalo.ReadyRows(52, 120), 13);
  EXPECT_EQ(kHalo.ReadyRows(120, 120), 36);
}

TEST(Cut, WhatCannotBeCutWaitsForEverything) {
  EXPECT_EQ(Cut().ReadyRows(119, 120), 0);
  EXPECT_EQ(Cut().ReadyRows(120, 120), 1);
  EXPECT_EQ(Cut().ReadyRows(0, 0), 1);
}

TEST(Cut, GranulesCountFromTheirGroupAndEndWithIt) {
  EXPECT_EQ(kHalo.RoundDown(4, 5), 0);
  EXPECT_EQ(kHalo.RoundDown(11, 5), 10);
  EXPECT_EQ(kHalo.RoundDown(12, 5), 12);
  EXPECT_EQ(kHalo.RoundDown(16, 5), 12);
  EXPECT_EQ(kHalo.RoundDown(17, 5), 17);
}

TEST(Cut, PartsFollowTheGroups) {
  EXPECT_THAT(kHalo.Parts({0, 36}), ElementsAre(Part{{0, 3}, {0, 12}}));
  EXPECT_THAT(kHalo.Parts({13, 15}), ElementsAre(Part{{1, 2}, {1, 3}}));
  EXPECT_THAT(kHalo.Parts({5, 26}),
              ElementsAre(Part{{0, 1}, {5, 12}}, Part{{1, 2}, {0, 12}}, Part{{2, 3}, {0, 2}}));
}

}  // namespace
}  // namespace gpulane
