#pragma once

#include <atomic>
#include <cstdint>

namespace gpulane {

// A number that is not 0, and that this process has not given out before.
inline uint64_t NewIdentity() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace gpulane
