#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/thread_pool.h"
#include "gpu/ops/cut.h"

namespace gpulane {

// What the CPU device lends an operation.
struct CpuContext {
  // Enough light elements to be worth waking a thread for.
  static constexpr int64_t kGrain = 1 << 16;

  ThreadPool& pool;

  // Calls body(begin, end) on pieces of `range`, in parallel.
  void ForEach(Range range, absl::FunctionRef<void(int64_t, int64_t)> body,
               int64_t grain = kGrain) const {
    pool.ParallelFor(range.size(), grain, [&](int64_t begin, int64_t end) {
      body(range.begin + begin, range.begin + end);
    });
  }
};

}  // namespace gpulane
