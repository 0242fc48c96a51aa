#include <vector>

#include "client/transport/chunks.h"
#include "client/transport/flowing_inputs.h"
#include "client/transport/transports.h"

namespace gpulane::client {
namespace {

absl::StatusOr<v1::Description> Ask(const Attempt& attempt, const v1::RunRequest& message) {
  absl::StatusOr<v1::Description> description = CallUnary(
      attempt.daemon.stub(), &Stub::Describe, message, attempt.deadline, attempt.options.stop);
  if (!absl::IsUnimplemented(description.status())) return description;
  attempt.daemon.ForgetRevision();
  return attempt.needed.Refusal(attempt.daemon.address());
}

}  // namespace

absl::StatusOr<v1::Description> Describe(const Attempt& attempt) {
  if (attempt.options.transport != Transport::kFlow)
    return Ask(attempt, attempt.ToMessage(kInlineBytes));
  std::vector<int> endless;
  if (const v1::RunRequest header = attempt.ToEndlessFlow(endless); !endless.empty())
    return Ask(attempt, header);
  return TryFlows<v1::Description>(attempt.request, [&](const FlowingInputs& flowing) {
    v1::RunRequest header = attempt.ToFlow(flowing);
    for (const int input : flowing)
      header.mutable_inputs(input)->mutable_array()->set_shape(0, kUnknownRows);
    return Ask(attempt, header);
  });
}

}  // namespace gpulane::client
