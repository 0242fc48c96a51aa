#include "client/cli/output/printing.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/byte_size.h"
#include "client/cli/output/messages.h"
#include "client/formats/table/text_writer.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/wrappers.pb.h"

namespace gpulane::cli {
namespace {

// JSON has no word for NaN or infinity, so those are strings.
std::string JsonValues(const client::Array& array) {
  std::string list;
  for (int64_t i = 0; i < array.count(); ++i) {
    std::string value;
    client::AppendElement(array, i, value);
    const char* quote = value.find('n') == std::string::npos ? "" : "\"";
    absl::StrAppend(&list, i > 0 ? "," : "", quote, value, quote);
  }
  return list;
}

std::string JsonArray(const client::NamedArray& output, bool with_values) {
  const client::Array& array = output.array;
  std::string json = absl::StrFormat(R"({"dtype":"%s","shape":[%s])", client::NameOf(array.dtype()),
                                     absl::StrJoin(array.shape(), ","));
  if (!output.handle.empty()) absl::StrAppend(&json, R"(,"handle":)", JsonString(output.handle));
  if (with_values) absl::StrAppend(&json, R"(,"values":[)", JsonValues(array.Parts()), "]");
  return json + "}";
}

}  // namespace

std::string Headline(const v1::Device& device) {
  return absl::StrCat(device.name(), " (", device.kind(), " device ", device.index(), ")");
}

std::string JsonString(const std::string& text) {
  google::protobuf::StringValue value;
  value.set_value(text);
  return ToJson(value);
}

std::string FormatTiming(const client::Reply& reply, absl::Duration round_trip) {
  const v1::Report& report = reply.report;
  const v1::Timing& timing = report.timing();
  std::string text = absl::StrCat("ran on ", Headline(report.device()), "\n");
  const double round_trip_ms = absl::ToDoubleMilliseconds(round_trip);
  // Stages that run several at once may add up to more than the whole.
  const double longest =
      std::max({round_trip_ms, timing.stage_in_ms(), timing.copy_in_ms(), timing.kernel_ms(),
                timing.copy_out_ms(), timing.stage_out_ms(), timing.queue_ms()});
  const auto line = [&](std::string_view stage, double ms, std::string_view note = "") {
    absl::StrAppendFormat(&text, "  %-12s%10.3f ms  %s  %s", stage, ms, Bar(ms / longest, 30),
                          note);
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  };
  line("queue", timing.queue_ms());
  line("stage in", timing.stage_in_ms());
  line("copy in", timing.copy_in_ms(), FormatBytes(timing.bytes_in()));
  for (const v1::StepReport& step : report.steps())
    line(step.operation(), step.kernel_ms(), step.algorithm());
  line("copy out", timing.copy_out_ms(), FormatBytes(timing.bytes_out()));
  line("stage out", timing.stage_out_ms());
  line("in daemon", timing.total_ms());
  line("round trip", round_trip_ms, NameOf(reply.transport));
  return text;
}

std::string FormatDevices(const v1::ListDevicesResponse& response) {
  std::string text = absl::StrCat("gpulaned ", response.server_version(), "\n");
  const auto line = [&](std::string_view label, const auto&... pieces) {
    absl::StrAppendFormat(&text, "  %-10s%s\n", label, absl::StrCat(pieces...));
  };
  for (const v1::DeviceStatus& status : response.devices()) {
    const v1::Device& device = status.device();
    const v1::DeviceDetails& details = status.details();
    const v1::DeviceUsage& usage = status.usage();
    absl::StrAppend(&text, Headline(device), "\n");
    if (device.kind() == "cuda") {
      line("uuid", device.uuid());
      line("compute", "capability ", device.compute_capability(), ", ", device.multiprocessors(),
           " multiprocessors at ", details.clock_khz() / 1000, " MHz, ", device.copy_engines(),
           " copy engines");
      line("cuda", "driver ", details.driver_version(), ", runtime ", details.runtime_version());
    } else {
      line("compute", device.multiprocessors(), " threads");
    }
    line("memory", FormatBytes(usage.memory_reserved_bytes()), " reserved of ",
         FormatBytes(usage.memory_budget_bytes()), " for jobs; ",
         FormatBytes(device.memory_bytes()), " in all");
    line("stored", FormatBytes(usage.stored_bytes()), " of ",
         FormatBytes(usage.max_stored_bytes()));
    line("pinned", FormatBytes(usage.pinned_in_use_bytes()), " in use of ",
         FormatBytes(usage.pinned_bytes()));
    line("lanes", usage.lanes_in_use(), " in use of ", usage.lanes());
    line("jobs", usage.jobs_running(), " running, ", usage.jobs_queued(), " queued");
  }
  return text;
}

std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  options.unquote_int64_if_possible = true;
  std::string json;
  CHECK_OK(google::protobuf::json::MessageToJsonString(message, &json, options));
  return json;
}

std::string JsonMembers(const client::Reply& reply, absl::Duration round_trip) {
  v1::Report report = reply.report;
  report.clear_timeline();
  const std::string json = ToJson(report);
  return absl::StrFormat(R"(%s,"transport":"%s","round_trip_ms":%.3f)",
                         json.substr(1, json.size() - 2), NameOf(reply.transport),
                         absl::ToDoubleMilliseconds(round_trip));
}

std::string ToJson(const client::Reply& reply, absl::Duration round_trip,
                   std::span<const client::NamedArray> results, bool with_values) {
  const std::string json = absl::StrCat("{", JsonMembers(reply, round_trip), R"(,"result":)",
                                        JsonArray(results[0], with_values));
  if (results.size() == 1) return json + "}";
  const auto append = [&](std::string* list, const client::NamedArray& each) {
    absl::StrAppend(list, JsonString(each.name), ":", JsonArray(each, with_values));
  };
  return absl::StrCat(json, R"(,"outputs":{)", absl::StrJoin(results, ",", append), "}}");
}

}  // namespace gpulane::cli
