#include "server/rpc/handlers/service.h"

#include "base/status_macros.h"
#include "base/version.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "server/codec/array_codec.h"
#include "server/codec/report_codec.h"
#include "server/rpc/describe.h"
#include "server/rpc/exchange/exchange.h"
#include "server/rpc/exchange/grpc_carrier.h"
#include "server/rpc/exchange/socket_carrier.h"
#include "server/rpc/handlers/flow_call.h"
#include "server/rpc/handlers/job_calls.h"
#include "server/rpc/handlers/reflection_call.h"
#include "server/rpc/handlers/storage_calls.h"
#include "server/rpc/handlers/stream_call.h"
#include "server/rpc/whole_run.h"

namespace gpulane::server {
namespace {

absl::Status StartUnaryRun(UnaryCall& rpc, const v1::RunRequest& request,
                           absl::AnyInvocable<void(v1::RunResponse&)> reply) {
  return StartWholeRun(rpc, {.request = request,
                             .message_bytes = rpc.call().message_bytes(),
                             .run_in_submit = RunInSubmit::kIfTiny,
                             .reply = std::move(reply)});
}

// A Run with the input and options of an everyday request, and one step to fill in.
template <typename Request>
v1::RunRequest OneStep(const Request& request) {
  v1::RunRequest run;
  *run.add_inputs()->mutable_array() = request.input();
  *run.mutable_options() = request.options();
  run.add_steps();
  return run;
}

template <typename Response>
auto OneResult(Response& response) {
  return [&response](v1::RunResponse& run) {
    response.mutable_result()->Swap(run.mutable_outputs(0)->mutable_array());
    response.mutable_report()->Swap(run.mutable_report());
  };
}

absl::Status ServeIncrement(UnaryCall& rpc, const v1::IncrementRequest& request,
                            v1::IncrementResponse& response) {
  v1::RunRequest run = OneStep(request);
  *run.mutable_steps(0)->mutable_increment() = request.increment();
  return StartUnaryRun(rpc, run, OneResult(response));
}

absl::Status ServeConvolve(UnaryCall& rpc, const v1::ConvolveRequest& request,
                           v1::ConvolveResponse& response) {
  v1::RunRequest run = OneStep(request);
  *run.mutable_steps(0)->mutable_convolve() = request.convolve();
  return StartUnaryRun(rpc, run, OneResult(response));
}

absl::Status ServeSort(UnaryCall& rpc, const v1::SortRequest& request, v1::SortResponse& response) {
  v1::RunRequest run = OneStep(request);
  *run.mutable_steps(0)->mutable_sort() = request.sort();
  return StartUnaryRun(rpc, run, [&response](v1::RunResponse& reply) {
    for (v1::NamedArray& output : *reply.mutable_outputs()) {
      v1::Array* field = output.name() == "sorted"    ? response.mutable_sorted()
                         : output.name() == "indices" ? response.mutable_indices()
                                                      : response.mutable_payload();
      field->Swap(output.mutable_array());
    }
    response.mutable_report()->Swap(reply.mutable_report());
  });
}

absl::Status ServeReduce(UnaryCall& rpc, const v1::ReduceRequest& request,
                         v1::ReduceResponse& response) {
  v1::RunRequest run = OneStep(request);
  *run.mutable_steps(0)->mutable_reduce() = request.reduce();
  return StartUnaryRun(rpc, run, OneResult(response));
}

absl::Status ServeRun(UnaryCall& rpc, const v1::RunRequest& request, v1::RunResponse& response) {
  return StartUnaryRun(rpc, request,
                       [&response](v1::RunResponse& reply) { response.Swap(&reply); });
}

// Ends a call that needed no job.
absl::Status Answer(UnaryCall& rpc, const absl::Status& status) {
  rpc.Answer(status);
  return absl::OkStatus();
}

// The same for a list, which counts against the memory for replies.
template <typename Response>
absl::Status AnswerWithList(UnaryCall& rpc, Response& response) {
  // It is held both as it is and serialized.
  const absl::Status charged =
      rpc.ChargeReply(static_cast<int64_t>(response.SpaceUsedLong() + response.ByteSizeLong()));
  if (!charged.ok()) Response().Swap(&response);
  return Answer(rpc, charged);
}

absl::Status ServeDescribe(UnaryCall& rpc, const v1::RunRequest& request,
                           v1::Description& response) {
  ASSIGN_OR_RETURN(response, Describe(rpc.call(), request));
  return Answer(rpc, absl::OkStatus());
}

absl::Status ServeListArrays(UnaryCall& rpc, const v1::ListArraysRequest& request,
                             v1::ListArraysResponse& response) {
  const CallerResources& resources = rpc.call().resources();
  if (!request.handle().empty()) {
    const absl::StatusOr<ArrayStore::Entry> entry = resources.Find(request.handle());
    if (entry.ok()) *response.add_arrays() = EncodeStored(*entry);
    return Answer(rpc, entry.status());
  }
  // Such callers are all one owner, so only the secrecy of handles keeps them apart.
  if (resources.owner.empty() && !rpc.call().peer()->IsOnThisHost()) {
    return absl::PermissionDeniedError("a caller on another host needs credentials to list arrays");
  }
  std::optional<std::string_view> whose = resources.owner;
  if (request.all_callers()) {
    if (!rpc.call().IsOperator())
      return absl::PermissionDeniedError("only an operator may list every caller's arrays");
    whose.reset();
  }
  resources.arrays->ForEach(whose, [&](const std::string& owner, const ArrayStore::Entry& entry) {
    v1::StoredArray& listed = *response.add_arrays() = EncodeStored(entry);
    if (!whose) listed.set_caller(Sanitize(owner));
  });
  return AnswerWithList(rpc, response);
}

absl::Status ServeDeleteArray(UnaryCall& rpc, const v1::DeleteArrayRequest& request,
                              v1::DeleteArrayResponse&) {
  const Call& call = rpc.call();
  std::optional<std::string_view> whose = call.resources().owner;
  if (call.IsOperator()) whose.reset();
  ASSIGN_OR_RETURN(const std::string owner, call.state().arrays->Delete(whose, request.handle()));
  if (owner != call.resources().owner)
    call.state().log->Write(call.AuditLine("array_deleted", owner));
  return Answer(rpc, absl::OkStatus());
}

absl::Status ServeListJobs(UnaryCall& rpc, const v1::ListJobsRequest&,
                           v1::ListJobsResponse& response) {
  ASSIGN_OR_RETURN(response, ListJobs(rpc.call()));
  // An operator needs it most when callers have taken all of the memory for replies.
  return response.is_operator() ? Answer(rpc, absl::OkStatus()) : AnswerWithList(rpc, response);
}

absl::Status ServeCancelJob(UnaryCall& rpc, const v1::CancelJobRequest& request,
                            v1::CancelJobResponse&) {
  return Answer(rpc, CancelJob(rpc.call(), request.request_id()));
}

// Answers with a ticket, for which `serve` will run on the local socket.
template <typename Response>
absl::Status AnswerWithTicket(UnaryCall& rpc, LocalSocket::Serve serve, Response& response) {
  LocalSocket* local = rpc.call().state().local_socket.get();
  if (local == nullptr)
    return absl::FailedPreconditionError("the daemon has no local socket (--region-memory is 0)");
  ASSIGN_OR_RETURN(*response.mutable_ticket(),
                   local->Offer(rpc.call().resources().owner, std::move(serve)));
  response.set_socket(local->name());
  return Answer(rpc, absl::OkStatus());
}

absl::Status ServeOpenRegion(UnaryCall& rpc, const v1::OpenRegionRequest& request,
                             v1::OpenRegionResponse& response) {
  const CallerResources& resources = rpc.call().resources();
  const auto device = request.has_device() ? std::optional(request.device()) : std::nullopt;
  ASSIGN_OR_RETURN(RegionServer::Offer offer,
                   resources.regions->Open(resources.owner, request.bytes(), device));
  response.set_bytes(offer.bytes);
  response.set_region(offer.region);
  return AnswerWithTicket(rpc, std::move(offer.serve), response);
}

absl::Status ServeOpenLocalExchange(UnaryCall& rpc, const v1::OpenLocalExchangeRequest&,
                                    v1::OpenLocalExchangeResponse& response) {
  const Call& call = rpc.call();
  // The calls would go around whatever a proxy is there to do.
  if (call.peer()->forwarded)
    return absl::FailedPreconditionError(
        "a call that comes through a proxy gets no local exchange");
  return AnswerWithTicket(
      rpc, std::bind_front(ServeLocalExchange, std::cref(call.state()), call.peer()), response);
}

v1::Limits EncodeLimits(const DaemonOptions& daemon, const RuntimeOptions& runtime) {
  const auto seconds = [](Clock::duration time) {
    return std::chrono::duration<double>(time).count();
  };
  v1::Limits limits;
  limits.set_max_message_bytes(daemon.max_message_bytes);
  limits.set_max_reply_bytes(daemon.reply_bytes);
  limits.set_max_queued_jobs(runtime.queue.jobs);
  limits.set_max_queued_bytes(runtime.queue.bytes);
  limits.set_max_region_bytes(daemon.regions.bytes);
  limits.set_max_array_bytes(runtime.job.array_bytes);
  limits.set_max_rank(runtime.job.rank);
  limits.set_max_steps(daemon.max_steps);
  limits.set_max_work(runtime.job.work);
  limits.set_max_run_seconds(seconds(runtime.job.run_time));
  limits.set_max_calls(daemon.max_calls);
  limits.set_max_streams(daemon.max_streams);
  limits.set_caller_share_percent(runtime.queue.caller_share);
  limits.set_stall_timeout_seconds(seconds(daemon.stalls.stall_timeout));
  limits.set_min_bytes_per_second(daemon.stalls.min_bytes_per_second);
  limits.set_flow_idle_timeout_seconds(seconds(daemon.stalls.flow_idle_timeout));
  return limits;
}

absl::Status ServeListDevices(UnaryCall& rpc, const v1::ListDevicesRequest&,
                              v1::ListDevicesResponse& response) {
  const ServerState& state = rpc.call().state();
  const Runtime& runtime = state.runtime;
  for (int device = 0; device < runtime.device_count(); ++device) {
    *response.add_devices() = EncodeDeviceStatus(runtime.info(device), runtime.usage(device));
  }
  response.set_server_version(kVersion);
  response.set_revision(kRevision);
  response.set_daemon_id(state.id);
  *response.mutable_limits() = EncodeLimits(state.options, runtime.options());
  response.set_region_bytes(state.regions->bytes_in_use());
  return Answer(rpc, absl::OkStatus());
}

}  // namespace

template <typename Response, typename Start>
void Service::Add(const Rpc& rpc, Start start, std::string_view service) {
  namespace internal = grpc::internal;
  constexpr bool kWrites = std::is_invocable_v<Start, std::unique_ptr<RpcCall>>;
  using Handler =
      std::conditional_t<kWrites, internal::CallbackBidiHandler<grpc::ByteBuffer, Response>,
                         internal::CallbackClientStreamingHandler<grpc::ByteBuffer, Response>>;
  AddMethod(new internal::RpcServiceMethod(
      paths_.emplace_back(absl::StrCat("/", service, "/", rpc.name)).c_str(),
      kWrites ? internal::RpcMethod::BIDI_STREAMING : internal::RpcMethod::CLIENT_STREAMING,
      nullptr));
  MarkMethodRawCallback(
      static_cast<int>(paths_.size()) - 1,
      new Handler([this, rpc, start](grpc::CallbackServerContext* context, auto*... response) {
        return start(std::make_unique<RpcCall>(state_, *context, rpc), *response...);
      }));
}

template <typename Request, typename Response>
void Service::AddUnary(std::string_view name, Rpc::Kind kind,
                       absl::Status (*serve)(UnaryCall&, const Request&, Response&)) {
  Add<Response>({name, kind, /*streams=*/false},
                [serve](std::unique_ptr<RpcCall> call, Response& response) {
                  return UnaryCall::Start(
                      std::move(call),
                      [serve, &response](UnaryCall& rpc, grpc::ByteBuffer& bytes) -> absl::Status {
                        Request request;
                        RETURN_IF_ERROR(rpc.call().Parse(bytes, request));
                        return serve(rpc, request, response);
                      });
                });
}

Service::Service(const ServerState& state) : state_(state) {
  using enum Rpc::Kind;
  AddUnary("Increment", kWork, ServeIncrement);
  AddUnary("Convolve", kWork, ServeConvolve);
  AddUnary("Sort", kWork, ServeSort);
  AddUnary("Reduce", kWork, ServeReduce);
  AddUnary("Run", kWork, ServeRun);
  AddUnary("Describe", kWork, ServeDescribe);
  AddUnary("OpenRegion", kWork, ServeOpenRegion);
  AddUnary("OpenLocalExchange", kWork, ServeOpenLocalExchange);
  AddUnary("ListArrays", kQuery, ServeListArrays);
  AddUnary("DeleteArray", kQuery, ServeDeleteArray);
  AddUnary("ListDevices", kQuery, ServeListDevices);
  AddUnary("ListJobs", kQuery, ServeListJobs);
  AddUnary("CancelJob", kQuery, ServeCancelJob);
  Add<v1::CreateArrayResponse>({"CreateArray", kWork, false}, StartCreateArray);
  Add<v1::UploadResponse>({"Upload", kWork, true}, StartUpload);
  Add<v1::DownloadResponse>({"Download", kDownload, true}, StartDownload);
  Add<v1::RunStreamResponse>({"RunStream", kWork, true}, StartStreamCall);
  Add<v1::RunStreamResponse>({"Flow", kFlow, true}, StartFlowCall);
  Add<v1::ExchangeResponse>(Exchange::kRpc, StartExchange);
  for (const char* service :
       {"grpc.reflection.v1.ServerReflection", "grpc.reflection.v1alpha.ServerReflection"})
    Add<ReflectionResponse>({"ServerReflectionInfo", kQuery, true}, StartReflection, service);
}

}  // namespace gpulane::server
