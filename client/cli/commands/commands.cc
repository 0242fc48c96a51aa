#include "client/cli/commands/commands.h"

#include "base/reason.h"
#include "base/status_macros.h"
#include "client/cli/bench/bench.h"
#include "client/cli/commands/batch.h"
#include "client/cli/commands/dry_run.h"
#include "client/cli/commands/jobs.h"
#include "client/cli/commands/one_file.h"
#include "client/cli/commands/pipe.h"
#include "client/cli/files/connection.h"
#include "client/cli/files/files.h"
#include "client/cli/files/overwrites.h"
#include "client/cli/files/results.h"
#include "client/cli/files/stored.h"
#include "client/cli/output/messages.h"
#include "client/cli/output/printing.h"
#include "client/cli/output/progress_display.h"

namespace gpulane::cli {
namespace {

absl::Status Devices(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ASSIGN_OR_RETURN(const auto devices, connection.client.ListDevices(QueryTimeout(arguments)));
  return Print(arguments.json ? ToJson(devices) + "\n" : FormatDevices(devices));
}

absl::Status Health(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection connection, ConnectToRunning(arguments));
  ASSIGN_OR_RETURN(const bool serving, connection.client.Healthy(QueryTimeout(arguments)));
  const char* word = serving ? "SERVING" : "NOT_SERVING";
  RETURN_IF_ERROR(Print(arguments.json ? absl::StrCat(R"({"status":")", word, "\"}\n")
                                       : absl::StrCat(word, "\n")));
  return serving ? absl::OkStatus() : absl::UnavailableError("the daemon is not serving");
}

absl::Status CheckOutput(const Arguments& arguments) {
  if (arguments.call.store || ResultInJson(arguments)) return CheckOverwrites(arguments, {});
  return CheckOverwrites(arguments, {{"the result", arguments.output, /*in_place=*/true}});
}

absl::Status Pipe(const Arguments& given) {
  ASSIGN_OR_RETURN(const Arguments arguments, AsFlow(given));
  absl::Status status = arguments.dry_run ? DryRun(arguments, RequestForPipe) : RunPipe(arguments);
  if (ReasonOf(status) != kCannotFlow) return status;
  return InvalidArgument(status.message(), "; with -o FILE.npy the input is read whole");
}

absl::Status OneFile(const Arguments& arguments) {
  LazyConnection connection(arguments);
  LayoutFinder layouts(connection);
  return ProcessFile(arguments, layouts, [&](const Request& request) -> absl::StatusOr<Outcome> {
    // Ctrl-C ends the wait for a daemon at once, and only then does it cancel a call.
    RETURN_IF_ERROR(connection.Get().status());
    return TimedRun(arguments, connection, request, ProgressDisplay().Attach(arguments.call));
  });
}

}  // namespace

absl::Status RunCommand(const Arguments& arguments) {
  const std::string& command = arguments.command;
  if (command == "devices") return Devices(arguments);
  if (command == "health") return Health(arguments);
  if (command == "jobs") return ListJobs(arguments);
  if (command == "cancel") return CancelJobs(arguments);
  if (command == "top") return Top(arguments);
  if (command == "bench")
    return arguments.dry_run ? DryRun(arguments, RequestForBench) : Bench(arguments);
  if (command == "arrays list") return ListArrays(arguments);
  if (command == "arrays delete") return DeleteArrays(arguments);
  if (command == "arrays put") {
    ASSIGN_OR_RETURN(const Dataset input, LoadInput(arguments));
    return PutArray(arguments, input.array);
  }
  if (command == "convert" && HandleIn(arguments.input)) {
    return InvalidArgument("convert uses no daemon; fetch a stored array with arrays get");
  }
  // A path that cannot be written should cost no work.
  if (!arguments.trace.empty())
    RETURN_IF_ERROR(Within(arguments.trace, OutputFile::Create(arguments.trace).status()));
  const bool many = !arguments.output_dir.empty();
  if (!many) RETURN_IF_ERROR(CheckOutput(arguments));
  if (!many && !Converts(arguments) && IsPipe(arguments)) return Pipe(arguments);
  if (arguments.block)
    return InvalidArgument("--block is for raw output: to standard output, .raw or .pcm");
  if (many) return arguments.dry_run ? DryRunBatch(arguments) : RunBatch(arguments);
  return arguments.dry_run ? DryRun(arguments, RequestForFile) : OneFile(arguments);
}

}  // namespace gpulane::cli
