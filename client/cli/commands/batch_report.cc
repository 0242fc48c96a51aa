#include "client/cli/commands/batch_report.h"

#include <algorithm>
#include <iostream>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "client/cli/files/every_input.h"
#include "client/cli/output/messages.h"
#include "client/cli/output/printing.h"
#include "client/cli/output/trace.h"

namespace gpulane::cli {
namespace {

// The device, the transport and the algorithms stay those of `total`.
void AddTimes(const Outcome& part, Outcome& total) {
  total.round_trip += part.round_trip;
  const v1::Report& from = part.reply.report;
  v1::Report& to = total.reply.report;
  v1::Timing& timing = *to.mutable_timing();
  AddTransfers(from.timing(), timing);
  timing.set_queue_ms(timing.queue_ms() + from.timing().queue_ms());
  timing.set_kernel_ms(timing.kernel_ms() + from.timing().kernel_ms());
  timing.set_total_ms(timing.total_ms() + from.timing().total_ms());
  for (int i = 0; i < std::min(from.steps_size(), to.steps_size()); ++i)
    to.mutable_steps(i)->set_kernel_ms(to.steps(i).kernel_ms() + from.steps(i).kernel_ms());
}

void AppendJson(std::string* list, const FileJob& job) {
  absl::StrAppend(list, R"({"input":)", JsonString(job.input));
  if (job.status.ok()) {
    absl::StrAppend(list, R"(,"output":)", JsonString(job.output));
  } else {
    absl::StrAppend(list, R"(,"error":)", JsonString(std::string(job.status.message())));
  }
  if (job.outcome)
    absl::StrAppend(list, ",", JsonMembers(job.outcome->reply, job.outcome->round_trip));
  absl::StrAppend(list, "}");
}

}  // namespace

absl::Status FileJob::Named(const absl::Status& failure) const {
  const bool named = HoldsForEveryInput(failure) || failure.message().starts_with(input + ": ");
  return named ? failure : Within(input, failure);
}

absl::Status PrintBatchReport(const Arguments& arguments, std::span<const FileJob> jobs) {
  std::optional<Outcome> total;
  std::vector<v1::Report> reports;
  for (const FileJob& job : jobs) {
    if (!job.outcome) continue;
    reports.push_back(job.outcome->reply.report);
    if (total) {
      AddTimes(*job.outcome, *total);
    } else {
      total = job.outcome;
    }
  }
  if (!arguments.trace.empty()) RETURN_IF_ERROR(WriteTrace(arguments.trace, reports));
  if (arguments.timing && total)
    std::cerr << reports.size() << " calls in sum "
              << FormatTiming(total->reply, total->round_trip);
  if (!arguments.json) return absl::OkStatus();
  return Print(absl::StrCat("{", total ? JsonMembers(total->reply, total->round_trip) + "," : "",
                            R"("files":[)", absl::StrJoin(jobs, ",", AppendJson), "]}\n"));
}

}  // namespace gpulane::cli
