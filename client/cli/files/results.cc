#include "client/cli/files/results.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/str_replace.h"
#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/files/files.h"
#include "client/cli/files/histogram.h"
#include "client/cli/files/overwrites.h"
#include "client/cli/output/messages.h"
#include "client/cli/output/printing.h"
#include "client/cli/output/trace.h"

namespace gpulane::cli {
namespace {

constexpr std::string_view kPlaceholder = "{}";

absl::Status WriteApart(Arguments arguments, std::span<const NamedArray> named,
                        std::span<const Dataset> results) {
  std::vector<Destination> files;
  for (const NamedArray& each : named) {
    if (each.name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      return InvalidArgument("the output ", Quote(each.name), " cannot be part of a file's name");
    }
    files.push_back({"the output " + Quote(each.name),
                     absl::StrReplaceAll(arguments.output, {{kPlaceholder, each.name}})});
  }
  RETURN_IF_ERROR(CheckOverwrites(arguments, files));
  for (size_t i = 0; i < results.size(); ++i) {
    arguments.output = files[i].path;
    ASSIGN_OR_RETURN(Writer writer, OpenOutput(arguments));
    RETURN_IF_ERROR(WriteOutput(arguments, results[i], writer));
  }
  return absl::OkStatus();
}

absl::Status WriteSideBySide(const Arguments& arguments, std::span<const NamedArray> named,
                             Writer& writer) {
  if (IsHistogram(named) && writer.format() == Format::kText)
    return WriteHistogram(arguments, named[0].array, named[1].array, writer);
  std::vector<std::string> names;
  std::vector<Array> columns;
  std::string described;
  bool alike = true;
  for (const auto& [name, array, handle] : named) {
    names.push_back(name);
    columns.push_back(array);
    alike &= array.rank() <= 1 && array.count() == columns[0].count();
    absl::StrAppend(&described, described.empty() ? "" : ", ", Quote(name), " ", array.ToString());
  }
  if (alike && writer.format() == Format::kText)
    return Within(arguments.output, writer.Write(names, columns));
  if (!arguments.output_dir.empty())
    return InvalidArgument("the outputs are ", described, "; pick one with --outputs");
  return InvalidArgument("the outputs are ", described,
                         "; unless they are the columns of one table, use --json, or put {} for "
                         "their names in -o, as in -o {}.npy");
}

}  // namespace

bool ResultInJson(const Arguments& arguments) { return arguments.json && arguments.output == "-"; }

absl::Status PrintReport(const Arguments& arguments, const Outcome& outcome,
                         std::span<const NamedArray> results) {
  if (!arguments.trace.empty())
    RETURN_IF_ERROR(WriteTrace(arguments.trace, {&outcome.reply.report, 1}));
  if (arguments.timing) std::cerr << FormatTiming(outcome.reply, outcome.round_trip);
  if (!arguments.json) return absl::OkStatus();
  return Print(ToJson(outcome.reply, outcome.round_trip, results, ResultInJson(arguments)) + "\n");
}

absl::Status PrintHandles(const Arguments& arguments, const Outcome& outcome) {
  for (const NamedArray& output : outcome.reply.outputs) {
    if (!arguments.json) RETURN_IF_ERROR(Print(absl::StrCat("@", output.handle, "\n")));
  }
  return PrintReport(arguments, outcome, outcome.reply.outputs);
}

absl::Status Deliver(const Arguments& arguments, const Outcome& outcome,
                     std::vector<Dataset> results, Writer& writer) {
  std::vector<NamedArray> named;
  for (Dataset& result : results) {
    ASSIGN_OR_RETURN(result, PrepareOutput(arguments, std::move(result), writer.format()));
    named.push_back({outcome.reply.outputs[named.size()].name, result.array});
  }
  if ((arguments.command == "run" || results.size() > 1) && arguments.output_dir.empty() &&
      arguments.output.find(kPlaceholder) != std::string::npos) {
    RETURN_IF_ERROR(WriteApart(arguments, named, results));
  } else if (!ResultInJson(arguments)) {
    RETURN_IF_ERROR(results.size() == 1 ? WriteOutput(arguments, results[0], writer)
                                        : WriteSideBySide(arguments, named, writer));
  }
  return PrintReport(arguments, outcome, named);
}

}  // namespace gpulane::cli
