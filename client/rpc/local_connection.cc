#include "client/rpc/local_connection.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/rpc/wire.h"

namespace gpulane::client {

absl::StatusOr<std::unique_ptr<LocalConnection>> LocalConnection::Open(
    const v1::OpenLocalExchangeResponse& offer, const WaitLimit& limit) {
  ASSIGN_OR_RETURN(LocalSocket socket, LocalSocket::Connect(offer.socket(), offer.ticket(),
                                                            LocalSocket::InChild::kClosed));
  RETURN_IF_ERROR(limit.Await([&](absl::Time until) { return socket.Readable(until); }));
  std::array<char, 512> said = {};
  if (recv(socket.get(), said.data(), 1, 0) == 1 && said[0] == '\0')
    return std::make_unique<LocalConnection>(std::move(socket));
  recv(socket.get(), &said[1], said.size() - 2, MSG_DONTWAIT);
  return absl::UnavailableError(absl::StrCat("the daemon gave no local exchange: ", said.data()));
}

absl::Status LocalConnection::Send(v1::ExchangeRequest message, const WaitLimit& limit) {
  message.set_id(1);
  if (std::cmp_greater(message.ByteSizeLong(), kMaxLocalRequestBytes))
    return NoExchange(Exhausted(kMessageTooLarge, "the steps and small inputs take over 2 MiB"));
  const bool was_idle = std::exchange(idle_, false);
  const std::string frame = Framed(message);
  for (std::string_view left = frame; !left.empty();) {
    const ssize_t sent = send(socket_.get(), left.data(), left.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      left.remove_prefix(sent);
    } else if (errno == EAGAIN || errno == EINTR) {
      pollfd room{socket_.get(), POLLOUT};
      poll(&room, 1, /*timeout=*/10);
      RETURN_IF_ERROR(limit.Check());
    } else {
      // If it was closed while it lay idle, the call has not begun. Otherwise the daemon's last
      // message tells why.
      return was_idle ? LeftUnanswered(absl::OkStatus()) : absl::OkStatus();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::ExchangeResponse> LocalConnection::Receive(const WaitLimit& limit) {
  while (true) {
    ASSIGN_OR_RETURN(std::optional<v1::ExchangeResponse> message, TakeMessage());
    if (message) return *std::move(message);
    if (limit.stop.stop_possible() || limit.deadline != absl::InfiniteFuture())
      RETURN_IF_ERROR(limit.Await([&](absl::Time until) { return socket_.Readable(until); }));
    RETURN_IF_ERROR(Read(0));
  }
}

absl::StatusOr<std::optional<v1::ExchangeResponse>> LocalConnection::Poll() {
  ASSIGN_OR_RETURN(std::optional<v1::ExchangeResponse> message, TakeMessage());
  if (message) return message;
  RETURN_IF_ERROR(Read(MSG_DONTWAIT));
  return TakeMessage();
}

absl::StatusOr<std::optional<v1::ExchangeResponse>> LocalConnection::TakeMessage() {
  const absl::StatusOr<std::optional<std::string_view>> next = frames_.Next();
  if (!next.ok()) return Malformed();
  const std::optional<std::string_view>& bytes = *next;
  if (!bytes) return std::nullopt;
  v1::ExchangeResponse message;
  if (!message.ParseFromString(*bytes)) return Malformed();
  if (message.id() == 0) return LeftUnanswered(FromFailure(message.failure()));
  idle_ = !message.has_progress();
  return message;
}

absl::Status LocalConnection::Read(int flags) {
  const std::span<char> room = frames_.Room();
  const ssize_t bytes = recv(socket_.get(), room.data(), room.size(), flags);
  if (bytes < 0 && (errno == EAGAIN || errno == EINTR)) return absl::OkStatus();
  if (bytes <= 0) return Dropped();
  frames_.Received(bytes);
  return absl::OkStatus();
}

}  // namespace gpulane::client
