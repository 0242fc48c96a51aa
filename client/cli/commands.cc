#include "client/cli/commands.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/alpha.h"
#include "client/cli/bench.h"
#include "client/cli/connection.h"
#include "client/cli/files.h"
#include "client/cli/layout.h"
#include "client/cli/messages.h"
#include "client/cli/pipe.h"
#include "client/cli/plan_file.h"
#include "client/cli/printing.h"
#include "client/cli/requests.h"
#include "client/cli/results.h"
#include "client/cli/stored.h"
#include "client/formats/elements.h"

namespace gpulane::cli {
namespace {

absl::StatusOr<Outcome> Send(const Arguments& arguments, const Request& request) {
  ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(Reply reply,
                   Explained(arguments, connection.client.Run(request, arguments.call)));
  return Outcome{std::move(reply), absl::Now() - start};
}

// A result as the same kind of thing as the input, as far as that still fits it.
absl::StatusOr<Dataset> Like(Dataset input, const std::optional<Array>& alpha, const Layout& layout,
                             const Array& result) {
  input.handle.clear();
  if (!layout.columns) input.table.reset();
  const bool colors =
      alpha && layout.in_place && result.rank() == 3 && result.shape()[2] == input.array.shape()[2];
  if (alpha && !colors && layout.medium)
    Say("warning: the alpha channel no longer fits, and is left out");
  if (input.image) input.image->alpha = colors;
  ASSIGN_OR_RETURN(input.array, colors ? AttachAlpha(result, *alpha) : result);
  return input;
}

absl::Status Compute(const Arguments& arguments, Writer& writer) {
  ASSIGN_OR_RETURN(Dataset input, LoadOrRefer(arguments));
  ASSIGN_OR_RETURN(Request plan, LoadPlan(arguments));
  // Steps that only move or reduce take an alpha channel along. Those that filter leave it alone.
  const auto filters = [](const v1::Step& step) {
    return step.has_increment() || step.has_convolve() || step.has_transform() || step.has_scan();
  };
  std::optional<Array> alpha;
  if (std::ranges::any_of(plan.steps, filters) ||
      std::ranges::any_of(arguments.steps, filters, &StepArguments::message)) {
    ASSIGN_OR_RETURN(alpha, DetachAlpha(input));
  } else if (input.image) {
    input.image->alpha = false;
  }
  ASSIGN_OR_RETURN(const Request request,
                   RequestFor(arguments, std::move(plan), input, writer.format()));

  ASSIGN_OR_RETURN(const Outcome outcome, Send(arguments, request));
  if (arguments.call.store) return PrintHandles(arguments, outcome);
  std::vector<Layout> layouts = LayoutsOfOutputs(input, request);
  layouts.resize(outcome.reply.outputs.size());
  std::vector<Dataset> results(layouts.size());
  for (size_t i = 0; i < results.size(); ++i) {
    ASSIGN_OR_RETURN(results[i], Like(input, alpha, layouts[i], outcome.reply.outputs[i].array));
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
  ASSIGN_OR_RETURN(const Request request,
                   ComposeRequest(arguments, {&step, 1}, keys, writer.format()));
  ASSIGN_OR_RETURN(const Outcome outcome, Send(arguments, request));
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
  const bool converts = command == "convert" || command == "arrays get";
  if (!converts && IsPipe(arguments)) return RunPipe(arguments);
  if (arguments.block)
    return InvalidArgument("--block is for raw output: to standard output, .raw or .pcm");
  ASSIGN_OR_RETURN(Writer writer, OpenOutput(arguments));
  if (converts) return Convert(arguments, writer);
  return arguments.sort_column ? SortRows(arguments, writer) : Compute(arguments, writer);
}

}  // namespace gpulane::cli
