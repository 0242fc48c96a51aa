#include "gpu/store/array_store.h"

#include <algorithm>
#include <utility>

#include "base/periodic.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane {
namespace {

// Arrays go up to this much late, and the end of a job's use is seen up to this much early.
constexpr std::chrono::milliseconds kSweepPeriod{250};

// A handle is a secret, so errors do not repeat it.
absl::Status Unknown() {
  return PastLimit(Limit::kArrayExpiry,
                   WithReason(kUnknownHandle,
                              absl::NotFoundError("no stored array has this handle: it belongs to "
                                                  "another caller, another daemon or an earlier "
                                                  "run, was deleted, or expired")));
}

}  // namespace

ArrayStore::ArrayStore(Limits limits, int caller_share)
    : max_expiry_(limits.expiry),
      count_(limits.arrays, caller_share),
      sweeper_(Periodically(kSweepPeriod, [this] { Sweep(); })) {}

absl::StatusOr<Clock::duration> ArrayStore::ExpiryFor(double seconds) const {
  if (!(seconds >= 0))
    return InvalidArgument("expiry_seconds is ", seconds, " but must be 0 or more");
  const std::chrono::duration<double> wish(seconds);
  if (seconds == 0 || wish >= max_expiry_) return max_expiry_;
  return std::chrono::duration_cast<Clock::duration>(wish);
}

absl::Status ArrayStore::Add(std::string_view owner, std::span<const Entry> entries) {
  const MutexLock lock(mutex_);
  const int64_t count = std::ssize(entries);
  if (!count_.HasRoom(count) || !count_.WithinShare(owner, count)) {
    return count_.Refuse(Limit::kStoredArrays, count,
                         Exhausted(kStoreFull, absl::StrCat("the daemon stores at most ",
                                                            count_.limit(), " arrays")));
  }
  count_.Add(owner, count);
  for (const Entry& entry : entries)
    arrays_.emplace(entry.handle, Held{entry, std::string(owner), Clock::now()});
  return absl::OkStatus();
}

absl::StatusOr<ArrayStore::Entry> ArrayStore::Find(std::string_view owner,
                                                   std::string_view handle) {
  const MutexLock lock(mutex_);
  const auto found = arrays_.find(handle);
  if (found == arrays_.end() || found->second.owner != owner) return Unknown();
  found->second.last_used = Clock::now();
  return found->second.entry;
}

absl::StatusOr<std::string> ArrayStore::Delete(std::optional<std::string_view> owner,
                                               std::string_view handle) {
  // Declared first, so that its memory is freed after the mutex is let go.
  decltype(arrays_)::node_type deleted;
  const MutexLock lock(mutex_);
  const auto found = arrays_.find(handle);
  if (found == arrays_.end() || (owner && found->second.owner != *owner)) return Unknown();
  deleted = arrays_.extract(found);
  count_.Add(deleted.mapped().owner, -1);
  return deleted.mapped().owner;
}

void ArrayStore::ForEach(
    std::optional<std::string_view> owner,
    absl::FunctionRef<void(const std::string& owner, const Entry&)> visit) const {
  const MutexLock lock(mutex_);
  for (const auto& [handle, held] : arrays_) {
    if (!owner || held.owner == *owner) visit(held.owner, held.entry);
  }
}

int64_t ArrayStore::size() const {
  const MutexLock lock(mutex_);
  return count_.held();
}

void ArrayStore::Sweep() {
  decltype(arrays_) expired;
  const MutexLock lock(mutex_);
  const Clock::time_point now = Clock::now();
  for (auto next = arrays_.begin(); next != arrays_.end();) {
    const auto at = next++;
    Held& held = at->second;
    if (held.entry.array->in_use()) held.last_used = now;
    if (now - held.last_used <= held.entry.expiry) continue;
    count_.Add(held.owner, -1);
    expired.insert(arrays_.extract(at));
  }
}

}  // namespace gpulane
