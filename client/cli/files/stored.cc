#include "client/cli/files/stored.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/byte_size.h"
#include "base/status_macros.h"
#include "base/token.h"
#include "client/cli/files/connection.h"
#include "client/cli/output/job_tables.h"
#include "client/cli/output/messages.h"
#include "client/cli/output/printing.h"
#include "client/cli/output/progress_display.h"

namespace gpulane::cli {
namespace {

Array WithoutElements(const v1::StoredArray& stored) {
  return Array::Wrap(stored.dtype(), {stored.shape().begin(), stored.shape().end()}, nullptr);
}

}  // namespace

std::optional<std::string> HandleIn(std::string_view text) {
  const bool handle = absl::ConsumePrefix(&text, "@") && text.size() == kTokenLength &&
                      std::ranges::all_of(text, absl::ascii_isxdigit);
  return handle ? std::optional<std::string>(text) : std::nullopt;
}

absl::StatusOr<Dataset> FetchStored(const Arguments& arguments, const std::string& handle) {
  ASSIGN_OR_RETURN(const Connection connection, ConnectToRunning(arguments));
  ASSIGN_OR_RETURN(const Array array,
                   connection.client.Get(handle, ProgressDisplay().Attach(arguments.call)));
  return Dataset{array};
}

absl::StatusOr<Dataset> DescribeStored(const Arguments& arguments, const std::string& handle) {
  ASSIGN_OR_RETURN(const Connection connection, ConnectToRunning(arguments));
  ASSIGN_OR_RETURN(const auto listed,
                   connection.client.ListArrays(handle, QueryTimeout(arguments)));
  if (listed.arrays_size() != 1) return absl::DataLossError("the daemon's reply is malformed");
  return Dataset{.array = WithoutElements(listed.arrays(0)), .handle = handle};
}

absl::Status PutArray(const Arguments& arguments, const Array& array) {
  ASSIGN_OR_RETURN(const Connection connection, ConnectToRunning(arguments));
  ASSIGN_OR_RETURN(const v1::StoredArray stored,
                   connection.client.Put(array, ProgressDisplay().Attach(arguments.call)));
  return Print((arguments.json ? ToJson(stored) : "@" + stored.handle()) + "\n");
}

absl::Status ListArrays(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection connection, ConnectToRunning(arguments));
  const absl::Duration timeout = QueryTimeout(arguments);
  ASSIGN_OR_RETURN(const auto listed, arguments.all_callers
                                          ? connection.client.ListAllArrays(timeout)
                                          : connection.client.ListArrays("", timeout));
  if (arguments.json) return Print(ToJson(listed) + "\n");
  std::string text;
  for (const v1::StoredArray& stored : listed.arrays()) {
    const Array array = WithoutElements(stored);
    absl::StrAppendFormat(&text, "@%s  device %d  %10s  %s%s%s\n", stored.handle(), stored.device(),
                          FormatBytes(array.count() * SizeOf(array.dtype())), array.ToString(),
                          stored.missing_bytes() > 0 ? ", incomplete" : "",
                          arguments.all_callers ? "  " + FormatCaller(stored.caller()) : "");
  }
  return Print(text);
}

absl::Status DeleteArrays(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection connection, ConnectToRunning(arguments));
  absl::Status status;
  for (const std::string& text : arguments.handles) {
    const std::string handle(absl::StripPrefix(text, "@"));
    status.Update(Within(text, connection.client.Delete(handle, QueryTimeout(arguments))));
  }
  return status;
}

}  // namespace gpulane::cli
