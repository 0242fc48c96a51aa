#include "gpu/schedule/admission.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane {

Admission::Admission(int64_t budget, QueueLimits limits)
    : budget_(budget),
      reserve_(std::min(budget / 16, 64 * kMiB)),
      promised_(std::min(limits.stored_bytes.value_or(budget / 2), budget - reserve_),
                limits.caller_share),
      queued_(limits.jobs, limits.caller_share),
      queued_bytes_(limits.bytes, limits.caller_share),
      running_(limits.running, limits.caller_share),
      large_bytes_(budget - reserve_, limits.caller_share) {}

absl::Status Admission::CheckCanFit(const Need& need) const {
  const int64_t bytes = need.device_bytes;
  if (bytes <= max_job_bytes() || IsSmall(bytes)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      need.flows ? "one block, with the rows that its masks reach," : "this call", " needs ",
      FormatBytes(bytes), " of device memory, and one call may use ", FormatBytes(max_job_bytes()),
      stored_ > 0 ? " beside " + FormatBytes(stored_) + " of stored arrays; delete some," : ";",
      " raise the daemon's --device-memory", need.flows ? "" : ", or use Flow"));
}

absl::Status Admission::CheckCanWait(const Need& need) const {
  if (!queued_.Lends(need.caller, 1)) {
    return Unavailable(kQueueFull, absl::StrCat("the queue is full: ", queued_.limit(),
                                                " calls may wait (--queue-length)",
                                                queued_.Blame(1), "; try again"));
  }
  if (!queued_bytes_.Lends(need.caller, need.host_bytes)) {
    return Unavailable(kQueueFull,
                       absl::StrCat("the queue is full: waiting calls may hold ",
                                    FormatBytes(queued_bytes_.limit()), " (--queue-memory)",
                                    queued_bytes_.Blame(need.host_bytes), "; try again"));
  }
  return absl::OkStatus();
}

absl::Status Admission::Enqueue(JobId id, Need need, Clock::time_point now) {
  if (const int64_t kept = need.kept_bytes;
      kept > 0 && !(promised_.HasRoom(kept) && promised_.WithinShare(need.owner, kept))) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "this call would store ", FormatBytes(kept), ", but stored arrays hold ",
        FormatBytes(promised_.held()), " and may hold ", FormatBytes(promised_.limit()),
        " (--stored-memory)", promised_.Blame(kept), "; delete some, or use RunStream"));
  }
  RETURN_IF_ERROR(CheckCanFit(need));
  SizeClass& size = ClassOf(need.device_bytes);
  const bool starts = NextOf(size) == nullptr && size.waiting.Lacks(need.caller) &&
                      WithinShare(need) && Fits(need.device_bytes, now);
  if (!need.continues && !starts) RETURN_IF_ERROR(CheckCanWait(need));
  size.waiting.Push(need.caller, id);
  promised_.Add(need.owner, need.kept_bytes);
  Count(tickets_[id] = {std::move(need), now}, 1);
  return absl::OkStatus();
}

void Admission::Remove(JobId id, bool succeeded) {
  const auto node = tickets_.extract(id);
  if (!node) return;
  const Ticket& ticket = node.mapped();
  const Need& need = ticket.need;
  Count(ticket, -1);
  if (!ticket.admitted)
    ClassOf(need.device_bytes).waiting.Remove(need.caller, [&](JobId each) { return each == id; });
  if (ticket.admitted && succeeded) {
    stored_ += need.kept_bytes;
    stored_more_ |= need.kept_bytes > 0;
  } else {
    promised_.Add(need.owner, -need.kept_bytes);
  }
}

void Admission::Unstore(std::string_view owner, int64_t bytes) {
  stored_ -= bytes;
  promised_.Add(owner, -bytes);
}

std::vector<std::pair<JobId, absl::Status>> Admission::Evict() {
  std::vector<std::pair<JobId, absl::Status>> evicted;
  if (!std::exchange(stored_more_, false)) return evicted;
  for (const auto& [id, ticket] : tickets_) {
    if (ticket.admitted) continue;
    if (absl::Status fits = CheckCanFit(ticket.need); !fits.ok())
      evicted.emplace_back(id, std::move(fits));
  }
  for (const auto& [id, reason] : evicted) Remove(id);
  return evicted;
}

std::vector<JobId> Admission::Admit(Clock::time_point now) {
  std::vector<JobId> ids;
  for (SizeClass* size : {&large_, &small_}) {
    while (const JobId* next = NextOf(*size)) {
      Ticket& ticket = tickets_.at(*next);
      if (!Fits(ticket.need.device_bytes, now)) break;
      ids.push_back(size->waiting.Pop(ticket.need.caller));
      Count(ticket, -1);
      ticket.admitted = true;
      Count(ticket, 1);
    }
  }
  return ids;
}

void Admission::Count(const Ticket& ticket, int sign) {
  const Need& need = ticket.need;
  if (!ticket.admitted) {
    queued_.Add(need.caller, sign);
    queued_bytes_.Add(need.caller, sign * need.host_bytes);
    return;
  }
  running_.Add(need.caller, sign);
  ClassOf(need.device_bytes).reserved += sign * need.device_bytes;
  if (!IsSmall(need.device_bytes)) large_bytes_.Add(need.caller, sign * need.device_bytes);
}

bool Admission::WithinShare(const Need& need) const {
  return running_.MayBorrow(need.caller, 1) &&
         (IsSmall(need.device_bytes) || large_bytes_.MayBorrow(need.caller, need.device_bytes));
}

const JobId* Admission::NextOf(const SizeClass& size) const {
  return size.waiting.Next(
      [this](std::string_view, JobId id) { return WithinShare(tickets_.at(id).need); });
}

bool Admission::Fits(int64_t bytes, Clock::time_point now) const {
  if (!running_.HasRoom(1) || reserved_bytes() + stored_ + bytes > budget_) return false;
  if (!IsSmall(bytes)) return large_.reserved + bytes <= max_job_bytes();
  if (small_.reserved + bytes <= reserve_) return true;
  const JobId* large = NextOf(large_);
  return large == nullptr || now - tickets_.at(*large).since < kPatience;
}

}  // namespace gpulane
