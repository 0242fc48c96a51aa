#include "gpu/exec/slot_pool.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<std::shared_ptr<SlotPool>> SlotPool::Create(Device& device, int64_t bytes) {
  const int64_t count = std::max<int64_t>(1, bytes / kSlotBytes);
  ASSIGN_OR_RETURN(Buffer memory, device.AllocatePinned(count * kSlotBytes));
  std::vector<char*> slots(count);
  for (int64_t i = 0; i < count; ++i) slots[i] = static_cast<char*>(memory.get()) + i * kSlotBytes;
  return std::shared_ptr<SlotPool>(new SlotPool(std::move(memory), std::move(slots)));
}

std::optional<absl::Cord> SlotPool::TryLend(Slot& slot, int64_t bytes, const std::string& caller) {
  Slot loan;
  {
    const MutexLock lock(mutex_);
    const auto held = lent_by_caller_.find(caller);
    const int to_caller = held == lent_by_caller_.end() ? 0 : held->second;
    if (lent_ >= slots_.size() / 2 || to_caller >= slots_.size() / 4) return std::nullopt;
    loan = slots_.TryAcquire();
    if (!loan) return std::nullopt;
    ++lent_;
    ++lent_by_caller_[caller];
  }
  std::swap(slot, loan);
  const std::string_view data(*loan, bytes);
  return absl::MakeCordFromExternal(
      data, [pool = shared_from_this(), loan = std::move(loan), caller]() mutable {
        loan.reset();
        pool->EndLoan(caller);
      });
}

void SlotPool::EndLoan(const std::string& caller) {
  const MutexLock lock(mutex_);
  --lent_;
  if (--lent_by_caller_[caller] == 0) lent_by_caller_.erase(caller);
}

}  // namespace gpulane
