#include "server/call.h"

#include <chrono>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "gpu/device/unavailable.h"
#include "server/codec/report_codec.h"

namespace gpulane::server {
namespace {

std::string NewRequestId() {
  thread_local absl::InsecureBitGen random;
  return absl::StrFormat("%016x", absl::Uniform<uint64_t>(random));
}

}  // namespace

Call::Call(const Host& host, grpc::CallbackServerContext& context)
    : host_(host), context_(context), id_(NewRequestId()) {}

absl::StatusOr<JobHandle> Call::Submit(JobRequest job, const v1::Options& options) const {
  job.caller = context_.peer();
  // With no deadline, gRPC gives a time so far off that adding it to another would overflow.
  const auto left = context_.deadline() - std::chrono::system_clock::now();
  if (left < std::chrono::years(1)) job.deadline = Clock::now() + left;
  if (options.has_device()) job.device = options.device();
  job.timeline = options.timeline();
  return host_.runtime.Submit(std::move(job));
}

v1::Report Call::Encode(const Report& report) const {
  v1::Report message = EncodeReport(report);
  message.set_request_id(id_);
  return message;
}

grpc::Status Call::Conclude(const absl::Status& status) const {
  if (status.ok()) return grpc::Status::OK;
  context_.AddTrailingMetadata("gpulane-request-id", id_);
  if (const std::string reason = ReasonOf(status); !reason.empty()) {
    context_.AddTrailingMetadata(std::string(kReasonKey), reason);
    if (reason == kDeviceFault) host_.on_fault(status);
  }
  // The two sets of codes have the same numbers.
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace gpulane::server
