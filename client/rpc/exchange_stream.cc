#include "client/rpc/exchange_stream.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

// New calls then take a new stream. So they follow the channel to a new connection, and find out
// whether a proxy has gained daemons.
constexpr absl::Duration kLife = absl::Seconds(10);

}  // namespace

class ExchangeStream::Call final : public ExchangeCall {
 public:
  explicit Call(std::shared_ptr<ExchangeStream> stream) : stream_(std::move(stream)) {}

  ~Call() override {
    const MutexLock lock(stream_->mutex_);
    const auto found = stream_->unanswered_.find(id_);
    if (found != stream_->unanswered_.end()) found->second = nullptr;
  }

  absl::Status Send(v1::ExchangeRequest message, const WaitLimit&) override {
    ExchangeStream& stream = *stream_;
    const MutexLock lock(stream.mutex_);
    if (id_ == 0) {
      if (stream.outcome_) return LeftUnanswered(*stream.outcome_);
      if (stream.writes_done_ && !stream.broken_) return LeftUnanswered(absl::OkStatus());
      stream.unanswered_[id_ = ++stream.last_id_] = &answering_;
    }
    message.set_id(id_);
    stream.outbox_.push_back(std::move(message));
    stream.Pump();
    return absl::OkStatus();
  }

  Answer Receive(const WaitLimit& limit) override {
    if (!answer_.valid()) return absl::UnavailableError("the exchange has ended");
    RETURN_IF_ERROR(limit.Await([&](absl::Time until) {
      return answer_.wait_until(absl::ToChronoTime(until)) == std::future_status::ready;
    }));
    return answer_.get();
  }

 private:
  const std::shared_ptr<ExchangeStream> stream_;
  uint64_t id_ = 0;
  std::promise<Answer> answering_;
  std::future<Answer> answer_ = answering_.get_future();
};

ExchangeStream::ExchangeStream(Stub& stub) : retire_at_(absl::Now() + kLife) {
  stub.async()->Exchange(&context_, this);
  // Callers' threads start writes, so the RPC has to last until Pump() lets it go.
  AddHold();
  StartRead(&incoming_);
  StartCall();
}

ExchangeStream::~ExchangeStream() {
  context_.TryCancel();
  ended_.wait();
  // OnDone() holds it to its end.
  const MutexLock lock(mutex_);
}

bool ExchangeStream::TakesCalls() {
  const MutexLock lock(mutex_);
  retired_ |= absl::Now() > retire_at_;
  Pump();
  return !retired_ && !broken_;
}

bool ExchangeStream::ended() const {
  return ended_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

std::unique_ptr<ExchangeCall> ExchangeStream::NewCall() {
  return std::make_unique<Call>(shared_from_this());
}

void ExchangeStream::OnReadDone(bool ok) {
  v1::ExchangeResponse answer = std::move(incoming_);
  {
    const MutexLock lock(mutex_);
    broken_ |= !ok;
    if (const auto call = unanswered_.extract(ok ? answer.id() : 0); call && call.mapped()) {
      call.mapped()->set_value(std::move(answer));
    } else if (call) {
      for (const v1::NamedArray& output : answer.run().outputs()) {
        const std::string& handle = output.array().handle();
        if (!handle.empty()) outbox_.emplace_back().add_delete_handles(handle);
      }
    }
    Pump();
  }
  if (ok) StartRead(&incoming_);
}

void ExchangeStream::OnWriteDone(bool ok) {
  // It shares the caller's arrays.
  outgoing_.Clear();
  const MutexLock lock(mutex_);
  writing_ = false;
  broken_ |= !ok;
  Pump();
}

void ExchangeStream::OnDone(const grpc::Status& status) {
  const MutexLock lock(mutex_);
  outcome_ = FromGrpc(status, context_);
  for (const auto& [id, answer] : std::exchange(unanswered_, {})) {
    if (answer != nullptr) answer->set_value(LeftUnanswered(*outcome_));
  }
  ending_.set_value();
}

void ExchangeStream::Pump() {
  if (writing_ || writes_done_) return;
  if (!broken_ && !outbox_.empty()) {
    writing_ = true;
    outgoing_ = std::move(outbox_.front());
    outbox_.pop_front();
    // Those that are waiting together go out in one write.
    grpc::WriteOptions options;
    if (!outbox_.empty()) options.set_buffer_hint();
    const MutexUnlock unlock(mutex_);
    StartWrite(&outgoing_, options);
  } else if (broken_ || (retired_ && unanswered_.empty())) {
    // Any sooner, and its calls could not be cancelled.
    writes_done_ = true;
    outbox_.clear();
    const MutexUnlock unlock(mutex_);
    StartWritesDone();
    RemoveHold();
  }
}

}  // namespace gpulane::client
