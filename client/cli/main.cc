#include <malloc.h>

#include <csignal>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "base/process.h"
#include "client/cli/commands/command_line.h"
#include "client/cli/commands/commands.h"
#include "client/cli/output/interruption.h"
#include "client/cli/output/messages.h"

namespace {

// Has malloc keep freed blocks of a message's size. Otherwise each comes fresh from the kernel, and
// its page faults cost about as much as the socket. Each arena keeps its own, so there are few of
// those, unless many callers would wait for them.
void TuneHeap(bool many_callers) {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  if (!many_callers) mallopt(M_ARENA_MAX, 2);
}

}  // namespace

int main(int argc, char** argv) {
  gpulane::GuardProcess("gpulane");
  // gRPC's own logs would repeat, obscurely, what the status says.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  // Past a limit on file sizes, a write should fail with a message.
  std::signal(SIGXFSZ, SIG_IGN);

  const auto parsed = gpulane::cli::ParseArguments(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const auto& arguments = std::get<gpulane::cli::Arguments>(parsed);
  TuneHeap(arguments.bench.load.callers > 1);
  const absl::Status status = gpulane::cli::RunCommand(arguments);
  gpulane::cli::DieIfInterrupted();
  if (status.ok()) return 0;
  gpulane::cli::Say(status.message(), absl::IsUnauthenticated(status)
                                          ? "; give yours by --token-file or GPULANE_TOKEN"
                                          : "");
  return gpulane::cli::IsUsersMistake(status) ? 2 : 1;
}
