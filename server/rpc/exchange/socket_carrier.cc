#include "server/rpc/exchange/socket_carrier.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <deque>
#include <utility>

#include "base/frames.h"
#include "base/status_macros.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "server/codec/parsed_size.h"
#include "server/rpc/exchange/exchanged_call.h"

namespace gpulane::server {
namespace {

absl::Status Parse(std::string_view bytes, v1::ExchangeRequest& request) {
  if (std::ssize(bytes) > kHarmlessBytes) {
    google::protobuf::io::ArrayInputStream wire(bytes.data(), static_cast<int>(bytes.size()));
    RETURN_IF_ERROR(CheckParsedSize(wire, *request.GetDescriptor(), kParsingAllowance));
  }
  return request.ParseFromString(bytes) ? absl::OkStatus()
                                        : InvalidArgument("the message is no ExchangeRequest");
}

// The connection's thread reads, and runs small jobs itself. Any thread writes what the socket
// takes at once, and leaves the rest to that one.
class SocketCarrier final : public std::enable_shared_from_this<SocketCarrier>,
                            public Exchange::Carrier,
                            public MonitoredCall {
 public:
  SocketCarrier(const ServerState& state, std::shared_ptr<const Peer> peer,
                const LocalSocket::Connection& connection, Descriptor wakeup)
      : connection_(connection),
        wakeup_(std::move(wakeup)),
        stream_(state, std::move(peer), Exchange::kRpc),
        stall_timer_(state.options.stalls) {}

  void Run() {
    Write(std::string(1, '\0'), nullptr);
    if (stream_.refusal().ok()) {
      stream_.Watch(weak_from_this());
    } else {
      exchange_.Close(stream_.refusal());
    }
    std::optional<absl::Status> outcome;
    while (!outcome) outcome = AwaitEvent();
    stream_.Close(*outcome);
  }

  Call& call() override { return stream_; }

  void Abort(const absl::Status& reason) override { exchange_.Abort(reason); }

  void CheckTimeouts(Clock::time_point now) override {
    MutexLock lock(mutex_);
    const bool unread = !outbox_.empty();
    const bool busy = unread || receiving_;
    const absl::Status stalled = stall_timer_.Charge(now, busy);
    lock.Unlock();
    if (stalled.ok()) return exchange_.CheckTimeouts(now, busy);
    unread ? CutOff(stalled) : exchange_.Abort(stalled);
  }

 private:
  struct Outgoing {
    std::string frame;
    ReplyBudget::Share memory;
    size_t sent = 0;
  };

  // Gives the exchange's status once that has ended, and nothing is left to write.
  std::optional<absl::Status> AwaitEvent() {
    MutexLock lock(mutex_);
    if (outcome_ && outbox_.empty()) return outcome_;
    const bool reads = reading_ && !outcome_ && std::ssize(outbox_) < Exchange::kMaxUnsent;
    const auto events =
        static_cast<int16_t>((reads ? POLLIN : 0) | (outbox_.empty() ? 0 : POLLOUT));
    // poll() ignores a negative descriptor.
    std::array<pollfd, 3> waits = {{{wakeup_.get(), POLLIN},
                                    {cut_off_ ? -1 : connection_.socket, events},
                                    {cut_off_ ? -1 : connection_.stopping, POLLIN}}};
    lock.Unlock();

    if (poll(waits.data(), waits.size(), /*timeout=*/-1) < 0) return std::nullopt;
    const auto& [wakeup, socket, stopping] = waits;
    if (eventfd_t count = 0; wakeup.revents != 0) eventfd_read(wakeup.fd, &count);
    if ((socket.revents & POLLOUT) != 0) {
      const MutexLock writing(mutex_);
      Flush();
    }
    if ((socket.revents & POLLIN) != 0) {
      if (const absl::Status status = Receive(); !status.ok()) StopReading(status);
    } else if ((socket.revents & (POLLHUP | POLLERR)) != 0) {
      CutOff(absl::CancelledError());
    }
    if (stopping.revents != 0) CutOff(Draining());
    return std::nullopt;
  }

  // Serves the messages that one read completes.
  absl::Status Receive() {
    const std::span<char> room = frames_.Room();
    const ssize_t bytes = recv(connection_.socket, room.data(), room.size(), MSG_DONTWAIT);
    if (bytes < 0 && (errno == EAGAIN || errno == EINTR)) return absl::OkStatus();
    if (bytes <= 0) {
      return frames_.has_part() ? InvalidArgument("the socket was closed within a frame")
                                : absl::CancelledError();
    }
    frames_.Received(bytes);
    while (true) {
      ASSIGN_OR_RETURN(const std::optional<std::string_view> message, frames_.Next());
      if (!message) break;
      v1::ExchangeRequest request;
      RETURN_IF_ERROR(Parse(*message, request));
      exchange_.Accept(request, std::ssize(*message),
                       frames_.has_part() ? RunInSubmit::kNever : RunInSubmit::kIfBrief);
    }
    const MutexLock lock(mutex_);
    receiving_ = frames_.has_part();
    stall_timer_.Credit(bytes);
    return absl::OkStatus();
  }

  // The answers can still be written.
  void StopReading(const absl::Status& reason) {
    {
      const MutexLock lock(mutex_);
      reading_ = receiving_ = false;
    }
    exchange_.Abort(reason);
  }

  // Nothing more can be written either.
  void CutOff(const absl::Status& reason) {
    {
      const MutexLock lock(mutex_);
      cut_off_ = true;
      outbox_.clear();
      Wake();
    }
    StopReading(reason);
  }

  std::shared_ptr<void> Share() override { return shared_from_this(); }

  void Send(v1::ExchangeResponse message, ReplyBudget::Share memory) override {
    Write(Framed(message), std::move(memory));
  }

  void End(const absl::Status& status) override {
    const absl::Status outcome = stream_.Conclude(status);
    v1::ExchangeResponse last;
    *last.mutable_failure() = EncodeFailure(outcome, stream_);
    Write(Framed(last), nullptr);
    const MutexLock lock(mutex_);
    outcome_ = outcome;
    Wake();
  }

  void Write(std::string frame, ReplyBudget::Share memory) {
    const MutexLock lock(mutex_);
    if (cut_off_) return;
    outbox_.push_back({std::move(frame), std::move(memory)});
    if (outbox_.size() > 1) return;
    Flush();
    if (!outbox_.empty()) Wake();
  }

  void Flush() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    while (!outbox_.empty()) {
      Outgoing& next = outbox_.front();
      const std::string_view left = std::string_view(next.frame).substr(next.sent);
      ssize_t bytes =
          send(connection_.socket, left.data(), left.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (bytes < 0 && (errno == EAGAIN || errno == EINTR)) return;
      // Nobody will read it.
      if (bytes < 0) bytes = std::ssize(left);
      stall_timer_.Credit(bytes);
      next.sent += bytes;
      if (next.sent == next.frame.size()) outbox_.pop_front();
    }
  }

  void Wake() const { eventfd_write(wakeup_.get(), 1); }

  // Nothing uses it after End().
  const LocalSocket::Connection connection_;
  const Descriptor wakeup_;
  Call stream_;
  Exchange exchange_{stream_, *this};
  // The connection's thread alone has it.
  FrameReader frames_{kMaxLocalRequestBytes};

  Mutex mutex_;
  std::deque<Outgoing> outbox_ ABSL_GUARDED_BY(mutex_);
  StallTimer stall_timer_ ABSL_GUARDED_BY(mutex_);
  bool reading_ ABSL_GUARDED_BY(mutex_) = true;
  // Part of a frame has come.
  bool receiving_ ABSL_GUARDED_BY(mutex_) = false;
  bool cut_off_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<absl::Status> outcome_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status ServeLocalExchange(const ServerState& state, const std::shared_ptr<const Peer>& asker,
                                const LocalSocket::Connection& connection) {
  auto peer = std::make_shared<Peer>(*asker);
  peer->process = ProcessBehind(connection.socket);
  peer->by_ticket = true;
  Descriptor wakeup(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!wakeup) return absl::ErrnoToStatus(errno, "eventfd");
  std::make_shared<SocketCarrier>(state, std::move(peer), connection, std::move(wakeup))->Run();
  return absl::OkStatus();
}

}  // namespace gpulane::server
