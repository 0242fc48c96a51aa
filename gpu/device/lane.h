#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "gpu/ops/op.h"

namespace gpulane {

// A point in a lane's queue. It must not outlive its Device.
class Event {
 public:
  virtual ~Event() = default;

  // Blocks until the lane has reached it.
  virtual absl::Status Wait() const = 0;

  // Whether Wait() would return at once, with any status.
  virtual bool Reached() const = 0;

  // Both events must have been reached, and come from one device.
  virtual absl::StatusOr<double> MillisecondsSince(const Event& earlier) const = 0;

  // When it was reached, in milliseconds on a clock that all lanes of the device share.
  virtual absl::StatusOr<double> Timestamp() const = 0;
};

// An ordered queue of work on a device. Methods return once the work is queued, and the memory
// that they name must stay until it is done. One thread at a time; it must not outlive its Device.
class Lane {
 public:
  virtual ~Lane() = default;

  // `host` is pinned.
  virtual absl::Status CopyIn(void* device, const void* host, int64_t bytes) = 0;
  virtual absl::Status CopyOut(void* host, const void* device, int64_t bytes) = 0;

  // From the memory of the device with index `source`: this one, or one that was opened with it.
  virtual absl::Status CopyFrom(int source, void* to, const void* from, int64_t bytes) = 0;

  virtual absl::Status Launch(const Op& op, const KernelArgs& args) = 0;

  virtual absl::StatusOr<std::unique_ptr<Event>> Record() = 0;

  // Holds later work back until another lane has reached `event`.
  virtual absl::Status After(const Event& event) = 0;

  // Blocks until the queue is empty. Even on failure, the lane then touches no memory.
  virtual absl::Status Drain() = 0;
};

}  // namespace gpulane
