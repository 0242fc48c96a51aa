#include "client/transport/array_transfer.h"

#include <algorithm>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "base/status_macros.h"

namespace gpulane::client {

absl::StatusOr<std::unique_ptr<Mover>> Mover::Create(Connections& connections, Transport way,
                                                     absl::Time deadline,
                                                     const CallOptions& options) {
  std::shared_ptr<SharedRegion> windows;
  if (way == Transport::kShared || way == Transport::kAuto) {
    absl::StatusOr<std::shared_ptr<SharedRegion>> taken = connections.TakeWindows(deadline);
    if (way == Transport::kShared) RETURN_IF_ERROR(taken.status());
    windows = taken.value_or(nullptr);
    way = taken.ok() ? Transport::kShared : Transport::kParallel;
  }
  return std::unique_ptr<Mover>(new Mover(connections, way, deadline, options, std::move(windows)));
}

Mover::~Mover() {
  if (windows_ != nullptr && !failed_) connections_.GiveBack(std::move(windows_));
}

absl::StatusOr<v1::StoredArray> Mover::Put(const Array& array, std::optional<int> device,
                                           absl::Duration expiry) {
  v1::CreateArrayRequest request;
  request.set_dtype(array.dtype());
  request.mutable_shape()->Assign(array.shape().begin(), array.shape().end());
  if (device) request.set_device(*device);
  request.set_expiry_seconds(absl::ToDoubleSeconds(expiry));
  // Never stopped, since the handle is needed to delete it.
  ASSIGN_OR_RETURN(const v1::CreateArrayResponse response,
                   Call(connections_.stub(), &Stub::CreateArray, request, deadline_));

  v1::StoredArray stored = response.array();
  sent_.Expect(std::ssize(array.bytes()));
  absl::Status moved =
      ForRanges(stored.handle(), std::ssize(array.bytes()),
                [&](int lane, const v1::ArrayRange& range) { return Upload(lane, range, array); });
  if (!moved.ok()) {
    Discard(connections_, stored.handle());
    return moved;
  }
  stored.set_missing_bytes(0);
  return stored;
}

absl::Status Mover::Get(const std::string& handle, const Array& array) {
  received_.Expect(std::ssize(array.bytes()));
  return ForRanges(handle, std::ssize(array.bytes()), [&](int lane, const v1::ArrayRange& range) {
    return Download(lane, range, array);
  });
}

absl::Status Mover::ForRanges(const std::string& handle, int64_t bytes, Move move) {
  // A connection is quickest on one long range, and a window holds only a short one.
  const int lanes =
      way_ == Transport::kShared || way_ == Transport::kParallel ? Connections::kParallel : 1;
  const int64_t even = (bytes + lanes * kChunkBytes - 1) / (lanes * kChunkBytes) * kChunkBytes;
  const int64_t step = windows_ != nullptr ? std::min(even, Connections::kWindowBytes) : even;

  std::mutex mutex;
  int64_t next = 0;
  absl::Status status;
  const auto work = [&](int lane) {
    for (std::unique_lock lock(mutex); next < bytes && status.ok();) {
      v1::ArrayRange range;
      range.set_handle(handle);
      range.set_offset(next);
      range.set_length(std::min(step, bytes - next));
      next += step;
      lock.unlock();
      const absl::StatusOr<v1::Timing> timing = move(lane, range);
      lock.lock();
      timing.ok() ? AddTransfers(*timing, timing_) : status.Update(timing.status());
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (int lane = 1; lane < lanes && lane * step < bytes; ++lane)
      helpers.emplace_back(work, lane);
    work(0);
  }
  failed_ |= !status.ok();
  return status;
}

std::span<char> Mover::WindowOf(int lane, int64_t bytes) const {
  return windows_->memory().subspan(lane * Connections::kWindowBytes, bytes);
}

absl::StatusOr<v1::Timing> Mover::Upload(int lane, const v1::ArrayRange& range,
                                         const Array& array) const {
  v1::UploadRequest message;
  *message.mutable_range() = range;
  absl::Cord unsent;
  if (windows_ != nullptr) {
    const std::span<char> window = WindowOf(lane, range.length());
    std::ranges::copy(array.bytes().subspan(range.offset(), range.length()), window.begin());
    *message.mutable_region() = windows_->SpanOf(window);
  } else {
    unsent = ToCord(array).Subcord(range.offset(), range.length());
  }

  const auto context = ContextUntil(deadline_, stop_);
  v1::UploadResponse response;
  const auto stream =
      connections_.stub(windows_ != nullptr ? 0 : lane).Upload(context.get(), &response);
  for (; unsent.size() > kChunkBytes; unsent.RemovePrefix(kChunkBytes), message.Clear()) {
    message.set_data(unsent.Subcord(0, kChunkBytes));
    if (!stream->Write(message)) break;
    sent_.Add(kChunkBytes);
  }
  if (unsent.size() <= kChunkBytes) {
    message.set_data(unsent);
    stream->WriteLast(message, {});
  }
  RETURN_IF_ERROR(FromGrpc(stream->Finish(), *context));
  sent_.Add(windows_ != nullptr ? range.length() : std::ssize(unsent));
  return response.timing();
}

absl::StatusOr<v1::Timing> Mover::Download(int lane, const v1::ArrayRange& range,
                                           const Array& array) const {
  v1::DownloadRequest request;
  *request.mutable_range() = range;
  if (windows_ != nullptr)
    *request.mutable_region() = windows_->SpanOf(WindowOf(lane, range.length()));

  const auto context = ContextUntil(deadline_, stop_);
  const auto stream =
      connections_.stub(windows_ != nullptr ? 0 : lane).Download(context.get(), request);
  std::span<char> unfilled = array.bytes().subspan(range.offset(), range.length());
  v1::Timing timing;
  absl::Status read;
  for (v1::DownloadResponse message; read.ok() && stream->Read(&message);) {
    read = Fill(unfilled, message.data());
    received_.Add(std::ssize(message.data()));
    if (message.has_timing()) timing = message.timing();
  }
  if (!read.ok()) context->TryCancel();
  read.Update(FromGrpc(stream->Finish(), *context));
  RETURN_IF_ERROR(read);
  if (windows_ == nullptr)
    return unfilled.empty() ? absl::StatusOr<v1::Timing>(timing) : Malformed();
  std::ranges::copy(WindowOf(lane, std::ssize(unfilled)), unfilled.begin());
  received_.Add(range.length());
  return timing;
}

absl::Status DeleteArray(Connections& connections, const std::string& handle,
                         absl::Duration timeout) {
  v1::DeleteArrayRequest request;
  request.set_handle(handle);
  return Call(connections.stub(), &Stub::DeleteArray, request, absl::Now() + timeout).status();
}

}  // namespace gpulane::client
