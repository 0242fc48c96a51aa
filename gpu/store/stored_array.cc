#include "gpu/store/stored_array.h"

#include <iterator>
#include <utility>

#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane {
namespace {

// Bounds the host memory that an array filled in scattered crumbs can take.
constexpr size_t kMaxClaims = 4096;

}  // namespace

StoredArray::StoredArray(ArraySpec spec, ExternalMemory memory, bool filled)
    : spec_(std::move(spec)), memory_(std::move(memory)), missing_(filled ? 0 : spec_.bytes()) {}

int64_t StoredArray::missing_bytes() const {
  const MutexLock lock(mutex_);
  return missing_;
}

absl::StatusOr<Range> StoredArray::RangeOf(int64_t offset, std::optional<int64_t> length) const {
  const int64_t size = spec_.bytes();
  if (offset < 0 || offset > size) {
    return InvalidArgument("range.offset is ", offset, " but the array has ", size, " bytes");
  }
  const int64_t bytes = length.value_or(size - offset);
  if (bytes < 0 || bytes > size - offset) {
    return InvalidArgument("range.length is ", bytes, " but the array has ", size - offset,
                           " bytes from offset ", offset);
  }
  return Range{offset, offset + bytes};
}

absl::StatusOr<ExternalMemory> StoredArray::Read(int64_t offset) const {
  if (const int64_t missing = missing_bytes(); missing > 0) {
    return InvalidArgument("the stored array still lacks ", missing, " of its ", spec_.bytes(),
                           " bytes; upload them first");
  }
  ExternalMemory memory = memory_.At(offset);
  if (offset == 0) memory.identity = identity_;
  return memory;
}

absl::StatusOr<ExternalMemory> StoredArray::BeginFill(Range range) {
  const MutexLock lock(mutex_);
  if (range.size() == 0) return memory_.At(range.begin);
  if (missing_ == 0) return InvalidArgument("the stored array is complete, and cannot be changed");
  const auto after = claims_.lower_bound(range.end);
  if (after != claims_.begin() && std::prev(after)->second.end > range.begin) {
    const auto& [begin, claim] = *std::prev(after);
    return InvalidArgument("the range overlaps bytes ", begin, " to ", claim.end - 1, ", which ",
                           claim.filled ? "were uploaded already" : "another call is uploading");
  }
  const bool adjoins = claims_.contains(range.end) ||
                       (after != claims_.begin() && std::prev(after)->second.end == range.begin);
  if (claims_.size() >= (adjoins ? 2 : 1) * kMaxClaims) {
    return Exhausted(kStoreFull,
                     absl::StrCat("an array may be in ", kMaxClaims,
                                  " separate pieces while it is filled; close some gaps first"));
  }
  claims_[range.begin] = {range.end, false};
  return memory_.At(range.begin);
}

void StoredArray::EndFill(Range range, bool filled) {
  const MutexLock lock(mutex_);
  if (range.size() == 0) return;
  claims_.erase(range.begin);
  if (!filled) return;
  missing_ -= range.size();
  if (const auto next = claims_.find(range.end); next != claims_.end() && next->second.filled) {
    range.end = claims_.extract(next).mapped().end;
  }
  if (const auto after = claims_.lower_bound(range.begin); after != claims_.begin()) {
    const auto& [begin, claim] = *std::prev(after);
    if (claim.filled && claim.end == range.begin) range.begin = begin;
  }
  claims_[range.begin] = {range.end, true};
}

}  // namespace gpulane
