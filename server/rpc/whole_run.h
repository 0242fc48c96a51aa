#pragma once

#include "absl/functional/any_invocable.h"
#include "server/rpc/whole_call.h"

namespace gpulane::server {

// Windows that the call's job passes its arrays through, in place of the messages.
class CallWindows : public Windows {
 public:
  // Before the job is submitted. The plan's inputs that have no `elements` come through a window.
  virtual absl::Status ExpectInputs(const DecodedRequest& request) = 0;

  // Tells of each output in turn, and whether it leaves through a window.
  virtual void Announce(const v1::NamedArray& output, int64_t bytes, bool passes) = 0;
};

struct WholeRun {
  const v1::RunRequest& request;
  // The size of the message that brought it.
  int64_t message_bytes = 0;
  RunInSubmit run_in_submit = RunInSubmit::kNever;
  std::shared_ptr<CallWindows> windows;
  // If the run succeeds, this gets its outputs, on any thread and before the call is answered.
  absl::AnyInvocable<void(v1::RunResponse&)> reply;
};

// Serves a request whose outputs come whole in one message, or through windows.
absl::Status StartWholeRun(WholeCall& whole, WholeRun run);

}  // namespace gpulane::server
