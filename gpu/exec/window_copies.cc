#include "gpu/exec/window_copies.h"

#include "base/status_macros.h"

namespace gpulane {

absl::StatusOr<bool> WindowCopies::CopyIn(int64_t max_bytes) {
  const std::optional<Windows::Arrival> arrival =
      windows_ != nullptr ? windows_->NextInput(max_bytes) : std::nullopt;
  if (!arrival) return false;
  const ValueId value = job_.plan.inputs[arrival->port].value;
  const int64_t bytes = std::ssize(arrival->bytes);
  char* const to = job_.AddressOf(value) + job_.ready_bytes[value];
  const auto copy = [&](Lane& lane) { return lane.CopyIn(to, arrival->bytes.data(), bytes); };
  ASSIGN_OR_RETURN(const Event* done, lanes_.Queue(Activity::kCopyIn, {}, copy));
  inward_.push_back({done, bytes});
  job_.ready_bytes[value] += bytes;
  job_.report.bytes_in += bytes;
  return true;
}

absl::StatusOr<bool> WindowCopies::CopyOut(Job::Readback& output, int64_t ready_bytes) {
  const int64_t before = output.sent;
  while (output.sent < ready_bytes) {
    const std::span<char> room = windows_->NextRoom(ready_bytes - output.sent);
    if (room.empty()) break;
    const int64_t bytes = std::ssize(room);
    const char* const from = job_.AddressOf(output.value) + output.sent;
    const auto copy = [&](Lane& lane) { return lane.CopyOut(room.data(), from, bytes); };
    ASSIGN_OR_RETURN(const Event* done, lanes_.Queue(Activity::kCopyOut, {}, copy));
    outward_.push_back({done, bytes});
    output.sent += bytes;
    job_.report.bytes_out += bytes;
  }
  return output.sent > before;
}

absl::Status WindowCopies::Retire() {
  const auto front_is_done = [](const std::deque<Copy>& copies) {
    return !copies.empty() && copies.front().done->Reached();
  };
  // A copy in waits for nothing but earlier ones, while a copy out may wait for a long kernel.
  if (!front_is_done(outward_))
    RETURN_IF_ERROR((inward_.empty() ? outward_ : inward_).front().done->Wait());
  for (; front_is_done(inward_); inward_.pop_front()) windows_->InputCopied(inward_.front().bytes);
  for (; front_is_done(outward_); outward_.pop_front()) {
    // It tells of a failed kernel before the copy, and of one that left its results unwritten.
    RETURN_IF_ERROR(outward_.front().done->Wait());
    RETURN_IF_ERROR(job_.Interruption());
    windows_->OutputCopied(outward_.front().bytes);
  }
  return absl::OkStatus();
}

}  // namespace gpulane
