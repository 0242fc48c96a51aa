#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/array.h"
#include "gpulane/v1/service.pb.h"

namespace grpc {
class Channel;
}

namespace gpulane::client {

inline constexpr std::string_view kDefaultAddress = "127.0.0.1:7450";

enum class Transport : uint8_t {
  // kUnary for small inputs, otherwise kStream.
  kAuto,
  kUnary,
  kStream,
};

struct CallOptions {
  Transport transport = Transport::kAuto;
  absl::Duration timeout = absl::InfiniteDuration();
  // Empty means the least loaded.
  std::optional<int> device;
  // Fill the report's timeline.
  bool timeline = false;
};

struct NamedArray {
  std::string name;
  Array array;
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

// A connection to a daemon. Safe from any thread, and cheap to copy. Calls block, and return the
// daemon's own status if it refuses. Inputs are sent without a copy, so leave their elements
// unchanged during a call.
class Client {
 public:
  // `address` is HOST:PORT or unix:PATH. Unavailable as soon as it is clear that nothing is there.
  static absl::StatusOr<Client> Connect(std::string_view address = kDefaultAddress,
                                        absl::Duration timeout = absl::Seconds(10));

  absl::StatusOr<Reply> Increment(const Array& input, const v1::Increment& how = {},
                                  const CallOptions& options = {}) const;

  // `mask` takes the place of `how.mask`.
  absl::StatusOr<Reply> Convolve(const Array& input, const Array& mask,
                                 const v1::Convolve& how = {},
                                 const CallOptions& options = {}) const;

  absl::StatusOr<Reply> Sort(const Array& keys, const v1::Sort& how = {},
                             const CallOptions& options = {}) const;

  absl::StatusOr<Reply> Reduce(const Array& input, const v1::Reduce& how,
                               const CallOptions& options = {}) const;

  absl::StatusOr<Reply> Run(const Request& request, const CallOptions& options = {}) const;

  absl::StatusOr<v1::ListDevicesResponse> ListDevices(
      absl::Duration timeout = absl::Seconds(10)) const;

  // Whether the daemon says that it is serving.
  absl::StatusOr<bool> Healthy(absl::Duration timeout = absl::Seconds(10)) const;

 private:
  explicit Client(std::shared_ptr<grpc::Channel> channel) : channel_(std::move(channel)) {}

  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace gpulane::client
