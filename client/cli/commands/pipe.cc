#include "client/cli/commands/pipe.h"

#include <algorithm>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/files/connection.h"
#include "client/cli/files/files.h"
#include "client/cli/files/raw_source.h"
#include "client/cli/files/results.h"
#include "client/cli/output/interruption.h"
#include "client/cli/output/messages.h"
#include "client/cli/steps/plan_file.h"
#include "client/cli/steps/requests.h"
#include "client/flow.h"
#include "client/formats/elements.h"

namespace gpulane::cli {
namespace {

RawFormat RawFormatOf(const Arguments& arguments) {
  CHECK(arguments.raw.has_value());
  return {*arguments.raw, arguments.channels};
}

absl::Status SendAll(const Arguments& arguments, const Request& request, RawSource& source,
                     Flow& flow) {
  while (true) {
    ASSIGN_OR_RETURN(const Array frames, Within(InputName(arguments.input), source.Next()));
    if (frames.count() == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Dataset block,
                     SelectInput(arguments, Dataset{frames}, arguments.column));
    for (const NamedArray& input : request.inputs) {
      if (input.array.count() > 0 || !input.handle.empty()) continue;
      Array rows = block.array;
      // One channel has taken on those of an impulse response.
      if (rows.rank() == 1 && input.array.rank() == 2) {
        ASSIGN_OR_RETURN(rows, Take(rows.Reshaped({rows.count(), 1}), 1,
                                    std::vector<int64_t>(input.array.shape()[1])));
      }
      RETURN_IF_ERROR(flow.Write(rows, input.name));
    }
  }
}

// Writes the one output that flows as it comes, or else keeps those that come at the end.
class Receiver {
 public:
  Receiver(const Arguments& arguments, const Request& request, RawType raw, OutputFile& file)
      : arguments_(arguments),
        several_(request.outputs.size() > 1),
        spectra_(std::ranges::any_of(request.steps, &v1::Step::has_stft)),
        raw_(raw),
        file_(file) {}

  absl::Status ReceiveAll(Flow& flow) {
    while (const std::optional<Flow::Part> part = flow.Read()) {
      if (part->flows) {
        RETURN_IF_ERROR(Write(*part));
      } else if (arguments_.output == "-") {
        totals_.push_back({part->name, part->array});
      } else {
        return InvalidArgument("the result is ", part->array.ToString(),
                               " and no signal; leave -o out, or write .npy or .csv");
      }
    }
    return absl::OkStatus();
  }

  int64_t frames() const { return shape_[0]; }

  absl::Status Finish(Outcome outcome) {
    if (totals_.empty()) {
      RETURN_IF_ERROR(Within(OutputName(arguments_.output), file_.Commit()));
      if (clipped_ > 0)
        WarnAbout(OutputName(arguments_.output))(absl::StrCat(
            clipped_, " values that ", NameOf(PartOf(raw_.dtype)), " cannot hold were clipped"));
      return PrintReport(arguments_, outcome,
                         {{{name_, Array::Wrap(PartOf(raw_.dtype), shape_, nullptr)}}});
    }
    std::vector<Dataset> results;
    results.reserve(totals_.size());
    for (const NamedArray& total : totals_) results.push_back({total.array});
    outcome.reply.outputs = totals_;
    ASSIGN_OR_RETURN(Writer writer, OpenOutput(arguments_));
    return Deliver(arguments_, outcome, std::move(results), writer);
  }

 private:
  absl::Status Write(const Flow::Part& part) {
    if (several_ || (!name_.empty() && part.name != name_))
      return InvalidArgument("a pipe carries one result; for several, use -o {}.npy");
    name_ = part.name;
    // The input's integers would round most of a spectrum to 0.
    if (spectra_) raw_ = {part.array.dtype()};
    ASSIGN_OR_RETURN(const Array raw,
                     ToRaw(part.array, raw_, arguments_.rate.has_value(), clipped_));
    const int64_t before = shape_[0];
    shape_ = raw.shape();
    shape_[0] += before;
    return Within(OutputName(arguments_.output),
                  file_.Write({raw.bytes().data(), raw.bytes().size()}));
  }

