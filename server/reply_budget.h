#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/byte_size.h"
#include "gpu/device/unavailable.h"

namespace gpulane::server {

// Bounds the host memory of unary replies, which stay whole until their callers have read them and
// can be far larger than their requests. Safe from any thread.
class ReplyBudget {
 public:
  // Gives its bytes back when dropped. A job may do that after the daemon has gone.
  using Share = std::unique_ptr<ReplyBudget, std::function<void(ReplyBudget*)>>;

  explicit ReplyBudget(int64_t limit) : limit_(limit) {}

  // A reply that is alone, or tiny, is always let through.
  absl::StatusOr<Share> Take(int64_t bytes) {
    const int64_t before = held_->fetch_add(bytes);
    Share share(this, [bytes, held = held_](ReplyBudget*) { *held -= bytes; });
    if (before == 0 || bytes <= kTinyBytes || before + bytes <= limit_) return share;
    return Unavailable(kQueueFull, absl::StrCat("unary replies may hold ", FormatBytes(limit_),
                                                " (--reply-memory); try again, or use RunStream"));
  }

  int64_t limit() const { return limit_; }

 private:
  // About what gRPC itself spends on a call.
  static constexpr int64_t kTinyBytes = 16 * kKiB;

  const int64_t limit_;
  const std::shared_ptr<std::atomic<int64_t>> held_ = std::make_shared<std::atomic<int64_t>>(0);
};

}  // namespace gpulane::server
