#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/limit.h"
#include "base/status_macros.h"

namespace gpulane {

// A limit that callers share. Each may hold a percentage of what the others leave, so that some is
// left for the next however many are greedy. The caller "" is held only to the limit. Not
// thread-safe.
class Quota {
 public:
  static constexpr int kDefaultShare = 75;

  Quota(int64_t limit, int percent) : limit_(limit), percent_(percent) {}

  bool HasRoom(int64_t amount) const { return amount <= limit_ - held_; }

  bool WithinShare(std::string_view caller, int64_t amount) const {
    const int64_t own = held_by(caller);
    return caller.empty() || own + amount <= ((limit_ - held_ + own) * percent_ + 99) / 100;
  }

  // For what is soon given back, of which a caller may always ask once for more than its share.
  bool MayBorrow(std::string_view caller, int64_t amount) const {
    return held_by(caller) == 0 || WithinShare(caller, amount);
  }

  bool CanBorrow(std::string_view caller, int64_t amount) const {
    return HasRoom(amount) && MayBorrow(caller, amount);
  }

  // Marks the `refusal` of `amount` with the limit that this is and, if there would be room, says
  // that it is the caller's share that refuses it.
  absl::Status Refuse(Limit limit, int64_t amount, const absl::Status& refusal) const {
    absl::Status marked = PastLimit(limit, refusal);
    if (!HasRoom(amount)) return marked;
    return PastLimit(Limit::kCallerShare,
                     Reworded(marked, absl::StrCat(refusal.message(), ", and one caller may have ",
                                                   percent_, "% of what the others leave")));
  }

  // A negative amount gives back.
  void Add(std::string_view caller, int64_t amount) {
    if (amount == 0) return;
    held_ += amount;
    const auto own = by_caller_.try_emplace(caller, 0).first;
    own->second += amount;
    if (own->second == 0) by_caller_.erase(own);
  }

  int64_t limit() const { return limit_; }
  int64_t held() const { return held_; }
  int64_t held_by(std::string_view caller) const {
    const auto own = by_caller_.find(caller);
    return own == by_caller_.end() ? 0 : own->second;
  }

 private:
  const int64_t limit_;
  const int percent_;
  int64_t held_ = 0;
  absl::flat_hash_map<std::string, int64_t> by_caller_;
};

}  // namespace gpulane
