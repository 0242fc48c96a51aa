#include <limits>

#include "base/byte_size.h"
#include "base/status_macros.h"
#include "client/transports.h"
#include "client/wire.h"

namespace gpulane::client {

absl::StatusOr<Reply> RunUnary(Stub& stub, const Request& request, const CallOptions& options) {
  const v1::RunRequest message = ToMessage(request, options, std::numeric_limits<int64_t>::max());
  if (const auto bytes = static_cast<int64_t>(message.ByteSizeLong()); bytes >= 2 * kGiB) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the request takes ", FormatBytes(bytes),
                     " but one message holds under 2 GiB; use the stream transport"));
  }
  grpc::ClientContext context;
  SetTimeout(context, options.timeout);
  v1::RunResponse response;
  RETURN_IF_ERROR(FromGrpc(stub.Run(&context, message, &response)));

  OutputCollector collector;
  for (const v1::NamedArray& output : response.outputs()) RETURN_IF_ERROR(collector.Begin(output));
  Reply reply{.report = response.report(), .transport = Transport::kUnary};
  ASSIGN_OR_RETURN(reply.outputs, std::move(collector).Finish());
  return reply;
}

}  // namespace gpulane::client
