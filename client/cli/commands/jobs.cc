#include "client/cli/commands/jobs.h"

#include <map>
#include <optional>
#include <string>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/files/connection.h"
#include "client/cli/output/job_tables.h"
#include "client/cli/output/messages.h"
#include "client/cli/output/printing.h"

namespace gpulane::cli {
namespace {

constexpr std::string_view kOnlyOwn = "only your own calls are shown; an operator sees all";

// Turns the callers' kernel times into their shares of the time between two listings.
class Shares {
 public:
  // Nothing at the first.
  std::map<std::string, double> Since(const v1::ListJobsResponse& listed) {
    const absl::Time now = absl::Now();
    std::map<std::string, double> shares;
    for (const v1::CallerTotals& own : listed.callers()) {
      const double before = std::exchange(seconds_[own.caller()], own.kernel_seconds());
      // A daemon that has restarted counts from 0 again.
      const double gained = std::max(own.kernel_seconds() - before, 0.0);
      if (last_) shares[own.caller()] = gained / absl::ToDoubleSeconds(now - *last_);
    }
    last_ = now;
    return shares;
  }

 private:
  std::optional<absl::Time> last_;
  std::map<std::string, double> seconds_;
};

absl::StatusOr<std::string> Frame(const Arguments& arguments, const Client& client,
                                  Shares& shares) {
  ASSIGN_OR_RETURN(const auto listed, client.ListJobs(QueryTimeout(arguments)));
  if (arguments.json) return ToJson(listed) + "\n";
  ASSIGN_OR_RETURN(const auto devices, client.ListDevices(QueryTimeout(arguments)));
  return absl::StrCat(FormatLoad(devices), listed.is_operator() ? "" : absl::StrCat(kOnlyOwn, "\n"),
                      "\n", FormatCallers(listed, shares.Since(listed)), "\n", FormatJobs(listed));
}

}  // namespace

absl::Status ListJobs(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection connection, ConnectToRunning(arguments));
  ASSIGN_OR_RETURN(const auto listed, connection.client.ListJobs(QueryTimeout(arguments)));
  if (arguments.json) return Print(ToJson(listed) + "\n");
  if (!listed.is_operator()) Say(kOnlyOwn);
  return Print(absl::StrCat(FormatJobs(listed), "\n", FormatCallers(listed)));
}

absl::Status CancelJobs(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection connection, ConnectToRunning(arguments));
  absl::Status status;
  for (const std::string& id : arguments.request_ids) {
    // The command says the last error itself.
    const absl::Status cancelled = connection.client.CancelJob(id, QueryTimeout(arguments));
    if (!cancelled.ok() && !status.ok()) Say(status.message());
    if (!cancelled.ok()) status = cancelled;
  }
  return status;
}

absl::Status Top(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection connection, ConnectToRunning(arguments));
  const bool live = !arguments.json && OutputIsScreen();
  std::optional<int> left = arguments.top.count;
  if (!left && !live) left = 1;
  Shares shares;
  while (true) {
    ASSIGN_OR_RETURN(const std::string frame, Frame(arguments, connection.client, shares));
    RETURN_IF_ERROR(live ? Redraw(frame) : Print(frame));
    if (left && --*left == 0) return absl::OkStatus();
    if (!live && !arguments.json) RETURN_IF_ERROR(Print("\n"));
    absl::SleepFor(arguments.top.interval);
  }
}

}  // namespace gpulane::cli
