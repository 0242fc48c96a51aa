#include "server/process/readings.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/time/clock.h"
#include "server/rpc/call.h"

namespace gpulane::server {
namespace {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it only reads the clock.
const absl::Time kStart = absl::Now();

int64_t ResidentBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

double OldestJobSeconds(const ServerState& state) {
  double oldest = 0;
  for (const auto& monitored : state.calls->Watched()) {
    const Call& call = monitored->call();
    if (call.rpc().kind != Rpc::Kind::kFlow && call.CurrentWork())
      oldest = std::max(oldest, call.age_seconds());
  }
  return oldest;
}

}  // namespace

std::vector<Reading> TakeReadings(const ServerState& state) {
  std::vector<Reading> readings;
  std::pair<std::string, std::string> label;
  const auto add = [&](const std::string& name, const char* help, auto value) {
    readings.push_back(
        {"gpulane_" + name, help, static_cast<double>(value), label.first, label.second});
  };
  const CallRegistry::Counts counts = state.calls->counts();
  add("serving", "1 unless the daemon is draining or has had a device fault.",
      counts.serving ? 1 : 0);
  add("start_timestamp_seconds", "When the process started.", absl::ToUnixSeconds(kStart));
  add("calls_in_flight", "Calls that are under way.", counts.calls);
  add("calls_limit", "--max-calls.", state.options.max_calls);
  add("streams_in_flight", "Those of them that stream.", counts.streams);
  add("streams_limit", "--max-streams.", state.options.max_streams);
  add("exchanges", "Open exchanges, over gRPC and on the local socket.", counts.exchanges);
  add("oldest_job_seconds", "The age of the oldest call that has work, but for flows.",
      OldestJobSeconds(state));
  add("reply_bytes", "Host memory of unary replies.", state.replies->held());
  add("stored_arrays", "Stored arrays.", state.arrays->size());
  add("regions", "Shared regions.", state.regions->count());
  add("region_bytes", "Host memory of shared regions.", state.regions->bytes_in_use());
  add("region_limit_bytes", "--region-memory.", state.options.regions.bytes);
  add("resident_bytes", "Host memory of the process.", ResidentBytes());
  add("log_lines_dropped_total", "Lines that standard error did not take in time.",
      state.log->dropped());
  if (!state.options.tls.certificate.empty()) {
    add("certificate_expiry_timestamp_seconds",
        "The end of --tls-cert, or 0 if the TLS files are unusable.",
        absl::ToUnixSeconds(CheckTlsFiles(state.options.tls).value_or(absl::UnixEpoch())));
  }
  const std::map<std::string, v1::CallerTotals> totals = TotalsByCaller(state);
  // Only those that have accounts, which bounds the number of series.
  state.accounts->ForEach([&](const std::string& name, const Accounts::Account& account) {
    label = {"caller", name.empty() ? "(anonymous)" : name};
    add("caller_calls_total", "Calls of each caller.", account.calls.load());
    add("caller_kernel_seconds_total", "Kernel time of each caller.",
        account.kernel_seconds.load());
    const auto own = totals.find(name);
    if (own == totals.end()) return;
    add("caller_stored_bytes", "Stored arrays of each caller.", own->second.stored_bytes());
    add("caller_region_bytes", "Regions of each caller, on the host and on devices.",
        own->second.host_region_bytes() + own->second.device_region_bytes());
  });
  for (int device = 0; device < state.runtime.device_count(); ++device) {
    label = {"device", std::to_string(device)};
    const Usage usage = state.runtime.usage(device);
    add("jobs_queued", "Jobs that wait for memory.", usage.jobs_queued);
    add("jobs_queued_limit", "--queue-length.", state.runtime.options().queue.jobs);
    add("jobs_running", "Jobs that have their memory.", usage.jobs_running);
    add("lanes_in_use", "Lanes that have work.", usage.lanes_in_use);
    add("lanes", "--lanes.", usage.lanes);
    add("pinned_in_use_bytes", "Staging memory with data in transit.", usage.pinned_in_use_bytes);
    add("pinned_limit_bytes", "--pinned-memory.", usage.pinned_bytes);
    add("device_reserved_bytes", "Device memory of running jobs.", usage.reserved_bytes);
    add("device_held_bytes", "Device memory that the process has taken.", usage.held_bytes);
    add("device_limit_bytes", "--device-memory.", state.runtime.info(device).memory_budget);
    add("stored_bytes", "Device memory of stored arrays and regions.", usage.stored_bytes);
    add("stored_limit_bytes", "--stored-memory.", usage.max_stored_bytes);
  }
  return readings;
}

}  // namespace gpulane::server
