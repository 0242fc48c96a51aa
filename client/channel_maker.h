#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/credentials.h"
#include "grpcpp/channel.h"
#include "grpcpp/security/credentials.h"

namespace gpulane::client {

// Makes channels to one daemon, each a connection of its own.
class ChannelMaker {
 public:
  static absl::StatusOr<ChannelMaker> For(std::string_view address, const Credentials& credentials);

  std::shared_ptr<grpc::Channel> Make() const;

  // Why a channel could not connect: Unavailable if nothing is there, or else FailedPrecondition.
  absl::Status Diagnose(const std::shared_ptr<grpc::Channel>& channel) const;

 private:
  ChannelMaker() = default;

  std::string address_;
  bool tls_ = false;
  std::shared_ptr<grpc::ChannelCredentials> transport_;
  grpc::ChannelArguments arguments_;
  std::string authorization_;
};

}  // namespace gpulane::client
