// Keeps a daemon busy with one call, and measures it.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "client/cli/args/arguments.h"

namespace gpulane::cli {

struct Caller {
  std::function<absl::StatusOr<client::Reply>()> call;
  // Its time does not count.
  std::function<absl::Status(const client::Reply&)> check;
};

struct LoadResult {
  int64_t calls = 0;
  // Those that the daemon had no room for at the time. They are not among `calls`.
  int64_t refused = 0;
  double calls_per_second = 0;
  // With a rate, these count from when a call was due, so a daemon that falls behind shows.
  double p50_ms = 0;
  double p99_ms = 0;
  // The median of each stage.
  v1::Timing timing;
};

// Fails at the first wrong answer or lasting error.
absl::StatusOr<LoadResult> RunLoad(std::span<const Caller> callers, const LoadShape& shape);

}  // namespace gpulane::cli
