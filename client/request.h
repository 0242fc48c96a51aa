// What a call sends and gets back. client/client.h makes the calls.
#pragma once

#include <atomic>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/array.h"
#include "gpulane/v1/service.pb.h"

namespace gpulane::client {

enum class Transport : uint8_t {
  // kLocal on the daemon's host. Elsewhere by size: kUnary or kExchange, kStream, and then
  // kParallel.
  // A call that is too large for the device goes by kFlow. docs/data.md has all the rules.
  kAuto,
  // One message.
  kUnary,
  // Chunks over one connection, both ways at once.
  kStream,
  // Through stored arrays, over several connections.
  kParallel,
  // Through shared memory: in place for arrays from AllocateShared(), and otherwise through stored
  // arrays.
  kShared,
  // Row by row along the first axis of the largest input, or failing that of the first, so that the
  // device never holds all of it. Only for steps that can flow.
  kFlow,
  // On the daemon's host: messages on a Unix socket, and arrays of any size through shared memory.
  kLocal,
  // One message each way, on a stream that stays open for many calls.
  kExchange,
};

// As in "parallel".
const char* NameOf(Transport transport);

// How far a call's payload has got, for another thread to watch. A total grows as the call learns
// of more arrays, and all start again if it changes its transport. Calls of one message
// each way count nothing.
struct Progress {
  struct Bytes {
    std::atomic<int64_t> done = 0;
    std::atomic<int64_t> total = 0;
  };
  Bytes sent;
  Bytes received;
};

struct CallOptions {
  Transport transport = Transport::kAuto;
  absl::Duration timeout = absl::InfiniteDuration();
  // Empty means the least loaded.
  std::optional<int> device;
  // Fill the report's timeline. kAuto then sends one message if it can, so that the
  // timeline has the copies too.
  bool timeline = false;
  // Leave the outputs on the device, for `expiry` after their last use; zero is the daemon's
  // longest.
  bool store = false;
  absl::Duration expiry = absl::ZeroDuration();
  // Memory for the outputs that fit it, which then share its bytes. Reusing it saves the page
  // faults of new memory, and if it is from AllocateShared(), a copy too. If it is from
  // AllocateOnDevice(), those outputs stay on the GPU. It may not overlap an input.
  std::optional<Array> into;
  // Ends the call with Cancelled, on the daemon too, and deletes what it had stored so far.
  std::stop_token stop;
  // Outlives the call.
  Progress* progress = nullptr;
};

struct NamedArray {
  std::string name;
  Array array;
  // If this is set, the elements are a stored array's. In a reply, `array` then has only the type
  // and the shape. In a request those are optional, and help to choose how the results travel.
  std::string handle;
};

// Steps, and the arrays that they read and return. proto/gpulane/v1 explains them.
struct Request {
  std::vector<NamedArray> inputs;
  std::vector<v1::Step> steps;
  // Empty means the last step's results.
  std::vector<std::string> outputs;
};

struct Reply {
  // At least one.
  std::vector<NamedArray> outputs;
  v1::Report report;
  // The one that was used.
  Transport transport = Transport::kUnary;

  const Array& result() const { return outputs.front().array; }
};

// The inputs that are on a device, and `into` if it is.
std::vector<const Array*> ArraysOnDevice(const Request& request, const CallOptions& options);

// Adds the stage and copy times and the bytes of `part` to `total`.
void AddTransfers(const v1::Timing& part, v1::Timing& total);

}  // namespace gpulane::client
