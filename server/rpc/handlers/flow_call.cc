#include "server/rpc/handlers/flow_call.h"

#include <algorithm>
#include <utility>

#include "gpu/flow/pipeline.h"
#include "server/codec/array_codec.h"
#include "server/codec/flow_codec.h"
#include "server/rpc/stream_pump.h"

namespace gpulane::server {
namespace {

// About what it costs to hold a message, however small.
constexpr int64_t kMessageOverhead = 512;

// Runs one block at a time, while the caller reads the results.
class FlowCall final
    : public StreamPump<StreamReactor, v1::RunStreamRequest, v1::RunStreamResponse>,
      public Pipeline::Receiver {
 public:
  explicit FlowCall(std::unique_ptr<RpcCall> call) : StreamPump(std::move(call)) {}

  void Announce(int port, const ArraySpec& spec) override {
    v1::RunStreamResponse message;
    message.mutable_output()->set_name(names_[port]);
    EncodeSpec(spec, *message.mutable_output()->mutable_array());
    Send(std::move(message));
  }

  void Emit(int port, const absl::Cord& bytes) override {
    for (size_t offset = 0; offset < bytes.size(); offset += kSlotBytes) {
      v1::RunStreamResponse message;
      message.mutable_chunk()->set_name(names_[port]);
      message.mutable_chunk()->set_data(bytes.Subcord(offset, kSlotBytes));
      const int64_t size = std::ssize(message.chunk().data());
      Send(std::move(message), size + kMessageOverhead);
    }
  }

 private:
  absl::Status Accept(const v1::RunStreamRequest& message) override {
    RETURN_IF_ERROR(CheckOrder(message, has_header_));
    if (message.has_header()) return Begin(message.header());
    const MutexLock lock(mutex_);
    RETURN_IF_ERROR(this->failure());
    if (message.chunk().name().empty() && message.chunk().data().empty()) {
      MarkAsKeepalive();
      return absl::OkStatus();
    }
    return splitter_->Append(message.chunk().name(), message.chunk().data());
  }

  absl::Status Begin(const v1::RunRequest& header) {
    ASSIGN_OR_RETURN(FlowModel model,
                     DecodeFlow(header, call().resources(), call().state().options.max_steps));
    options_ = header.options();
    for (const Plan::Port& output : model.plan.outputs) names_.push_back(output.name);
    const Runtime& runtime = call().state().runtime;
    report_.device = &runtime.info(std::clamp(options_.device(), 0, runtime.device_count() - 1));
    std::vector<std::string_view> steps;
    for (const Plan::Step& step : model.plan.steps)
      report_.steps.push_back({steps.emplace_back(step.operation)});
    // By the smallest device, so that the blocks do not depend on which one is idle.
    auto splitter =
        std::make_unique<BlockSplitter>(model, model.BlockRows(runtime.least_memory_budget()));
    if (model.unmeasured.empty()) {
      pipeline_ = std::make_unique<Pipeline>(std::move(model), *this);
    } else {
      unmeasured_ = std::make_unique<Unmeasured>(header, std::move(model));
    }

    const MutexLock lock(mutex_);
    RETURN_IF_ERROR(this->failure());
    splitter_ = std::move(splitter);
    call().SetFlowSteps(std::move(steps));
    BeginWork();
    stall_timer().BeginFlow();
    phase_ = Phase::kIdle;
    return absl::OkStatus();
  }

  absl::Status CloseInput() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return splitter_->Close();
  }
  bool MayRead() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return !splitter_ || splitter_->backlog() < kWindowBytes;
  }
  bool AwaitsCaller() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return phase_ == Phase::kIdle;
  }

  void DriveWork() override {
    while (const std::optional<BlockInput> input = BeginBlock()) {
      // Once a job has the block, the thread that ends that job drives on.
      const absl::StatusOr<bool> submitted = Submit(*input);
      if (submitted.value_or(false)) return;
      EndBlock(input->last, submitted.status());
    }
    MutexLock lock(mutex_);
    if (phase_ != Phase::kBusy || failure().ok()) return;
    const absl::Status reason = failure();
    const JobHandle job = call().job();
    lock.Unlock();
    job.Cancel(reason);
  }

  // The next block's input, if there is one and this thread is to run it.
  std::optional<BlockInput> BeginBlock() {
    const MutexLock lock(mutex_);
    if (phase_ == Phase::kIdle && !failure().ok()) End(absl::OkStatus());
    if (phase_ != Phase::kIdle || room() <= 0) return std::nullopt;
    // The block that measures comes first, and has no rows.
    std::optional<BlockInput> input = pipeline_ ? splitter_->Take() : BlockInput();
    if (!input) return std::nullopt;
    phase_ = Phase::kBusy;
    Pump();
    return input;
  }

  // Tells whether the block needs a job.
  absl::StatusOr<bool> Submit(const BlockInput& input) {
    const std::shared_ptr<Block> block =
        pipeline_ ? pipeline_->Next(input)
                  : BlockToMeasure(unmeasured_->model, unmeasured_->lengths);
    ASSIGN_OR_RETURN(std::optional<Plan> plan, block->Build());
    if (!plan) return false;
    const MutexLock lock(mutex_);
    RETURN_IF_ERROR(this->failure());
    JobRequest job{
        .plan = *std::move(plan),
        .source = block,
        .sink = block,
        .done =
            [this, owner = self(), block, last = input.last](const absl::StatusOr<Report>& report) {
              EndBlock(last, report.ok() ? Deliver(*block, *report) : report.status());
              DriveWork();
            },
        .flows = true,
        .continues = std::exchange(has_run_, true)};
    RETURN_IF_ERROR(call().Submit(std::move(job), options_));
    return true;
  }

  absl::Status Deliver(Block& block, const Report& report) {
    report_.Add(report);
    options_.set_device(report.device->index);
    block.Deliver();
    if (pipeline_) return absl::OkStatus();
    ASSIGN_OR_RETURN(FlowModel model,
                     DecodeFlow(unmeasured_->header, call().resources(),
                                call().state().options.max_steps, unmeasured_->lengths));
    pipeline_ = std::make_unique<Pipeline>(std::move(model), *this);
    return absl::OkStatus();
  }

  void EndBlock(bool last, const absl::Status& status) {
    if (last && status.ok()) {
      report_.total_ms = MillisecondsSince(start_);
      v1::RunStreamResponse message;
      *message.mutable_report() = call().Encode(report_);
      Send(std::move(message));
    }
    const MutexLock lock(mutex_);
    phase_ = Phase::kIdle;
    if (last || !status.ok()) End(status);
  }

  void End(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    phase_ = Phase::kNone;
    call().SetFlowSteps(std::nullopt);
    EndWork(status);
  }

  // A flow whose rows' shapes depend on the data in its header.
  struct Unmeasured {
    v1::RunRequest header;
    FlowModel model;
    std::vector<int64_t> lengths;
  };

  // There is none before the header and after the end.
  enum class Phase : uint8_t { kNone, kIdle, kBusy };

  Phase phase_ ABSL_GUARDED_BY(mutex_) = Phase::kNone;
  std::unique_ptr<BlockSplitter> splitter_ ABSL_GUARDED_BY(mutex_);

  // The reader's alone.
  bool has_header_ = false;

  // After the header, these belong to the thread that has the block.
  const Clock::time_point start_ = Clock::now();
  std::vector<std::string> names_;
  v1::Options options_;
  std::unique_ptr<Unmeasured> unmeasured_;
  // Null until nothing is unmeasured.
  std::unique_ptr<Pipeline> pipeline_;
  Report report_;
  bool has_run_ = false;
};

}  // namespace

StreamReactor* StartFlowCall(std::unique_ptr<RpcCall> call) {
  return FlowCall::Start<FlowCall>(std::move(call));
}

}  // namespace gpulane::server
