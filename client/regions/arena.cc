#include "client/regions/arena.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/time/clock.h"
#include "base/byte_size.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

// The region starts small, since pinning takes time and most programs move little.
constexpr int64_t kFirstBytes = 4 * kMiB;
constexpr int64_t kMaxBytes = 128 * kMiB;
constexpr int64_t kPageBytes = 4 * kKiB;
// How long it does not ask for a larger one after a refusal.
constexpr absl::Duration kRefusedFor = absl::Seconds(10);

}  // namespace

Arena::Lease::~Lease() {
  if (ranges_ == nullptr) return;
  const MutexLock lock(arena_.mutex_);
  ranges_->leased.erase(memory_.data() - region().memory().data());
}

const SharedRegion& Arena::Lease::region() const { return *ranges_->region; }

void Arena::Lease::Forfeit() const {
  const MutexLock lock(arena_.mutex_);
  if (arena_.current_ == ranges_) arena_.current_ = nullptr;
}

int64_t Arena::FairShare() {
  const MutexLock lock(mutex_);
  return kMaxBytes / 2 / (1 + (current_ ? std::ssize(current_->leased) : 0));
}

absl::StatusOr<Arena::Lease> Arena::Take(int64_t wanted, int64_t least, OpenRegion open) {
  wanted = (wanted + kPageBytes - 1) / kPageBytes * kPageBytes;
  if (auto lease = TryTake(wanted)) return *std::move(lease);
  const MutexLock lock(growing_);
  if (auto lease = TryTake(wanted)) return *std::move(lease);
  RETURN_IF_ERROR(Grow(wanted, open));
  for (; wanted >= least; wanted = wanted / 2 / kPageBytes * kPageBytes) {
    if (auto lease = TryTake(wanted)) return *std::move(lease);
  }
  return refusal_.ok() ? Exhausted(kRegionsFull, "no shared memory is free") : refusal_;
}

void Arena::ForgetIfLost() {
  const MutexLock lock(mutex_);
  if (current_ && !current_->region->Alive()) current_ = nullptr;
}

bool Arena::Forget() {
  const MutexLock lock(mutex_);
  return std::exchange(current_, nullptr) != nullptr;
}

bool Arena::busy() {
  const MutexLock lock(mutex_);
  return current_ && !current_->leased.empty();
}

std::optional<Arena::Lease> Arena::TryTake(int64_t bytes) {
  const MutexLock lock(mutex_);
  if (current_ == nullptr) return std::nullopt;
  int64_t start = 0;
  for (const auto& [begin, end] : current_->leased) {
    if (begin - start >= bytes) break;
    start = end;
  }
  const std::span<char> memory = current_->region->memory();
  if (start + bytes > std::ssize(memory)) return std::nullopt;
  current_->leased[start] = start + bytes;
  return Lease(*this, current_, memory.subspan(start, bytes));
}

absl::Status Arena::Grow(int64_t wanted, OpenRegion open) {
  MutexLock reading(mutex_);
  const int64_t least = current_ ? 2 * std::ssize(current_->region->memory()) : kFirstBytes;
  reading.Unlock();
  if (least > kMaxBytes || absl::Now() < refused_until_) return absl::OkStatus();
  const auto enough = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(wanted)));
  for (int64_t bytes = std::clamp(enough, least, kMaxBytes); bytes >= least; bytes /= 2) {
    const absl::StatusOr<std::shared_ptr<SharedRegion>> region = open(bytes);
    refusal_ = absl::IsResourceExhausted(region.status()) ? region.status() : absl::OkStatus();
    if (!refusal_.ok()) continue;
    RETURN_IF_ERROR(region.status());
    const MutexLock lock(mutex_);
    current_ = std::make_shared<Ranges>(*region);
    return absl::OkStatus();
  }
  refused_until_ = absl::Now() + kRefusedFor;
  return absl::OkStatus();
}

}  // namespace gpulane::client
