#include "client/cli/bench/bench_report.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/byte_size.h"
#include "client/cli/output/printing.h"

namespace gpulane::cli {
namespace {

double GigabytesPerSecond(const Measurement& m) {
  return m.load.calls_per_second * static_cast<double>(m.bytes) / 1e9;
}

}  // namespace

std::string AlgorithmsOf(const Measurement& m) {
  return absl::StrJoin(
      m.first.report.steps(), " | ",
      [](std::string* text, const v1::StepReport& step) { *text += step.algorithm(); });
}

std::string AsJson(const Measurement& m) {
  return absl::StrFormat(
      R"({"device":%s,"transport":"%s","algorithm":%s,"bytes":%d,"checked":"%s","calls":%d,"refused":%d,)"
      R"("calls_per_second":%.6g,"gb_per_second":%.6g,"p50_ms":%.6g,"p99_ms":%.6g,"timing":%s})",
      ToJson(m.first.report.device()), NameOf(m.first.transport), JsonString(AlgorithmsOf(m)),
      m.bytes, m.by_definition ? "definition" : "repetition", m.load.calls, m.load.refused,
      m.load.calls_per_second, GigabytesPerSecond(m), m.load.p50_ms, m.load.p99_ms,
      ToJson(m.load.timing));
}

std::string AsTable(std::span<const Measurement> rows) {
  const Measurement& top = rows.front();
  std::string text = absl::StrCat(
      FormatBytes(top.bytes), " by ", NameOf(top.first.transport), " on ",
      top.first.report.device().name(), "; answers checked ",
      top.by_definition ? "against the definition" : "against the first", "; times in ms\n\n");
  absl::StrAppendFormat(&text, "%10s%8s%10s%10s%10s%10s%10s%10s%10s%10s  algorithm\n", "calls/s",
                        "GB/s", "p50", "p99", "queue", "stage in", "copy in", "kernel", "copy out",
                        "stage out");
  for (const Measurement& m : rows) {
    const v1::Timing& t = m.load.timing;
    absl::StrAppendFormat(&text, "%10.1f%8.3f", m.load.calls_per_second, GigabytesPerSecond(m));
    for (const double ms : {m.load.p50_ms, m.load.p99_ms, t.queue_ms(), t.stage_in_ms(),
                            t.copy_in_ms(), t.kernel_ms(), t.copy_out_ms(), t.stage_out_ms()}) {
      absl::StrAppendFormat(&text, "%10.3f", ms);
    }
    absl::StrAppend(&text, "  ", AlgorithmsOf(m),
                    m.load.refused > 0 ? absl::StrCat("; ", m.load.refused, " refused") : "", "\n");
  }
  return text;
}

}  // namespace gpulane::cli
