#pragma once

#include <deque>
#include <future>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "client/rpc/exchange_call.h"
#include "client/rpc/wire.h"

namespace gpulane::client {

// The RPC Exchange, which carries the calls of any number of threads. Safe from any thread.
class ExchangeStream final : public std::enable_shared_from_this<ExchangeStream>,
                             grpc::ClientBidiReactor<v1::ExchangeRequest, v1::ExchangeResponse> {
 public:
  // `stub` must outlive it.
  explicit ExchangeStream(Stub& stub);

  // Cancels the RPC if that has yet to end, and waits for gRPC to let go.
  ~ExchangeStream() override;

  // If not, it ends once its calls have been answered.
  bool TakesCalls();
  bool ended() const;

  // It has one answer, and no windows. If it is dropped before that, whatever it stores is deleted.
  std::unique_ptr<ExchangeCall> NewCall();

 private:
  class Call;
  using Answer = absl::StatusOr<v1::ExchangeResponse>;

  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnDone(const grpc::Status& status) override;

  // Starts whatever comes next on the writing side.
  void Pump() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  grpc::ClientContext context_;
  const absl::Time retire_at_;
  std::promise<void> ending_;
  const std::future<void> ended_ = ending_.get_future();
  // gRPC's while a read or a write is under way.
  v1::ExchangeResponse incoming_;
  v1::ExchangeRequest outgoing_;

  Mutex mutex_;
  uint64_t last_id_ ABSL_GUARDED_BY(mutex_) = 0;
  // Null for a call that has been dropped.
  absl::flat_hash_map<uint64_t, std::promise<Answer>*> unanswered_ ABSL_GUARDED_BY(mutex_);
  std::deque<v1::ExchangeRequest> outbox_ ABSL_GUARDED_BY(mutex_);
  bool retired_ ABSL_GUARDED_BY(mutex_) = false;
  // A read or a write has failed, so the RPC is ending.
  bool broken_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool writes_done_ ABSL_GUARDED_BY(mutex_) = false;
  // Why it ended, once it has.
  std::optional<absl::Status> outcome_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::client
