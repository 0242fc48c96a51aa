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
#include "client/flow.h"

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
  Plan plan{request, description, transport == Transport::kFlow};
  if (description.refusal().empty() || !FallsBackToFlow(request, arguments.call)) return plan;
  transport = Transport::kFlow;
  const absl::StatusOr<v1::Description> flow = Describe(arguments, connection, request);
  return flow.ok() && flow->refusal().empty() ? Plan{request, *flow, true} : plan;
}

// Prints the file's plan, or adds its members to `json`.
absl::Status DryRunJob(Arguments arguments, const FileJob& job, LazyConnection& connection,
                       LayoutFinder& layouts, std::string& json) {
  arguments.input = job.input;
  arguments.output = job.output;
  ASSIGN_OR_RETURN(const Request request, RequestForFile(arguments, layouts));
  ASSIGN_OR_RETURN(const Plan plan, PlanOf(arguments, connection, request));
  const std::string object = ToJson(plan.description);
  absl::StrAppend(&json, R"(,"output":)", JsonString(job.output), ",",
                  object.substr(1, object.size() - 2));
  if (!arguments.json) RETURN_IF_ERROR(Print(absl::StrCat(Escaped(job.input), ": ", plan.Text())));
  return plan.Refusal();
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
  ASSIGN_OR_RETURN(std::vector<FileJob> jobs, PlanJobs(arguments));
  LazyConnection connection(arguments);
  LayoutFinder layouts(connection);
  Arguments one = arguments;
  one.inputs.clear();
  std::vector<std::string> objects;
  for (FileJob& job : jobs) {
    std::string json = absl::StrCat(R"({"input":)", JsonString(job.input));
    job.status = job.Named(DryRunJob(one, job, connection, layouts, json));
    if (EndsBatch(job.status)) return job.status;
    if (!job.status.ok()) {
      Say(job.status.message());
      absl::StrAppend(&json, R"(,"error":)", JsonString(std::string(job.status.message())));
    }
    objects.push_back(json + "}");
  }
  if (arguments.json)
    RETURN_IF_ERROR(Print(absl::StrCat(R"({"files":[)", absl::StrJoin(objects, ","), "]}\n")));
  return Tally(jobs, "would not be done");
}

}  // namespace gpulane::cli
