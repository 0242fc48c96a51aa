#include "client/cli/commands.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/alpha.h"
#include "client/cli/connection.h"
#include "client/cli/files.h"
#include "client/cli/plan_file.h"
#include "client/cli/printing.h"
#include "client/cli/requests.h"
#include "client/cli/results.h"
#include "client/formats/elements.h"

namespace gpulane::cli {
namespace {

absl::StatusOr<Outcome> Send(const Arguments& arguments, const Request& request) {
  ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  const absl::Time start = absl::Now();
  absl::StatusOr<Reply> reply = connection.client.Run(request, arguments.call);
  if (absl::IsDeadlineExceeded(reply.status())) {
    return absl::DeadlineExceededError("the call took longer than --timeout " +
                                       absl::FormatDuration(arguments.call.timeout));
  }
  RETURN_IF_ERROR(reply.status());
  return Outcome{*std::move(reply), absl::Now() - start};
}

absl::StatusOr<Work> WorkFor(const Arguments& arguments, const Dataset& input, Format output) {
  Work work;
  if (arguments.plan.empty()) {
    ASSIGN_OR_RETURN(work, ComposeWork(arguments, arguments.steps, input, output));
  } else {
    ASSIGN_OR_RETURN(work.request, LoadPlan(arguments, input.array));
  }
  if (!arguments.outputs.empty()) work.request.outputs = arguments.outputs;
  return work;
}

// A result as the same kind of thing as the input, as far as that still fits it.
absl::StatusOr<Dataset> Like(Dataset input, const std::optional<Array>& alpha, const Work& work,
                             const Array& result) {
  if (!work.keeps_layout || !work.request.outputs.empty()) input.table.reset();
  const bool colors = alpha && result.rank() == 3 && result.shape()[2] == input.array.shape()[2];
  if (input.image)
    input.image->alpha = colors && (work.keeps_layout || !work.request.outputs.empty());
  ASSIGN_OR_RETURN(input.array, input.image && input.image->alpha ? AttachAlpha(result, *alpha) : result);
  return input;
}

absl::Status Compute(const Arguments& arguments, Writer& writer) {
  ASSIGN_OR_RETURN(Dataset input, LoadInput(arguments));
  std::optional<Array> alpha;
  if (arguments.command != "sort" && arguments.command != "reduce") {
    ASSIGN_OR_RETURN(alpha, DetachAlpha(input));
  }
  ASSIGN_OR_RETURN(const Work work, WorkFor(arguments, input, writer.format()));
  ASSIGN_OR_RETURN(const Outcome outcome, Send(arguments, work.request));
  std::vector<Dataset> results;
  for (const NamedArray& output : outcome.reply.outputs) {
    ASSIGN_OR_RETURN(results.emplace_back(), Like(input, alpha, work, output.array));
  }
  return Deliver(arguments, outcome, std::move(results), writer);
}

// The daemon sorts the one column, and the rows follow it here, because they may hold text.
absl::Status SortRows(const Arguments& arguments, Writer& writer) {
  ASSIGN_OR_RETURN(Content content, ReadInput(arguments));
  ASSIGN_OR_RETURN(const Dataset keys, SelectInput(arguments, content, arguments.sort_column));
  if (keys.array.rank() != 1)
    return InvalidArgument("--by-column needs an input of rows by columns");
  StepArguments step = arguments.steps[0];
  step.message.mutable_sort()->set_indices(true);
  ASSIGN_OR_RETURN(const Work work, ComposeWork(arguments, {&step, 1}, keys, writer.format()));
  ASSIGN_OR_RETURN(const Outcome outcome, Send(arguments, work.request));
  const Array& order = outcome.reply.result();
  if (arguments.steps[0].message.sort().indices()) {
    return Deliver(arguments, outcome, {Dataset{order}}, writer);
  }

  if (auto* table = std::get_if<Table>(&content)) {
    table->Reorder(order.elements<int64_t>());
    if (writer.format() == Format::kText && !ResultInJson(arguments)) {
      RETURN_IF_ERROR(Within(arguments.output, writer.Write(*table)));
      return PrintReport(arguments, outcome, outcome.reply.outputs);
    }
  } else {
    Array& rows = std::get<Dataset>(content).array;
    ASSIGN_OR_RETURN(rows, Take(rows, 0, order.elements<int64_t>()));
  }
  ASSIGN_OR_RETURN(Dataset sorted, SelectInput(arguments, content, std::nullopt));
  return Deliver(arguments, outcome, {std::move(sorted)}, writer);
}

absl::Status Convert(const Arguments& arguments, Writer& writer) {
  ASSIGN_OR_RETURN(Dataset data, LoadInput(arguments));
  ASSIGN_OR_RETURN(data, PrepareOutput(arguments, std::move(data), writer.format()));
  return WriteOutput(arguments, data, writer);
}

// A question about the daemon should never hang.
absl::Duration Patience(const Arguments& arguments) {
  return arguments.call.timeout == absl::InfiniteDuration() ? absl::Seconds(10)
                                                            : arguments.call.timeout;
}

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
  ASSIGN_OR_RETURN(Writer writer, OpenOutput(arguments));
  if (command == "convert") return Convert(arguments, writer);
  return arguments.sort_column ? SortRows(arguments, writer) : Compute(arguments, writer);
}

}  // namespace gpulane::cli
