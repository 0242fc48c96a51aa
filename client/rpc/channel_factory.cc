#include "client/rpc/channel_factory.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/loopback.h"
#include "base/openssl_at_exit.h"
#include "base/quote.h"
#include "base/small_file.h"
#include "client/rpc/wire.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/support/client_interceptor.h"

namespace gpulane::client {
namespace {

namespace hooks = grpc::experimental;

// gRPC's own credentials for calls work only over TLS, which a Unix socket does not have.
class TokenSender final : public hooks::ClientInterceptorFactoryInterface {
 public:
  explicit TokenSender(std::string authorization) : authorization_(std::move(authorization)) {}

  hooks::Interceptor* CreateClientInterceptor(hooks::ClientRpcInfo*) override {
    return new Adder(authorization_);
  }

 private:
  struct Adder final : hooks::Interceptor {
    explicit Adder(const std::string& value) : authorization(value) {}

    void Intercept(hooks::InterceptorBatchMethods* batch) override {
      if (batch->QueryInterceptionHookPoint(
              hooks::InterceptionHookPoints::PRE_SEND_INITIAL_METADATA))
        batch->GetSendInitialMetadata()->emplace("authorization", authorization);
      batch->Proceed();
    }

    const std::string& authorization;
  };

  const std::string authorization_;
};

absl::StatusOr<std::string> ReadPem(const std::string& path, std::string_view kind) {
  if (path.empty()) return "";
  ASSIGN_OR_RETURN(std::string text, Within(Quote(path), ReadSmallFile(path)));
  if (!absl::StrContains(text, absl::StrCat(kind, "-----")) || absl::StrContains(text, "ENCRYPTED"))
    return InvalidArgument(Quote(path), " has no unencrypted ", absl::AsciiStrToLower(kind),
                           " in PEM");
  return text;
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Tls(const Credentials& credentials) {
  if (credentials.certificate_file.empty() != credentials.key_file.empty())
    return InvalidArgument("a client certificate and its key go together");
  KeepOpenSslAtExit();
  grpc::SslCredentialsOptions options;
  ASSIGN_OR_RETURN(options.pem_root_certs, ReadPem(credentials.ca_file, "CERTIFICATE"));
  ASSIGN_OR_RETURN(options.pem_cert_chain, ReadPem(credentials.certificate_file, "CERTIFICATE"));
  ASSIGN_OR_RETURN(options.pem_private_key, ReadPem(credentials.key_file, "PRIVATE KEY"));
  return grpc::SslCredentials(options);
}

}  // namespace

absl::StatusOr<ChannelFactory> ChannelFactory::For(std::string_view address,
                                                   const Credentials& credentials) {
  ChannelFactory factory;
  factory.name_ = factory.address_ = address;
  factory.tls_ =
      !address.starts_with(kUnixScheme) &&
      (credentials.tls || !credentials.ca_file.empty() || !credentials.certificate_file.empty() ||
       !credentials.key_file.empty() || !credentials.server_name.empty());
  factory.transport_ = grpc::InsecureChannelCredentials();
  if (factory.tls_) {
    ASSIGN_OR_RETURN(factory.transport_, Tls(credentials));
  }
  if (!credentials.token.empty()) {
    if (!std::ranges::all_of(credentials.token, absl::ascii_isgraph))
      return InvalidArgument("a token is one word of printable ASCII, and nothing else");
    if (!factory.tls_ && !credentials.insecure && !IsOnThisHost(address))
      return InvalidArgument("the token would go to ", address,
                             " unencrypted; use --tls, or allow that with --insecure");
    factory.authorization_ = "Bearer " + credentials.token;
  }

  grpc::ChannelArguments& arguments = factory.arguments_;
  arguments.SetMaxReceiveMessageSize(-1);
  // Or channels would share one connection, and remember each other's failures to make it.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Left to itself, gRPC lets each call buffer tens of MiB that nobody has asked for yet.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 * kChunkBytes);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 2 * kChunkBytes);
  if (IsOnThisHost(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Or a daemon that is back after a long absence would go unnoticed for two minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 200);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  // A host that loses power closes no connection. Which timeout counts depends on gRPC's version.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 60'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  factory.renamed_ = factory.tls_ && !credentials.server_name.empty();
  if (factory.renamed_) arguments.SetSslTargetNameOverride(credentials.server_name);
  return factory;
}

ChannelFactory ChannelFactory::At(const std::string& address) const {
  ChannelFactory factory = *this;
  factory.address_ = address;
  if (address == name_) return factory;
  if (!renamed_) factory.arguments_.SetString(GRPC_ARG_DEFAULT_AUTHORITY, name_);
  // The name goes by no HTTP proxy, but gRPC would judge by the numbers.
  factory.arguments_.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return factory;
}

ChannelFactory ChannelFactory::Balanced(const std::string& target) const {
  ChannelFactory factory = At(target);
  factory.balanced_ = true;
  factory.arguments_.SetServiceConfigJSON(R"({
    "loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": "gpulane.v1.GpuLaneService"}
  })");
  return factory;
}

std::shared_ptr<grpc::Channel> ChannelFactory::Make() const {
  std::vector<std::unique_ptr<hooks::ClientInterceptorFactoryInterface>> senders;
  if (!authorization_.empty()) senders.push_back(std::make_unique<TokenSender>(authorization_));
  return hooks::CreateCustomChannelWithInterceptors(address_, transport_, arguments_,
                                                    std::move(senders));
}

absl::Status ChannelFactory::Diagnose(const std::shared_ptr<grpc::Channel>& channel) const {
  // Only a call tells why its channel failed, and only in words.
  v1::ListDevicesResponse unused;
  const std::string why =
      Stub(channel)
          .ListDevices(ContextUntil(absl::Now() + absl::Seconds(1)).get(), {}, &unused)
          .error_message();
  const auto says = [&](std::string_view words) { return absl::StrContainsIgnoreCase(why, words); };
  // gRPC drops every address for which it cannot set TLS up.
  if (tls_ && says("empty address list"))
    return InvalidArgument(
        "the certificates or the key cannot be used: is the key that of the client certificate?");
  if (says("Peer name") || says("Hostname")) {
    return absl::FailedPreconditionError(
        absl::StrCat("the certificate of ", name_, " is for another name; --tls-name gives that"));
  }
  if (says("handshake") && tls_) {
    return absl::FailedPreconditionError(
        absl::StrCat("TLS with ", address_,
                     " failed: it may not use TLS, or its certificate may not be from --tls-ca (",
                     why.substr(std::min(why.rfind(address_), why.size())), ")"));
  }
  if (says("closed") || says("reset") || says("Broken pipe") || says("alert") || says("decrypt")) {
    return absl::FailedPreconditionError(
        absl::StrCat(address_, " hung up: it may ",
                     tls_ ? "need a client certificate, or refuse this one" : "need --tls",
                     ", or be at its --max-connections"));
  }
  return absl::UnavailableError("no daemon answers at " + address_);
}

}  // namespace gpulane::client
