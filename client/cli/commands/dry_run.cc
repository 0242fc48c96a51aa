#include "client/cli/commands/dry_run.h"

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "client/cli/commands/batch.h"
#include "client/cli/commands/one_file.h"
#include "client/cli/output/description.h"
#include "client/cli/output/messages.h"
#include "client/cli/output/printing.h"

namespace gpulane::cli {
namespace {

struct Plan {
  Request request;
  v1::Description description;
  bool flows = false;

  std::string Text() const { return FormatDescription(request, description, flows); }

  absl::Status Refusal() const {
    const std::string& refusal = description.refusal();
    return refusal.empty() ? absl::OkStatus() : absl::ResourceExhaustedError(refusal);
  }
};

absl::StatusOr<Plan> PlanOf(Arguments arguments, LazyConnection& connection,
                            const Request& request) {
  ASSIGN_OR_RETURN(const v1::Description description, Describe(arguments, connection, request));
  Transport& transport = arguments.call.transport;
  const Plan plan{request, description, transport == Transport::kFlow};
  // A call that is past a limit goes as a flow if it can.
  if (description.refusal().empty() || transport != Transport::kAuto || arguments.call.store)
    return plan;
  transport = Transport::kFlow;
  const absl::StatusOr<v1::Description> flow = Describe(arguments, connection, request);
  return flow.ok() && flow->refusal().empty() ? Plan{request, *flow, true} : plan;
}

}  // namespace

absl::Status DryRun(const Arguments& arguments, MakeRequest make_request) {
  LazyConnection connection(arguments);
  LayoutFinder layouts(connection);
  ASSIGN_OR_RETURN(const Request request, make_request(arguments, layouts));
  ASSIGN_OR_RETURN(const Plan plan, PlanOf(arguments, connection, request));
  RETURN_IF_ERROR(Print(arguments.json ? ToJson(plan.description) + "\n" : plan.Text()));
  return plan.Refusal();
}

absl::Status DryRunBatch(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::vector<FileJob> jobs, PlanJobs(arguments));
  LazyConnection connection(arguments);
  LayoutFinder layouts(connection);
  Arguments one = arguments;
  std::vector<std::string> objects;
  for (const FileJob& job : jobs) {
    one.input = job.input;
    one.output = job.output;
    const absl::StatusOr<Request> request = RequestForFile(one, layouts);
    RETURN_IF_ERROR(job.Named(request.status()));
    const absl::StatusOr<Plan> plan = PlanOf(one, connection, *request);
    RETURN_IF_ERROR(job.Named(plan.ok() ? plan->Refusal() : plan.status()));
    if (arguments.json) {
      objects.push_back(absl::StrCat(R"({"input":)", JsonString(job.input), R"(,"output":)",
                                     JsonString(job.output), ",",
                                     ToJson(plan->description).substr(1)));
    } else {
      RETURN_IF_ERROR(Print(absl::StrCat(Escaped(job.input), ": ", plan->Text())));
    }
  }
  if (!arguments.json) return absl::OkStatus();
  return Print(absl::StrCat(R"({"files":[)", absl::StrJoin(objects, ","), "]}\n"));
}

}  // namespace gpulane::cli
