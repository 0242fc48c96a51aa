#include "client/rpc/exchanges.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/reason.h"

namespace gpulane::client {
namespace {

// The most answers that are asked of an address that has been seen to lead to several daemons.
constexpr int kMaxProbes = 1024;
// How long calls do without an exchange after one was refused, and after one found no room.
constexpr absl::Duration kNoExchangeFor = absl::Minutes(1);
constexpr absl::Duration kNoRoomFor = absl::Seconds(1);
constexpr size_t kMaxIdle = 256;
// About as many as it takes to fill a host's memory bandwidth.
constexpr int kMaxCopiers = 8;

}  // namespace

bool Exchanges::MayBeLocal() {
  const MutexLock lock(mutex_);
  return on_this_host_ && absl::Now() > no_local_until_;
}

bool Exchanges::RepaysStream() {
  const MutexLock lock(mutex_);
  return streak_ >= streak_needed_ && absl::Now() > no_stream_until_;
}

void Exchanges::NoteReport(const v1::Report& report) {
  const MutexLock lock(mutex_);
  if (report.daemon_id() != daemon_id_) {
    if (!daemon_id_.empty()) streak_needed_ = std::min(2 * streak_needed_, kMaxProbes);
    daemon_id_ = report.daemon_id();
    streak_ = 0;
  }
  if (report.revision() > 1) ++streak_;
}

void Exchanges::NoteRefusal(Carrier carrier, const absl::Status& refusal) {
  if (absl::IsResourceExhausted(refusal)) return;
  const MutexLock lock(mutex_);
  (carrier == Carrier::kLocal ? no_local_until_ : no_stream_until_) =
      absl::Now() + (ReasonOf(refusal) == kQueueFull ? kNoRoomFor : kNoExchangeFor);
}

void Exchanges::Forget() {
  const MutexLock lock(mutex_);
  no_local_until_ = no_stream_until_ = absl::InfinitePast();
  daemon_id_.clear();
  streak_ = 0;
}

std::unique_ptr<LocalConnection> Exchanges::TakeConnection() {
  const MutexLock lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<LocalConnection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void Exchanges::ReturnConnection(std::unique_ptr<LocalConnection> connection) {
  const MutexLock lock(mutex_);
  if (idle_.size() < kMaxIdle) idle_.push_back(std::move(connection));
}

void Exchanges::CloseIdleConnections() {
  const MutexLock lock(mutex_);
  idle_.clear();
}

std::unique_ptr<ExchangeCall> Exchanges::NewStreamCall(Stub& stub) {
  const MutexLock lock(mutex_);
  if (streams_.empty() || !streams_.back()->TakesCalls()) {
    std::erase_if(streams_, [](const auto& stream) { return stream->ended(); });
    streams_.push_back(std::make_shared<ExchangeStream>(stub));
  }
  return streams_.back()->NewCall();
}

ThreadPool& Exchanges::copiers() {
  const MutexLock lock(mutex_);
  if (!copiers_) copiers_ = std::make_unique<ThreadPool>(std::min(kMaxCopiers, AvailableCores()));
  return *copiers_;
}

}  // namespace gpulane::client
