// All that a transport adds to a job. The executor calls these from one thread at a time,
// and never after the job is done. They must not block: when they have more to give or more room,
// their owner calls JobHandle::Wake().
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gpu/array/array_spec.h"

namespace gpulane {

// The next bytes of the array at `port` in Plan::inputs or Plan::outputs.
struct Piece {
  int port;
  absl::Cord bytes;
};

class Source {
 public:
  virtual ~Source() = default;

  // 1 to `max_bytes` of what has arrived, or nothing for now. Never more than an input holds.
  virtual std::optional<Piece> Take(int64_t max_bytes) = 0;
};

class Sink {
 public:
  virtual ~Sink() = default;

  // Tells it of each output in turn, once that one's shape is known and before any of its bytes. An
  // error ends the job. It may give pinned memory to copy the output straight into, in place of
  // Put(), which it keeps valid until the job is done.
  virtual absl::StatusOr<char*> Begin(int /*port*/, const ArraySpec& /*spec*/) { return nullptr; }

  // How many more bytes it wants now. The last piece may overshoot that.
  virtual int64_t Room() = 0;

  virtual void Put(Piece piece) = 0;
};

}  // namespace gpulane
