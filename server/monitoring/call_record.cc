#include "server/monitoring/call_record.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/reason.h"

namespace gpulane::server {
namespace {

// The part that every version of W3C Trace Context has, or nothing.
std::string_view KnownPart(std::string_view traceparent) {
  constexpr std::string_view kForm = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  const std::string_view known = traceparent.substr(0, kForm.size());
  const auto fits = [](char given, char form) {
    return form == '-' ? given == '-' : absl::ascii_isxdigit(given) && !absl::ascii_isupper(given);
  };
  return std::ranges::equal(known, kForm, fits) ? known : "";
}

}  // namespace

std::array<std::pair<std::string_view, double>, kStages> StagesOf(const v1::Timing& timing) {
  return {{{"queue", timing.queue_ms()},
           {"stage_in", timing.stage_in_ms()},
           {"copy_in", timing.copy_in_ms()},
           {"kernel", timing.kernel_ms()},
           {"copy_out", timing.copy_out_ms()},
           {"stage_out", timing.stage_out_ms()}}};
}

void AddCaller(LogLine& line, const CallRecord& call) {
  line.Add("caller", call.identity).Add("peer", call.peer);
  if (call.process) line.Add("uid", call.process->uid).Add("pid", call.process->pid);
  line.Add("traceparent", KnownPart(call.traceparent));
}

LogLine LogLineForRunning(const CallRecord& call) {
  LogLine line("warning", "slow_call_running");
  line.Add("request_id", call.request_id).Add("method", call.method);
  AddCaller(line, call);
  line.Add("total_ms", call.milliseconds);
  return line;
}

LogLine LogLineFor(const CallRecord& call) {
  const std::string reason = ReasonOf(call.status);
  const bool ours = absl::IsInternal(call.status) || reason == kDeviceFault;
  LogLine line(ours ? "error" : "warning", call.status.ok() ? "slow_call" : "failed_call");
  line.Add("request_id", call.request_id)
      .Add("method", call.method)
      .Add("code", absl::StatusCodeToString(call.status.code()))
      .Add("reason", reason)
      .Add("message", call.status.message());
  AddCaller(line, call);
  line.Add("total_ms", call.milliseconds);
  if (call.timing == nullptr) return line;
  line.Add("device", call.device);
  for (const auto& [stage, milliseconds] : StagesOf(*call.timing))
    line.Add(absl::StrCat(stage, "_ms"), milliseconds);
  return line;
}

}  // namespace gpulane::server
