#pragma once

#include <cstdint>
#include <string_view>

namespace gpulane {

// Shows its own life as a range of the NVTX domain "gpulane" in Nsight. With no profiler attached
// it costs next to nothing.
class TraceRange {
 public:
  // Named `what`, followed by the request's id.
  TraceRange(std::string_view what, uint64_t request);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace gpulane
