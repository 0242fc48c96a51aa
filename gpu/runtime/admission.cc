#include "gpu/runtime/admission.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "gpu/device/unavailable.h"

namespace gpulane {

Admission::Admission(int64_t budget, QueueLimits limits)
    : budget_(budget), reserve_(std::min(budget / 16, 64 * kMiB)), limits_(limits) {}

absl::Status Admission::Enqueue(JobId id, Need need, Clock::time_point now) {
  if (need.device_bytes > max_job_bytes()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("this call needs ", FormatBytes(need.device_bytes),
                     " of device memory, and one call may use ", FormatBytes(max_job_bytes()),
                     "; split the array or raise the daemon's --device-memory"));
  }
  std::deque<Waiter>& waiting = ClassOf(need.device_bytes).waiting;
  if (!waiting.empty() || !Fits(need.device_bytes, now)) {
    if (queued() >= limits_.jobs) {
      return Unavailable(kQueueFull,
                         absl::StrCat("the queue is full: ", queued(),
                                      " calls are waiting (--queue-length); try again"));
    }
    if (waiting_host_bytes_ + need.host_bytes > limits_.bytes) {
      return Unavailable(kQueueFull,
                         absl::StrCat("the queue is full: waiting calls may hold ",
                                      FormatBytes(limits_.bytes), " (--queue-memory); try again"));
    }
  }
  waiting.push_back({id, need, now});
  waiting_host_bytes_ += need.host_bytes;
  return absl::OkStatus();
}

void Admission::Remove(JobId id) {
  if (const auto admitted = admitted_.extract(id)) {
    ClassOf(admitted.mapped()).reserved -= admitted.mapped();
    return;
  }
  for (SizeClass* size : {&small_, &large_}) {
    const auto waiter = std::ranges::find(size->waiting, id, &Waiter::id);
    if (waiter == size->waiting.end()) continue;
    waiting_host_bytes_ -= waiter->need.host_bytes;
    size->waiting.erase(waiter);
  }
}

std::vector<JobId> Admission::Admit(Clock::time_point now) {
  std::vector<JobId> ids;
  for (SizeClass* size : {&large_, &small_}) {
    while (!size->waiting.empty() && Fits(size->waiting.front().need.device_bytes, now)) {
      const Waiter& waiter = size->waiting.front();
      size->reserved += waiter.need.device_bytes;
      waiting_host_bytes_ -= waiter.need.host_bytes;
      admitted_[waiter.id] = waiter.need.device_bytes;
      ids.push_back(waiter.id);
      size->waiting.pop_front();
    }
  }
  return ids;
}

bool Admission::Fits(int64_t bytes, Clock::time_point now) const {
  if (running() >= limits_.running || reserved_bytes() + bytes > budget_) return false;
  if (!IsSmall(bytes)) return large_.reserved + bytes <= max_job_bytes();
  const bool large_is_due =
      !large_.waiting.empty() && now - large_.waiting.front().since >= kPatience;
  return !large_is_due || small_.reserved + bytes <= reserve_;
}

}  // namespace gpulane
