#include "gpu/runtime/array_store.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace gpulane {
namespace {

// Arrays go up to this much late, and the end of a job's use is seen up to this much early.
constexpr std::chrono::milliseconds kSweepPeriod{250};

// A handle is a secret, so errors do not repeat it.
absl::Status Unknown() {
  return absl::NotFoundError(
      "no stored array has this handle: it was deleted, expired (--array-expiry), or belongs to "
      "another daemon or an earlier run; upload it again");
}

}  // namespace

ArrayStore::ArrayStore(Clock::duration max_expiry)
    : max_expiry_(max_expiry), sweeper_([this](const std::stop_token& stop) { Sweep(stop); }) {}

absl::StatusOr<Clock::duration> ArrayStore::ExpiryFor(double seconds) const {
  if (!(seconds >= 0))
    return InvalidArgument("expiry_seconds is ", seconds, " but must be 0 or more");
  const std::chrono::duration<double> wish(seconds);
  if (seconds == 0 || wish >= max_expiry_) return max_expiry_;
  return std::chrono::duration_cast<Clock::duration>(wish);
}

absl::Status ArrayStore::Add(std::span<const Entry> entries) {
  const std::lock_guard lock(mutex_);
  if (arrays_.size() + entries.size() > kMaxArrays) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the daemon stores at most ", kMaxArrays, " arrays; delete some"));
  }
  for (const Entry& entry : entries) arrays_.emplace(entry.handle, Held{entry, Clock::now()});
  return absl::OkStatus();
}

absl::StatusOr<ArrayStore::Entry> ArrayStore::Find(std::string_view handle) {
  const std::lock_guard lock(mutex_);
  const auto found = arrays_.find(handle);
  if (found == arrays_.end()) return Unknown();
  found->second.last_used = Clock::now();
  return found->second.entry;
}

absl::Status ArrayStore::Delete(std::string_view handle) {
  // Declared first, so that its memory is freed after the mutex is let go.
  decltype(arrays_)::node_type deleted;
  const std::lock_guard lock(mutex_);
  const auto found = arrays_.find(handle);
  if (found == arrays_.end()) return Unknown();
  deleted = arrays_.extract(found);
  return absl::OkStatus();
}

std::vector<ArrayStore::Entry> ArrayStore::List() const {
  const std::lock_guard lock(mutex_);
  std::vector<Entry> entries;
  entries.reserve(arrays_.size());
  for (const auto& [handle, held] : arrays_) entries.push_back(held.entry);
  return entries;
}

void ArrayStore::Sweep(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    decltype(arrays_) expired;
    std::unique_lock lock(mutex_);
    pause_.wait_for(lock, stop, kSweepPeriod, [] { return false; });
    const Clock::time_point now = Clock::now();
    for (auto next = arrays_.begin(); next != arrays_.end();) {
      const auto at = next++;
      Held& held = at->second;
      if (held.entry.array->in_use()) held.last_used = now;
      if (now - held.last_used > held.entry.expiry) expired.insert(arrays_.extract(at));
    }
  }
}

}  // namespace gpulane
