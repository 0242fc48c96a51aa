#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "server/rpc/call.h"

namespace gpulane::server {

class ExchangedCall;

// The calls of one open stream, whichever carrier brings its messages. The rpc Exchange in
// proto/gpulane/v1/service.proto has the protocol. Safe from any thread.
class Exchange {
 public:
  static constexpr Rpc kRpc{"Exchange", Rpc::Kind::kExchange, /*streams=*/true};

  // A carrier reads nothing while so many of its messages are unsent. The ReplyBudget bounds their
  // bytes. A lower bound would deadlock callers that write several calls before they read.
  static constexpr int64_t kMaxUnsent = 256;

  // It is called from any thread with no lock held, and must not block.
  class Carrier {
   public:
    // The carrier, which owns the exchange. Each call holds it.
    virtual std::shared_ptr<void> Share() = 0;

    // `memory` is to be held until the message has left.
    virtual void Send(v1::ExchangeResponse message, ReplyBudget::Share memory) = 0;

    // Once, when every call has been answered. The stream ends so after what was sent.
    virtual void End(const absl::Status& status) = 0;

   protected:
    ~Carrier() = default;
  };

  // `stream` is the exchange's own call. Both must outlive it.
  Exchange(const Call& stream, Carrier& carrier) : stream_(stream), carrier_(carrier) {}

  // Takes the stream's next message, of so many bytes. One thread at a time, which may run the job
  // itself if no other call is under way.
  void Accept(const v1::ExchangeRequest& request, int64_t bytes, RunInSubmit run_in_submit);

  // Begins no more calls, and ends with `status` once those that are left have been answered. The
  // first status stays.
  void Close(const absl::Status& status);

  // The same, and ends those calls with `reason`.
  void Abort(const absl::Status& reason);

  // Call it several times a second, and tell whether a message is on its way in or out.
  void CheckTimeouts(Clock::time_point now, bool busy);

 private:
  friend class ExchangedCall;

  void DeleteArrays(const v1::ExchangeRequest& request) const;
  void Begin(const v1::ExchangeRequest& request, int64_t bytes, RunInSubmit run_in_submit);
  // Sends a call's last message.
  void Answer(v1::ExchangeResponse message, ReplyBudget::Share memory);

  std::shared_ptr<ExchangedCall> Find(uint64_t id);
  std::vector<std::shared_ptr<ExchangedCall>> Calls();
  void EndIfDone() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Call& stream_;
  Carrier& carrier_;
  const Clock::time_point opened_ = Clock::now();

  Mutex mutex_;
  // A call leaves these before its answer is sent, since the caller may use its id again at once.
  absl::flat_hash_map<uint64_t, std::shared_ptr<ExchangedCall>> calls_ ABSL_GUARDED_BY(mutex_);
  int unanswered_ ABSL_GUARDED_BY(mutex_) = 0;
  Clock::time_point last_used_ ABSL_GUARDED_BY(mutex_) = opened_;
  std::optional<absl::Status> closed_ ABSL_GUARDED_BY(mutex_);
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace gpulane::server
