#include "client/cli/output/trace.h"

#include <algorithm>
#include <limits>
#include <set>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "client/cli/output/messages.h"
#include "client/cli/output/printing.h"
#include "client/formats/output_file.h"

namespace gpulane::cli {
namespace {

// As Report.timeline says.
constexpr int kMaxSpans = 16384;

std::string Label(const char* kind, int device, int lane, const std::string& name) {
  return absl::StrFormat(R"({"ph":"M","name":"%s_name","pid":%d,"tid":%d,"args":{"name":%s}})",
                         kind, device + 1, lane + 1, JsonString(name));
}

std::string Event(const v1::Report& report, const v1::Span& span, double origin_ms) {
  const bool kernel = span.activity() == v1::ACTIVITY_KERNEL && span.step() >= 0 &&
                      span.step() < report.steps_size();
  const v1::StepReport& step =
      kernel ? report.steps(span.step()) : v1::StepReport::default_instance();
  const char* copy = span.activity() == v1::ACTIVITY_COPY_IN ? "copy in" : "copy out";
  return absl::StrFormat(
      R"({"ph":"X","name":%s,"cat":"%s","pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f,"args":{"request_id":%s%s}})",
      JsonString(kernel ? step.operation() : copy), kernel ? "kernel" : "copy",
      report.device().index() + 1, span.lane() + 1, (span.start_ms() - origin_ms) * 1e3,
      span.duration_ms() * 1e3, JsonString(report.request_id()),
      kernel ? R"(,"algorithm":)" + JsonString(step.algorithm()) : "");
}

std::string ToTrace(std::span<const v1::Report> reports) {
  double origin_ms = std::numeric_limits<double>::infinity();
  std::set<std::string> labels;
  for (const v1::Report& report : reports) {
    const int device = report.device().index();
    labels.insert(Label("process", device, -1, Headline(report.device())));
    for (const v1::Span& span : report.timeline()) {
      origin_ms = std::min(origin_ms, span.start_ms());
      labels.insert(Label("thread", device, span.lane(), absl::StrCat("lane ", span.lane())));
    }
  }
  std::vector<std::string> events(labels.begin(), labels.end());
  for (const v1::Report& report : reports) {
    for (const v1::Span& span : report.timeline()) events.push_back(Event(report, span, origin_ms));
  }
  return absl::StrCat("{\"traceEvents\":[\n", absl::StrJoin(events, ",\n"), "\n]}\n");
}

}  // namespace

absl::Status WriteTrace(const std::string& path, std::span<const v1::Report> reports) {
  if (std::ranges::count(reports, kMaxSpans, &v1::Report::timeline_size) > 0)
    WarnAbout(path)(absl::StrCat("it has only a call's first ", kMaxSpans, " spans"));
  ASSIGN_OR_RETURN(const auto file, Within(path, client::OutputFile::Create(path)));
  RETURN_IF_ERROR(Within(path, file->Write(ToTrace(reports))));
  return Within(path, file->Commit());
}

}  // namespace gpulane::cli
