#include <csignal>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "base/heap.h"
#include "client/cli/commands.h"
#include "client/cli/messages.h"

int main(int argc, char** argv) {
  // gRPC's own logs would repeat, obscurely, what the status says.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  gpulane::KeepMessageBuffers();
  // Past a limit on file sizes, a write should fail with a message.
  std::signal(SIGXFSZ, SIG_IGN);

  const auto parsed = gpulane::cli::ParseArguments(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const absl::Status status = gpulane::cli::RunCommand(std::get<gpulane::cli::Arguments>(parsed));
  if (status.ok()) return 0;
  gpulane::cli::Say(status.message());
  return absl::IsInvalidArgument(status) || absl::IsOutOfRange(status) || absl::IsNotFound(status)
             ? 2
             : 1;
}
