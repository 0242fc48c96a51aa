#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "client/rpc/daemon.h"
#include "client/transport/chunks.h"

namespace gpulane::client {

// Moves whole arrays to and from the daemon's store, several ranges at once. One thread at a time.
class ArrayTransfer {
 public:
  // `transport` is kShared, kParallel, or kStream for one connection; kAuto is the best that is
  // open. Of the options, it takes the stop and the progress.
  static absl::StatusOr<std::unique_ptr<ArrayTransfer>> Create(Daemon& daemon, Transport transport,
                                                               absl::Time deadline,
                                                               const CallOptions& options);
  ~ArrayTransfer();

  Transport transport() const { return transport_; }

  // After a failure, nothing is left in the store.
  absl::StatusOr<v1::StoredArray> Put(const Array& array, std::optional<int> device,
                                      absl::Duration expiry);

  // Fills `array`, which has the stored array's size.
  absl::Status Get(const std::string& handle, const Array& array);

  // The daemon's stage and copy times so far, summed over the ranges, and their bytes.
  const v1::Timing& timing() const { return timing_; }

 private:
  ArrayTransfer(Daemon& daemon, Transport transport, absl::Time deadline,
                const CallOptions& options, std::shared_ptr<SharedRegion> staging)
      : daemon_(daemon),
        transport_(transport),
        deadline_(deadline),
        stop_(options.stop),
        sent_(ByteCounter::Sent(options.progress)),
        received_(ByteCounter::Received(options.progress)),
        staging_(std::move(staging)) {
    sent_.Restart();
    received_.Restart();
  }

  using Move =
      absl::FunctionRef<absl::StatusOr<v1::Timing>(int connection, const v1::ArrayRange& range)>;
  absl::Status ForRanges(const std::string& handle, int64_t bytes, Move move);
  absl::StatusOr<v1::Timing> Upload(int connection, const v1::ArrayRange& range,
                                    const Array& array) const;
  absl::StatusOr<v1::Timing> Download(int connection, const v1::ArrayRange& range,
                                      const Array& array) const;
  std::span<char> StagingFor(int connection, int64_t bytes) const;

  Daemon& daemon_;
  const Transport transport_;
  const absl::Time deadline_;
  const std::stop_token stop_;
  const ByteCounter sent_;
  const ByteCounter received_;
  std::shared_ptr<SharedRegion> staging_;
  bool failed_ = false;
  v1::Timing timing_;
};

absl::Status DeleteArray(Daemon& daemon, const std::string& handle, absl::Duration timeout);

// Deletes a stored array that was made on the way. If the daemon cannot be told soon, it expires.
inline void Discard(Daemon& daemon, const std::string& handle) {
  DeleteArray(daemon, handle, absl::Seconds(2)).IgnoreError();
}

}  // namespace gpulane::client
