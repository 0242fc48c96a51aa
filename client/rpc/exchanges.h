#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "base/thread_pool.h"
#include "client/regions/arena.h"
#include "client/rpc/exchange_stream.h"
#include "client/rpc/local_connection.h"

namespace gpulane::client {

// The exchanges that a client has open with one daemon, and whether a call should try one. Safe
// from any thread.
class Exchanges {
 public:
  enum class Carrier : uint8_t { kLocal, kStream };

  // How many answers have to agree that an address leads to one daemon. A proxy that takes turns is
  // found out by the second.
  static constexpr int kProbes = 6;

  explicit Exchanges(bool on_this_host) : on_this_host_(on_this_host) {}

  bool MayBeLocal();
  // Whether many calls have come, and all reached one daemon that has the RPC Exchange. A stream
  // keeps to one daemon, so behind a proxy that spreads calls it would undo that.
  bool RepaysStream();

  void NoteReport(const v1::Report& report);
  // Has calls do without that carrier for a while, unless the call itself was at fault.
  void NoteRefusal(Carrier carrier, const absl::Status& refusal);
  // For when another daemon may have taken the address.
  void Forget();

  // One that carries no call now, or null. Return only one whose call has been answered.
  std::unique_ptr<LocalConnection> TakeConnection();
  void ReturnConnection(std::unique_ptr<LocalConnection> connection);
  void CloseIdleConnections();

  // On the stream that is current. `stub` must outlive this.
  std::unique_ptr<ExchangeCall> NewStreamCall(Stub& stub);

  Arena& arena() { return arena_; }
  // They copy to and from that arena, and start when they are first needed.
  ThreadPool& copiers();

 private:
  const bool on_this_host_;
  Arena arena_;

  Mutex mutex_;
  absl::Time no_local_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  absl::Time no_stream_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  // The daemon that the last calls reached, how many did, and how many have to.
  std::string daemon_id_ ABSL_GUARDED_BY(mutex_);
  int64_t streak_ ABSL_GUARDED_BY(mutex_) = 0;
  int streak_needed_ ABSL_GUARDED_BY(mutex_) = kProbes;
  std::vector<std::unique_ptr<LocalConnection>> idle_ ABSL_GUARDED_BY(mutex_);
  // The current one is last. The others have yet to end.
  std::vector<std::shared_ptr<ExchangeStream>> streams_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<ThreadPool> copiers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::client
