#include "server/rpc/call.h"

#include <chrono>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_join.h"
#include "base/limit.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "server/codec/report_codec.h"
#include "server/limits/advice.h"

namespace gpulane::server {
namespace {

// A caller gives up this much before the deadline that it told of.
constexpr std::chrono::milliseconds kDeadlineSlack{20};

// Reflection and exchanges, which callers keep open for as long as they run, and end by cancelling.
bool StaysOpen(const Rpc& rpc) {
  return rpc.kind == Rpc::Kind::kExchange || (rpc.kind == Rpc::Kind::kQuery && rpc.streams);
}

uint64_t NewRequestNumber() {
  thread_local absl::InsecureBitGen random;
  return absl::Uniform<uint64_t>(random);
}

}  // namespace

Clock::time_point DeadlineAfter(std::chrono::duration<double> time) {
  if (time >= std::chrono::years(1)) return Clock::time_point::max();
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
}

absl::Status CheckMessageSize(const ServerState& state, std::string_view what, int64_t bytes) {
  if (bytes <= state.options.max_message_bytes) return absl::OkStatus();
  return PastLimit(
      Limit::kMessageSize,
      Exhausted(kMessageTooLarge, absl::StrCat("the ", what, " takes ", FormatBytes(bytes),
                                               ", but a message may take ",
                                               FormatBytes(state.options.max_message_bytes))));
}

Call::Call(const ServerState& state, std::shared_ptr<const Peer> peer, const Rpc& rpc,
           Clock::time_point deadline, std::string traceparent)
    : state_(state),
      peer_(std::move(peer)),
      rpc_(rpc),
      deadline_(deadline),
      number_(NewRequestNumber()),
      request_id_(absl::StrCat(absl::Hex(number_, absl::kZeroPad16))),
      traceparent_(std::move(traceparent)),
      resources_{state.arrays.get(), state.regions.get()} {
  const absl::StatusOr<std::string> identity = state.authenticator->Identify(*peer_);
  resources_.owner = identity.value_or("");
  account_ = &state.accounts->Of(resources_.owner);
  refusal_ = identity.ok() ? state.calls->Enter(*this) : identity.status();
}

JobHandle Call::job() const {
  const MutexLock lock(work_mutex_);
  return job_;
}

std::optional<Call::Work> Call::CurrentWork() const {
  std::optional<JobStatus> status = job().Status();
  const MutexLock lock(work_mutex_);
  if (flow_steps_) return Work{*flow_steps_, std::move(status)};
  return status ? std::optional(Work{status->steps, status}) : std::nullopt;
}

void Call::SetFlowSteps(std::optional<std::vector<std::string_view>> steps) {
  const MutexLock lock(work_mutex_);
  flow_steps_ = std::move(steps);
}

absl::Status Call::CheckCredentials() const {
  ASSIGN_OR_RETURN(const std::string identity, state_.authenticator->Identify(*peer_));
  return identity == resources_.owner
             ? absl::OkStatus()
             : absl::UnauthenticatedError("the token has been given another name");
}

JobRequest Call::Complete(JobRequest job, const v1::Options& options) const {
  job.id = number_;
  job.caller = caller();
  job.owner = resources_.owner;
  job.deadline = deadline_;
  if (options.has_device()) job.device = options.device();
  job.timeline = options.timeline();
  return job;
}

absl::Status Call::Submit(JobRequest job, const v1::Options& options) {
  job.on_kernel_time = [this](double milliseconds) {
    kernel_seconds_ += milliseconds / 1000;
    account_->kernel_seconds += milliseconds / 1000;
  };
  ASSIGN_OR_RETURN(const JobHandle handle,
                   state_.runtime.Submit(Complete(std::move(job), options)));
  const MutexLock lock(work_mutex_);
  job_ = handle;
  return absl::OkStatus();
}

v1::Report Call::Encode(const Report& report) {
  v1::Report message = EncodeReport(report);
  message.set_request_id(request_id_);
  message.set_daemon_id(state_.id);
  message.set_revision(kRevision);
  timing_ = message.timing();
  device_ = report.device->index;
  return message;
}

absl::Status Call::Conclude(const absl::Status& status) const {
  if (status.ok()) return status;
  if (absl::IsCancelled(status)) {
    return Clock::now() + kDeadlineSlack >= deadline_
               ? absl::DeadlineExceededError("the deadline passed")
               : absl::CancelledError("the call was cancelled");
  }
  absl::Status advised = WithAdvice(status, rpc_.kind == Rpc::Kind::kFlow);
  if (ReasonOf(advised) == kDeviceFault) state_.on_fault(advised);
  return advised;
}

bool Call::IsSlow() const {
  const bool endless = rpc_.kind == Rpc::Kind::kFlow || StaysOpen(rpc_);
  return !endless && Clock::now() - start_ >= state_.options.slow_call;
}

CallRecord Call::Record() const {
  return {.request_id = request_id_,
          .method = rpc_.name,
          .identity = resources_.owner,
          .peer = peer_->address,
          .process = peer_->process,
          .traceparent = traceparent_.empty() ? peer_->traceparent : traceparent_,
          .milliseconds = MillisecondsSince(start_)};
}

void Call::LogIfSlow() {
  // That asks for a log of all calls, and a call's age then tells nothing.
  if (state_.options.slow_call == Clock::duration::zero()) return;
  if (!IsSlow() || !may_log_as_running_.exchange(false)) return;
  LogLine line = LogLineForRunning(Record());
  if (const std::optional<Work> work = CurrentWork())
    line.Add("steps", absl::StrJoin(work->steps, ","));
  state_.log->Write(line);
}

LogLine Call::AuditLine(std::string_view event, std::string_view owner) const {
  LogLine line("info", event);
  AddCaller(line, Record());
  line.Add("owner", owner);
  return line;
}

void Call::Close(const absl::Status& status) {
  may_log_as_running_ = false;
  // Each call that this cuts short is counted by itself.
  const bool hung_up = rpc_.kind == Rpc::Kind::kExchange && absl::IsCancelled(status);
  CallRecord record = Record();
  record.status = hung_up ? absl::OkStatus() : status;
  record.timing = timing_ ? &*timing_ : nullptr;
  record.device = device_;
  ++account_->calls;
  state_.load->Count(record);
  if (state_.metrics) state_.metrics->Count(record);
  const bool usual = record.status.ok() || (StaysOpen(rpc_) && absl::IsCancelled(record.status));
  if (!usual || IsSlow()) state_.log->Write(LogLineFor(record));
  if (refusal_.ok()) state_.calls->Leave(*this);
}

}  // namespace gpulane::server
