#include "client/cli/commands.h"

#include "base/status_macros.h"
#include "client/cli/batch.h"
#include "client/cli/bench.h"
#include "client/cli/connection.h"
#include "client/cli/files.h"
#include "client/cli/messages.h"
#include "client/cli/one_file.h"
#include "client/cli/pipe.h"
#include "client/cli/printing.h"
#include "client/cli/stored.h"
#include "client/cli/watch.h"

namespace gpulane::cli {
namespace {

absl::Status Devices(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ASSIGN_OR_RETURN(const auto devices, connection.client.ListDevices(Patience(arguments)));
  return Print(arguments.json ? ToJson(devices) + "\n" : FormatDevices(devices));
}

absl::Status Health(Arguments arguments) {
  arguments.no_spawn = true;
  ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ASSIGN_OR_RETURN(const bool serving, connection.client.Healthy(Patience(arguments)));
  const char* word = serving ? "SERVING" : "NOT_SERVING";
  RETURN_IF_ERROR(Print(arguments.json ? absl::StrCat(R"({"status":")", word, "\"}\n")
                                       : absl::StrCat(word, "\n")));
  return serving ? absl::OkStatus() : absl::UnavailableError("the daemon is not serving");
}

}  // namespace

absl::Status RunCommand(const Arguments& arguments) {
  const std::string& command = arguments.command;
  if (command == "devices") return Devices(arguments);
  if (command == "health") return Health(arguments);
  if (command == "bench") return Bench(arguments);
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
  if (!many && !Converts(arguments) && IsPipe(arguments)) return RunPipe(arguments);
  if (arguments.block)
    return InvalidArgument("--block is for raw output: to standard output, .raw or .pcm");
  if (many) return RunBatch(arguments);
  return ProcessFile(arguments, [&](const Request& request) -> absl::StatusOr<Outcome> {
    ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
    return Call(arguments, connection.client, request, Watch().Over(arguments.call));
  });
}

}  // namespace gpulane::cli
