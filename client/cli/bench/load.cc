#include "client/cli/bench/load.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <thread>

#include "base/clock.h"
#include "base/reason.h"
#include "base/status_macros.h"

namespace gpulane::cli {
namespace {

using Seconds = std::chrono::duration<double>;

// The whole call, and then Timing's stages.
using Sample = std::array<float, 8>;

Sample SampleOf(Seconds latency, const v1::Timing& t) {
  Sample sample;
  std::ranges::copy(std::array{latency.count() * 1e3, t.queue_ms(), t.stage_in_ms(), t.copy_in_ms(),
                               t.kernel_ms(), t.copy_out_ms(), t.stage_out_ms(), t.total_ms()},
                    sample.begin());
  return sample;
}

// What one caller saw.
struct Tally {
  std::vector<Sample> samples;
  int64_t refused = 0;
  Seconds elapsed{};
  absl::Status status;
};

class Load {
 public:
  explicit Load(const LoadShape& shape)
      : shape_(shape),
        end_(start_ + absl::ToChronoNanoseconds(std::min(shape.duration, absl::Hours(24 * 365)))) {}

  Tally Work(const Caller& caller) {
    Tally tally;
    Seconds checking{};
    for (bool first = true; !failed_; first = false) {
      const Clock::time_point due = NextDue();
      if (due >= end_ && !(first && !shape_.rate)) break;
      std::this_thread::sleep_until(due);
      const absl::StatusOr<client::Reply> reply = caller.call();
      const Clock::time_point answered = Clock::now();
      if (ReasonOf(reply.status()) == kQueueFull) {
        ++tally.refused;
        continue;
      }
      tally.status = reply.ok() ? caller.check(*reply) : reply.status();
      if (!tally.status.ok()) failed_ = true;
      if (reply.ok()) tally.samples.push_back(SampleOf(answered - due, reply->report.timing()));
      checking += Clock::now() - answered;
    }
    // While one of several callers checks, the others have the daemon to themselves.
    if (shape_.callers > 1) checking = {};
    tally.elapsed =
        shape_.rate ? std::max(Clock::now(), end_) - start_ : Clock::now() - start_ - checking;
    return tally;
  }

 private:
  Clock::time_point NextDue() {
    if (!shape_.rate) return Clock::now();
    const Seconds offset(static_cast<double>(begun_++) / *shape_.rate);
    return offset < end_ - start_ ? start_ + std::chrono::duration_cast<Clock::duration>(offset)
                                  : end_;
  }

  const LoadShape shape_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point end_;
  std::atomic<int64_t> begun_ = 0;
  std::atomic<bool> failed_ = false;
};

// By nearest rank.
double Percentile(std::vector<Sample>& samples, size_t column, double share) {
  const auto at =
      samples.begin() + (std::llround(std::ceil(share * static_cast<double>(samples.size()))) - 1);
  std::ranges::nth_element(samples, at, {}, [&](const Sample& sample) { return sample[column]; });
  return (*at)[column];
}

}  // namespace

absl::StatusOr<LoadResult> RunLoad(std::span<const Caller> callers, const LoadShape& shape) {
  std::vector<Tally> tallies(callers.size());
  {
    Load load(shape);
    std::vector<std::jthread> threads(callers.size());
    for (size_t i = 0; i < callers.size(); ++i) {
      threads[i] = std::jthread([&, i] { tallies[i] = load.Work(callers[i]); });
    }
  }

  LoadResult result;
  std::vector<Sample> samples;
  for (const Tally& tally : tallies) {
    RETURN_IF_ERROR(tally.status);
    samples.insert(samples.end(), tally.samples.begin(), tally.samples.end());
    result.refused += tally.refused;
    result.calls_per_second += static_cast<double>(tally.samples.size()) / tally.elapsed.count();
  }
  if (samples.empty()) return absl::UnavailableError("the daemon had no room for any call");
  result.calls = std::ssize(samples);
  result.p50_ms = Percentile(samples, 0, 0.5);
  result.p99_ms = Percentile(samples, 0, 0.99);
  result.timing.set_queue_ms(Percentile(samples, 1, 0.5));
  result.timing.set_stage_in_ms(Percentile(samples, 2, 0.5));
  result.timing.set_copy_in_ms(Percentile(samples, 3, 0.5));
  result.timing.set_kernel_ms(Percentile(samples, 4, 0.5));
  result.timing.set_copy_out_ms(Percentile(samples, 5, 0.5));
  result.timing.set_stage_out_ms(Percentile(samples, 6, 0.5));
  result.timing.set_total_ms(Percentile(samples, 7, 0.5));
  return result;
}

}  // namespace gpulane::cli
