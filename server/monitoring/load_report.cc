#include "server/monitoring/load_report.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/periodic.h"

namespace gpulane::server {
namespace {

constexpr std::chrono::milliseconds kPeriod{250};
constexpr double kMemorySeconds = 2;

double Fraction(int64_t part, int64_t whole) {
  return whole > 0 ? std::min(static_cast<double>(part) / static_cast<double>(whole), 1.0) : 0;
}

}  // namespace

LoadReport::LoadReport(const Runtime& runtime)
    : runtime_(runtime), publisher_(Periodically(kPeriod, [this, last = Clock::now()]() mutable {
        Publish(MillisecondsSince(last) / 1000);
        last = Clock::now();
      })) {}

void LoadReport::Count(const CallRecord& call) {
  if (absl::IsUnavailable(call.status)) {
    refusals_.Add(1);
  } else if (const v1::Timing* timing = call.timing) {
    jobs_.Add(1);
    // The total would count the waits for a slow caller too.
    const double device_ms = timing->copy_in_ms() + timing->kernel_ms() + timing->copy_out_ms();
    busy_seconds_.Add((timing->queue_ms() + device_ms) / 1000);
  }
}

double LoadReport::Rate::Take(double seconds) {
  const double latest = sum_.exchange(0, std::memory_order_relaxed) / seconds;
  rate_ = std::lerp(latest, rate_, std::exp(-seconds / kMemorySeconds));
  return rate_;
}

void LoadReport::Publish(double seconds) {
  const int devices = runtime_.device_count();
  int64_t queued = 0;
  int64_t used_bytes = 0;
  int64_t budget_bytes = 0;
  for (int device = 0; device < devices; ++device) {
    const Usage usage = runtime_.usage(device);
    queued += usage.jobs_queued;
    used_bytes += usage.reserved_bytes + usage.stored_bytes;
    budget_bytes += runtime_.info(device).memory_budget;
  }
  const double refusals = refusals_.Take(seconds);
  recorder_->SetQps(jobs_.Take(seconds) + refusals);
  recorder_->SetEps(refusals);
  recorder_->SetApplicationUtilization(busy_seconds_.Take(seconds) / devices);
  recorder_->SetMemoryUtilization(Fraction(used_bytes, budget_bytes));
  recorder_->SetNamedUtilization(
      "queue", Fraction(queued, int64_t{runtime_.options().queue.jobs} * devices));
}

}  // namespace gpulane::server
