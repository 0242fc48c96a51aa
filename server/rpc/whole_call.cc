#include "server/rpc/whole_call.h"

#include <utility>

#include "base/status_macros.h"

namespace gpulane::server {

absl::Status WholeCall::Submit(JobRequest job, const v1::Options& options) {
  RETURN_IF_ERROR(call().Submit(std::move(job), options));
  MutexLock lock(job_mutex_);
  const absl::Status cancellation = cancellation_;
  lock.Unlock();
  if (!cancellation.ok()) call().job().Cancel(cancellation);
  return absl::OkStatus();
}

absl::Status WholeCall::ChargeReply(int64_t bytes) {
  reply_memory_.reset();
  ASSIGN_OR_RETURN(reply_memory_, call().state().replies->Take(call().caller(), bytes));
  reply_bytes_ = bytes;
  return absl::OkStatus();
}

void WholeCall::CancelJob(const absl::Status& reason) {
  MutexLock lock(job_mutex_);
  cancellation_.Update(reason);
  lock.Unlock();
  call().job().Cancel(reason);
}

}  // namespace gpulane::server
