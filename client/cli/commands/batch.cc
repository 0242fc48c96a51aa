#include "client/cli/commands/batch.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <thread>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/byte_size.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "client/cli/commands/batch_report.h"
#include "client/cli/commands/one_file.h"
#include "client/cli/files/connection.h"
#include "client/cli/files/every_input.h"
#include "client/cli/files/overwrites.h"
#include "client/cli/files/stored.h"
#include "client/cli/output/progress_display.h"
#include "client/cli/steps/plan_file.h"
#include "client/formats/output_file.h"

namespace gpulane::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxWorkers = 8;
// Fewer work at once on large files, each of which takes several times its size in memory.
constexpr int64_t kMaxBytesAtOnce = kGiB;

absl::Status PrepareFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return InvalidArgument("cannot make the folder: ", error.message());
  // It is never committed, so it never appears.
  return OutputFile::Create(folder / ".gpulane").status();
}

int64_t WorkersFor(const std::vector<FileJob>& jobs) {
  int64_t largest = 1;
  for (const FileJob& job : jobs) {
    std::error_code ignored;
    largest = std::max(largest, static_cast<int64_t>(fs::file_size(job.input, ignored)));
  }
  return std::min(std::clamp<int64_t>(kMaxBytesAtOnce / largest, 1, kMaxWorkers), std::ssize(jobs));
}

// `quiet` are the command's arguments, less all that prints a report.
absl::Status Do(Arguments quiet, LazyConnection& connection, LayoutFinder& layouts, FileJob& job) {
  if (!OutputExtensionOf(job.output))
    return InvalidArgument(
        "its name ends in no format that can be written; give one with --format");
  quiet.input = job.input;
  quiet.output = job.output;
  return ProcessFile(quiet, layouts, [&](const Request& request) -> absl::StatusOr<Outcome> {
    ASSIGN_OR_RETURN(Outcome outcome, TimedRun(quiet, connection, request, quiet.call));
    job.outcome = {{.report = outcome.reply.report, .transport = outcome.reply.transport},
                   outcome.round_trip};
    return outcome;
  });
}

// Tells of each failure once, and at the end names the other files that met it. Safe from any
// thread.
class Failures {
 public:
  void Add(const FileJob& job, const absl::Status& cause) {
    const MutexLock lock(mutex_);
    std::vector<std::string>& inputs = inputs_[std::string(cause.message())];
    if (inputs.empty()) Say(job.status.message());
    inputs.push_back(job.input);
  }

  void SayRepeated() {
    const MutexLock lock(mutex_);
    for (const auto& [message, inputs] : inputs_) {
      if (inputs.size() > 1)
        Say(absl::StrJoin(std::span(inputs).subspan(1), ", "), ": as for ", inputs[0]);
    }
  }

 private:
  Mutex mutex_;
  std::map<std::string, std::vector<std::string>> inputs_ ABSL_GUARDED_BY(mutex_);
};

// Gives the failure that left some jobs undone, if there was one.
absl::Status DoAll(Arguments quiet, LazyConnection& connection, std::vector<FileJob>& jobs) {
  const Interruption interruption;
  quiet.call.stop = interruption.token();
  quiet.inputs.clear();
  quiet.trace.clear();
  quiet.timing = quiet.json = false;

  LayoutFinder layouts(connection);
  Failures failures;
  std::atomic<size_t> next = 0;
  std::atomic<size_t> done = 0;
  std::atomic<const FileJob*> fatal = nullptr;
  const auto work = [&] {
    while (fatal == nullptr && !quiet.call.stop.stop_requested()) {
      const size_t index = next++;
      if (index >= jobs.size()) return;
      FileJob& job = jobs[index];
      const absl::Status status = Do(quiet, connection, layouts, job);
      job.status = job.Named(status);
      if (EndsBatch(status)) {
        fatal = &job;
      } else if (!status.ok()) {
        failures.Add(job, status);
      }
      ++done;
    }
  };
  const StatusLine line([&] {
    return ProgressBar("files", static_cast<double>(done) / static_cast<double>(jobs.size()),
                       absl::StrCat(done.load(), " of ", jobs.size()));
  });
  std::vector<std::jthread> workers(WorkersFor(jobs));
  for (std::jthread& worker : workers) worker = std::jthread(work);
  workers.clear();
  failures.SayRepeated();
  return fatal != nullptr ? fatal.load()->status : absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<FileJob>> PlanJobs(const Arguments& arguments) {
  std::vector<FileJob> jobs;
  std::vector<Destination> results;
  for (const std::string& input : arguments.inputs) {
    if (input == "-" || HandleIn(input))
      return InvalidArgument(
          "--output-dir names its files after the inputs, so they must be files");
    fs::path output = fs::path(arguments.output_dir) / fs::path(input).filename();
    if (!arguments.format.empty()) output.replace_extension(arguments.format);
    jobs.push_back({input, output});
    results.push_back({"the result of " + input, output});
  }
  RETURN_IF_ERROR(CheckOverwrites(arguments, std::move(results)));
  return jobs;
}

bool EndsBatch(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsUnauthenticated(status) ||
         absl::IsCancelled(status) || absl::IsAborted(status) || absl::IsDataLoss(status) ||
         HoldsForEveryInput(status);
}

absl::Status Tally(std::span<const FileJob> jobs, std::string_view fate) {
  const auto failed =
      std::ranges::count_if(jobs, [](const FileJob& job) { return !job.status.ok(); });
  if (failed == 0) return absl::OkStatus();
  const std::string tally = absl::StrCat(failed, " of ", jobs.size(), " files ", fate);
  const auto mistaken = [](const FileJob& job) {
    return job.status.ok() || IsUsersMistake(job.status);
  };
  return std::ranges::all_of(jobs, mistaken) ? InvalidArgument(tally) : absl::AbortedError(tally);
}

absl::Status RunBatch(const Arguments& arguments) {
  ASSIGN_OR_RETURN(std::vector<FileJob> jobs, PlanJobs(arguments));
  RETURN_IF_ERROR(LoadPlan(arguments).status());
  LazyConnection connection(arguments);
  if (!Converts(arguments)) RETURN_IF_ERROR(connection.Get().status());
  RETURN_IF_ERROR(Within(arguments.output_dir, PrepareFolder(arguments.output_dir)));

  const absl::Status ended = DoAll(arguments, connection, jobs);
  RETURN_IF_ERROR(PrintBatchReport(arguments, jobs));
  absl::Status tally = Tally(jobs, "were not done");
  if (tally.ok() || ended.ok()) return tally;
  return {ended.code(), absl::StrCat(ended.message(), "; ", tally.message())};
}

}  // namespace gpulane::cli
