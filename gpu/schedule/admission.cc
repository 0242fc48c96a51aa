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

absl::Status Admission::CheckCanRun(const Demand& demand) const {
  if (const int64_t kept = demand.kept_bytes;
      kept > 0 && !(promised_.HasRoom(kept) && promised_.WithinShare(demand.owner, kept))) {
    return promised_.Refuse(
        Limit::kStoredMemory, kept,
        Exhausted(kStoreFull,
                  absl::StrCat("this call would store ", FormatBytes(kept),
                               ", but stored arrays hold ", FormatBytes(promised_.held()),
                               " and may hold ", FormatBytes(promised_.limit()))));
  }
  return CheckCanFit(demand);
}

absl::Status Admission::CheckCanFit(const Demand& demand) const {
  const int64_t bytes = demand.device_bytes;
  if (bytes <= max_job_bytes() || IsSmall(bytes)) return absl::OkStatus();
  return PastLimit(
      Limit::kDeviceMemory,
      Exhausted(kJobTooLarge,
                absl::StrCat(
                    demand.flows ? "one block, with the rows that its masks reach," : "this call",
                    " needs ", FormatBytes(bytes), " of device memory, and one call may use ",
                    FormatBytes(max_job_bytes()),
                    stored_ > 0 ? " beside " + FormatBytes(stored_) + " of stored arrays" : "")));
}

absl::Status Admission::CheckCanWait(const Demand& demand) const {
  if (!queued_.CanBorrow(demand.caller, 1)) {
    return queued_.Refuse(
        Limit::kQueueLength, 1,
        Unavailable(kQueueFull,
                    absl::StrCat("the queue is full: ", queued_.limit(), " calls may wait")));
  }
  if (!queued_bytes_.CanBorrow(demand.caller, demand.host_bytes)) {
    return queued_bytes_.Refuse(
        Limit::kQueueMemory, demand.host_bytes,
        Unavailable(kQueueFull, "the queue is full: waiting calls may hold " +
                                    FormatBytes(queued_bytes_.limit())));
  }
  return absl::OkStatus();
}

absl::Status Admission::Enqueue(JobId id, Demand demand, Clock::time_point now) {
  RETURN_IF_ERROR(CheckCanRun(demand));
  SizeClass& size = ClassOf(demand.device_bytes);
  const bool starts = NextOf(size) == nullptr && size.waiting.Lacks(demand.caller) &&
                      WithinShare(demand) && Fits(demand.device_bytes, now);
  if (!demand.continues && !starts) RETURN_IF_ERROR(CheckCanWait(demand));
  size.waiting.Push(demand.caller, id);
  promised_.Add(demand.owner, demand.kept_bytes);
  Count(tickets_[id] = {std::move(demand), now}, 1);
  return absl::OkStatus();
}

void Admission::Remove(JobId id, bool succeeded) {
  const auto node = tickets_.extract(id);
  if (!node) return;
  const Ticket& ticket = node.mapped();
  const Demand& demand = ticket.demand;
  Count(ticket, -1);
  if (!ticket.admitted)
    ClassOf(demand.device_bytes).waiting.Remove(demand.caller, [&](JobId each) {
      return each == id;
    });
  if (ticket.admitted && succeeded) {
    stored_ += demand.kept_bytes;
    stored_more_ |= demand.kept_bytes > 0;
  } else {
    promised_.Add(demand.owner, -demand.kept_bytes);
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
    if (absl::Status fits = CheckCanFit(ticket.demand); !fits.ok())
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
      if (!Fits(ticket.demand.device_bytes, now)) break;
      ids.push_back(size->waiting.Pop(ticket.demand.caller));
      Count(ticket, -1);
      ticket.admitted = true;
      Count(ticket, 1);
    }
  }
  return ids;
}

void Admission::Count(const Ticket& ticket, int sign) {
  const Demand& demand = ticket.demand;
  if (!ticket.admitted) {
    queued_.Add(demand.caller, sign);
    queued_bytes_.Add(demand.caller, sign * demand.host_bytes);
    return;
  }
  running_.Add(demand.caller, sign);
  ClassOf(demand.device_bytes).reserved += sign * demand.device_bytes;
  if (!IsSmall(demand.device_bytes)) large_bytes_.Add(demand.caller, sign * demand.device_bytes);
}

bool Admission::WithinShare(const Demand& demand) const {
  return running_.MayBorrow(demand.caller, 1) &&
         (IsSmall(demand.device_bytes) ||
          large_bytes_.MayBorrow(demand.caller, demand.device_bytes));
}

const JobId* Admission::NextOf(const SizeClass& size) const {
  return size.waiting.Next(
      [this](std::string_view, JobId id) { return WithinShare(tickets_.at(id).demand); });
}

bool Admission::Fits(int64_t bytes, Clock::time_point now) const {
  if (!running_.HasRoom(1) || reserved_bytes() + stored_ + bytes > budget_) return false;
  if (!IsSmall(bytes)) return large_.reserved + bytes <= max_job_bytes();
  if (small_.reserved + bytes <= reserve_) return true;
  const JobId* large = NextOf(large_);
  return large == nullptr || now - tickets_.at(*large).since < kMaxOvertakeTime;
}

}  // namespace gpulane
