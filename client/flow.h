#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "base/mutex.h"
#include "client/client.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/sync_stream.h"

namespace gpulane::client {

class Daemon;
struct Requirement;

// A call whose results come back while its input is being written. One thread may write and close
// while another reads. The daemon holds only so much, so a writer has to have a reader. It is
// never tried again.
class Flow {
 public:
  struct Part {
    std::string name;
    // The output's next rows or, unless it `flows`, all of it.
    Array array;
    bool flows = false;
  };

  // The inputs whose first length is 0 flow; they give the type and the shape of the rows. Of the
  // options, it takes the timeout, the device, the timeline and the stop.
  Flow(const Client& client, const Request& request, const CallOptions& options = {});
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;
  ~Flow();

  // To the input with that name, or with none the first. Aborted if the call has ended, and
  // Finish() then tells why. The rows are sent without a copy, so leave their elements unchanged.
  absl::Status Write(const Array& rows, std::string_view name = "");
  void Close();

  // Waits. Nothing once the call has ended.
  std::optional<Part> Read();

  // Safe from any thread.
  void Cancel() { cancelled_.request_stop(); }

  // Once, after Read() has given nothing and no thread writes any more.
  absl::StatusOr<v1::Report> Finish();

 private:
  struct Output {
    Dtype dtype;
    Shape shape;
    absl::Cord bytes;
  };

  // What is complete of the output that `message` is about.
  absl::StatusOr<std::optional<Part>> Take(const v1::RunStreamResponse& message);

  // Sends an empty chunk. A proxy built with Go 1.26 passes on the end of a call only
  // when the caller next sends something, which one that waits for an answer never would.
  void SendKeepalive();

  std::shared_ptr<Daemon> daemon_;
  std::unique_ptr<const Requirement> needed_;
  std::stop_source cancelled_;
  const std::stop_callback<std::function<void()>> on_stop_;
  const std::shared_ptr<grpc::ClientContext> context_;
  // Null if no daemon could take the call, and after Finish().
  std::unique_ptr<grpc::ClientReaderWriter<v1::RunStreamRequest, v1::RunStreamResponse>> stream_;
  std::vector<NamedArray> inputs_;
  std::map<std::string, Output> outputs_;
  absl::Status read_;
  v1::Report report_;
  // gRPC takes one write at a time.
  Mutex writing_;
  std::jthread keepalive_;
};

// Whether Client::Run() would try `request` as a flow if it is past one of the daemon's limits. It
// takes no input to lie in a region.
bool FallsBackToFlow(const Request& request, const CallOptions& options);

}  // namespace gpulane::client
