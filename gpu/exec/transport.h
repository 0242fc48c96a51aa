// All that a transport adds to a job. The executor calls these from one thread at a time,
// and never after the job is done. They must not block: when they have more to give or more room,
// their owner calls JobHandle::Wake().
#pragma once

#include <cstdint>
#include <optional>
#include <span>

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
  // error ends the job. It may give memory to copy the output straight into, in place of Put(),
  // which it keeps valid until the job is done. That is pinned, or on Plan::output_device.
  virtual absl::StatusOr<char*> Begin(int /*port*/, const ArraySpec& /*spec*/) { return nullptr; }

  // How many more bytes it wants now. The last piece may overshoot that.
  virtual int64_t Room() = 0;

  virtual void Put(Piece piece) = 0;
};

// Pinned memory of the caller's own, from and to which the device copies directly, a piece at a
// time. It brings the inputs that the Source does not. It takes, one after another, all outputs for
// which the Sink gave no place.
class Windows {
 public:
  struct Arrival {
    int port;
    std::span<const char> bytes;
  };

  virtual ~Windows() = default;

  // As Source::Take(). The bytes stay until InputCopied() has told of them, in the same order.
  virtual std::optional<Arrival> NextInput(int64_t max_bytes) = 0;
  virtual void InputCopied(int64_t bytes) = 0;

  // Where up to `max_bytes` of output go next, which is nowhere if it has no room now.
  virtual std::span<char> NextRoom(int64_t max_bytes) = 0;
  virtual void OutputCopied(int64_t bytes) = 0;
};

}  // namespace gpulane