  const Arguments& arguments_;
  const bool several_;
  const bool spectra_;
  RawType raw_;
  OutputFile& file_;
  // Of what has been written.
  std::string name_;
  Shape shape_ = {0};
  int64_t clipped_ = 0;
  std::vector<NamedArray> totals_;
};

}  // namespace

bool IsPipe(const Arguments& arguments) {
  const std::string& output = arguments.output;
  const bool raw_output = output == "-" || output.starts_with("/dev/") ||
                          absl::EndsWithIgnoreCase(output, ".raw") ||
                          absl::EndsWithIgnoreCase(output, ".pcm");
  return arguments.raw && arguments.shape.empty() && raw_output && !ResultInJson(arguments) &&
         !arguments.key_column;
}

absl::StatusOr<Arguments> AsFlow(Arguments arguments) {
  if (arguments.normalize)
    return InvalidArgument(
        "--normalize needs the whole result, which a pipe never has; write .wav");
  if (const Transport transport = std::exchange(arguments.call.transport, Transport::kFlow);
      transport != Transport::kAuto && transport != Transport::kFlow)
    return InvalidArgument("a pipe takes the transport flow, and no other");
  return arguments;
}

absl::StatusOr<Request> RequestForPipe(const Arguments& arguments, LayoutFinder& layouts) {
  const RawFormat raw = RawFormatOf(arguments);
  ASSIGN_OR_RETURN(const Array no_frames, raw.type.Decode(nullptr, raw.ShapeOf(0)));
  ASSIGN_OR_RETURN(const Dataset input,
                   SelectInput(arguments, Dataset{no_frames}, arguments.column));
  ASSIGN_OR_RETURN(Request plan, LoadPlan(arguments));
  return RequestFor(arguments, std::move(plan), input, input.audio ? Format::kWav : Format::kNpy,
                    layouts);
}

absl::Status RunPipe(const Arguments& arguments) {
  const RawFormat raw = RawFormatOf(arguments);
  ASSIGN_OR_RETURN(const auto file, Within(arguments.output, OutputFile::Create(arguments.output)));
  ASSIGN_OR_RETURN(
      RawSource source,
      Within(InputName(arguments.input), RawSource::Open(arguments.input, raw, arguments.block)));
  LazyConnection connection(arguments);
  LayoutFinder layouts(connection);
  ASSIGN_OR_RETURN(const Request request, RequestForPipe(arguments, layouts));
  ASSIGN_OR_RETURN(const Connection* opened, connection.Get());

  const bool keeps_part = source.live() && arguments.output != "-";
  std::optional<Interruption> interruption;
  if (keeps_part) interruption.emplace(Interruption::Then::kGoOn);
  const std::stop_callback end_input(interruption ? interruption->token() : std::stop_token(),
                                     [&] { source.End(); });

  const absl::Time start = absl::Now();
  Flow flow(opened->client, request, arguments.call);
  absl::Status sent;
  std::thread sender([&] {
    sent = SendAll(arguments, request, source, flow);
    flow.Close();
  });
  Receiver receiver(arguments, request, raw.type, *file);
  absl::Status received = receiver.ReceiveAll(flow);
  if (!received.ok()) flow.Cancel();
  source.Interrupt();
  sender.join();

  if (!received.ok()) return received;
  const bool cut_short = !sent.ok() && !absl::IsAborted(sent);
  const absl::StatusOr<v1::Report> report = flow.Finish();
  if (cut_short && !(keeps_part && report.ok() && receiver.frames() > 0)) return sent;
  RETURN_IF_ERROR(Explained(arguments, start, report.status()));
  RETURN_IF_ERROR(
      receiver.Finish({{.report = *report, .transport = Transport::kFlow}, absl::Now() - start}));
  if (!cut_short) return absl::OkStatus();
  return {sent.code(), absl::StrCat(sent.message(), "; ", arguments.output, " has the ",
                                    receiver.frames(), " frames so far")};
}

}  // namespace gpulane::cli
