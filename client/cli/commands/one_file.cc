#include "client/cli/commands/one_file.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/commands/groups.h"
#include "client/cli/files/alpha.h"
#include "client/cli/files/connection.h"
#include "client/cli/files/files.h"
#include "client/cli/layout/layout.h"
#include "client/cli/layout/named_axes.h"
#include "client/cli/output/messages.h"
#include "client/cli/picture/spectrogram.h"
#include "client/cli/steps/plan_file.h"
#include "client/cli/steps/requests.h"
#include "client/cli/steps/step_table.h"
#include "client/formats/columns.h"
#include "client/formats/elements.h"
#include "client/formats/table/sort_keys.h"

namespace gpulane::cli {
namespace {

// A result as the same kind of thing as the input, as far as that still fits it.
absl::StatusOr<Dataset> WithInputMetadata(const Arguments& arguments, Dataset input,
                                          const std::optional<Array>& alpha, const Layout& layout,
                                          const Array& result) {
  input.handle.clear();
  // The names of a table of one row stand over its elements.
  const bool one_row = input.table && input.array.rank() == 1 && input.table->names.size() > 1;
  if (!layout.columns || (one_row && !layout.in_place)) input.table.reset();
  const bool colors = alpha && layout.in_place && result.rank() == input.array.rank() &&
                      result.shape().back() == input.array.shape().back();
  if (alpha && !colors && layout.medium)
    WarnAbout(InputName(arguments.input))("the alpha channel no longer fits, and is left out");
  if (input.image) {
    input.image->alpha = colors;
    FollowAxes(input.array, layout, result, *input.image);
  }
  ASSIGN_OR_RETURN(input.array, colors ? AttachAlpha(result, *alpha) : result);
  return input;
}

// A sound file has a whole number of samples a second.
absl::StatusOr<int> WholeRate(const Arguments& arguments, double rate) {
  const double whole = std::round(rate);
  if (whole < 1 || whole > std::numeric_limits<int>::max())
    return InvalidArgument("the result has ", rate, " samples a second, which no sound file can");
  if (whole != rate) {
    WarnAbout(OutputName(arguments.output))(
        absl::StrCat("its rate of ", rate, " samples a second is rounded to ", whole));
  }
  return static_cast<int>(whole);
}

// What a file of `format` gets for `result`. A TIFF can hold the numbers of spectra, and the other
// images get a picture of them.
absl::StatusOr<Dataset> Present(const Arguments& arguments, const Dataset& input,
                                const std::optional<Array>& alpha, const Layout& layout,
                                const Array& result, Format format) {
  const std::optional<double> rate = layout.sampling.RateOf(input);
  const std::optional<Sampling::Segments>& segments = layout.sampling.segments;
  if (segments && IsSound(format))
    return InvalidArgument("spectra are no sound; write them as .npy, or as a picture");
  if (segments && IsImage(format) && format != Format::kTiff) {
    SpectraGeometry geometry{segments->axis, segments->fft_length, segments->hop,
                             segments->first_centre};
    if (rate) geometry.sample_rate = *rate * static_cast<double>(segments->hop);
    ASSIGN_OR_RETURN(const Array picture, DrawSpectrogram(result, geometry));
    return Dataset{picture};
  }
  ASSIGN_OR_RETURN(Dataset dataset, WithInputMetadata(arguments, input, alpha, layout, result));
  if (rate && dataset.audio && IsSound(format)) {
    ASSIGN_OR_RETURN(dataset.audio->sample_rate, WholeRate(arguments, *rate));
  }
  return dataset;
}

// The input, less any alpha channel that the steps leave alone, and what is asked about it.
struct Computation {
  Dataset input;
  std::optional<Array> alpha;
  Request request;
};

absl::StatusOr<Computation> ReadComputation(const Arguments& arguments, Format output,
                                            LayoutFinder& layouts) {
  ASSIGN_OR_RETURN(Dataset input, LoadOrRefer(arguments));
  UnfoldPagesFor(arguments.steps, input);
  ASSIGN_OR_RETURN(Request plan, LoadPlan(arguments));
  const auto filters = [](const v1::Step& step) { return FileRulesOf(step).spares_alpha; };
  std::optional<Array> alpha;
  if (std::ranges::any_of(plan.steps, filters) ||
      std::ranges::any_of(arguments.steps, filters, &StepArguments::message)) {
    ASSIGN_OR_RETURN(alpha, DetachAlpha(input));
  } else if (input.image) {
    input.image->alpha = false;
  }
  ASSIGN_OR_RETURN(Request request, RequestFor(arguments, std::move(plan), input, output, layouts));
  return Computation{std::move(input), std::move(alpha), std::move(request)};
}

absl::Status Compute(const Arguments& arguments, LayoutFinder& finder, Send send, Writer& writer) {
  ASSIGN_OR_RETURN(const Computation computation,
                   ReadComputation(arguments, writer.format(), finder));
  const auto& [input, alpha, request] = computation;
  // Only images, tables and what was resampled or cut into segments are written by their layouts.
  // Those come first, so that no result is lost.
  std::vector<Layout> layouts;
  if ((input.image || input.table || std::ranges::any_of(request.steps, ChangesSampling)) &&
      !arguments.call.store) {
    ASSIGN_OR_RETURN(Layouts found, finder.Find(arguments, input, request));
    layouts = std::move(found.outputs);
  }

  ASSIGN_OR_RETURN(const Outcome outcome, send(request));
  if (arguments.call.store) return PrintHandles(arguments, outcome);
  layouts.resize(outcome.reply.outputs.size());
  std::vector<Dataset> results(layouts.size());
  for (size_t i = 0; i < results.size(); ++i) {
    ASSIGN_OR_RETURN(results[i], Present(arguments, input, alpha, layouts[i],
                                         outcome.reply.outputs[i].array, writer.format()));
  }
  return Deliver(arguments, outcome, std::move(results), writer);
}

absl::StatusOr<Dataset> KeysOfColumn(const Table& table, const std::string& name,
                                     const Warn& warn) {
  ASSIGN_OR_RETURN(const int64_t column, FindColumn(name, table.names(), table.columns()));
  ASSIGN_OR_RETURN(const Array keys, SortKeys(table, column, warn));
  return Dataset{keys};
}

// For --by-column: a table, or one array.
absl::StatusOr<Content> ReadRows(const Arguments& arguments) {
  ASSIGN_OR_RETURN(Content content, ReadInput(arguments));
  if (std::holds_alternative<Table>(content)) return content;
  return SelectInput(arguments, content, std::nullopt);
}

// For --by-column: the order of that column of `content`.
absl::StatusOr<Request> RequestForOrder(const Arguments& arguments, const Content& content,
                                        LayoutFinder& layouts) {
  const std::string name = InputName(arguments.input);
  const auto* table = std::get_if<Table>(&content);
  ASSIGN_OR_RETURN(
      const Dataset keys,
      table ? Within(name, KeysOfColumn(*table, arguments.key_column.value_or(""), WarnAbout(name)))
            : SelectInput(arguments, content, arguments.key_column));
  if (keys.array.rank() != 1)
    return InvalidArgument("--by-column needs an input of rows by columns");
  StepArguments step = arguments.steps[0];
  step.message.mutable_sort()->set_indices(true);
  return ComposeRequest(arguments, {&step, 1}, keys, Format::kNpy, layouts);
}

// The daemon sorts the one column, and the rows follow it here, because they may hold text.
absl::Status SortRows(const Arguments& arguments, LayoutFinder& layouts, Send send,
                      Writer& writer) {
  ASSIGN_OR_RETURN(Content content, ReadRows(arguments));
  ASSIGN_OR_RETURN(const Request request, RequestForOrder(arguments, content, layouts));
  ASSIGN_OR_RETURN(const Outcome outcome, send(request));
  const Array& order = outcome.reply.result();
  if (arguments.steps[0].message.sort().indices()) {
    return Deliver(arguments, outcome, {Dataset{order}}, writer);
  }

  if (auto* table = std::get_if<Table>(&content)) {
    table->Reorder(order.elements<int64_t>());
    if (writer.format() == Format::kText && !ResultInJson(arguments)) {
      RETURN_IF_ERROR(
          Within(arguments.output, writer.Write(*table, WarnAbout(OutputName(arguments.output)))));
      return PrintReport(arguments, outcome, outcome.reply.outputs);
    }
  } else {
    auto& rows = std::get<Dataset>(content);
    ASSIGN_OR_RETURN(rows.array, Take(rows.array, 0, order.elements<int64_t>()));
    if (rows.image) rows.image->grid = ImageInfo::Grid::kMoved;
  }
  ASSIGN_OR_RETURN(Dataset sorted, SelectInput(arguments, content, std::nullopt));
  return Deliver(arguments, outcome, {std::move(sorted)}, writer);
}

bool Groups(const Arguments& arguments) {
  return arguments.key_column && arguments.steps[0].message.has_reduce();
}

absl::Status Convert(const Arguments& arguments, Writer& writer) {
  ASSIGN_OR_RETURN(Dataset data, LoadInput(arguments));
  ASSIGN_OR_RETURN(data, PrepareOutput(arguments, std::move(data), writer.format()));
  return WriteOutput(arguments, data, writer);
}

}  // namespace

bool Converts(const Arguments& arguments) {
  return arguments.command == "convert" || arguments.command == "arrays get";
}

absl::Status ProcessFile(const Arguments& arguments, LayoutFinder& layouts, Send send) {
  ASSIGN_OR_RETURN(Writer writer, OpenOutput(arguments));
  if (Converts(arguments)) return Convert(arguments, writer);
  if (Groups(arguments)) return ReduceGroups(arguments, send, writer);
  return arguments.key_column ? SortRows(arguments, layouts, send, writer)
                              : Compute(arguments, layouts, send, writer);
}

absl::StatusOr<Request> RequestForFile(const Arguments& arguments, LayoutFinder& layouts) {
  ASSIGN_OR_RETURN(const Format output, OutputFormat(arguments));
  if (arguments.key_column) {
    ASSIGN_OR_RETURN(const Content content, ReadRows(arguments));
    return Groups(arguments) ? RequestForGroups(arguments, content)
                             : RequestForOrder(arguments, content, layouts);
  }
  ASSIGN_OR_RETURN(Computation computation, ReadComputation(arguments, output, layouts));
  return std::move(computation.request);
}

absl::StatusOr<Outcome> TimedRun(const Arguments& arguments, LazyConnection& connection,
                                 const Request& request, const CallOptions& options) {
  ASSIGN_OR_RETURN(const Connection* opened, connection.Get());
  const absl::Time start = absl::Now();
  absl::StatusOr<Reply> reply = opened->client.Run(request, options);
  RETURN_IF_ERROR(Explained(arguments, start, reply.status()));
  return Outcome{*std::move(reply), absl::Now() - start};
}

}  // namespace gpulane::cli
