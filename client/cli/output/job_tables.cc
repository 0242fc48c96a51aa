#include "client/cli/output/job_tables.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/byte_size.h"
#include "client/cli/output/messages.h"
#include "client/cli/output/printing.h"

namespace gpulane::cli {
namespace {

using Cells = std::vector<std::string>;

constexpr std::string_view kNone = "-";
constexpr size_t kMaxStepsShown = 6;

std::string OnOneLine(std::string_view text) {
  return absl::StrReplaceAll(Escaped(text), {{"\n", "\\x0a"}});
}

std::string Table(std::vector<Cells> rows) {
  std::vector<size_t> widths(rows[0].size());
  for (Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = row[i].empty() ? kNone : OnOneLine(row[i]);
      widths[i] = std::max(widths[i], CountCharacters(row[i]));
    }
  }
  std::string text;
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      absl::StrAppend(&text, row[i], std::string(widths[i] - CountCharacters(row[i]) + 2, ' '));
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  }
  return text;
}

std::string Seconds(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  if (whole < 60) return absl::StrFormat("%.1fs", seconds);
  if (whole < 3600) return absl::StrFormat("%dm%02ds", whole / 60, whole % 60);
  return absl::StrFormat("%dh%02dm", whole / 3600, whole / 60 % 60);
}

std::string Percent(double share) { return absl::StrFormat("%.0f%%", 100 * share); }

std::string Counted(int count, int64_t bytes) {
  return count == 0 ? "" : absl::StrCat(count, " (", FormatBytes(bytes), ")");
}

std::string UserOf(const v1::Job& job) {
  return job.user().empty() && job.has_uid() ? absl::StrCat(job.uid()) : job.user();
}

std::string ProcessOf(const v1::Job& job) {
  if (!job.has_pid()) return "";
  return absl::StrCat(job.pid(), job.process().empty() ? "" : "/", job.process());
}

std::string StateOf(const v1::Job& job) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::JobState_Name(job.state()), "JOB_STATE_"));
}

// One that only moves an array has none, and shows its RPC.
std::string StepsOf(const v1::Job& job) {
  if (job.steps().empty()) return absl::StrCat("(", job.method(), ")");
  const int shown = std::min<int>(job.steps_size(), kMaxStepsShown);
  std::string text = absl::StrJoin(job.steps().begin(), job.steps().begin() + shown, ",");
  if (shown < job.steps_size()) absl::StrAppend(&text, " and ", job.steps_size() - shown, " more");
  return text;
}

}  // namespace

std::string FormatCaller(const std::string& name) {
  return name.empty() ? "(anonymous)" : OnOneLine(name);
}

std::string FormatJobs(const v1::ListJobsResponse& listed) {
  std::vector<Cells> rows = {{"REQUEST ID", "CALLER", "USER", "PROCESS", "STATE", "AGE", "DONE",
                              "KERNELS", "DEVICE", "MEMORY", "STEPS", "PEER"}};
  for (const v1::Job& job : listed.jobs()) {
    rows.push_back({job.request_id(), job.caller(), UserOf(job), ProcessOf(job), StateOf(job),
                    Seconds(job.age_seconds()), job.has_progress() ? Percent(job.progress()) : "",
                    Seconds(job.kernel_seconds()),
                    job.has_device() ? absl::StrCat(job.device()) : "",
                    FormatBytes(job.memory_bytes()), StepsOf(job), job.peer()});
  }
  return Table(std::move(rows));
}

std::string FormatCallers(const v1::ListJobsResponse& listed,
                          const std::map<std::string, double>& shares) {
  std::vector<Cells> rows = {{"CALLER", "JOBS", "KERNELS", "ARRAYS", "REGIONS"}};
  if (!shares.empty()) rows[0].emplace_back("BUSY");
  for (const v1::CallerTotals& own : listed.callers()) {
    rows.push_back({FormatCaller(own.caller()), Counted(own.jobs(), own.job_bytes()),
                    Seconds(own.kernel_seconds()), Counted(own.stored_arrays(), own.stored_bytes()),
                    Counted(own.regions(), own.host_region_bytes() + own.device_region_bytes())});
    if (const auto share = shares.find(own.caller()); share != shares.end())
      rows.back().push_back(Percent(share->second));
  }
  return Table(std::move(rows));
}

std::string FormatLoad(const v1::ListDevicesResponse& listed) {
  std::string text;
  for (const v1::DeviceStatus& status : listed.devices()) {
    const v1::DeviceUsage& usage = status.usage();
    absl::StrAppend(&text, OnOneLine(Headline(status.device())), ": ", usage.jobs_running(),
                    " running, ", usage.jobs_queued(), " queued, ",
                    FormatBytes(usage.memory_reserved_bytes() + usage.stored_bytes()), " of ",
                    FormatBytes(usage.memory_budget_bytes()), " in use\n");
  }
  return text;
}

}  // namespace gpulane::cli
