#include <limits>

#include "base/status_macros.h"
#include "client/transport/chunks.h"
#include "client/transport/outputs.h"
#include "client/transport/transports.h"

namespace gpulane::client {

absl::StatusOr<Reply> RunUnary(const Attempt& attempt, bool by_span) {
  const v1::RunRequest message = attempt.ToMessage(std::numeric_limits<int64_t>::max(), by_span);
  RETURN_IF_ERROR(CheckFitsMessage(message));
  ASSIGN_OR_RETURN(const v1::RunResponse response,
                   CallUnary(attempt.daemon.stub(), &Stub::Run, message, attempt.deadline,
                             attempt.options.stop));

  OutputCollector collector(attempt.options.into, message.options());
  for (const v1::NamedArray& output : response.outputs())
    RETURN_IF_ERROR(collector.Begin(output).status());
  Reply reply{.report = response.report(),
              .transport = by_span ? Transport::kShared : Transport::kUnary};
  ASSIGN_OR_RETURN(reply.outputs, std::move(collector).Finish());
  RETURN_IF_ERROR(attempt.CheckRevision(reply));
  return reply;
}

}  // namespace gpulane::client
