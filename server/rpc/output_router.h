#pragma once

#include <string>
#include <vector>

#include "server/codec/request_codec.h"

namespace gpulane::server {

// Sends each of a call's outputs where the caller wants it: into the store, into a region, or back
// in the reply. Not thread-safe.
class OutputRouter {
 public:
  OutputRouter() = default;
  // `resources` must outlive it.
  OutputRouter(const CallerResources& resources, DecodedRequest& request);

  // As Sink::Begin(). `output` gets its name, type and shape and, unless it travels in the reply,
  // where it will be.
  char* Route(int port, const ArraySpec& spec, v1::NamedArray& output);

  // Once the job has ended, makes the handles that Route() gave out work if it succeeded, and lets
  // go of the region. Gives the call's status.
  absl::Status Commit(const absl::StatusOr<Report>& report);

 private:
  struct Output {
    std::string name;
    bool kept;
    std::string handle;
    ArraySpec spec;
  };

  const CallerResources* resources_ = nullptr;
  std::vector<Output> outputs_;
  Clock::duration expiry_ = {};
  // What is left of the span for outputs, and where that begins.
  v1::RegionSpan span_;
  ExternalMemory place_;
};

// Whether the elements of an output that Route() described come in the reply.
inline bool Travels(const v1::Array& routed) {
  return routed.handle().empty() && !routed.has_region();
}

}  // namespace gpulane::server
