#include "gpu/exec/slot_pool.h"

#include <cstring>

#include "gpu/device/discovery.h"
#include "gtest/gtest.h"

namespace gpulane {
namespace {

std::shared_ptr<SlotPool> NewPool(int slots) {
  return *SlotPool::Create(*OpenDevices({.backend = Backend::kCpu})->front(), slots * kSlotBytes);
}

TEST(SlotPool, OneTakerLeavesHalfForOthers) {
  const auto pool = NewPool(8);
  const std::vector<Slot> first = pool->AcquireUpTo(100);
  EXPECT_EQ(first.size(), 4);
  EXPECT_EQ(pool->AcquireUpTo(100).size(), 2);
  EXPECT_EQ(pool->bytes_in_use(), 4 * kSlotBytes);
}

TEST(SlotPool, LoansAreCappedForEachCallerAndInAll) {
  const auto pool = NewPool(8);
  Slot slot = std::move(pool->AcquireUpTo(1).front());
  std::vector<absl::Cord> loans;
  const auto borrow_all = [&](const std::string& caller) {
    while (auto loan = pool->TryLend(slot, kSlotBytes, caller)) loans.push_back(*loan);
    return loans.size();
  };
  EXPECT_EQ(borrow_all("a"), 2);
  EXPECT_EQ(borrow_all("b"), 4);
  EXPECT_EQ(borrow_all("c"), 4);
  loans.clear();
  EXPECT_EQ(pool->bytes_in_use(), kSlotBytes);
  EXPECT_EQ(borrow_all("a"), 2);
}

TEST(SlotPool, ALoanOutlivesThePoolsOwner) {
  auto pool = NewPool(4);
  std::vector<Slot> slots = pool->AcquireUpTo(1);
  std::memset(*slots[0], 'x', 1000);
  const std::optional<absl::Cord> loan = pool->TryLend(slots[0], 1000, "a");
  std::memset(*slots[0], 'y', 1000);
  slots.clear();
  pool.reset();
  EXPECT_EQ(loan, absl::Cord(std::string(1000, 'x')));
}

}  // namespace
}  // namespace gpulane
