#include "client/cli/commands.h"

#include <algorithm>
#include <iostream>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/alpha.h"
#include "client/cli/connection.h"
#include "client/cli/files.h"
#include "client/cli/printing.h"
#include "client/cli/requests.h"
#include "client/formats/elements.h"

namespace gpulane::cli {
namespace {

struct Outcome {
  Reply reply;
  absl::Duration round_trip;
};

absl::Status Print(std::string_view text) {
  if (std::cout << text << std::flush) return absl::OkStatus();
  return absl::DataLossError("cannot write to standard output");
}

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

// With --json and no -o, the result goes into the JSON object.
bool ResultInJson(const Arguments& arguments) { return arguments.json && arguments.output == "-"; }

absl::Status PrintReport(const Arguments& arguments, const Outcome& outcome, const Array& result) {
  if (arguments.timing) std::cerr << FormatTiming(outcome.reply, outcome.round_trip);
  if (!arguments.json) return absl::OkStatus();
  return Print(ToJson(outcome.reply, outcome.round_trip, result, ResultInJson(arguments)) + "\n");
}

absl::Status Deliver(const Arguments& arguments, const Outcome& outcome, Dataset result,
                     Writer& writer) {
  ASSIGN_OR_RETURN(result, PrepareOutput(arguments, std::move(result), writer.format()));
  if (!ResultInJson(arguments)) RETURN_IF_ERROR(WriteOutput(arguments, result, writer));
  return PrintReport(arguments, outcome, result.array);
}

// increment and convolve: the result is the same kind of thing as the input.
absl::Status Filter(const Arguments& arguments, Writer& writer) {
  ASSIGN_OR_RETURN(Dataset data, LoadInput(arguments));
  ASSIGN_OR_RETURN(const std::optional<Array> alpha, DetachAlpha(data));
  ASSIGN_OR_RETURN(const Request request, arguments.command == "increment"
                                              ? IncrementRequest(arguments, data)
                                              : ConvolveRequest(arguments, data, writer.format()));
  ASSIGN_OR_RETURN(const Outcome outcome, Send(arguments, request));
  ASSIGN_OR_RETURN(data.array, alpha ? AttachAlpha(outcome.reply.result(), *alpha) : outcome.reply.result());
  return Deliver(arguments, outcome, std::move(data), writer);
}

absl::Status SortOrReduce(const Arguments& arguments, Writer& writer) {
  ASSIGN_OR_RETURN(Dataset data, LoadInput(arguments));
  const bool sorting = arguments.command == "sort";
  ASSIGN_OR_RETURN(const Request request, (sorting ? SortRequest : ReduceRequest)(arguments, data));
  ASSIGN_OR_RETURN(const Outcome outcome, Send(arguments, request));
  // Names stay only above the columns that they named, and alpha only behind its colours.
  const bool same_columns = sorting && !arguments.sort.indices() &&
                            (data.array.rank() == 1 || arguments.sort.axis() % 2 == 0);
  if (!same_columns) data.table.reset();
  if (data.image) data.image->alpha = false;
  data.array = outcome.reply.result();
  return Deliver(arguments, outcome, std::move(data), writer);
}

// The daemon sorts the one column, and the rows follow it here, because they may hold text.
absl::Status SortRows(const Arguments& arguments, Writer& writer) {
  ASSIGN_OR_RETURN(Content content, ReadInput(arguments));
  ASSIGN_OR_RETURN(const Dataset keys, SelectInput(arguments, content, arguments.sort_column));
  if (keys.array.rank() != 1)
    return InvalidArgument("--by-column needs an input of rows by columns");
  ASSIGN_OR_RETURN(const Request request, SortRequest(arguments, keys));
  ASSIGN_OR_RETURN(const Outcome outcome, Send(arguments, request));
  const Array& order = outcome.reply.result();
  if (arguments.sort.indices()) return Deliver(arguments, outcome, Dataset{order}, writer);

  if (auto* table = std::get_if<Table>(&content)) {
    table->Reorder(order.elements<int64_t>());
    if (writer.format() == Format::kText && !ResultInJson(arguments)) {
      RETURN_IF_ERROR(Within(arguments.output, writer.Write(*table)));
      return PrintReport(arguments, outcome, order);
    }
  } else {
    Array& rows = std::get<Dataset>(content).array;
    ASSIGN_OR_RETURN(rows, Take(rows, 0, order.elements<int64_t>()));
  }
  ASSIGN_OR_RETURN(Dataset sorted, SelectInput(arguments, content, std::nullopt));
  return Deliver(arguments, outcome, std::move(sorted), writer);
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
  if (command == "increment" || command == "convolve") return Filter(arguments, writer);
  return arguments.sort_column ? SortRows(arguments, writer) : SortOrReduce(arguments, writer);
}

}  // namespace gpulane::cli
