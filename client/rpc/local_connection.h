#pragma once

#include <limits>
#include <memory>
#include <optional>

#include "base/frames.h"
#include "client/regions/local_socket.h"
#include "client/rpc/exchange_call.h"

namespace gpulane::client {

// An exchange on the daemon's Unix socket. It carries one call at a time, so the calling thread
// reads its own answer and wakes no other. Dropping it cancels that call.
class LocalConnection final : public ExchangeCall {
 public:
  static absl::StatusOr<std::unique_ptr<LocalConnection>> Open(
      const v1::OpenLocalExchangeResponse& offer, const WaitLimit& limit);

  explicit LocalConnection(LocalSocket socket) : socket_(std::move(socket)) {}

  absl::Status Send(v1::ExchangeRequest message, const WaitLimit& limit) override;
  absl::StatusOr<v1::ExchangeResponse> Receive(const WaitLimit& limit) override;

  // The same, if that message has come.
  absl::StatusOr<std::optional<v1::ExchangeResponse>> Poll();

 private:
  absl::StatusOr<std::optional<v1::ExchangeResponse>> TakeMessage();
  absl::Status Read(int flags);

  const LocalSocket socket_;
  FrameReader frames_{std::numeric_limits<int32_t>::max()};
  // Its last call was answered, and no other has been sent.
  bool idle_ = false;
};

}  // namespace gpulane::client
