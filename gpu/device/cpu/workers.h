#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "gpu/array/host_device.h"
#include "gpu/device/cpu/context.h"
#include "gpu/device/cpu/vectors.h"
#include "gpu/ops/contract.h"

namespace gpulane {

// Shares tasks out among threads that each have some scratch memory of their own.
class Workers {
 public:
  Workers(const CpuContext& cpu, int64_t tasks, int64_t bytes_each)
      : cpu_(cpu),
        tasks_(tasks),
        count_(std::min<int64_t>(tasks, cpu.pool.threads())),
        bytes_each_(RoundUp(bytes_each, 256)) {}

  int64_t scratch_bytes() const { return count_ * bytes_each_; }

  // Calls work(task, memory) for each task, Vectorized(), until `meter` tells it to stop.
  template <typename Work>
  absl::Status Run(void* scratch, const WorkMeter* meter, const Work& work) const {
    const auto proceed = [&] { return meter != nullptr ? meter->Charge(0) : absl::OkStatus(); };
    std::atomic<int64_t> next = 0;
    const auto serve = [&](int64_t worker, int64_t) {
      void* const memory = static_cast<char*>(scratch) + worker * bytes_each_;
      for (int64_t task = next++; task < tasks_ && proceed().ok(); task = next++)
        Vectorized([&] { work(task, memory); });
    };
    cpu_.ForEach({0, count_}, serve, /*grain=*/1);
    return proceed();
  }

 private:
  const CpuContext& cpu_;
  const int64_t tasks_;
  const int64_t count_;
  const int64_t bytes_each_;
};

}  // namespace gpulane
