#include "server/process/readings.h"

#include <unistd.h>

#include <fstream>

#include "absl/time/clock.h"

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

}  // namespace

std::vector<Reading> TakeReadings(const ServerState& state) {
  std::vector<Reading> readings;
  int device = -1;
  const auto add = [&](const std::string& name, const char* help, int64_t value) {
    readings.push_back({"gpulane_" + name, help, static_cast<double>(value), device});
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
  add("reply_bytes", "Host memory of unary replies.", state.replies->held());
  add("stored_arrays", "Stored arrays.", state.arrays->size());
  add("regions", "Shared regions.", state.regions->count());
  add("region_bytes", "Memory of shared regions.", state.regions->bytes_in_use());
  add("region_limit_bytes", "--region-memory.", state.options.regions.bytes);
  add("resident_bytes", "Host memory of the process.", ResidentBytes());
  add("log_lines_dropped_total", "Lines that standard error did not take in time.",
      state.log->dropped());
  if (!state.options.tls.certificate.empty()) {
    add("certificate_expiry_timestamp_seconds",
        "The end of --tls-cert, or 0 if the TLS files are unusable.",
        absl::ToUnixSeconds(CheckTlsFiles(state.options.tls).value_or(absl::UnixEpoch())));
  }
  for (device = 0; device < state.runtime.device_count(); ++device) {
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
    add("stored_bytes", "Device memory of stored arrays.", usage.stored_bytes);
    add("stored_limit_bytes", "--stored-memory.", usage.max_stored_bytes);
  }
  return readings;
}

}  // namespace gpulane::server
