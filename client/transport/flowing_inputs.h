// Which inputs flow, where a whole request goes by the transport kFlow.
#pragma once

#include <vector>

#include "base/status_macros.h"
#include "client/request.h"

namespace gpulane::client {

// Positions among a request's inputs.
using FlowingInputs = std::vector<int>;

// One or two choices: the largest input, and the first, each with the others that have its rows.
absl::StatusOr<std::vector<FlowingInputs>> ChooseFlowingInputs(const Request& request);

// Whether a flow that ended so was refused for what it is, and not for how things stand.
inline bool RefusesFlow(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status);
}

// What `call` gives for the first choice that the daemon does not refuse, or else the first
// refusal.
template <typename Result, typename Call>
absl::StatusOr<Result> TryFlows(const Request& request, const Call& call) {
  ASSIGN_OR_RETURN(const std::vector<FlowingInputs> choices, ChooseFlowingInputs(request));
  absl::Status refusal;
  for (const FlowingInputs& flowing : choices) {
    absl::StatusOr<Result> result = call(flowing);
    if (!RefusesFlow(result.status())) return result;
    refusal.Update(result.status());
  }
  return refusal;
}

}  // namespace gpulane::client
