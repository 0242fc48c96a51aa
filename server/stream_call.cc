#include "server/stream_call.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "base/status_macros.h"
#include "server/codec/array_codec.h"
#include "server/input_queue.h"

namespace gpulane::server {
namespace {

// What a stream holds on the host in each direction. Past it, input waits in the caller and
// results wait on the device. The two never wait for each other.
constexpr int64_t kWindowBytes = 8 * kSlotBytes;

// Every event changes the state under the mutex and then calls Pump(), which alone decides what to
// read, what to write and when to finish.
class StreamCall final : public StreamReactor, public Source, public Sink {
 public:
  static StreamReactor* Start(const Host& host, grpc::CallbackServerContext& context) {
    auto call = std::make_shared<StreamCall>(host, context);
    call->self_ = call;
    call->Pump(Lock(call->mutex_));
    return call.get();
  }

  StreamCall(const Host& host, grpc::CallbackServerContext& context) : call_(host, context) {}

  void OnReadDone(bool ok) override {
    const absl::Status status = !ok                     ? EndInput()
                                : request_.has_header() ? AcceptHeader(request_.header())
                                                        : AcceptChunk();
    request_.Clear();
    Lock lock(mutex_);
    reading_ = false;
    Settle(std::move(lock), status);
  }

  void OnWriteDone(bool ok) override {
    Lock lock(mutex_);
    writing_ = false;
    unsent_bytes_ -= std::ssize(response_.chunk().data());
    response_.Clear();
    Settle(std::move(lock), ok ? absl::OkStatus() : Cancelled());
  }

  void OnCancel() override { Settle(Lock(mutex_), Cancelled()); }

  void OnDone() override { self_.reset(); }

  std::optional<Piece> Take(int64_t max_bytes) override {
    Lock lock(mutex_);
    std::optional<Piece> piece = inputs_.Take(max_bytes);
    Pump(std::move(lock));
    return piece;
  }

  absl::Status Begin(int port, const ArraySpec& spec) override {
    Lock lock(mutex_);
    v1::NamedArray& announced = *outbox_.emplace_back().mutable_output();
    announced.set_name(output_names_[port]);
    EncodeSpec(spec, *announced.mutable_array());
    Pump(std::move(lock));
    return absl::OkStatus();
  }

  int64_t Room() override {
    const Lock lock(mutex_);
    return kWindowBytes - unsent_bytes_;
  }

  void Put(Piece piece) override {
    Lock lock(mutex_);
    unsent_bytes_ += std::ssize(piece.bytes);
    v1::Chunk& chunk = *outbox_.emplace_back().mutable_chunk();
    chunk.set_name(output_names_[piece.port]);
    chunk.set_data(piece.bytes);
    Pump(std::move(lock));
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  enum class Stage : uint8_t { kAwaitingHeader, kJobRunning, kJobOver, kFinished };

  static absl::Status Cancelled() { return absl::CancelledError("the call was cancelled"); }

  absl::Status AcceptHeader(const v1::RunRequest& header) {
    absl::StatusOr<DecodedRequest> decoded = DecodeRequest(header, /*streamed=*/true);
    const Lock lock(mutex_);
    if (stage_ != Stage::kAwaitingHeader) return InvalidArgument("header may come only once");
    RETURN_IF_ERROR(failure_);
    RETURN_IF_ERROR(decoded.status());

    inputs_ = InputQueue(*decoded);
    for (const Plan::Port& output : decoded->plan.outputs) output_names_.push_back(output.name);
    // The job shares ownership, because its worker may still be in Pump() when the RPC is done.
    JobRequest job{
        .plan = std::move(decoded->plan),
        .source = self_,
        .sink = self_,
        .done = [this](const absl::StatusOr<Report>& report) { EndJob(report); },
        .host_bytes = inputs_.buffered_bytes() + std::min(inputs_.missing_bytes(), kWindowBytes)};
    const absl::StatusOr<JobHandle> submitted = call_.Submit(std::move(job), header.options());
    if (!submitted.ok()) return failure_ = submitted.status();
    job_ = *submitted;
    stage_ = Stage::kJobRunning;
    return absl::OkStatus();
  }

  absl::Status AcceptChunk() {
    const Lock lock(mutex_);
    RETURN_IF_ERROR(failure_);
    if (stage_ == Stage::kAwaitingHeader)
      return InvalidArgument("the first message must be a header");
    if (!request_.has_chunk()) return InvalidArgument("a message has neither header nor chunk");
    return inputs_.Append(request_.chunk());
  }

  absl::Status EndInput() {
    const Lock lock(mutex_);
    input_ended_ = true;
    if (stage_ == Stage::kAwaitingHeader) return InvalidArgument("the stream ended with no header");
    return inputs_.CheckComplete();
  }

  void EndJob(const absl::StatusOr<Report>& report) {
    Lock lock(mutex_);
    stage_ = Stage::kJobOver;
    if (report.ok()) {
      *outbox_.emplace_back().mutable_report() = call_.Encode(*report);
    } else {
      // A job that this call cancelled brings back that reason, unless it met a worse one.
      failure_ = report.status();
    }
    Pump(std::move(lock));
  }

  // After one of gRPC's events: the job goes on or, if anything has failed, ends.
  void Settle(Lock lock, const absl::Status& status) {
    failure_.Update(status);
    const absl::Status failure = failure_;
    const JobHandle job = job_;
    Pump(std::move(lock));
    failure.ok() ? job.Wake() : job.Cancel(failure);
  }

  // gRPC may call a reaction from inside an operation, so those start without the mutex. One thread
  // at a time pumps for all, which keeps Finish() the last of them.
  void Pump(Lock lock) {
    if (std::exchange(pumping_, true)) return;
    while (stage_ != Stage::kFinished) {
      const bool failed = !failure_.ok();
      if (failed) outbox_.clear();
      // A failed call still reads, to no use, while a write is pending: its caller may be writing
      // everything before it reads.
      if (!reading_ && !input_ended_ &&
          (failed ? writing_ : inputs_.buffered_bytes() < kWindowBytes)) {
        reading_ = true;
        lock.unlock();
        StartRead(&request_);
      } else if (!writing_ && !outbox_.empty()) {
        writing_ = true;
        response_ = std::move(outbox_.front());
        outbox_.pop_front();
        lock.unlock();
        StartWrite(&response_);
      } else if (!writing_ && (failed ? stage_ != Stage::kJobRunning
                                      : stage_ == Stage::kJobOver && input_ended_)) {
        stage_ = Stage::kFinished;
        const absl::Status outcome = failure_;
        lock.unlock();
        Finish(call_.Conclude(outcome));
      } else {
        break;
      }
      lock.lock();
    }
    pumping_ = false;
  }

  const Call call_;
  // gRPC's share of the ownership.
  std::shared_ptr<StreamCall> self_;
  // gRPC's while `reading_` and `writing_`.
  v1::RunStreamRequest request_;
  v1::RunStreamResponse response_;

  std::mutex mutex_;
  Stage stage_ = Stage::kAwaitingHeader;
  absl::Status failure_;
  JobHandle job_;
  InputQueue inputs_;
  std::vector<std::string> output_names_;
  std::deque<v1::RunStreamResponse> outbox_;
  int64_t unsent_bytes_ = 0;
  bool input_ended_ = false;
  bool reading_ = false;
  bool writing_ = false;
  bool pumping_ = false;
};

}  // namespace

StreamReactor* StartStreamCall(const Host& host, grpc::CallbackServerContext& context) {
  return StreamCall::Start(host, context);
}

}  // namespace gpulane::server
