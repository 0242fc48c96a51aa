#pragma once

#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "client/rpc/daemon.h"

namespace gpulane::client {

// Moves whole arrays to and from the daemon's store, several ranges at once. One thread at a time.
class Mover {
 public:
  // `way` is kShared, kParallel, or kStream for one connection; kAuto is the best that is open. Of
  // the options, it takes the stop and the progress.
  static absl::StatusOr<std::unique_ptr<Mover>> Create(Connections& connections, Transport way,
                                                       absl::Time deadline,
                                                       const CallOptions& options);
  ~Mover();

  Transport way() const { return way_; }

  // After a failure, nothing is left in the store.
  absl::StatusOr<v1::StoredArray> Put(const Array& array, std::optional<int> device,
                                      absl::Duration expiry);

  // Fills `array`, which has the stored array's size.
  absl::Status Get(const std::string& handle, const Array& array);

  // The daemon's stage and copy times so far, summed over the ranges, and their bytes.
  const v1::Timing& timing() const { return timing_; }

 private:
  Mover(Connections& connections, Transport way, absl::Time deadline, const CallOptions& options,
        std::shared_ptr<SharedRegion> windows)
      : connections_(connections),
        way_(way),
        deadline_(deadline),
        stop_(options.stop),
        sent_(Meter::Sent(options.progress)),
        received_(Meter::Received(options.progress)),
        windows_(std::move(windows)) {
    sent_.Restart();
    received_.Restart();
  }

  using Move = absl::FunctionRef<absl::StatusOr<v1::Timing>(int lane, const v1::ArrayRange& range)>;
  absl::Status ForRanges(const std::string& handle, int64_t bytes, Move move);
  absl::StatusOr<v1::Timing> Upload(int lane, const v1::ArrayRange& range,
                                    const Array& array) const;
  absl::StatusOr<v1::Timing> Download(int lane, const v1::ArrayRange& range,
                                      const Array& array) const;
  std::span<char> WindowOf(int lane, int64_t bytes) const;

  Connections& connections_;
  const Transport way_;
  const absl::Time deadline_;
  const std::stop_token stop_;
  const Meter sent_;
  const Meter received_;
  std::shared_ptr<SharedRegion> windows_;
  bool failed_ = false;
  v1::Timing timing_;
};

absl::Status DeleteArray(Connections& connections, const std::string& handle,
                         absl::Duration timeout);

// Deletes a stored array that was made on the way. If the daemon cannot be told soon, it expires.
inline void Discard(Connections& connections, const std::string& handle) {
  DeleteArray(connections, handle, absl::Seconds(2)).IgnoreError();
}

}  // namespace gpulane::client
