#include "client/cli/layout/layout_finder.h"

#include "base/reason.h"
#include "base/status_macros.h"
#include "client/cli/layout/inferred_layouts.h"

namespace gpulane::cli {
namespace {

// All of a request that its layouts depend on.
std::string KeyOf(const Request& request) {
  v1::RunRequest outline;
  for (const auto& [name, array, handle] : request.inputs)
    outline.add_inputs()->set_name(absl::StrCat(name, " ", array.ToString()));
  outline.mutable_steps()->Assign(request.steps.begin(), request.steps.end());
  outline.mutable_outputs()->Assign(request.outputs.begin(), request.outputs.end());
  return outline.SerializeAsString();
}

}  // namespace

absl::StatusOr<Layouts> LayoutFinder::Find(const Arguments& arguments, const Dataset& input,
                                           const Request& request) {
  const std::string key = KeyOf(request);
  {
    const MutexLock lock(mutex_);
    if (const auto found = described_.find(key); found != described_.end())
      return LayoutsFrom(found->second, input, request);
  }
  const absl::StatusOr<v1::Description> description = Describe(arguments, connection_, request);
  // A proxy that was set up for 0.1 may let through only the RPCs that its calls made.
  if (ReasonOf(description.status()) == kDaemonTooOld ||
      absl::IsPermissionDenied(description.status()) || absl::IsUnimplemented(description.status()))
    return InferLayouts(input, request);
  RETURN_IF_ERROR(description.status());
  if (description->outputs().empty()) return absl::DataLossError("the daemon's reply is malformed");
  const MutexLock lock(mutex_);
  described_.emplace(key, *description);
  return LayoutsFrom(*description, input, request);
}

}  // namespace gpulane::cli
