#include "client/cli/steps/plan_file.h"

#include "base/quote.h"
#include "base/status_macros.h"
#include "client/cli/files/files.h"
#include "client/formats/input_file.h"
#include "client/formats/table/text_encoding.h"
#include "google/protobuf/json/json.h"

namespace gpulane::cli {
namespace {

absl::StatusOr<v1::RunRequest> ReadPlan(const std::string& path) {
  ASSIGN_OR_RETURN(const InputFile file, ReadInputFile(path));
  ASSIGN_OR_RETURN(const InputFile text, DecodeText(file, ""));
  v1::RunRequest plan;
  RETURN_IF_ERROR(google::protobuf::json::JsonStringToMessage(text.view(), &plan));
  if (!plan.inputs().empty() || plan.has_options()) {
    return InvalidArgument(
        "a plan has only steps and outputs; give further arrays with --input NAME=FILE");
  }
  return plan;
}

}  // namespace

absl::StatusOr<Request> LoadPlan(const Arguments& arguments) {
  if (arguments.plan.empty()) return Request();
  ASSIGN_OR_RETURN(const v1::RunRequest plan, Within(arguments.plan, ReadPlan(arguments.plan)));
  Request request{.steps = {plan.steps().begin(), plan.steps().end()},
                  .outputs = {plan.outputs().begin(), plan.outputs().end()}};
  for (const std::string& each : arguments.plan_inputs) {
    const size_t equals = each.find('=');
    if (equals == std::string::npos)
      return InvalidArgument("--input is ", Quote(each), " but must be NAME=FILE");
    ASSIGN_OR_RETURN(const Dataset file, LoadOther(arguments, each.substr(equals + 1)));
    request.inputs.push_back({each.substr(0, equals), file.array, file.handle});
  }
  return request;
}

}  // namespace gpulane::cli
