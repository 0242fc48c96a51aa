#include "gpu/runtime/admission.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "gpu/device/unavailable.h"

namespace gpulane {

Admission::Admission(int64_t budget, QueueLimits limits)
    : budget_(budget),
      reserve_(std::min(budget / 16, 64 * kMiB)),
      limits_(limits),
      max_stored_(std::min(limits.stored_bytes.value_or(budget / 2), budget - reserve_)) {}

absl::Status Admission::CheckCanFit(const Need& need) const {
  const int64_t bytes = need.device_bytes;
  if (bytes <= max_job_bytes() || IsSmall(bytes)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      need.flows ? "one block, with the rows that its masks reach," : "this call", " needs ",
      FormatBytes(bytes), " of device memory, and one call may use ", FormatBytes(max_job_bytes()),
      stored_ > 0 ? " beside " + FormatBytes(stored_) + " of stored arrays; delete some," : ";",
      " raise the daemon's --device-memory", need.flows ? "" : ", or use Flow"));
}

absl::Status Admission::Enqueue(JobId id, Need need, Clock::time_point now) {
  if (need.kept_bytes > max_stored_ - stored_ - promised_) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "this call would store ", FormatBytes(need.kept_bytes), ", but stored arrays hold ",
        FormatBytes(stored_ + promised_), " and may hold ", FormatBytes(max_stored_),
        " (--stored-memory); delete some, or use RunStream"));
  }
  RETURN_IF_ERROR(CheckCanFit(need));
  std::deque<Waiter>& waiting = ClassOf(need.device_bytes).waiting;
  if (!need.continues && (!waiting.empty() || !Fits(need.device_bytes, now))) {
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
  promised_ += need.kept_bytes;
  return absl::OkStatus();
}

void Admission::Remove(JobId id, bool succeeded) {
  if (const auto admitted = admitted_.extract(id)) {
    const Need& need = admitted.mapped();
    ClassOf(need.device_bytes).reserved -= need.device_bytes;
    promised_ -= need.kept_bytes;
    if (succeeded) stored_ += need.kept_bytes;
    return;
  }
  for (SizeClass* size : {&small_, &large_}) {
    const auto waiter = std::ranges::find(size->waiting, id, &Waiter::id);
    if (waiter == size->waiting.end()) continue;
    waiting_host_bytes_ -= waiter->need.host_bytes;
    promised_ -= waiter->need.kept_bytes;
    size->waiting.erase(waiter);
  }
}

std::vector<std::pair<JobId, absl::Status>> Admission::Evict() {
  std::vector<std::pair<JobId, absl::Status>> evicted;
  // Only the first can hold the others up.
  while (!large_.waiting.empty()) {
    absl::Status fits = CheckCanFit(large_.waiting.front().need);
    if (fits.ok()) break;
    Remove(evicted.emplace_back(large_.waiting.front().id, std::move(fits)).first);
  }
  return evicted;
}

std::vector<JobId> Admission::Admit(Clock::time_point now) {
  std::vector<JobId> ids;
  for (SizeClass* size : {&large_, &small_}) {
    while (!size->waiting.empty() && Fits(size->waiting.front().need.device_bytes, now)) {
      const Waiter& waiter = size->waiting.front();
      size->reserved += waiter.need.device_bytes;
      waiting_host_bytes_ -= waiter.need.host_bytes;
      admitted_[waiter.id] = waiter.need;
      ids.push_back(waiter.id);
      size->waiting.pop_front();
    }
  }
  return ids;
}

bool Admission::Fits(int64_t bytes, Clock::time_point now) const {
  if (running() >= limits_.running || reserved_bytes() + stored_ + bytes > budget_) return false;
  if (!IsSmall(bytes)) return large_.reserved + bytes <= max_job_bytes();
  const bool large_is_due =
      !large_.waiting.empty() && now - large_.waiting.front().since >= kPatience;
  return !large_is_due || small_.reserved + bytes <= reserve_;
}

}  // namespace gpulane
