#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/device/device_info.h"
#include "gpu/plan/plan.h"

namespace gpulane {

enum class Activity : uint8_t { kCopyIn, kKernel, kCopyOut };

// Where a job ran and where its time went. proto/gpulane/v1/report.proto explains each field.
struct Report {
  struct Step {
    std::string_view operation;
    std::string algorithm;
    double kernel_ms = 0;
  };

  struct Span {
    Activity activity;
    int lane = 0;
    int step = 0;
    double start_ms = 0;
    double duration_ms = 0;
  };
  static constexpr size_t kMaxSpans = 16384;

  // Takes in a later job of the same steps, but for its total time and what it kept.
  void Add(const Report& later);

  // Lives as long as the Runtime.
  const DeviceInfo* device = nullptr;
  double queue_ms = 0;
  double stage_in_ms = 0;
  double copy_in_ms = 0;
  double kernel_ms = 0;
  double copy_out_ms = 0;
  double stage_out_ms = 0;
  double total_ms = 0;
  int64_t bytes_in = 0;
  int64_t bytes_out = 0;
  std::vector<Step> steps;
  std::vector<Span> timeline;

  // The memory of each kept output, in their order. It must not outlive the Runtime.
  std::vector<ExternalMemory> kept;
};

}  // namespace gpulane
