#pragma once

#include "base/mutex.h"
#include "server/rpc/call.h"

namespace gpulane::server {

// A call of one request and one answer: a unary RPC, or a call in an exchange.
class WholeCall : public MonitoredCall {
 public:
  // Once, on any thread. Unless its request is still being served, the call may be gone when this
  // returns.
  virtual void Answer(const absl::Status& status) = 0;

  // Only while its request is being served. As Call's, but the job is cancelled with the call.
  absl::Status Submit(JobRequest job, const v1::Options& options);

  // Counts a reply of this size against the budget, in place of any earlier size.
  absl::Status ChargeReply(int64_t bytes);

  // Safe at any time. A job that is submitted later is cancelled too.
  void CancelJob(const absl::Status& reason);

 protected:
  int64_t reply_bytes() const { return reply_bytes_; }
  ReplyBudget::Share TakeReplyMemory() { return std::move(reply_memory_); }

 private:
  int64_t reply_bytes_ = 0;
  ReplyBudget::Share reply_memory_;

  Mutex job_mutex_;
  absl::Status cancellation_ ABSL_GUARDED_BY(job_mutex_);
};

}  // namespace gpulane::server
