#pragma once

#include <cstddef>
#include <limits>

#include "base/clock.h"

namespace gpulane::server {

// The allocator keeps what large messages needed, which saves the next ones their page faults. This
// gives back the part that has lain unused for a while, so a burst does not stay with a busy
// daemon.
class HeapTrimmer {
 public:
  // Call it many times a second.
  void Poll();

 private:
  Clock::time_point since_ = Clock::now();
  size_t least_free_ = std::numeric_limits<size_t>::max();
};

}  // namespace gpulane::server
