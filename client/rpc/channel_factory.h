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
class ChannelFactory {
 public:
  static absl::StatusOr<ChannelFactory> For(std::string_view address,
                                            const Credentials& credentials);

  // For one of the addresses that its own stands for.
  ChannelFactory At(const std::string& address) const;
  // For gRPC's round robin over those of a target's addresses that are healthy.
  ChannelFactory Balanced(const std::string& target) const;

  const std::string& address() const { return address_; }
  bool balanced() const { return balanced_; }
  // False if a certificate has to name its own host.
  bool SuitsAnyHost() const { return !tls_ || renamed_; }

  std::shared_ptr<grpc::Channel> Make() const;

  // Why a channel could not connect: Unavailable if nothing is there, or else FailedPrecondition.
  absl::Status Diagnose(const std::shared_ptr<grpc::Channel>& channel) const;

 private:
  ChannelFactory() = default;

  // As the user gave it, and where to connect.
  std::string name_;
  std::string address_;
  bool tls_ = false;
  bool renamed_ = false;
  bool balanced_ = false;
  std::shared_ptr<grpc::ChannelCredentials> transport_;
  grpc::ChannelArguments arguments_;
  std::string authorization_;
};

}  // namespace gpulane::client
