// A filter is linear. So its state after a chunk of samples is the state that those leave from
// rest, plus a matrix times the state before them. That lets chunks run side by side.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/mutex.h"
#include "gpu/ops/iir/recursion.h"

namespace gpulane {

// A chunk has 2^kChunkBits samples. 2^kGroupBits of those are a group, and so on upwards.
inline constexpr int kChunkBits = 9;
inline constexpr int kGroupBits = 4;

struct Transitions {
  // For signals of up to 2^`length_bits` samples.
  static Transitions Of(const Recursion& filter, int length_bits);

  // For a chunk, for a group and so on, one after another and each by rows.
  std::vector<double> matrices;
  // Working by them adds errors to the output. For each sample, their square is at most about the
  // sum of these times the squares of the state.
  std::vector<double> error_weights;
  // For white noise, that makes this relative error. It is infinite for an unstable filter.
  double error;
};

// Keeps those of one filter, because they take up to milliseconds. Safe from any thread.
class TransitionCache {
 public:
  // It stays valid for as long as the cache.
  const Transitions& For(const Recursion& filter, int64_t length);

 private:
  Mutex mutex_;
  std::map<int, Transitions> by_length_bits_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane
