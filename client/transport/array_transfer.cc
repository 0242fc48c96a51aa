#include "client/transport/array_transfer.h"

#include <algorithm>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "base/mutex.h"
#include "base/status_macros.h"

namespace gpulane::client {

absl::StatusOr<std::unique_ptr<ArrayTransfer>> ArrayTransfer::Create(Daemon& daemon,
                                                                     Transport transport,
                                                                     absl::Time deadline,
                                                                     const CallOptions& options) {
  std::shared_ptr<SharedRegion> staging;
  if (transport == Transport::kShared || transport == Transport::kAuto) {
    absl::StatusOr<std::shared_ptr<SharedRegion>> taken = daemon.TakeStagingRegion(deadline);
    if (transport == Transport::kShared) RETURN_IF_ERROR(taken.status());
    staging = taken.value_or(nullptr);
    transport = taken.ok() ? Transport::kShared : Transport::kParallel;
  }
  return std::unique_ptr<ArrayTransfer>(
      new ArrayTransfer(daemon, transport, deadline, options, std::move(staging)));
}

ArrayTransfer::~ArrayTransfer() {
  if (staging_ != nullptr && !failed_) daemon_.ReturnStagingRegion(std::move(staging_));
}

absl::StatusOr<v1::StoredArray> ArrayTransfer::Put(const Array& array, std::optional<int> device,
                                                   absl::Duration expiry) {
  v1::CreateArrayRequest request;
  request.set_dtype(array.dtype());
  request.mutable_shape()->Assign(array.shape().begin(), array.shape().end());
  if (device) request.set_device(*device);
  request.set_expiry_seconds(absl::ToDoubleSeconds(expiry));
  // Never stopped, since the handle is needed to delete it.
  ASSIGN_OR_RETURN(const v1::CreateArrayResponse response,
                   CallUnary(daemon_.stub(), &Stub::CreateArray, request, deadline_));

  v1::StoredArray stored = response.array();
  sent_.Expect(std::ssize(array.bytes()));
  absl::Status moved = ForRanges(stored.handle(), std::ssize(array.bytes()),
                                 [&](int connection, const v1::ArrayRange& range) {
                                   return Upload(connection, range, array);
                                 });
  if (!moved.ok()) {
    Discard(daemon_, stored.handle());
    return moved;
  }
  stored.set_missing_bytes(0);
  return stored;
}

absl::Status ArrayTransfer::Get(const std::string& handle, const Array& array) {
  received_.Expect(std::ssize(array.bytes()));
  return ForRanges(handle, std::ssize(array.bytes()),
                   [&](int connection, const v1::ArrayRange& range) {
                     return Download(connection, range, array);
                   });
}

absl::Status ArrayTransfer::ForRanges(const std::string& handle, int64_t bytes, Move move) {
  // A connection is quickest on one long range, and staging memory holds only a short one.
  const int connections = transport_ == Transport::kShared || transport_ == Transport::kParallel
                              ? Daemon::kParallel
                              : 1;
  const int64_t even =
      (bytes + connections * kChunkBytes - 1) / (connections * kChunkBytes) * kChunkBytes;
  const int64_t step = staging_ != nullptr ? std::min(even, Daemon::kStagingBytes) : even;

  Mutex mutex;
  int64_t next = 0;
  absl::Status status;
  const auto work = [&](int connection) {
    const MutexLock lock(mutex);
    while (next < bytes && status.ok()) {
      v1::ArrayRange range;
      range.set_handle(handle);
      range.set_offset(next);
      range.set_length(std::min(step, bytes - next));
      next += step;
      absl::StatusOr<v1::Timing> timing;
      {
        const MutexUnlock unlock(mutex);
        timing = move(connection, range);
      }
      timing.ok() ? AddTransfers(*timing, timing_) : status.Update(timing.status());
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (int connection = 1; connection < connections && connection * step < bytes; ++connection)
      helpers.emplace_back(work, connection);
    work(0);
  }
  failed_ |= !status.ok();
  return status;
}

std::span<char> ArrayTransfer::StagingFor(int connection, int64_t bytes) const {
  return staging_->memory().subspan(connection * Daemon::kStagingBytes, bytes);
}

absl::StatusOr<v1::Timing> ArrayTransfer::Upload(int connection, const v1::ArrayRange& range,
                                                 const Array& array) const {
  v1::UploadRequest message;
  *message.mutable_range() = range;
  absl::Cord unsent;
  if (staging_ != nullptr) {
    const std::span<char> staging = StagingFor(connection, range.length());
    std::ranges::copy(array.bytes().subspan(range.offset(), range.length()), staging.begin());
    *message.mutable_region() = staging_->SpanOf(staging);
  } else {
    unsent = ToCord(array).Subcord(range.offset(), range.length());
  }

  const auto context = ContextUntil(deadline_, stop_);
  v1::UploadResponse response;
  const auto stream =
      daemon_.stub(staging_ != nullptr ? 0 : connection).Upload(context.get(), &response);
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
  sent_.Add(staging_ != nullptr ? range.length() : std::ssize(unsent));
  return response.timing();
}

absl::StatusOr<v1::Timing> ArrayTransfer::Download(int connection, const v1::ArrayRange& range,
                                                   const Array& array) const {
  v1::DownloadRequest request;
  *request.mutable_range() = range;
  if (staging_ != nullptr)
    *request.mutable_region() = staging_->SpanOf(StagingFor(connection, range.length()));

  const auto context = ContextUntil(deadline_, stop_);
  const auto stream =
      daemon_.stub(staging_ != nullptr ? 0 : connection).Download(context.get(), request);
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
  if (staging_ == nullptr)
    return unfilled.empty() ? absl::StatusOr<v1::Timing>(timing) : Malformed();
  std::ranges::copy(StagingFor(connection, std::ssize(unfilled)), unfilled.begin());
  received_.Add(range.length());
  return timing;
}

absl::Status DeleteArray(Daemon& daemon, const std::string& handle, absl::Duration timeout) {
  v1::DeleteArrayRequest request;
  request.set_handle(handle);
  return CallUnary(daemon.stub(), &Stub::DeleteArray, request, absl::Now() + timeout).status();
}

}  // namespace gpulane::client
