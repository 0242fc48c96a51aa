#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/byte_size.h"
#include "base/mutex.h"
#include "base/reason.h"
#include "gpu/schedule/quota.h"

namespace gpulane::server {

// Bounds the host memory of unary replies, which stay whole until their callers have read them and
// can be far larger than their requests. Safe from any thread.
class ReplyBudget : public std::enable_shared_from_this<ReplyBudget> {
 public:
  // Gives its bytes back when dropped. That may be after the daemon has gone.
  using Share = std::unique_ptr<ReplyBudget, std::function<void(ReplyBudget*)>>;

  ReplyBudget(int64_t limit, int caller_share) : bytes_(limit, caller_share) {}

  // A reply that is alone, or tiny, is always let through.
  absl::StatusOr<Share> Take(const std::string& caller, int64_t bytes) {
    if (bytes <= kTinyBytes) return Share();
    const MutexLock lock(mutex_);
    if (bytes_.held() > 0 && !bytes_.CanBorrow(caller, bytes)) {
      return bytes_.Refuse(
          Limit::kReplyMemory, bytes,
          Unavailable(kQueueFull, "unary replies may hold " + FormatBytes(bytes_.limit())));
    }
    bytes_.Add(caller, bytes);
    return Share(this, [budget = shared_from_this(), caller, bytes](ReplyBudget*) {
      const MutexLock held(budget->mutex_);
      budget->bytes_.Add(caller, -bytes);
    });
  }

  int64_t held() const {
    const MutexLock lock(mutex_);
    return bytes_.held();
  }

 private:
  // About what gRPC itself spends on a call.
  static constexpr int64_t kTinyBytes = 16 * kKiB;

  mutable Mutex mutex_;
  Quota bytes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::server
